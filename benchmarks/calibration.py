"""`synth calibrate` on half of the SIR2 Wild scenes, judged by the other half."""

import tempfile

from scipy.stats import wasserstein_distance

from unglass.dataset.workspace import Workspace
from unglass.synth.blends import Blends
from unglass.synth.calibrate import fit_ranges, gather, measure_blends, measure_real
from unglass.synth.traits import SIZE_PX, TRAITS

from .real import DATA, pairs

COUNT = 400


def main():
    with tempfile.TemporaryDirectory() as folder:
        fitted, judged = (
            gather(
                measure_real([p.sample for p in pairs(half) if p.part == "wild"], Workspace(folder))
            )
            for half in ("tuning", "held-out")
        )
    print(f"Fitted to {len(fitted['strength'])} pairs, judged by {len(judged['strength'])}.")
    ranges = fit_ranges(fitted, Blends(DATA / "photos", size=SIZE_PX, splits="train"), 120)
    recipes = {"calibrated": {"physical": ranges}} | {
        n: n for n in ("physical", "zhang", "ceilnet")
    }
    print(f"{'Wasserstein distance':<24}", *(f"{name:>13}" for name in TRAITS))
    _row("the fitted half", fitted, judged)
    for size in (224, SIZE_PX):
        blends = Blends(DATA / "photos", size=size, seed=1, splits="train")
        for name, recipe in recipes.items():
            made = measure_blends(blends.with_recipe(recipe), range(COUNT))
            _row(f"{name} at {size} px", made, judged)


def _row(name, traits, judged):
    distances = (wasserstein_distance(traits[trait], judged[trait]) for trait in TRAITS)
    print(f"{name:<24}", *(f"{distance:>13.3f}" for distance in distances))
