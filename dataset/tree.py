"""The files below a folder or in a zip, by their relative paths."""

import os
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from ..core.errors import UnglassError
from ..core.words import printable
from .sample import Picture

Tree = dict[PurePosixPath, Picture]

MAX_FILES = 2_000_000
MAX_FILE_BYTES = 1_000_000_000
_LITTER = ("__macosx", "@eadir", "$recycle.bin")


def read_tree(root: Path) -> Tree:
    """List every file but the hidden ones that systems leave behind. Nothing is unpacked."""
    tree: Tree = {}
    for name, picture in _in_folder(root) if root.is_dir() else _in_zip(root):
        path = tidy_path(name)
        if not any(map(_is_litter, path.parts)):
            picture.name = str(path)
            tree[path] = picture
        if len(tree) > MAX_FILES:
            raise UnglassError(f"{root} holds over {MAX_FILES:,} files. Pass the dataset's folder.")
    return dict(sorted(tree.items()))


def tidy_path(name: str) -> PurePosixPath:
    """Return one spelling for a path as Windows, macOS or Linux wrote it."""
    return PurePosixPath(printable(unicodedata.normalize("NFC", name)).replace("\\", "/"))


def file_picture(path: Path) -> Picture:
    return Picture(printable(path.name), str(path), partial(_read_file, path))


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
    try:
        try:  # macOS and Linux write UTF-8 names, and do not always say so.
            archive = zipfile.ZipFile(path, metadata_encoding="utf-8")
        except UnicodeDecodeError:
            archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, UnicodeDecodeError, NotImplementedError) as error:
        raise UnglassError(f"{path} is not a whole zip file ({error}). Get it again.") from None
    for member in archive.infolist():
        if not member.is_dir():
            origin = f"{path}/{member.filename}"
            yield member.filename.lstrip("/"), Picture("", origin, partial(_unzip, archive, member))


def _read_file(path: Path) -> bytes:
    _refuse_huge(path.stat().st_size)
    return path.read_bytes()


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    _refuse_huge(member.file_size)
    try:
        with archive.open(member) as file:
            return file.read(member.file_size + 1)  # Unbounded, it would unpack a false size too.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise OSError(
            "the zip is damaged, locked, or packed in a way that needs unzipping"
        ) from error


def _refuse_huge(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise OSError(f"it is over {MAX_FILE_BYTES // 10**9} GB")
