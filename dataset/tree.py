"""The files below a folder or in an archive, by their relative paths."""

import io
import os
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import IO

from ..core.errors import UnglassError
from ..core.image import LARGE_FILE_BYTES, read_file, require_stated_size
from ..core.words import printable
from .sample import Picture

Tree = dict[PurePosixPath, Picture]

MAX_FILES = 2_000_000
MAX_FILE_BYTES = 1_000_000_000
MAX_GROWTH = 100  # Photos hardly compress, so what grows more is something else.
_ANY_GROWTH_BYTES = 100_000_000  # Blank masks do grow more.
_HEAD_BYTES = 2**20
_LITTER = ("__macosx", "@eadir", "$recycle.bin")


def read_tree(root: Path) -> Tree:
    """List every file but the hidden ones that systems leave behind. Nothing is unpacked."""
    tree: Tree = {}
    listing = _in_folder if root.is_dir() else _in_tar if _is_tar(root) else _in_zip
    for name, picture in listing(root):
        path = tidy_path(name)
        if not any(map(_is_litter, path.parts)):
            picture.name = str(path)
            tree[path] = picture
        if len(tree) > MAX_FILES:
            raise UnglassError(f"{root} holds over {MAX_FILES:,} files. Pass the dataset's folder.")
    return dict(sorted(tree.items()))


def is_overgrown(packed_bytes: int, unpacked_bytes: int) -> bool:
    return unpacked_bytes > _ANY_GROWTH_BYTES + MAX_GROWTH * packed_bytes


def refuse_growth(archive: Path, packed_bytes: int, unpacked_bytes: int) -> None:
    """Refuse an archive by the sizes of all of it, or of a part, before that is unpacked."""
    if is_overgrown(packed_bytes, unpacked_bytes):
        raise UnglassError(
            f"{archive} unpacks to over {MAX_GROWTH} times its size, as no photos do. "
            "If you trust it, unpack it and pass the folder."
        )


def tidy_path(name: str) -> PurePosixPath:
    """Return one spelling for a path as Windows, macOS or Linux wrote it."""
    return PurePosixPath(printable(unicodedata.normalize("NFC", name)).replace("\\", "/"))


def file_picture(path: Path) -> Picture:
    """It is read by its absolute path, since a cluster's workers start in other folders."""
    return Picture(printable(path.name), str(path), partial(_read_file, str(path.absolute())))


def _is_tar(path: Path) -> bool:
    """Tell whether a file is an uncompressed tar, whose members can be read in any order."""
    with path.open("rb") as file:
        return file.read(262)[257:] == b"ustar"


def _is_litter(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name.lower() in _LITTER


def _in_folder(root: Path) -> Iterator[tuple[str, Picture]]:
    def refuse(error: OSError) -> None:
        raise error

    for folder, inner, names in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        above = {path.resolve() for path in (here, *here.parents)}  # where a link would loop
        inner[:] = [n for n in inner if not _is_litter(n) and (here / n).resolve() not in above]
        prefix = here.relative_to(root).as_posix()
        for name in names:
            yield f"{prefix}/{name}", file_picture(here / name)


def _in_zip(path: Path) -> Iterator[tuple[str, Picture]]:
    stamp = path.absolute(), path.stat().st_mtime_ns
    members = _zip(*stamp, os.getpid()).infolist()
    refuse_growth(path, path.stat().st_size, sum(member.file_size for member in members))
    for member in members:
        refuse_growth(path, member.compress_size, member.file_size)
        if not member.is_dir():
            origin = f"{path}/{member.filename}"
            yield member.filename.lstrip("/"), Picture("", origin, partial(_unzip, stamp, member))


@lru_cache(64)
def _zip(path: Path, mtime_ns: int, process: int) -> zipfile.ZipFile:
    """Open it once in each process. Forked ones would otherwise share one place in the file."""
    try:
        try:  # macOS and Linux write UTF-8 names, and do not always say so.
            return zipfile.ZipFile(path, metadata_encoding="utf-8")
        except UnicodeDecodeError:
            return zipfile.ZipFile(path)
    except (zipfile.BadZipFile, UnicodeDecodeError, NotImplementedError) as error:
        raise UnglassError(f"{path} is not a whole zip file ({error}). Get it again.") from None


def _in_tar(path: Path) -> Iterator[tuple[str, Picture]]:
    try:
        with tarfile.open(path, "r:", encoding="utf-8") as archive:
            for member in archive:
                if member.issparse():  # Its bytes are not in one piece, and may stand for any size.
                    raise UnglassError(f"{path} holds sparse files. Unpack it and pass the folder.")
                if member.isfile():
                    read = partial(_read_part, path.absolute(), member.offset_data, member.size)
                    yield member.name.lstrip("/"), Picture("", f"{path}/{member.name}", read)
    except tarfile.TarError as error:
        raise UnglassError(f"{path} is not a whole tar file ({error}). Get it again.") from None


def _read_part(path: Path, offset: int, size: int) -> bytes:
    _refuse_huge(size)
    with path.open("rb") as file:
        file.seek(offset)
        return _read_member(file, size)


def _read_member(file: IO[bytes], size: int) -> bytes:
    """Read `size` bytes, unless their start tells of a picture with too many pixels."""
    if size > LARGE_FILE_BYTES:
        start = file.tell()
        require_stated_size("A picture", io.BytesIO(file.read(_HEAD_BYTES)))
        file.seek(start)
    return file.read(size)


def _read_file(path: str) -> bytes:
    _refuse_huge(Path(path).stat().st_size)
    return read_file(path)


def _unzip(stamp: tuple[Path, int], member: zipfile.ZipInfo) -> bytes:
    _refuse_huge(member.file_size)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # Of bzip2 and LZMA, `zipfile` unpacks whole chunks, however much they come to.
        raise OSError("the zip is packed in a way that needs unzipping")
    try:
        with _zip(*stamp, os.getpid()).open(member) as file:
            # Unbounded, it would unpack a false size too.
            return _read_member(file, member.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise OSError("the zip is damaged or locked") from error


def _refuse_huge(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise OSError(f"it is over {MAX_FILE_BYTES // 10**9} GB")
