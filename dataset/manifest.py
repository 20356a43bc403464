"""A CSV file that lists samples, for data in no published layout and beside an export."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import asdict

from ..core.errors import UnglassError
from ..core.files import atomic_write
from ..core.words import Role, printable
from .ids import source_name, unique_ids
from .sample import Metadata, Picture, Sample
from .schema import IMAGES, MASK
from .splits import SPLITS, split_named
from .tree import file_picture, tidy_path
from .triplet import parse_glass_mm

EXPORT_MANIFEST = "unglass.csv"
MAX_MANIFEST_BYTES = 200_000_000
_TEXTS = ("scene", "location", "source", "subset", "reflection_kind", "synthesis")
_ANGLES = ("glass_yaw_deg", "glass_pitch_deg", "glass_fov_deg")
_COLUMNS = ("id", *Role, "split", *_TEXTS, "glass_mm", "simulated", MASK, *_ANGLES)
_KINDS = ("mirror", "black", "layer", "scene")
_NOTHING = ("", "-", "na", "n/a", "nan", "none", "null", "#n/a")
FORMULA = re.compile(r"'*\s*[=+\-@]")  # A spreadsheet would run such a cell, unless ' comes first.


def read_manifest(path: Path) -> list[Sample]:
    """Return the samples that the file lists. Its paths are relative to its own folder."""
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise UnglassError(f"{path} is over {MAX_MANIFEST_BYTES // 10**6} MB. Split it up.")
    return parse_manifest(file_picture(path), path.absolute())


def parse_manifest(file: Picture, path: Path) -> list[Sample]:
    source = source_name(path.parent if path.stem.lower() == "manifest" else path)
    samples, keys = [], []
    for line, row in _rows(file):
        try:
            samples.append(_sample(row, path.parent, source))
        except UnglassError as error:
            raise UnglassError(f"{file.origin}, line {line}: {error}") from None
        for picture in samples[-1].pictures.values():
            picture.name = f"line {line}'s {picture.name}"
        blended = tidy_path(row[Role.BLENDED])
        outside = blended.is_absolute() or ".." in blended.parts or ":" in str(blended)
        folders = () if outside else blended.parent.parts  # Local paths are not for publishing.
        keys.append([row["id"]] if "id" in row else [source, *folders, blended.stem])
    return [replace(sample, id=id) for sample, id in zip(samples, unique_ids(keys), strict=True)]


def write_manifest(path: Path, samples: Iterable[tuple[Sample, Mapping[str, str]]]) -> None:
    """Write the manifest of samples whose pictures are at the paths given."""
    with atomic_write(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8-sig")(file))
        writer.writerow(_COLUMNS)
        for sample, paths in samples:
            known = {**asdict(sample.metadata), "id": sample.id, "split": sample.split, **paths}
            writer.writerow(_cell(known.get(column)) for column in _COLUMNS)


def _cell(value: object) -> object:
    if isinstance(value, str) and FORMULA.match(value):
        return f"'{value}"
    return None if value is False else value


def _rows(file: Picture) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number and the filled cells of each row below the header."""
    try:
        text = io.TextIOWrapper(io.BytesIO(file.read()), "utf-8-sig", newline="")
        start, delimiter, header = _find_header(first := list(islice(text, 50)), file.origin)
        lines = chain(first[start:], text)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        for cells in reader:
            values = [
                c[1:] if c[:1] == "'" and FORMULA.match(c) else c for c in map(str.strip, cells)
            ]
            if any(values[len(header) :]):
                raise csv.Error(f"line {start + reader.line_num} has more cells than the header")
            row = {
                name: printable(value.replace("\xa0", " ") if name in _TEXTS else value)
                for name, value in zip(header, values, strict=False)
                if name in _COLUMNS and value.lower() not in _NOTHING
            }
            if row and list(map(_column, cells)) != header and not cells[0].startswith("# "):
                yield start + reader.line_num, row
    except (UnicodeDecodeError, csv.Error) as error:
        raise UnglassError(f"Cannot read {file.origin}: {error}. Save it as CSV UTF-8.") from None


def _find_header(lines: list[str], origin: str) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = list(map(_column, cells))
            if Role.BLENDED in header:
                if twice := [name for name in _COLUMNS if header.count(name) > 1]:
                    raise UnglassError(f"{origin} has two columns named {twice[0]}. Remove one.")
                others = [name for name in header if name and name not in _COLUMNS]
                if others and Role.TRANSMISSION not in header:
                    raise UnglassError(
                        f"{origin} has no column named transmission, but has {', '.join(others)}. "
                        "Rename the right one, or add an empty one if there is no truth."
                    )
                return number, delimiter, header
    raise UnglassError(
        f"{origin} has no column named blended. Begin it with the line: blended,transmission"
    )


def _column(cell: str) -> str:
    return "_".join(re.findall("[a-z0-9]+", cell.lower())).removesuffix("_layer")


def _sample(row: dict[str, str], folder: Path, source: str) -> Sample:
    if Role.BLENDED not in row:
        raise UnglassError("the blended cell is empty. Fill it in, or remove the row.")
    split, kind = split_named(row.get("split", "")), row.get("reflection_kind", "").lower()
    if "split" in row and not split:
        raise UnglassError(f"{row['split']!r} is no split. Use {', '.join(SPLITS)}.")
    if kind and kind not in _KINDS:
        raise UnglassError(f"{kind!r} is no reflection_kind. Use {', '.join(_KINDS)}.")
    metadata = Metadata(
        reflection_kind=kind or None,
        scene=row.get("scene"),
        location=row.get("location"),
        source=row.get("source", source),
        subset=row.get("subset"),
        glass_mm=parse_glass_mm(row.get("glass_mm", "")),
        simulated=row.get("simulated", "").lower() in ("true", "yes", "1"),
        synthesis=row.get("synthesis"),
        projection="equirect" if row.keys() & {MASK, *_ANGLES} else "flat",
    )
    files = {n: file_picture(folder / row[n].replace("\\", "/")) for n in IMAGES if n in row}
    pictures = {role: files[role] for role in Role if role in files}
    sample = Sample("", pictures, metadata, split=split, mask=files.get(MASK))
    return sample.with_metadata(**{name: _degrees(row[name]) for name in _ANGLES if name in row})


def _degrees(cell: str) -> float:
    with suppress(ValueError):
        if abs(degrees := float(cell.replace(",", ".").replace("−", "-").rstrip("°"))) <= 360:
            return degrees
    raise UnglassError(f"{cell!r} is no angle. Give degrees, as in -12.5.")
