"""Changes to the capture store that can be undone, each followed by the checks that it outdates."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial

from msgspec.structs import asdict, replace

from ..core.errors import UnglassError
from ..core.image import Photo
from ..core.report import Code, Finding, Report
from ..core.scenes import FEATURE, Signature, candidate_pairs, merge_scenes, same_scene
from ..core.spool import Spool
from ..core.words import Role
from ..dataset.scenes import signature_of
from ..dataset.store import Change, Place, Store, Take
from ..dataset.triplet import Original, Triplet, parse_location
from ..dataset.workspace import Workspace

_Step = dict[str, dict[str, object]]  # by triplet, the former values of the fields that changed
_CONCLUDED = ("report", "scene", "scene_apart")  # from the shots, some time after they change


class Desk:
    def __init__(self, workspace: Workspace | None = None) -> None:
        self.workspace = workspace or Workspace()
        self.store = Store(self.workspace.captures)
        self.triplets = {triplet.id: triplet for triplet in self.store.triplets()}
        self._history: list[_Step] = []
        self._photos: dict[str, Photo] = {}  # of the triplet in hand, by digest

    def at(self, location: str | None) -> list[Triplet]:
        """Return the triplets of a location, or all. To find none is an error."""
        wanted = self.location_named(location) if location else None
        found = [t for t in self.triplets.values() if wanted in (None, t.location)]
        if not found:
            known = ", ".join(sorted({t.location for t in self.triplets.values()}))
            hint = f"Its locations are: {known}." if known else "Shoot some with `capture session`."
            raise UnglassError(f"{self.store.root} holds no such triplets. {hint}")
        return found

    def location_named(self, text: str) -> str:
        """Return the location as the store already spells it, whatever case was typed."""
        name = parse_location(text)
        known = (triplet.location for triplet in self.triplets.values())
        return next((other for other in known if other.casefold() == name.casefold()), name)

    def stored_files(self) -> list[Original]:
        """Return every file of every shot, with a role or without."""
        shots = (shot for t in self.triplets.values() for shot in (*t.shots.values(), *t.aside))
        return [file for shot in shots for file in shot.files]

    def photos(self, triplet: Triplet) -> dict[Role, Photo]:
        pictures = self.store.sample(triplet).pictures
        self._photos = {p.digest: self._photos.get(p.digest) or p.open() for p in pictures.values()}
        return {role: self._photos[picture.digest] for role, picture in pictures.items()}

    def kept_by_location(self) -> Counter[str]:
        return Counter(t.location for t in self.triplets.values() if t.status.is_kept)

    def add_shot(
        self, triplet: Triplet, photos: Sequence[Photo], place: Place, id: str | None = None
    ) -> None:
        """Store a shot, as `Store.add_shot` does. The checks are left to the caller."""
        step: _Step = {}
        self.triplets[triplet.id] = self.store.add_shot(
            triplet, photos, lambda now, shot: _noted(step, now, place(now, shot)), id
        )
        if not id:
            self._history.append(step)
        self._photos |= {photo.digest: photo for photo in photos}

    def add_triplet(self, triplet: Triplet, takes: Iterable[Take], report: Report) -> None:
        """Store a whole triplet, with the `report` of its check. This cannot be undone."""
        self.triplets[triplet.id] = self.store.add_triplet(
            triplet, takes, lambda new: replace(new, report=self._verdict(new, report))
        )

    def change(self, triplets: Iterable[Triplet], change: Change) -> None:
        """Change several triplets in one step that `undo` takes back."""
        triplets = [self.triplets[triplet.id] for triplet in triplets]
        step: _Step = {}
        # Tried on all first, so that a refusal changes none.
        if altered := [triplet for triplet in triplets if change(triplet) != triplet]:
            self._history.append(step)
        for triplet in altered:
            self.triplets[triplet.id] = self.store.update(
                triplet, lambda now: _noted(step, now, change(now))
            )
            self.settle(triplet.id)

    def merge_scenes(self, triplets: Iterable[Triplet]) -> None:
        """Make the whole scenes of these triplets one, under the oldest name."""
        scenes = {triplet.scene or triplet.id for triplet in triplets}
        if len(scenes) < 2:
            raise UnglassError("Mark triplets of two or more scenes to merge them.")
        members = [t for t in self.triplets.values() if (t.scene or t.id) in scenes]
        apart = any(t.scene_apart for t in members if t.scene == min(scenes))
        self.change(members, lambda t: replace(t, scene=min(scenes), scene_apart=apart))

    def undo(self) -> list[Triplet]:
        """Take back the last step, and no other process's. Return the triplets that it touched."""
        self._history = [step for step in self._history if step]
        if not self._history:
            raise UnglassError("There is nothing to undo.")
        for id, former in self._history[-1].items():
            self.triplets[id] = self.store.update(self.triplets[id], partial(replace, **former))
        return [self.triplets[id] for id in self._history.pop()]

    def settle(self, id: str) -> None:
        """Work out whichever of its verdict and its scene the triplet lacks."""
        self.judge(id)
        self.propose_scene(id)

    def judge(self, id: str) -> None:
        """Check the triplet, unless its verdict is current."""
        seen = self.triplets[id]
        if seen.report is None:
            report = self.store.check(seen, self.photos(seen))
            self._conclude(seen, report=self._verdict(seen, report))

    def propose_scene(self, id: str) -> None:
        """Give a triplet that has a T and no scene that of a triplet whose T looks the same."""
        seen = self.triplets[id]
        if seen.scene or not (photo := self.photos(seen).get(Role.TRANSMISSION)):
            return
        others = [t for t in self._peers(seen) if t.scene]
        own, *latest = [self._signature(seen, photo), *map(self._signature, others[-1:])]
        if latest and same_scene(latest[0], own):  # the usual case, and it honours "new scene"
            match: Triplet | None = others[-1]
        else:
            known = [*map(self._signature, others), own]
            pairs = candidate_pairs(known, ["old"] * len(others) + ["new"])
            likely = (earlier for earlier, _ in pairs)
            match = next((others[a] for a in likely if same_scene(known[a], own)), None)
        self._conclude(
            seen, scene=match.scene if match else id, scene_apart=bool(match and match.scene_apart)
        )

    def propose_scenes(self) -> None:
        """Propose every scene that is missing in one search, where one each would be quadratic."""
        real = [t for t in self.triplets.values() if not (t.simulated or t.discarded or t.missing)]
        if all(triplet.scene for triplet in real):
            return
        # The least name wins, and "~" sorts last, so a scene that has a name keeps it.
        names = [triplet.scene or f"~{triplet.id}" for triplet in real]
        apart = {triplet.scene for triplet in real if triplet.scene and triplet.scene_apart}
        with closing(Spool(FEATURE, map(self._signature, real))) as signatures:
            scenes = merge_scenes(signatures, names, apart)
        for triplet, scene in zip(real, scenes, strict=True):
            if not triplet.scene:
                self._conclude(triplet, scene=scene.lstrip("~"), scene_apart=scene in apart)

    def _verdict(self, triplet: Triplet, report: Report) -> Report:
        """Add to a report what the pictures alone cannot tell."""
        found = {(finding.code, finding.role) for finding in report.errors}
        doubts = [doubt for doubt in triplet.doubts if (doubt.code, doubt.role) not in found]
        return replace(report, findings=(*self._repeats(triplet), *doubts, *report.findings))

    def _conclude(self, seen: Triplet, **fields: object) -> None:
        """Record what was worked out from `seen`, unless another process has changed its shots."""
        self.triplets[seen.id] = self.store.update(
            seen, lambda now: replace(now, **fields) if now.shots == seen.shots else now
        )

    def _signature(self, triplet: Triplet, photo: Photo | None = None) -> Signature:
        picture = self.store.picture(triplet, Role.TRANSMISSION)
        return signature_of(picture, self.workspace, photo)

    def _peers(self, triplet: Triplet) -> list[Triplet]:
        return [
            other
            for other in self.triplets.values()
            if other.id != triplet.id and other.simulated == triplet.simulated
            if not other.discarded
        ]

    def _repeats(self, triplet: Triplet) -> Iterator[Finding]:
        """Find files that an earlier triplet holds. In another role, one of the two is wrong."""
        earlier = {
            shot.files[0].digest: (other.id, role)
            for other in self._peers(triplet)
            if other.id < triplet.id
            for role, shot in other.shots.items()
        }
        for role, shot in triplet.shots.items():
            if shot.files[0].digest in earlier:
                id, was = earlier[shot.files[0].digest]
                message = f"{role.letter} is the same file as {was.letter} of triplet {id}."
                yield Finding(Code.DUPLICATE, "warning" if was is role else "error", message, role)


def _noted(step: _Step, old: Triplet, new: Triplet) -> Triplet:
    """Note in `step` how to get from `new` back to `old`, and return `new`."""
    step[old.id] = {
        name: value
        for name, value in asdict(old).items()
        if value != getattr(new, name) or (name in _CONCLUDED and new.report is None)
    }
    return new
