"""Photos that can only be read in order, copied once into a tar that can be read in any."""

import io
import lzma
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import pyarrow as pa

from ..core.errors import UnglassError
from ..core.files import atomic_write, digest
from ..core.image import PHOTO_SUFFIXES
from ..core.words import Role
from ..dataset.parquet import ParquetReader
from ..dataset.sample import Picture
from ..dataset.tree import MAX_FILE_BYTES, Tree, read_tree
from ..dataset.workspace import Workspace

PACKED = (".parquet", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_GROWTH = 100  # Photos hardly compress, so an archive that grows more holds something else.


def spooled(path: Path, workspace: Workspace) -> Tree:
    """List the photos in a compressed tar, or in a Parquet file's column of pictures."""
    status = path.stat()
    stamp = f"{path.resolve()} {status.st_size} {status.st_mtime_ns}".encode(errors="replace")
    spool = workspace.cache / "photos" / f"{digest(stamp)}.tar"
    if not spool.exists():
        with path.open("rb") as start:
            members = _rows(path) if start.read(4) == b"PAR1" else _members(path)
        try:
            with atomic_write(spool) as file, tarfile.open(fileobj=file, mode="w") as archive:
                for name, data in members:
                    member = tarfile.TarInfo(name)
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))
        except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
            raise UnglassError(f"{path} is cut short or damaged ({error}). Get it again.") from None
    return read_tree(spool)


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    limit = MAX_FILE_BYTES // 10 + MAX_GROWTH * path.stat().st_size
    with tarfile.open(path, encoding="utf-8") as archive:
        for member in archive:
            if member.size > MAX_FILE_BYTES or member.offset_data + member.size > limit:
                raise UnglassError(f"{path} unpacks to far more than photos would. Check it.")
            wanted = PurePosixPath(member.name).suffix.lower() in (*PHOTO_SUFFIXES, ".txt")
            if wanted and member.isfile() and (file := archive.extractfile(member)):
                yield member.name, file.read()


def _rows(path: Path) -> Iterator[tuple[str, bytes]]:
    """Take one picture a row, since any others are masks, or have reflections already."""
    for number, row in enumerate(ParquetReader(groups=1).rows(path)):
        columns = (row.get(name) for name in (Role.TRANSMISSION, "image", *row))
        if picture := next((cell for cell in columns if isinstance(cell, Picture)), None):
            data = picture.read()
            yield f"{number}.{'png' if data[1:4] == b'PNG' else 'jpg'}", data
