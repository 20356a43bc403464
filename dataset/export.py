"""`dataset export`: samples as the folders that other people's trainers read."""

import os
import shutil
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..core import files
from ..core.claim import reserved
from ..core.colour import is_srgb
from ..core.errors import UnglassError, UnreadableImageError
from ..core.header import Orientation
from ..core.image import Photo, encode_png
from ..core.parallel import parallel_map
from ..core.words import Role
from .info import as_built
from .layouts import LAYOUTS, Layout
from .manifest import EXPORT_MANIFEST, write_manifest
from .render import Config
from .resolve import Data, resolve
from .sample import LeftOut, Sample
from .schema import MASK
from .workspace import Workspace


@dataclass(frozen=True)
class Exported:
    path: Path
    count: int
    left_out: list[LeftOut]


def export_dataset(
    data: Data,
    layout: str,
    out: Data,
    *,
    workspace: Workspace | None = None,
    config: str = "default",
    split: str | None = None,
    roles: str | None = None,
    workers: int | None = None,
) -> Exported:
    """Write `data` into the new folder `out`, which appears whole or not at all."""
    if layout not in LAYOUTS:
        raise UnglassError(f"There is no layout {layout!r}. Choose from {', '.join(LAYOUTS)}.")
    workspace = workspace or Workspace()
    source = resolve(
        data, workspace=workspace, config=config, split=split, roles=roles, workers=workers
    )
    source = as_built(source, workspace, workers)
    failed: list[LeftOut] = []

    def written(folder: Path) -> Generator[tuple[Sample, dict[str, str]]]:
        write = partial(_write, folder, LAYOUTS[layout], Config(config))
        for outcome in parallel_map(write, source.samples, workers, "Exporting"):
            if isinstance(outcome, LeftOut):
                failed.append(outcome)
            else:
                yield outcome

    with _new_folder(Path(out)) as folder, closing(written(folder)) as rows:
        write_manifest(folder / EXPORT_MANIFEST, rows)
        if len(failed) == len(source.samples):
            example = f"{failed[0].detail} " if failed else ""
            raise UnglassError(f"{data} has no whole sample. {example}See `dataset audit`.")
    return Exported(Path(out), len(source.samples) - len(failed), source.left_out + failed)


@contextmanager
def _new_folder(out: Path) -> Iterator[Path]:
    """Yield a folder that takes the place of `out` once the block ends."""
    target = out.resolve()
    if target == Path.cwd().resolve() or os.path.ismount(target):  # Neither can be replaced.
        raise UnglassError(f"An export needs a folder of its own, as in --out {out / 'pairs'}.")
    staging = target.with_name(f".{target.name}.export")
    with reserved(target):
        try:
            shutil.rmtree(staging, ignore_errors=True)  # what a killed export left
            if target.is_file() or (target.exists() and any(target.iterdir())):
                raise UnglassError(f"{out} is not an empty folder. Choose a new one for --out.")
            yield staging
            if target.exists():
                target.rmdir()
            files.move(staging, target)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _write(
    folder: Path, layout: Layout, config: Config, sample: Sample
) -> tuple[Sample, dict[str, str]] | LeftOut:
    # Other trainers pair files by their place in a sorted list, which one gap would throw off.
    lost = [f for f in sample.report.findings if f.is_fatal and f.role is not Role.REFLECTION]
    if gaps := [finding.message for finding in lost]:
        return LeftOut(sample.id, "unreadable", " ".join(gaps))
    try:
        photos = {role: Photo(sample.id, data) for role, data in config.render(sample).items()}
        mask = config.mask(sample)
        formats = {_plain_format(photo) for photo in photos.values()}
        if len(formats) > 1 or None in formats:
            as_png = {r: encode_png(photo.pixels()) for r, photo in photos.items()}
            photos = {role: Photo(sample.id, data) for role, data in as_png.items()}
    except UnreadableImageError as error:
        return LeftOut(sample.id, "unreadable", str(error))
    paths: dict[str, str] = {}
    for role, photo in photos.items():
        suffix = ".jpg" if photo.header.format == "JPEG" else ".png"
        paths[role] = "/".join(filter(None, [sample.split, layout.write(sample.id, role) + suffix]))
        files.write_bytes(folder / paths[role], photo.data)
    if mask:
        paths[MASK] = "/".join(filter(None, [sample.split, MASK, f"{sample.id}.png"]))
        files.write_bytes(folder / paths[MASK], mask)
    return sample, paths


def _plain_format(photo: Photo) -> str | None:
    """Return the photo's format if a reader that knows no orientation or profile gets it right."""
    header = photo.header
    plain = header.orientation == Orientation() and header.mode == "RGB" and is_srgb(header.profile)
    return header.format if plain else None
