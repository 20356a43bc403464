"""The files of a collection of photos, wherever it is and however it is packed."""

import io
import lzma
import tarfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

import pyarrow as pa

from ..core.builtin import PHOTOS, builtin_photo
from ..core.errors import UnglassError
from ..core.files import atomic_write, digest, exclusive, sweep_partials
from ..core.image import PHOTO_SUFFIXES
from ..core.words import Role
from ..dataset.hub.ids import HubId
from ..dataset.ids import source_name
from ..dataset.made import read_sources
from ..dataset.parquet import ParquetReader
from ..dataset.resolve import Data, locate
from ..dataset.sample import LeftOut, Picture
from ..dataset.tree import MAX_FILE_BYTES, Tree, file_picture, read_tree, refuse_growth, tidy_path
from ..dataset.workspace import Workspace

_COPY_WAIT_S = 86_400
_IN_ORDER = (".parquet", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_DAMAGE = tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException, OSError


def open_collection(place: Data | None, workspace: Workspace) -> tuple[str, Tree, list[LeftOut]]:
    """Return its name, its files with those in its archives, and the archives that are damaged."""
    if place is None:
        held = {PurePosixPath(n): Picture(n, n, partial(builtin_photo, n)) for n in PHOTOS}
        return "built-in", held, []
    # Blends are often named after their folder, which is then still what is meant.
    root = Path(place) if place and Path(place).exists() else locate(place, workspace)
    if isinstance(root, HubId):
        from ..dataset.hub.snapshot import Snapshot

        name, files = root.repo, Snapshot(root, or_last=True).tree("default", None)
    elif root.is_dir():
        name, files = source_name(root.resolve()), read_sources(root, workspace)
    else:
        inner = _unpacked(root, workspace)
        alone = {tidy_path(root.name): file_picture(root)}
        return ("", alone, []) if inner is None else (source_name(root), inner, [])
    tree: Tree = {}
    damaged = []
    for path, picture in files.items():
        try:
            inner = _unpacked(Path(picture.origin), workspace)
        except UnglassError as error:
            damaged.append(LeftOut(picture.origin, "unreadable", str(error)))
        else:
            tree |= {path: picture} if inner is None else {path / p: f for p, f in inner.items()}
    return name, tree, damaged


def _unpacked(path: Path, workspace: Workspace) -> Tree | None:
    """Return the files in an archive, or None for any other file."""
    name = path.name.lower()
    if not (name.endswith((*_IN_ORDER, ".tar", ".zip")) and path.is_file()):
        return None
    return _spooled(path, workspace) if name.endswith(_IN_ORDER) else read_tree(path)


def _spooled(path: Path, workspace: Workspace) -> Tree:
    """Copy what can only be read in order, once, into a tar that can be read in any."""
    status = path.stat()
    stamp = f"{path.resolve()} {status.st_size} {status.st_mtime_ns}".encode(errors="replace")
    spool = workspace.cache / "photos" / f"{digest(stamp)}.tar"
    if not spool.exists():
        busy = f"Another unglass has been writing to {spool.parent} for a day. Close it."
        with exclusive(spool.with_name(".lock"), busy, _COPY_WAIT_S):
            sweep_partials(spool.parent)  # A killed run's may be gigabytes.
            if not spool.exists():
                _write_tar(spool, _photos_in(path))
    return read_tree(spool)


def _write_tar(path: Path, files: Iterator[tuple[str, bytes]]) -> None:
    with atomic_write(path) as file, tarfile.open(fileobj=file, mode="w") as archive:
        for name, data in files:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def _photos_in(path: Path) -> Iterator[tuple[str, bytes]]:
    try:
        yield from _rows(path) if path.suffix.lower() == ".parquet" else _members(path)
    except _DAMAGE as error:
        raise UnglassError(f"{path} is cut short or damaged ({error}). Get it again.") from None


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    packed_bytes, unpacked_bytes = path.stat().st_size, 0
    with tarfile.open(path, encoding="utf-8") as archive:
        for member in archive:
            unpacked_bytes += member.offset_data - member.offset + member.size
            refuse_growth(path, packed_bytes, unpacked_bytes)
            if member.size > MAX_FILE_BYTES:
                raise UnglassError(f"{path} holds a file of over 1 GB. Take {member.name} out.")
            wanted = PurePosixPath(member.name).suffix.lower() in (*PHOTO_SUFFIXES, ".txt")
            if wanted and member.isfile() and (file := archive.extractfile(member)):
                yield member.name, file.read()
        if archive.fileobj:  # The checksum comes last, and is checked when it is reached.
            archive.fileobj.read(2**24)


def _rows(path: Path) -> Iterator[tuple[str, bytes]]:
    """Take one picture a row, since any others are masks, or have reflections already."""
    for number, row in enumerate(ParquetReader(groups=1).rows(path)):
        columns = (row.get(name) for name in (Role.TRANSMISSION, "image", *row))
        if picture := next((cell for cell in columns if isinstance(cell, Picture)), None):
            data = picture.read()
            yield f"{path.stem}-{number}.{'png' if data[1:4] == b'PNG' else 'jpg'}", data
