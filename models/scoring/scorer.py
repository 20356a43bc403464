"""One sample, decoded once and scored for every model."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from ...core.arrays import RGB, size_of
from ...core.errors import UnglassError
from ...core.words import Role
from ...dataset.sample import Sample
from ..model import Model, Prediction
from ..outputs import Outputs
from .frame import Frame, in_words
from .protocols import METRICS, Protocol
from .results import Row, Scores, Values
from .testset import SCORED


@dataclass(frozen=True)
class Attempt:
    """What one model made of a sample."""

    picture: RGB
    row: Row
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Scored:
    blended: RGB
    truth: RGB
    attempts: list[Attempt]  # one for each model


class Scorer:
    """Its methods may be called from several threads."""

    def __init__(self, models: Sequence[Model], protocol: Protocol, metrics: Sequence[str]) -> None:
        self._models, self._protocol = models, protocol
        self._measures = {name: METRICS[name].under(protocol) for name in metrics}
        # A network uses every core by itself, and one picture may take most of the memory.
        self._turn = threading.Lock()

    def check(self, sample: Sample) -> None:
        """Raise whatever can be told from the files' headers, so that a long run does not."""
        for role in SCORED:
            if role not in sample.pictures:
                raise UnglassError(f"{sample.id} has no {role} to be scored by.")
        blended, *truths = (sample.pictures[role] for role in self._roles(sample))
        frame = Frame.of(sample, blended.open().header.size, self._protocol)
        for truth in truths:
            if (size := truth.open().header.size) != frame.stored:
                raise UnglassError(
                    f"{truth.name} is {in_words(size)}, and {blended.name} is "
                    f"{in_words(frame.stored)}. `dataset build --align` gives them one size."
                )
        for metric in (METRICS[name] for name in self._measures):
            if min(frame.sizes[-1]) < metric.min_px:
                raise UnglassError(
                    f"{blended.name} is too small for {metric.label}, which needs "
                    f"{metric.min_px} px each way. Choose other --metrics."
                )
        for file in (m.file(sample) for m in self._models if isinstance(m, Outputs)):
            frame.check(file.open().header.size, file.name)

    def score(self, sample: Sample) -> Scored:
        stored = [sample.pictures[role].open().pixels() for role in self._roles(sample)]
        frame = Frame.of(sample, size_of(stored[0]), self._protocol)
        blended, truth, *reflection = (frame.show(image, sample.id) for image in stored)
        made = [self._predict(model, blended, sample) for model in self._models]
        names = [f"What {model.name} made of {sample.id}" for model in self._models]
        pictures = [frame.show(p.transmission, name) for p, name in zip(made, names, strict=True)]
        scores = self._compare(pictures, blended, truth)
        attempts = []
        for model, prediction, name, picture, own in zip(
            self._models, made, names, pictures, scores, strict=True
        ):
            is_signed, of_reflection = model.reflection_kind == "residual", None
            if prediction.reflection is not None and (is_signed or _has_kind(sample, model)):
                found = frame.show(_levels(prediction.reflection, is_signed), name)
                wanted = _residual_levels(blended, truth) if is_signed else reflection[0]
                # To do nothing is to say that there is no reflection.
                none = np.full_like(found, 128 if is_signed else 0)
                [of_reflection] = self._compare([found], none, wanted)
            row = Row(sample.id, sample.scene, own, of_reflection, prediction.tiled)
            attempts.append(Attempt(picture, row, prediction.notes))
        return Scored(blended, truth, attempts)

    def _roles(self, sample: Sample) -> list[Role]:
        wanted = any(_has_kind(sample, model) for model in self._models)
        return [*SCORED, *[Role.REFLECTION] * wanted]

    def _predict(self, model: Model, blended: RGB, sample: Sample) -> Prediction:
        with nullcontext() if isinstance(model, Outputs) else self._turn:
            prediction = model.predict(blended, sample)
        if prediction.reflection is not None and not np.isfinite(prediction.reflection).all():
            raise UnglassError(f"{model.name} gave NaN for {sample.id}. Check its weights.")
        return prediction

    def _compare(self, results: Sequence[RGB], untouched: RGB, truth: RGB) -> list[Scores]:
        """Score each result beside doing nothing, which is measured only once."""
        pictures = {id(picture): picture for picture in (untouched, *results)}
        values: dict[int, Values] = {key: {} for key in pictures}
        for name, measure in self._measures.items():
            with self._turn if METRICS[name].is_network else nullcontext():
                measured = measure([*pictures.values()], truth)
            for key, value in zip(pictures, measured, strict=True):
                values[key][name] = value
        return [Scores(values[id(result)], values[id(untouched)]) for result in results]


def _has_kind(sample: Sample, model: Model) -> bool:
    """Tell whether the sample stores the very kind of reflection that the model predicts."""
    kind = sample.metadata.reflection_kind
    return Role.REFLECTION in sample.pictures and kind is not None and kind == model.reflection_kind


def _levels(reflection: RGB, is_signed: bool) -> RGB:
    """Return 8 bits. A residual's -1..1 spans them all, so that no negative value is clipped."""
    steps = np.rint(reflection * 255)
    levels: RGB = ((steps + 256) // 2 if is_signed else steps).clip(0, 255).astype(np.uint8)
    return levels


def _residual_levels(blended: RGB, truth: RGB) -> RGB:
    return _levels(np.subtract(blended, truth, dtype=np.float32) / 255, is_signed=True)
