"""`outputs:DIR`: another tool's results, standing in for a model."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..core.arrays import RGB
from ..core.errors import UnglassError
from ..core.image import PHOTO_SUFFIXES
from ..core.words import Role
from ..dataset.ids import source_name
from ..dataset.sample import Picture, Sample
from ..dataset.tree import read_tree
from .model import Prediction
from .names import Name, as_name, file_names, id_name
from .seen import Seen

PREFIX = "outputs:"


class Outputs:
    """A folder or zip of pictures, each named by a sample's id or by its blended file."""

    version = "1"
    preset = None
    reflection_kind = None
    seen = Seen()

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        if not folder or not self.folder.exists():
            raise UnglassError(f"{PREFIX}{folder} names no folder. Check the path.")
        # The name goes into tables that get published, so it tells nothing of what lies above.
        is_below = self.folder.parts and not self.folder.anchor and ".." not in self.folder.parts
        short = self.folder.as_posix() if is_below else source_name(self.folder.resolve())
        self.name = PREFIX + short
        self._files: dict[Name, list[Picture]] = defaultdict(list)
        self._owners: dict[Name, list[Sample]] = {}
        for path, picture in read_tree(self.folder).items():
            if path.suffix.lower() in PHOTO_SUFFIXES:
                picture.name, name = picture.origin, as_name(str(path))
                for key in {name, name[-1:]}:
                    self._files[key].append(picture)

    def expect(self, samples: Sequence[Sample]) -> None:
        """Learn all the samples to be scored, so that no file is taken for two of them."""
        self._owners = defaultdict(list)
        for sample in samples:
            for name in (id_name(sample), *file_names(sample)):
                if name in self._files and Role.BLENDED in sample.pictures:
                    self._owners[name].append(sample)

    def file(self, sample: Sample) -> Picture:
        """Return the one file that is `sample`'s result."""
        by_id = [name for name in [id_name(sample)] if name in self._files]
        by_file = [name for name in file_names(sample) if name in self._files]
        # The shortest name counts, so that a copy of blended/ cannot pass for the results.
        own = [[n for n in names if not self._rival(n, sample)] for names in (by_id, by_file)]
        found = list(
            dict.fromkeys(file for names in own if names for file in self._files[names[0]])
        )
        if len(found) == 1:
            return found[0]
        if found:
            raise UnglassError(
                f"{found[0].name} and {found[1].name} both fit {sample.id}. "
                "Remove one, or name the folder that holds the right ones."
            )
        for name in by_id + by_file:
            raise UnglassError(
                f"{self._files[name][0].name} fits both {sample.id} and "
                f"{self._rival(name, sample)}. Name the outputs by id, or score fewer at once."
            )
        raise UnglassError(
            f"{self.folder} has no output for {sample.id}. Add a picture named by that id or like "
            f"{sample.pictures[Role.BLENDED].name}."
        )

    def predict(self, blended: RGB, sample: Sample | None = None) -> Prediction:
        if not sample:
            raise UnglassError(f"{self.name} holds results, and can only be scored.")
        return Prediction(self.file(sample).open().pixels(), tiled=None)

    def _rival(self, name: Name, sample: Sample) -> str | None:
        """Return the id of a sample with another picture that also answers to `name`."""
        digest, others = sample.pictures[Role.BLENDED].digest, self._owners.get(name, ())
        return next((s.id for s in others if s.pictures[Role.BLENDED].digest != digest), None)
