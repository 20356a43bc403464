"""Which stored pairs are trained on, which validate, and which would leak."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain

from ...core.files import digest
from ...core.scenes import FEATURE, Groups, Signature, merge_scenes
from ...core.spool import Spool
from ...synth.blends import PHOTO_SCENE, photo_scene
from .cache import Cached

VALIDATION_PAIRS = 32
_HELD_SHARE = 0.1


@dataclass
class Part:
    """One dataset's pairs."""

    train: list[Cached]
    validation: list[Cached]
    test_scenes: set[str]
    left_out: Counter[str] = field(default_factory=Counter)  # by reason
    is_held_out: bool = False  # Its validation pairs were taken from `train`.


def divide(parts: Sequence[Part], apart: Mapping[str, Signature]) -> list[Cached]:
    """Take out of training whatever shows a scene of test, of validation, or of `apart`.

    `apart` has signatures by digest. Return the pairs to validate on: real ones, if there are any.
    """
    scenes = _Scenes(parts)
    scenes.link([*map(photo_scene, apart)], list(apart.values()))
    tests = [_name(n, scene) for n, part in enumerate(parts) for scene in part.test_scenes]
    for reason, names in (("test", tests), ("apart", [*map(photo_scene, apart)])):
        barred = {scenes.leader(name) for name in names}
        for n, part in enumerate(parts):
            part.train = scenes.without(n, part.train, barred, reason)
            part.validation = scenes.without(n, part.validation, barred, reason)
    for n, part in enumerate(parts):
        if not part.validation:
            _hold_out(part, [scenes.of(n, pair) for pair in part.train])
    held = [(n, pair) for n, part in enumerate(parts) for pair in part.validation]
    real = [(n, pair) for n, pair in held if pair.is_real]
    used = sorted(real or held, key=lambda item: digest(item[1].id.encode()))[:VALIDATION_PAIRS]
    scenes.link([scenes.of(*item) for item in used], [pair.signature for _, pair in used])
    barred = {scenes.of(*item) for item in held}
    for n, part in enumerate(parts):
        part.train = scenes.without(n, part.train, barred, "validation")
    return [pair for _, pair in used]


def _hold_out(part: Part, scenes: Sequence[str]) -> None:
    """Move whole scenes to validation: about a tenth of the pairs, and never most of them."""
    sizes, chosen, count = Counter(scenes), set(), 0
    for scene in sorted(sizes, key=lambda name: digest(name.split(":", 1)[-1].encode())):
        if count >= min(_HELD_SHARE * len(scenes), VALIDATION_PAIRS):
            break
        if 2 * (count + sizes[scene]) <= len(scenes):
            chosen.add(scene)
            count += sizes[scene]
    sides = defaultdict(list)
    for pair, scene in zip(part.train, scenes, strict=True):
        sides[scene in chosen].append(pair)
    part.train, part.validation, part.is_held_out = sides[False], sides[True], bool(chosen)


class _Scenes(Groups):
    """Scenes across datasets: one by their names, their files, or what their pictures show."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        for n, part in enumerate(parts):
            for pair in (pair for pair in part.train + part.validation if not pair.photos):
                self.join(_name(n, pair.scene), photo_scene(pair.entry.digest))

    def of(self, n: int, pair: Cached) -> str:
        return self.leader(_name(n, pair.scene))

    def link(self, scenes: list[str], signatures: list[Signature]) -> None:
        """Join the scenes of pairs that look like each other, or like one of these."""
        pairs = [(n, p) for n, part in enumerate(self._parts) for p in part.train if not p.photos]
        names = [*(self.of(n, pair) for n, pair in pairs), *scenes]
        every = chain((pair.signature for _, pair in pairs), signatures)
        with closing(Spool(FEATURE, every)) as spool:
            for old, new in zip(names, merge_scenes(spool, names) if pairs else names, strict=True):
                self.join(old, new)

    def without(
        self, n: int, pairs: Iterable[Cached], barred: set[str], reason: str
    ) -> list[Cached]:
        kept = []
        for pair in pairs:
            if self.of(n, pair) in barred:
                self._parts[n].left_out[reason] += 1
            else:
                kept.append(pair)
        return kept


def _name(n: int, scene: str) -> str:
    """A blend's scene is named by its photo, and so means the same in every dataset."""
    return scene if scene.startswith(PHOTO_SCENE) else f"{n}:{scene}"
