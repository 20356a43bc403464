"""A dataset of panoramas with glass."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np

from ...core.arrays import Array, size_of
from ...core.errors import UnglassError
from ...core.gpano import write_gpano
from ...core.image import encode_png
from ...core.metrics import psnr, ssim
from ...core.panorama import Placement
from ...core.parallel import require_cluster
from ...core.report import Report
from ...core.sphere import view
from ...core.strip import labelled
from ...core.words import DepthUnit, Role, several
from ...dataset.made import made_folder, made_sample, write_made
from ...dataset.sample import Metadata, Sample
from ...dataset.splits import DEFAULT_SHARES, parse_shares, split_of
from ...dataset.workspace import Workspace
from ...dataset.writer import Written
from .glass import Glass, Scene, draw, render
from .options import DEFAULT_NAME, DEFAULT_RECIPE, Fixed, parse_depth
from .recipes import RECIPES
from .sources import Source, find_sources

_VERSION = 1  # Raise it when the same parameters give other pixels, so that no shard is reused.
_BYTES_PER_PIXEL = 4  # of a sample's four files together

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Synthesised(Written):
    panoramas: int  # that the samples were made of
    empty_splits: list[str]
    copies: Sequence[str]  # files that were left out, since they repeat another
    unused_maps: Sequence[str]  # depth maps among the panoramas, where `depth` names none
    depth_unit: DepthUnit | None  # that 16-bit maps were read in


def synthesise_panoramas(
    panoramas: PathLike | Sequence[PathLike] = (),
    name: str = DEFAULT_NAME,
    *,
    depth: PathLike | float | None = None,
    depth_unit: DepthUnit | None = None,
    count: int | None = None,
    seed: int = 0,
    fixed: Fixed | None = None,
    recipe: str = DEFAULT_RECIPE,
    splits: str | None = None,
    max_size: int | None = None,
    workspace: Workspace | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> Synthesised:
    """Write the dataset `name`: `count` samples, by default one of each panorama.

    `panoramas` are files or folders; with none, the built-in rooms are used. `depth` is metres,
    `"NEAR:FAR"`, a depth map or a folder of them. `cluster` is the address of a Dask scheduler,
    whose workers must see those files too.
    """
    workspace, fixed = workspace or Workspace(), fixed or Fixed()
    folder = made_folder(name, workspace)
    shares = parse_shares(splits) if splits else DEFAULT_SHARES
    if recipe not in RECIPES:
        raise UnglassError(f"There is no recipe {recipe!r}. Choose {' or '.join(RECIPES)}.")
    behind = None if depth is None else parse_depth(depth)
    paths = [Path(path).expanduser() for path in several(panoramas)]
    require_cluster(cluster)
    found = find_sources(paths, workspace, behind, depth_unit, max_size, workers)
    # The panoramas take turns, so that a longer run begins with the samples of a shorter one.
    turns = np.random.default_rng(seed).permutation(len(found.sources))
    sources = [found.sources[turn] for turn in turns]

    @lru_cache(maxsize=2)  # One or two panoramas need not be decoded and encoded again and again.
    def load(turn: int) -> tuple[Scene, bytes]:
        scene = sources[turn].load()
        return scene, _encode(scene.panorama.pixels)

    def make(index: int) -> Sample:
        scene, clean = load(index % len(sources))
        glass = draw(scene, recipe, fixed, np.random.default_rng([seed, index]))
        source, drawn_by = sources[index % len(sources)], {"seed": seed, "index": index}
        return _sample(f"{name}-{index:07}", source, scene, clean, glass, drawn_by)

    wall = None if isinstance(behind, Path) else behind
    key = [_VERSION, [s.facts for s in sources], wall, seed, fixed, recipe, shares, max_size]
    dealt = [split_of(source.scene, shares) for source in sources]
    written = write_made(
        folder,
        key,
        len(sources) if count is None else count,
        lambda index: dealt[index % len(sources)],
        make,
        _BYTES_PER_PIXEL * max(math.prod(source.placement.sphere) for source in sources),
        workers,
        cluster,
    )
    return Synthesised(
        **vars(written),
        panoramas=min(len(sources), written.count),
        empty_splits=[split for split in shares if split not in written.splits],
        copies=found.copies,
        unused_maps=found.unused_maps,
        depth_unit=found.depth_unit,
    )


def _sample(
    id: str, source: Source, scene: Scene, clean: bytes, glass: Glass, drawn_by: dict[str, int]
) -> Sample:
    made, pane, panorama = render(scene, glass), glass.pane, scene.panorama
    facts = {"source": source.facts, "exposure": panorama.exposure, **drawn_by}
    recipe = msgspec.to_builtins(glass.recipe)
    facts |= {**msgspec.to_builtins(glass), "recipe": recipe.pop("name"), "params": recipe}
    metadata = Metadata(
        reflection_kind="layer",
        scene=source.scene[:16],
        source="synth 360",
        subset=str(facts["recipe"]),
        projection="equirect",
        synthesis=msgspec.json.encode(facts).decode(),
        glass_yaw_deg=pane.yaw_deg,
        glass_pitch_deg=pane.pitch_deg,
        glass_fov_deg=pane.fov_deg,
    )
    views = [view(whole, pane.yaw_deg, pane.pitch_deg) for whole in (made.blended, panorama.pixels)]
    decibels, (width, height) = psnr(*views), size_of(made.blended)
    scores = (decibels, ssim(*views)) if math.isfinite(decibels) else (None, None)
    report = Report(width_px=width, height_px=height, psnr=scores[0], ssim=scores[1])
    images = dict(zip(Role, (made.blended, made.reflection, panorama.pixels), strict=True))

    def encode(image: Array) -> bytes:
        return clean if image is panorama.pixels else _encode(image)

    return made_sample(id, images, encode, metadata, report, made.mask)


def _encode(sphere: Array) -> bytes:
    # Not JPEG, whose blocks would carry the reflection past the pane's edge.
    size = size_of(sphere)
    return labelled(encode_png(sphere), xmp=write_gpano(Placement(size, size).gpano))
