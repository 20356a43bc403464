"""Training crops from stored pairs and fresh blends. Crop n depends only on the seed and n."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from importlib.metadata import version
from pathlib import PurePath
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from ...core.arrays import RGB, Array, size_of
from ...core.errors import UnglassError, UnreadableImageError
from ...core.files import cached, digest
from ...core.image import fit, resize
from ...core.parallel import parallel_map
from ...core.scenes import Signature
from ...core.words import Role
from ...dataset.resolve import Data
from ...dataset.sample import Sample
from ...dataset.scenes import signature_of
from ...dataset.workspace import Workspace
from ...synth.blends import Blends
from ..checkpoint import PICTURE_PX
from ..seen import Seen
from .cache import Cached, read_cached
from .crops import MAX_ENLARGEMENT, random_crop
from .division import VALIDATION_PAIRS, Part, divide
from .mix import BlendShare, Mix, StoredShare
from .sources import Stored, open_apart, open_stored

DEFAULT_REAL_SHARE = 0.2
VALIDATION_PX = 512
_ORDER, _CROP = range(2)  # Each use of the seed has a stream of its own.


class Batch(NamedTuple):
    blended: Array  # uint8, N×crop×crop×3
    transmission: Array


class Pair(NamedTuple):
    id: str
    blended: RGB
    transmission: RGB


class TrainingData:
    def __init__(
        self,
        pairs: Sequence[Cached],
        blends: Blends | None,
        validation: Sequence[Pair],
        description: Mix,
        crop_px: int,
        picture_px: tuple[int, int],
        seed: int,
    ) -> None:
        self._pairs, self._blends, self._crop_px, self._seed = pairs, blends, crop_px, seed
        self.validation, self.description, self._picture_px = validation, description, picture_px
        self.epoch_size = len(pairs) + (description.blends.photos if description.blends else 0)

    @classmethod
    def open(
        cls,
        sources: Sequence[Data],
        photos: Sequence[Data] | None = None,
        *,
        crop_px: int,
        seed: int,
        workspace: Workspace,
        picture_px: tuple[int, int] = PICTURE_PX,
        recipe: str = "physical",
        real_share: float | None = None,
        config: str = "default",
        roles: str | None = None,
        apart_from: Sequence[Data] = (),
        workers: int | None = None,
    ) -> Self:
        """Take `real_share` of the crops from `sources`, and blend the rest from `photos`.

        Without `photos` nothing is blended, and an empty list means the built-in ones. No scene of
        the test sets in `apart_from` is trained or validated on.
        """
        share = _share(real_share, bool(sources), photos is not None)
        opened = [open_stored(data, workspace, config, roles, workers) for data in sources if share]
        stored = list({item.fingerprint: item for item in opened}.values())
        apart = _signatures([s for d in apart_from for s in open_apart(d, workspace)], workspace)
        kept_px = max(*picture_px, 2 * crop_px, VALIDATION_PX)
        parts = [_usable(item, crop_px, kept_px, workspace, workers) for item in stored]
        held = divide(parts, apart)
        shares = tuple(_described(*both, config) for both in zip(stored, parts, strict=True))
        if empty := [item for item in shares if not item.train]:
            raise UnglassError(f"There are {empty[0]} to train on. See `dataset audit` for why.")
        blends = blended = None
        if photos is not None and share < 1:
            digests = [d for pair in held for d in (pair.entry.digest, *pair.photos)]
            barred = Seen.of(apart, [*digests, *(d for item in stored for d in item.test_photos)])
            options: dict[str, Any] = {"workspace": workspace, "workers": workers}
            make = partial(Blends, recipe=recipe, size=crop_px, seed=seed, **options)
            blends, skipped = _blends_without(barred, make, photos, **options)
            used = len(blends.digests("train"))
            counts = used, len(blends.photos) - used, not photos, skipped
            blended = BlendShare(PurePath(recipe).name, blends.key[:16], *counts)
        validation = list(map(_reduced, held)) or _blended_validation(blends, workers)
        mix = Mix(
            stored=shares,
            blends=blended,
            real_share=share,
            validation=len(validation),
            validation_is_real=any(pair.is_real for pair in held),
        )
        pairs = [pair for part in parts for pair in part.train]
        return cls(pairs, blends, validation, mix, crop_px, picture_px, seed)

    @cached_property
    def seen(self) -> Seen:
        signatures = {pair.entry.digest: pair.signature for pair in self._pairs if not pair.photos}
        photos = [photo for pair in self._pairs for photo in pair.photos]
        return Seen.of(signatures, photos + (self._blends.digests("train") if self._blends else []))

    def batches(
        self, numbers: Iterable[Sequence[int]], workers: int | None = None
    ) -> Iterator[Batch]:
        """Yield a batch for each list of crop numbers, a few ahead of the caller."""
        return parallel_map(self._batch, numbers, workers)

    def crop(self, number: int) -> list[RGB]:
        """Return I and T. Stored crops come evenly spaced, and each pair once before any twice."""
        share = self.description.real_share
        stored_before = int(number * share)
        if self._blends and int((number + 1) * share) == stored_before:
            blend = self._blends.draw(number - stored_before)
            return [blend.blended, blend.transmission]
        lap, place = divmod(stored_before, len(self._pairs))
        pair = self._pairs[_order(self._seed, lap, len(self._pairs))[place]]
        rng = np.random.default_rng([self._seed, _CROP, number])
        return random_crop(pair.pictures(), self._crop_px, rng, self._picture_px)

    def _batch(self, numbers: Sequence[int]) -> Batch:
        return Batch(*map(np.stack, zip(*map(self.crop, numbers), strict=True)))


@lru_cache(4)
def _order(seed: int, lap: int, count: int) -> Array:
    return np.random.default_rng([seed, _ORDER, lap]).permutation(count)


def _share(asked: float | None, has_stored: bool, has_photos: bool) -> float:
    if not (has_stored or has_photos):
        raise UnglassError("There is nothing to train on. Name a dataset, or pass --photos.")
    if asked is None:
        return DEFAULT_REAL_SHARE if has_stored and has_photos else float(has_stored)
    if not 0 <= asked <= 1:
        raise UnglassError(f"The real share must be from 0 to 1, not {asked}.")
    if (asked > 0 and not has_stored) or (asked < 1 and not has_photos):
        lacking = "--photos to blend the rest from" if has_stored else "a dataset"
        raise UnglassError(f"A real share of {asked:g} needs {lacking}. Add that, or leave it out.")
    return float(asked)


def _signatures(samples: Sequence[Sample], workspace: Workspace) -> dict[str, Signature]:
    def read(sample: Sample) -> dict[str, Signature]:
        with suppress(UnreadableImageError):
            if view := sample.view:
                return {view.digest: signature_of(view, workspace)}
        return {}

    found = parallel_map(read, samples, label="Comparing")
    return {name: signature for item in found for name, signature in item.items()}


def _usable(
    stored: Stored, crop_px: int, kept_px: int, workspace: Workspace, workers: int | None
) -> Part:
    part = Part([], [], stored.test_scenes, Counter())
    for pair in read_cached(stored, kept_px, workspace, workers):
        is_small = min(pair.entry.size) * MAX_ENLARGEMENT < crop_px
        if fault := pair.entry.fault or ("small" if is_small else None):
            part.left_out[fault] += 1
        else:
            (part.train if pair.split == "train" else part.validation).append(pair)
    return part


def _described(stored: Stored, part: Part, config: str) -> StoredShare:
    counts = len(part.train), len(part.validation), part.is_held_out, dict(part.left_out)
    return StoredShare(stored.name, stored.revision, stored.fingerprint, config, *counts)


def _reduced(pair: Cached) -> Pair:
    size = fit(size_of((pictures := pair.pictures())[0]), VALIDATION_PX)
    return Pair(pair.id, *(np.array(resize(picture, size)) for picture in pictures))


def _blends_without(
    barred: Seen,
    make: Callable[..., Blends],
    photos: Sequence[Data],
    workspace: Workspace,
    workers: int | None,
) -> tuple[Blends, int]:
    """Return blends of the photos that show no barred scene, and the number of other photos."""
    blends = make(photos)
    samples = [Sample(p.picture.digest, {Role.TRANSMISSION: p.picture}) for p in blends.photos]
    key = digest(
        msgspec.msgpack.encode(
            [version("unglass"), barred, [s.id for s in samples]], order="deterministic"
        )
    )
    note = workspace.cache / "leaks" / key
    found = cached(note, lambda: " ".join(barred.among(samples, workspace, workers)).encode())
    leaks = set(found.decode().split())
    kept = [photo for photo in blends.photos if photo.picture.digest not in leaks]
    skipped = len(blends.skipped) + len(leaks)
    blends = make(kept) if leaks and kept else blends
    if not kept or "train" not in blends.splits:
        raise UnglassError("All the photos belong to a test or validation set. Blend others.")
    return blends, skipped


def _blended_validation(blends: Blends | None, workers: int | None) -> list[Pair]:
    if not blends or "validation" not in blends.splits:
        raise UnglassError(
            "There are too few scenes to hold any out for validation. Give more pairs or photos."
        )
    drawn = parallel_map(lambda n: blends.draw(n, "validation"), range(VALIDATION_PAIRS), workers)
    return [Pair(f"blend-{n:02}", b.blended, b.transmission) for n, b in enumerate(drawn)]
