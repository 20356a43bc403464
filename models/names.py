"""What people call a sample: its id, or the end of its blended file's path."""

from ..core.image import PHOTO_SUFFIXES
from ..core.words import Role
from ..dataset.sample import Sample
from ..dataset.tree import tidy_path

Name = tuple[str, ...]  # a path's parts, without letter case or a picture's suffix


def as_name(text: str) -> Name:
    path = tidy_path(text.casefold())
    return (path.with_suffix("") if path.suffix in PHOTO_SUFFIXES else path).parts


def id_name(sample: Sample) -> Name:
    return as_name(f"{sample.id}.png")  # An id may itself end like a file's name.


def file_names(sample: Sample) -> list[Name]:
    """Return each ending of the blended file's path, from the stem up to the whole of it."""
    blended = sample.pictures.get(Role.BLENDED)
    parts = as_name(blended.origin) if blended else ()
    return [parts[start:] for start in reversed(range(len(parts)))]
