"""The capture store: a folder for each triplet, which a crash at any moment leaves readable.

A file is at `aside/<shot id>.<ext>` if that exists, and otherwise at `<role>.<ext>`. A change first
moves aside the shots that lose their role, then replaces `sample.json`, then moves the new holders
into place. So the rule finds every shot, in its recorded role, between any two of those steps.
"""

import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path, PurePath

import msgspec
from msgspec.structs import replace

from ..core import files
from ..core.checks import check
from ..core.errors import UnglassError, require_format
from ..core.image import Photo, read_file
from ..core.judge import Limits
from ..core.report import Code, Finding, Report
from ..core.words import Role, printable
from .sample import Metadata, Picture, Sample
from .triplet import FORMAT_VERSION, Original, Shot, Status, Triplet, new_id

RECORD = "sample.json"
Change = Callable[[Triplet], Triplet]
Place = Callable[[Triplet, Shot], Triplet]
Take = tuple[Role | None, str, Sequence[Photo]]  # a shot's role if it has one, its id and its files


class _Version(msgspec.Struct):
    format_version: int


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.damaged: dict[Path, str] = {}  # the folders that `triplets` could not read, and why
        self._folders: dict[str, Path] = {}

    def triplets(self) -> list[Triplet]:
        """Read every record, oldest first. A folder that was copied twice counts once."""
        found: dict[str, Triplet] = {}
        self.damaged = {}
        for folder in sorted(self.root.glob("[!.]*/[!.]*/")):
            path = folder / RECORD
            try:
                triplet = _read(path)
            except (msgspec.DecodeError, OSError) as error:
                if any(folder.glob("[!.]*")):  # A crash can leave a folder with nothing in it.
                    self.damaged[folder] = f"Cannot read {path}; restore it from a backup. {error}"
                continue
            if triplet.id not in found or folder == self._home(triplet):
                found[triplet.id], self._folders[triplet.id] = triplet, folder
        return [found[id] for id in sorted(found)]

    def folder(self, triplet: Triplet) -> Path:
        """Return where the triplet is, also if another process has moved it."""
        known = self._folders.get(triplet.id)
        if known and not (known / RECORD).exists():
            self._folders.pop(triplet.id)
            self.triplets()
        return self._folders.get(triplet.id) or self._home(triplet)

    def path(self, triplet: Triplet, role: Role) -> Path:
        """Return the file that shows `role`."""
        shot = triplet.shots[role]
        aside, placed = _places(self.folder(triplet), role, shot)[0]
        return aside if aside.exists() else placed

    def add_shot(
        self, triplet: Triplet, photos: Sequence[Photo], place: Place, id: str | None = None
    ) -> Triplet:
        """Store files byte for byte, as a new shot or more of shot `id`, for `place` to record."""
        with self._lock():
            folder = self.folder(triplet)
            if not (folder / RECORD).exists():
                self._commit(triplet, lambda new: new)
            shot = _write_aside(folder, id or new_id(), photos)
            return self._commit(triplet, lambda now: place(now, shot))

    def add_triplet(self, triplet: Triplet, takes: Iterable[Take], change: Change) -> Triplet:
        """Store a new triplet with all its shots or not at all, as `change` then records it."""
        with self._lock():
            if (home := self._home(triplet)).exists():
                raise UnglassError(f"{home} has no {RECORD} to read. Restore it, or move it away.")
            staging = self.root / ".incoming"
            shutil.rmtree(staging, ignore_errors=True)  # the copies that a killed import left
            written = [(role, _write_aside(staging, id, photos)) for role, id, photos in takes]
            shots = {role: shot for role, shot in written if role}
            aside = tuple(shot for role, shot in written if not role)
            return self._commit(replace(triplet, shots=shots, aside=aside), change, staging)

    def update(self, triplet: Triplet, change: Change = lambda same: same) -> Triplet:
        """Apply `change` to the record as it now is on disk. Shots that it drops move aside."""
        with self._lock():
            return self._commit(triplet, change)

    def picture(self, triplet: Triplet, role: Role) -> Picture | None:
        """Return the file that shows `role`, if it was shot and is on disk."""
        if role not in triplet.shots or not (path := self.path(triplet, role)).exists():
            return None
        original, stat = triplet.shots[role].files[0], path.stat()
        untouched = (stat.st_size, stat.st_mtime_ns) == (original.size, original.mtime_ns)
        known = (original.size, original.digest) if untouched else None
        return Picture(str(path), str(path), partial(read_file, str(path)), known)

    def sample(self, triplet: Triplet) -> Sample:
        """Return the triplet's pictures, with what may be published about them."""
        pictures = {role: picture for role in Role if (picture := self.picture(triplet, role))}
        metadata = Metadata(
            reflection_kind=triplet.backing,
            scene=triplet.scene or triplet.id,
            location=triplet.location,
            source="capture",
            simulated=triplet.simulated,
            glass_mm=triplet.glass_mm,
            accepted=triplet.status is Status.ACCEPTED,
            tags=triplet.tags,
        )
        report = triplet.report or Report()
        return Sample(
            triplet.id, pictures, metadata, report, captured=True, scene_apart=triplet.scene_apart
        )

    def check(self, triplet: Triplet, photos: dict[Role, Photo]) -> Report:
        """Check `photos`, which are those of the triplet's shots that are on disk."""
        lost = tuple(
            Finding(Code.MISSING_FILE, "error", f"{self.path(triplet, role)} is missing.", role)
            for role in triplet.shots
            if role not in photos
        )
        limits = Limits(shift_percent=triplet.max_shift_percent)
        return Report(lost) if lost else check(photos, triplet.backing, limits)

    def _commit(self, triplet: Triplet, change: Change, folder: Path | None = None) -> Triplet:
        folder = folder or self.folder(triplet)
        try:
            old = _read(folder / RECORD) if (folder / RECORD).exists() else triplet
        except msgspec.DecodeError as error:
            raise UnglassError(f"{folder / RECORD} is damaged ({error}). Restore it.") from None
        new = _keeping_every_shot(old, change(old))

        for role, shot in old.shots.items():
            for aside, placed in _places(folder, role, shot):
                if new.shots.get(role) != shot and placed.exists() and not aside.exists():
                    files.move(placed, aside)
        files.write_bytes(folder / RECORD, msgspec.json.format(msgspec.json.encode(new)) + b"\n")
        for role, shot in new.shots.items():
            for aside, placed in _places(folder, role, shot):
                if aside.exists() and not placed.exists():
                    files.move(aside, placed)
        files.sweep_partials(folder)
        with suppress(OSError):
            (folder / "aside").rmdir()  # only if it is empty
        home = self._home(new)
        if not home.exists():
            files.move(folder, home)
        self._folders[new.id] = folder if folder.exists() else home
        return new

    def _home(self, triplet: Triplet) -> Path:
        return self.root / files.safe_name(triplet.location) / files.safe_name(triplet.id)

    def _lock(self) -> AbstractContextManager[None]:
        busy = f"Another unglass has been writing to {self.root} for a minute. Close it."
        return files.exclusive(self.root / ".lock", busy, wait_s=60)


def _read(path: Path) -> Triplet:
    data = path.read_bytes()
    require_format(msgspec.json.decode(data, type=_Version).format_version, FORMAT_VERSION, path)
    return msgspec.json.decode(data, type=Triplet)


def _write_aside(folder: Path, id: str, photos: Sequence[Photo]) -> Shot:
    originals = []
    for photo in photos:
        original = Original(printable(PurePath(photo.name).name), photo.digest, len(photo.data))
        path = folder / "aside" / f"{id}{original.suffix}"
        files.write_bytes(path, photo.data)
        originals.append(replace(original, mtime_ns=path.stat().st_mtime_ns))
    return Shot(id).with_files(originals)


def _keeping_every_shot(old: Triplet, new: Triplet) -> Triplet:
    """Return `new` with every shot that either knows, and every file that each shot has."""
    known = [shot for state in (old, new) for shot in (*state.aside, *state.shots.values())]
    ever = {shot.id: shot for shot in sorted(known, key=lambda shot: (shot.id, len(shot.files)))}
    shots = {role: ever[shot.id] for role, shot in new.shots.items()}
    return replace(
        new, shots=shots, aside=tuple(s for s in ever.values() if s not in shots.values())
    )


def _places(folder: Path, role: Role, shot: Shot) -> list[tuple[Path, Path]]:
    """Return, for each of a shot's files, its place aside and its place in `role`."""
    aside = folder / "aside" / files.safe_name(shot.id)
    return [(aside.with_suffix(f.suffix), folder / f"{role}{f.suffix}") for f in shot.files]
