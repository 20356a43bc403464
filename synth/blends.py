"""The sampler of blends, for training on the fly and for `synth blend` alike."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import cv2
import msgspec
import numpy as np

from ..core.arrays import RGB, Array
from ..core.errors import UnglassError, UnreadableImageError
from ..core.files import digest
from ..core.home import AtHome
from ..core.image import Photo
from ..core.words import Role, counted, several
from ..dataset.resolve import Data
from ..dataset.sample import LeftOut
from ..dataset.splits import SPLITS, parse_shares, split_of
from ..dataset.workspace import Workspace
from .photos import MIN_SIDE_PX, Source, find_photos
from .recipes.mix import RecipeSpec, as_tables, read_mix

MIN_SIZE_PX, MAX_SIZE_PX = 16, 8192
PHOTO_SCENE = "photo-"
_ROLES = Role.TRANSMISSION, Role.REFLECTION
_LEAST_CROP = 0.6  # of a photo's short side
_ATTEMPTS = 100
_VERSION = 1  # of what the same seed gives. Stored shards of another are not reused.

# Once glibc has freed a block this large, it reuses smaller ones instead of giving them back to the
# system. That saves a tenth of the time at 512 px.
np.empty(30_000_000, np.uint8)


@dataclass(frozen=True)
class Blend:
    """Square uint8 pictures, and how they were made."""

    blended: RGB
    reflection: RGB
    transmission: RGB
    split: str
    synthesis: dict[str, Any]

    @property
    def scene(self) -> str:
        return photo_scene(self.synthesis["photos"][Role.TRANSMISSION]["digest"])


class Blends:
    """Endless blends of `photos`, each decided by its index, the seed and the photos' content.

    Threads may share it, and it can be pickled for other processes.
    """

    def __init__(
        self,
        photos: Sequence[Data | Source] | Data = (),
        recipe: RecipeSpec = "physical",
        size: int = 224,
        seed: int = 0,
        *,
        splits: str = "80/10/10",
        names: Data | None = None,
        workspace: Workspace | None = None,
        workers: int | None = None,
    ) -> None:
        if not MIN_SIZE_PX <= size <= MAX_SIZE_PX or not 0 <= seed < 2**63:
            raise UnglassError(
                f"Cannot blend at {size} px with the seed {seed}. The size goes from "
                f"{MIN_SIZE_PX} to {MAX_SIZE_PX}, and the seed from 0."
            )
        self.recipes, self.size, self.seed = read_mix(recipe), int(size), int(seed)
        self.shares = parse_shares(splits)
        places = several(photos)
        listing = Path(names).expanduser() if names else None
        self.photos, skipped = find_photos(places, listing, workspace or Workspace(), workers)
        self._skipped = {item.id: item for item in skipped}
        self._skip = AtHome(self._skipped.setdefault)
        if not _pair(self.photos):
            raise UnglassError(
                f"A blend takes two different photos of at least {MIN_SIDE_PX} px a side. Found "
                f"{len(self.photos)}, and skipped {counted(len(skipped), 'other')}. "
                + " ".join(item.detail for item in skipped[:3])
            )
        self._pools = {
            split: [[photo for photo in members if role in photo.roles] for role in _ROLES]
            for split, members in _dealt(self.photos, self.shares).items()
        }
        self.splits = tuple(split for split in SPLITS if split in self._pools)
        # A round of a hundred samples, of which every ten are dealt nearly by the shares too.
        ranked = [split for split, share in self.shares.items() for _ in range(share)]
        ranked = [split if split in self._pools else self.splits[0] for split in ranked]
        self._round = [ranked[place % 10 * 10 + place // 10] for place in range(100)]

    @property
    def skipped(self) -> list[LeftOut]:
        """The tiny and unreadable photos. One that is damaged within shows when it is drawn."""
        return list(self._skipped.values())

    @property
    def key(self) -> str:
        """A name for all that decides the blends' pixels."""
        photos = {
            split: [[p.picture.digest for p in pool] for pool in pools]
            for split, pools in self._pools.items()
        }
        inputs = _VERSION, photos, self._round, as_tables(self.recipes), self.size, self.seed
        return digest(msgspec.json.encode(inputs))

    def with_recipe(self, recipe: RecipeSpec) -> Self:
        """Return a sampler of the same photos, without reading them again."""
        other = copy(self)
        other.recipes = read_mix(recipe)
        return other

    def digests(self, split: str) -> list[str]:
        """Return the digests of a split's photos."""
        return sorted({p.picture.digest for pool in self._pools.get(split, ()) for p in pool})

    def split_of(self, index: int) -> str:
        return self._round[index % 100]

    def __getitem__(self, index: int) -> Blend:
        """Return the sample that `synth blend` stores under this index, in whichever split."""
        (rounds, place), split = divmod(index, 100), self.split_of(index)
        earlier = rounds * self._round.count(split) + self._round[:place].count(split)
        return self.draw(earlier, split)

    def draw(self, index: int, split: str = "train") -> Blend:
        """Return a split's own sample of this index."""
        if split not in self._pools or index < 0:
            raise UnglassError(f"There is no blend {index} in {split!r}, of {self.splits}.")
        stream = self.seed, SPLITS.index(split)
        rng, pools = np.random.default_rng([*stream, index]), self._pools[split]
        weights = np.cumsum([recipe.weight for recipe in self.recipes])
        recipe = self.recipes[weights.searchsorted(rng.random() * weights[-1], "right")]
        # Every photo is the transmission once before any is twice.
        pair = [_turn(pool, index, *stream, role) for role, pool in enumerate(pools)]
        if pair[0] is pair[1]:
            pair[1] = pools[1][(pools[1].index(pair[1]) + 1) % len(pools[1])]
        for _ in range(_ATTEMPTS):
            params, crops = recipe.draw(rng), [self._draw_crop(photo, rng) for photo in pair]
            t, r = map(self._cut, pair, crops) if pair[0] is not pair[1] else (None, None)
            if t is not None and r is not None and (layers := recipe.render(t, r, **params)):
                made = {"recipe": recipe.name, "seed": self.seed, "draw": index, "params": params}
                made["photos"] = dict(zip(_ROLES, crops, strict=True))
                return Blend(**layers._asdict(), split=split, synthesis=made)
            pair = [pool[rng.integers(len(pool))] for pool in pools]
        raise UnglassError(
            f"{recipe.name} could not blend any of {_ATTEMPTS} pairs of the {split} photos: they "
            "are damaged, or too dark for it. Add photos, or choose another recipe."
        )

    def _draw_crop(self, photo: Source, rng: np.random.Generator) -> dict[str, Any]:
        """Choose a square, which is enlarged only if the whole photo is too small."""
        (width, height), (zoom, x, y, flip) = photo.size, rng.random(4).tolist()
        most = min(width, height)
        least = min(most, max(self.size, most * _LEAST_CROP))
        side = round(least + zoom * (most - least))
        return {
            "name": photo.name,
            "digest": photo.picture.digest,
            "crop_px": [round(x * (width - side)), round(y * (height - side)), side],
            "flipped": flip < 0.5,
        }

    def _cut(self, source: Source, crop: dict[str, Any]) -> RGB | None:
        photo = source.picture.open()  # A file that has gone or changed since must stop the run.
        try:
            return _square(photo, crop["crop_px"], crop["flipped"], self.size)
        except UnreadableImageError as error:
            self._skip(photo.name, LeftOut(photo.name, "unreadable", str(error)))
            return None


def photo_scene(digest: str) -> str:
    """Name a photo's scene, in the same way in every dataset."""
    return f"{PHOTO_SCENE}{digest[:12]}"


def _square(photo: Photo, crop_px: Sequence[int], flipped: bool, size: int) -> RGB:
    x, y, side = crop_px
    step = 2 ** max(0, math.floor(math.log2(side / size)))  # A JPEG decoder halves for free.
    image = photo.pixels(-(-max(photo.header.size) // step))
    square = image[y // step :, x // step :][: side // step, : side // step]
    method = cv2.INTER_CUBIC if side < size else cv2.INTER_LINEAR
    square = cv2.resize(square, (size, size), interpolation=method)
    return cv2.flip(square, 1) if flipped else square


def _turn(pool: list[Source], index: int, *seed: int) -> Source:
    lap, place = divmod(index, len(pool))
    return pool[int(_order(len(pool), *seed, lap)[place])]


@lru_cache(16)
def _order(length: int, *seed: int) -> Array:
    return np.random.default_rng([length, *seed]).permutation(length)


def _dealt(photos: list[Source], shares: dict[str, int]) -> dict[str, list[Source]]:
    """Split by content, so that a photo keeps its split in any collection of some size."""
    parts: dict[str, list[Source]] = {split: [] for split in shares}
    for photo in photos:
        allowed = {split: share for split, share in shares.items() if split in photo.splits}
        parts[split_of(photo.picture.digest, allowed or shares)].append(photo)
    if all(map(_pair, parts.values())):
        return parts
    if any(photo.splits != SPLITS for photo in photos) and any(map(_pair, parts.values())):
        return {split: members for split, members in parts.items() if _pair(members)}
    # Of few photos, each later split gets one pair while the first can spare it.
    first, *others = shares
    parts = {first: photos}
    for split in reversed(others):
        pair = _pair(parts[first])
        if _pair(rest := [photo for photo in parts[first] if photo not in pair]):
            parts |= {first: rest, split: pair}
    return parts


def _pair(photos: list[Source]) -> list[Source]:
    """Return two photos that can be blended, or none."""
    ahead, behind = ([photo for photo in photos if role in photo.roles][:2] for role in _ROLES)
    return next(([a, b] for a in ahead for b in behind if a is not b), [])
