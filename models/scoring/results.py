"""Scores, their means, and how sure a gain over doing nothing is."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, Self

import numpy as np

from ...dataset.sample import LeftOut
from .protocols import METRICS

CONFIDENCE = 0.95

Values = dict[str, float]  # by metric


@dataclass(frozen=True, slots=True)
class Scores:
    """Of one picture: the model's, and those of doing nothing."""

    model: Values
    input: Values

    def to_json(self) -> dict[str, Any]:
        return {**self.model, "input": self.input}


@dataclass(frozen=True, slots=True)
class Row:
    """One model on one sample."""

    id: str
    scene: str
    transmission: Scores
    reflection: Scores | None  # where the sample has the kind that the model predicts
    tiled: bool | None
    seen: bool = False  # The model was trained on this scene.
    pose_error_deg: float | None = None  # where it had to find the glass; 180 if it found none

    def to_json(self) -> dict[str, Any]:
        own = {
            key: getattr(self, key) for key in ("id", "scene", "tiled", "seen", "pose_error_deg")
        }
        reflection = self.reflection and self.reflection.to_json()
        return {**own, **self.transmission.to_json(), "reflection": reflection}


@dataclass(frozen=True)
class Gain:
    """The model's mean less that of doing nothing. One scene gives no interval."""

    mean: float
    low: float | None = None
    high: float | None = None


def paired_gain(differences: Sequence[float], scenes: Sequence[str]) -> Gain:
    """Return the mean difference, with a Student's t interval from a jackknife over scenes.

    Ten shots of one scene are hardly more evidence than one, so whole scenes are left out in
    turn. With one sample a scene, this is the paired t interval.
    """
    mean, scene = fmean(differences), np.unique(list(scenes), return_inverse=True)[1]
    sums, sizes = np.bincount(scene, differences), np.bincount(scene)
    if (count := len(sizes)) < 2:
        return Gain(mean)
    without = (sums.sum() - sums) / (sizes.sum() - sizes)
    if not (error := math.sqrt((count - 1) * np.mean((without - mean) ** 2))):
        return Gain(mean, mean, mean)
    from scipy.special import stdtrit  # It is slow to import, and `input` does without.

    margin = error * float(stdtrit(count - 1, (1 + CONFIDENCE) / 2))
    return Gain(mean, mean - margin, mean + margin)


@dataclass(frozen=True)
class Summary:
    count: int
    scenes: int
    mean: Values
    input: Values
    gain: dict[str, Gain]

    @classmethod
    def of(cls, rows: Sequence[Row], reflection: bool = False) -> Self | None:
        """Sum up the rows' scores for T, or for R. Return None where there are none."""
        every = ((row.reflection if reflection else row.transmission, row.scene) for row in rows)
        if not (pairs := [(scores, scene) for scores, scene in every if scores]):
            return None
        scores, scenes = zip(*pairs, strict=True)
        metrics = scores[0].model
        return cls(
            len(scores),
            len(set(scenes)),
            {m: fmean(s.model[m] for s in scores) for m in metrics},
            {m: fmean(s.input[m] for s in scores) for m in metrics},
            {m: paired_gain([s.model[m] - s.input[m] for s in scores], scenes) for m in metrics},
        )


@dataclass(frozen=True)
class Setting:
    """All that the models in one table have in common."""

    data: str
    revision: str  # the Hub's commit, or else a fingerprint of the pictures
    config: str
    split: str
    protocol: str
    metrics: list[str]
    notes: list[str]
    left_out: list[LeftOut]
    by: str | None
    groups: dict[str, list[int]]  # which samples have each value of that column


@dataclass(frozen=True)
class Example:
    """One of the best or worst samples, as small JPEGs."""

    index: int
    merit: float  # the gain in the first metric, or for `input` its score; more is better
    blended: bytes
    result: bytes
    truth: bytes


@dataclass(frozen=True)
class Result:
    """One model on one DATA."""

    setting: Setting
    model: str
    preset: str | None
    reflection_kind: str | None
    notes: list[str]  # the method's own, such as "used B"
    rows: list[Row]
    is_input: bool = False
    examples: list[Example] = field(default_factory=list)  # best first

    @cached_property
    def tiled(self) -> bool | None:
        """Whether any picture was tiled. Nobody knows that of another tool's results."""
        known = [row.tiled for row in self.rows if row.tiled is not None]
        return any(known) if known else None

    @property
    def seen(self) -> list[str]:
        """The ids of the samples whose scenes the model was trained on."""
        return [row.id for row in self.rows if row.seen]

    def rows_of(self, group: str | None) -> list[Row]:
        return self.rows if group is None else [self.rows[i] for i in self.setting.groups[group]]

    def summary(self, group: str | None = None, reflection: bool = False) -> Summary | None:
        """Return the means for T or for R, over all samples or one group, if any was scored."""
        return Summary.of(self.rows_of(group), reflection)

    def to_json(self) -> dict[str, Any]:
        setting = self.setting
        return {
            "model": self.model,
            **{k: getattr(setting, k) for k in ("data", "revision", "config", "split", "protocol")},
            "metrics": {name: METRICS[name].label for name in setting.metrics},
            "preset": self.preset,
            "tiled": self.tiled,
            "reflection_kind": self.reflection_kind,
            **self._summaries(None),
            "by": setting.by,
            "groups": {group: self._summaries(group) for group in setting.groups},
            "seen": self.seen,
            "notes": setting.notes + self.notes,
            "left_out": [{"id": item.id, "reason": item.reason} for item in setting.left_out],
            "samples": [row.to_json() for row in self.rows],
        }

    def _summaries(self, group: str | None) -> dict[str, Any]:
        own, reflection = (s and asdict(s) for s in (self.summary(group, r) for r in (False, True)))
        return {**(own or {}), "reflection": reflection}
