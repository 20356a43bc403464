"""`synth calibrate`: the `physical` recipe's ranges, fitted to real pairs.

A measure of a blend is not the parameter that made it: a photo has a blur and a colour of its own.
So blends are made and measured as the real pairs are, and the ranges moved by what differs.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from scipy.stats import wasserstein_distance

from ..core.checks import developed_alike
from ..core.errors import UnglassError
from ..core.files import digest, write_bytes
from ..core.parallel import parallel_map
from ..core.report import Code
from ..core.words import Role, counted
from ..dataset.examine import recall
from ..dataset.info import as_built
from ..dataset.render import Config
from ..dataset.resolve import Data, resolve
from ..dataset.sample import Sample
from ..dataset.workspace import Workspace
from .blends import Blends
from .photos import Source
from .plot import plot_traits
from .recipes.physical import PHYSICAL
from .traits import SIZE_PX, TRAITS, measure_traits

MIN_PAIRS = 5
Traits = dict[str, list[float]]  # each one's values, over the pictures that show it

_LEVELS = np.linspace(0.02, 0.98, 11)  # One freak pair must not set the end of a range.
_STEPS = 1, 1, 1 / 2, 1 / 3, 1 / 4  # Later rounds move less, so that their chance averages out.
_MAX_PAIRS = 1000
_NO_TRUTH = {Code.SWAPPED, Code.DIFFERENT_SCENE, Code.DUPLICATE}
_SEAL = b"# Until it is edited, another fit may replace this file: "
_HEADER = """\
# The `physical` recipe, fitted to {pairs}. Use it with `synth blend --recipe`.
# A list holds evenly spaced quantiles. Ranges that are not here keep their defaults.
"""


@dataclass(frozen=True)
class Match:
    real: float  # the median
    synthetic: float
    distance: float  # Wasserstein's, between the two


@dataclass(frozen=True)
class Calibrated:
    path: Path
    plot: Path
    count: int  # of the pairs that were measured
    skipped: int  # those without a T that can be aligned
    on_test: bool  # They are of a test split, so a model that trains on the recipe has seen it.
    ranges: Traits
    traits: dict[str, Match]


def calibrate(
    data: Data,
    out: Data,
    *,
    photos: Sequence[Data] = (),
    count: int = 120,
    workspace: Workspace | None = None,
    config: str = "default",
    split: str | None = None,
    roles: str | None = None,
    workers: int | None = None,
) -> Calibrated:
    """Write the recipe `out`, and a plot beside it. `count` blends are measured in each round.

    They are made from `photos`, by default the transmissions of `data`. Unless `split` asks for
    it, a test split is read only where there is no other.
    """
    workspace, path = workspace or Workspace(), Path(out).expanduser()
    plot = path.with_name(f"{path.name}.png")
    if path.suffix.lower() != ".toml" or path.is_dir():
        raise UnglassError(f"{out} cannot name a recipe file. End it in .toml, as in glass.toml.")
    _refuse_loss(path)
    source = resolve(
        data, workspace=workspace, config=config, split=split, roles=roles, workers=workers
    )
    samples = as_built(source, workspace, workers).samples
    samples = samples if split else [s for s in samples if (s.split or "test") != "test"] or samples
    samples = samples[:: max(1, -(-len(samples) // _MAX_PAIRS))]
    measured = measure_real(samples, workspace, workers)
    usable = [sample for sample, traits in zip(samples, measured, strict=True) if traits]
    if len(usable) < MIN_PAIRS:
        raise UnglassError(
            f"{source.name} has {counted(len(usable), 'flat pair')} whose I and T can be aligned, "
            f"and a fit needs {MIN_PAIRS}. See `dataset audit`."
        )
    own = [Source(sample.pictures[Role.TRANSMISSION]) for sample in usable]
    blends = Blends(
        photos or own, size=SIZE_PX, splits="train", workspace=workspace, workers=workers
    )
    real = gather(measured)
    ranges = fit_ranges(real, blends, count, workers)
    # On other blends than the fit saw.
    made = measure_blends(blends.with_recipe({"physical": ranges}), range(count), workers)
    lines = (f"{name} = {json.dumps(values)}\n" for name, values in ranges.items())
    header = _HEADER.format(pairs=counted(len(usable), "real pair"))
    _refuse_loss(path)  # It may have been edited during the fit.
    write_bytes(plot, plot_traits(real, made))
    write_bytes(path, _sealed("".join([header, "[physical]\n", *lines]).encode()))
    matches = {
        name: Match(median(values), median(made[name]), wasserstein_distance(values, made[name]))
        for name, values in real.items()
        if name in made
    }
    on_test = any((sample.split or "test") == "test" for sample in usable)
    return Calibrated(path, plot, len(usable), len(samples) - len(usable), on_test, ranges, matches)


def fit_ranges(real: Traits, blends: Blends, count: int, workers: int | None = None) -> Traits:
    """Return quantiles under which `blends` measure as the real pairs do."""
    goals = {name: np.quantile(v, _LEVELS) for name, v in real.items() if len(v) >= MIN_PAIRS}
    ranges = {name: _held(name, goal) for name, goal in goals.items()}
    for round, step in enumerate(_STEPS, 1):
        indices = range(round * count, (round + 1) * count)
        trial = blends.with_recipe({"physical": ranges})
        # A ghost that is found at all is found where it is, so its range needs no moving.
        made = measure_blends(trial, indices, workers, ghosts=False)
        for name in goals.keys() & made.keys():
            miss = goals[name] - np.quantile(made[name], _LEVELS)
            ranges[name] = _held(name, ranges[name] + step * miss)
    return ranges


def measure_real(
    samples: Sequence[Sample], workspace: Workspace, workers: int | None = None
) -> list[dict[str, float]]:
    """Return each sample's traits: none for one whose T cannot be laid over its I."""
    return list(parallel_map(partial(_real_traits, workspace), samples, workers, "Measuring"))


def measure_blends(
    blends: Blends, indices: range, workers: int | None = None, *, ghosts: bool = True
) -> Traits:
    def traits(index: int) -> dict[str, float]:
        blend = blends.draw(index)
        return measure_traits(blend.blended, blend.transmission, ghosts=ghosts)

    return gather(list(parallel_map(traits, indices, workers, "Fitting")))


def gather(measured: Sequence[dict[str, float]]) -> Traits:
    found = {name: [traits[name] for traits in measured if name in traits] for name in TRAITS}
    return {name: values for name, values in found.items() if values}


def _real_traits(workspace: Workspace, sample: Sample) -> dict[str, float]:
    if sample.metadata.projection != "flat":
        return {}
    sample = recall(sample, workspace)[0]
    if not sample.report.matrix or _NO_TRUTH & {finding.code for finding in sample.report.errors}:
        return {}
    pair = {role: sample.pictures[role].open() for role in (Role.BLENDED, Role.TRANSMISSION)}
    config = Config(max_size=SIZE_PX, align=True)
    return measure_traits(*config.pixels(sample, developed_alike(pair)).values())


def _refuse_loss(path: Path) -> None:
    if path.exists() and (old := path.read_bytes()) != _sealed(old.rpartition(_SEAL)[0]):
        raise UnglassError(f"{path} has been edited, or is not from a fit. Choose another --out.")


def _sealed(recipe: bytes) -> bytes:
    return recipe + _SEAL + digest(recipe)[:8].encode() + b"\n"


def _held(name: str, quantiles: Iterable[float]) -> list[float]:
    values: list[float] = (
        np.clip(sorted(quantiles), *PHYSICAL.ranges[name].limits).round(3).tolist()
    )
    return values
