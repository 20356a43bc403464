"""`synth blend`: blends, stored as a dataset."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import msgspec

from ..core.image import encode_png
from ..core.metrics import psnr, ssim
from ..core.parallel import require_cluster
from ..core.report import Report
from ..core.words import Role
from ..dataset.made import made_folder, made_sample, write_made
from ..dataset.resolve import Data
from ..dataset.sample import LeftOut, Metadata, Sample
from ..dataset.workspace import Workspace
from ..dataset.writer import Written
from .blends import Blends
from .recipes.mix import RecipeSpec

MIN_DEFAULT_COUNT = 100


@dataclass(frozen=True)
class Blended(Written):
    photos: int
    skipped: list[LeftOut]
    empty_splits: list[str]


def synth_blend(
    name: str,
    photos: Sequence[Data] | Data = (),
    *,
    count: int | None = None,
    size: int = 224,
    recipe: RecipeSpec = "physical",
    seed: int = 0,
    splits: str = "80/10/10",
    names: Data | None = None,
    workspace: Workspace | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> Blended:
    """Write the first `count` of `Blends(photos, …)` as the workspace's dataset `name`.

    By default there is one for each photo that can be a transmission, and at least 100.
    `cluster` is the address of a Dask scheduler, whose workers must see the photos too.
    """
    workspace = workspace or Workspace()
    folder = made_folder(name, workspace)
    require_cluster(cluster)
    blends = Blends(
        photos, recipe, size, seed, splits=splits, names=names, workspace=workspace, workers=workers
    )
    if count is None:
        count = max(MIN_DEFAULT_COUNT, sum(Role.TRANSMISSION in p.roles for p in blends.photos))
    make = partial(_sample, name, blends)
    key = blends.key, [photo.name for photo in blends.photos]
    written = write_made(folder, key, count, blends.split_of, make, 5 * size**2, workers, cluster)
    empty = [split for split in blends.shares if split not in written.splits]
    skipped = {item.id for item in blends.skipped}
    used = sum(photo.picture.name not in skipped for photo in blends.photos)
    return Blended(**vars(written), photos=used, skipped=blends.skipped, empty_splits=empty)


def _sample(name: str, blends: Blends, index: int) -> Sample:
    blend = blends[index]
    decibels = psnr(blend.blended, blend.transmission)
    report = Report(
        width_px=blends.size,
        height_px=blends.size,
        psnr=decibels if math.isfinite(decibels) else None,
        # It takes as long as the blend itself, and nobody scores the training split.
        ssim=ssim(blend.blended, blend.transmission) if blend.split != "train" else None,
    )
    metadata = Metadata(
        reflection_kind="layer",
        scene=blend.scene,
        source="synth blend",
        subset=blend.synthesis["recipe"],
        synthesis=msgspec.json.encode(blend.synthesis).decode(),
    )
    images = {role: getattr(blend, role) for role in Role}
    return made_sample(f"{name}-{index:07}", images, encode_png, metadata, report)
