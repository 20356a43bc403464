"""The samples of a DATA that are to be scored, and what a table must say of them."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from ...core.errors import UnglassError
from ...core.files import digest
from ...core.words import Role
from ...dataset.card import NoSuchSplitError
from ...dataset.hub.ids import HubId
from ...dataset.info import as_built
from ...dataset.render import Config
from ...dataset.resolve import Data, in_split, locate, resolve
from ...dataset.sample import LeftOut, Picture, Sample
from ...dataset.workspace import Workspace
from ..names import Name, as_name, file_names, id_name

MAX_IDS_BYTES = 100_000_000
SCORED = (Role.BLENDED, Role.TRANSMISSION)
_TITLE_LINES = 100
_PADDING = ' ",;'


@dataclass(frozen=True)
class TestSet:
    name: str  # It goes into tables that get published, so it holds no local path.
    commit: str | None
    samples: list[Sample]
    left_out: list[LeftOut]
    has_scenes: bool  # Its scenes were told from the pictures, and not only from folders.
    in_split: int  # how many samples there were before any list of ids chose among them

    @property
    def revision(self) -> str:
        """The Hub's commit, or else a fingerprint of every I and T, whatever their names."""
        pairs = ("".join(s.pictures[role].digest for role in SCORED) for s in self.samples)
        return self.commit or f"content-{digest(''.join(sorted(pairs)).encode())[:12]}"

    @property
    def notes(self) -> list[str]:
        whys = Counter(item.why for item in self.left_out)
        notes = [f"Not in the data: {count:,} ({why})." for why, count in whys.items()]
        if len(self.samples) < self.in_split:
            notes.append(f"A list of ids chose {len(self.samples):,} of {self.in_split:,} samples.")
        return notes


def open_test_set(
    data: Data,
    workspace: Workspace,
    config: str,
    split: str,
    roles: str | None,
    workers: int | None,
) -> TestSet:
    # Only the Hub gains from being told the split, and captures have none until they are built.
    is_remote = isinstance(locate(data, workspace), HubId)
    open_data = partial(resolve, workspace=workspace, config=config, roles=roles, workers=workers)
    try:
        source = as_built(open_data(data, split=split if is_remote else None), workspace)
        samples = in_split(source, split)
    except NoSuchSplitError as error:
        raise UnglassError(
            f"{error} Name other data, or give `models eval` a --split, or --split all. Scores on "
            "what a model was trained on say little."
        ) from None
    if source.kind == "captures":
        samples = _rendered(samples, Config(config))
    has_scenes = source.kind in ("built", "captures")
    name = source.public_name
    return TestSet(name, source.revision, samples, source.left_out, has_scenes, len(samples))


def only_listed(sets: Sequence[TestSet], path: Path) -> list[TestSet]:
    """Keep the samples that a file lists, by id or by the name of the blended file."""
    owners: dict[Name, set[str]] = defaultdict(set)
    samples = [sample for each in sets for sample in each.samples]
    for sample in samples:
        for name in file_names(sample):
            owners[name].add(sample.id)
    owners |= {id_name(sample): {sample.id} for sample in samples}
    wanted: set[str] = set()
    for number, word in _read_ids(path):
        ids = owners.get(as_name(f"{word}.png")) or owners.get(as_name(word), set())
        if len(ids) != 1:
            raise UnglassError(
                f"{path}, line {number}: {word[:200]!r} names {len(ids) or 'none'} of the samples "
                f"in this split. Give one id a line, such as {min(ids, default=samples[0].id)}"
                + ("." if ids else ", and --split all to look in every split.")
            )
        wanted |= ids
    kept = [replace(each, samples=[s for s in each.samples if s.id in wanted]) for each in sets]
    if empty := [each.name for each in kept if not each.samples]:
        raise UnglassError(f"{path} lists no sample of {empty[0]}. Give one id a line.")
    return kept


def _read_ids(path: Path) -> list[tuple[int, str]]:
    """Return the lines that say something, or of a table the column `id`, with their numbers."""
    if path.stat().st_size > MAX_IDS_BYTES:
        raise UnglassError(f"{path} is over {MAX_IDS_BYTES // 10**6} MB. Give one id a line.")
    try:
        lines = path.read_text("utf-8-sig").split("\n")
        lines = ["" if line.lstrip().startswith("#") else line for line in lines]
        cells = list(_id_column(lines)) or enumerate(lines, 1)
    except UnicodeDecodeError:
        raise UnglassError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except csv.Error as error:
        raise UnglassError(f"{path} is no whole table ({error}). Check its quotes.") from None
    return [(number, word) for number, text in cells if (word := text.strip().strip(_PADDING))]


def _id_column(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield nothing unless there is a header, and a blank cell for that. A title may precede it."""
    for start, line in enumerate(lines[:_TITLE_LINES]):
        delimiter = max(",;\t", key=line.count)
        header = [cell.strip().strip('"').lower() for cell in line.split(delimiter)]
        if "id" in header and (len(header) > 1 or not "".join(lines[:start]).strip()):
            rows = csv.reader(lines[start:], delimiter=delimiter, strict=True)
            column = header.index("id")
            for index, row in enumerate(rows):
                yield start + rows.line_num, row[column] if index and column < len(row) else ""
            return


def _rendered(samples: Sequence[Sample], config: Config) -> list[Sample]:
    """Give captures the pictures that a build would, so that both give the same scores."""

    @lru_cache(16)
    def render(index: int) -> dict[Role, bytes]:
        return config.render(samples[index])

    def picture(index: int, role: Role) -> Picture:
        origin = samples[index].pictures[role].origin
        return Picture(f"{samples[index].id}/{role}", origin, lambda: render(index)[role])

    return [
        replace(sample, pictures={role: picture(index, role) for role in sample.pictures})
        for index, sample in enumerate(samples)
    ]
