"""One sample, decoded once and scored for every model."""

import threading
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np

from ...core.arrays import RGB, size_of
from ...core.errors import UnglassError, UnreadableImageError
from ...core.files import digest
from ...core.panorama import Panorama, Placement
from ...core.scenes import Signature
from ...core.sphere import degrees_apart
from ...core.words import Role
from ...dataset.sample import Picture, Sample
from ..model import Model, Prediction, SphereModel
from ..outputs import Outputs
from .frame import Frame, in_words
from .protocols import METRICS, Protocol
from .results import Row, Scores, Values
from .testset import SCORED

_PREDICTING = threading.Lock()  # A cluster's worker has several threads, and may serve two jobs.


@dataclass(frozen=True, slots=True)
class Attempt:
    """How one model did on a sample."""

    row: Row
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Scored:
    name: str  # from `Scorer.name`
    attempts: list[Attempt]  # one for each model
    pictures: Sequence[RGB | bytes]  # I, T and each result, perhaps as JPEG; or none, for no page
    signature: Signature | None = None  # of the truth, where scenes are to be told by it


@dataclass
class Case:
    """A sample on its way through `open`, `predict` and `score`."""

    sample: Sample
    name: str
    frame: Frame
    blended: RGB
    truths: list[RGB]  # T, and B if a model predicts its kind
    panorama: Panorama | None
    predictions: dict[int, Prediction]  # by the model's place
    seconds: float = 0  # that those took

    def __getstate__(self) -> dict[str, Any]:
        """It takes its files along, so that a cluster's workers need not see them."""
        return vars(self) | {"sample": self.sample.in_memory()}


class Scorer:
    """`open` and `score` may be called from several threads."""

    def __init__(
        self, models: Sequence[Model], protocol: Protocol, metrics: Sequence[str], give_pose: bool
    ) -> None:
        self._models, self._protocol, self._give_pose = models, protocol, give_pose
        self._measures = {name: METRICS[name].under(protocol) for name in metrics}
        # A network uses every core by itself, and one picture may take most of the memory.
        self._turn = threading.Lock()
        versions = [(model.name, model.preset, getattr(model, "version", None)) for model in models]
        settings = version("unglass"), versions, protocol.description, metrics, give_pose
        # It names all that decides the scores, unless a model has no version to go by.
        self.key = None if None in (v for *_, v in versions) else digest(repr(settings).encode())

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads LPIPS's network for itself, onto its own device."""
        return Scorer, (self._models, self._protocol, [*self._measures], self._give_pose)

    def name(self, sample: Sample) -> str:
        """Return a name for all that decides this sample's scores, besides `key`."""
        files = [*sample.pictures.values(), *self._outputs(sample)]
        return digest(repr((sample.id, sample.metadata, [*map(_content, files)])).encode())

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
        for file in self._outputs(sample):
            frame.check(file.open().header.size, file.name)

    def open(self, sample: Sample) -> Case:
        photos = [sample.pictures[role].open() for role in self._roles(sample)]
        stored = [photo.pixels() for photo in photos]
        frame = Frame.of(sample, size_of(stored[0]), self._protocol)
        blended, *truths = (frame.show(image, sample.id) for image in stored)
        panorama = None
        if sample.metadata.projection == "equirect":
            panorama = Panorama(stored[0], Placement(frame.stored, frame.stored))
        read = {
            place: model.predict(blended, sample)
            for place, model in enumerate(self._models)
            if isinstance(model, Outputs)
        }
        return Case(sample, self.name(sample), frame, blended, truths, panorama, read)

    def predict(self, case: Case) -> Case:
        """Run the models, one at a time. On the main thread, Ctrl-C stops a slow one at once."""
        with _PREDICTING:
            start = time.monotonic()
            self._predict(case)
            case.seconds = time.monotonic() - start
        return case

    def _predict(self, case: Case) -> None:
        pose = case.sample.pose if self._give_pose else None
        for place, model in enumerate(self._models):
            if case.panorama and isinstance(model, SphereModel):
                made = model.clean(case.panorama, pose)
                case.predictions[place] = replace(
                    made, notes=(f"pose {'given' if pose else 'found'}", *made.notes)
                )
            elif place not in case.predictions:
                case.predictions[place] = model.predict(case.blended, case.sample)

    def score(self, case: Case) -> Scored:
        sample, blended, truth = case.sample, case.blended, case.truths[0]
        made = [case.predictions[place] for place in range(len(self._models))]
        names = [f"What {model.name} made of {sample.id}" for model in self._models]
        pictures = [case.frame.show(p.transmission, n) for p, n in zip(made, names, strict=True)]
        scores = self._compare(pictures, blended, truth)
        attempts = []
        for model, prediction, name, own in zip(self._models, made, names, scores, strict=True):
            of_reflection = self._score_reflection(model, prediction, case, name)
            row = Row(sample.id, sample.scene, own, of_reflection, prediction.tiled)
            if sample.pose and not self._give_pose and isinstance(model, SphereModel):
                found = prediction.pose  # Glass that was not found is as far off as can be.
                error = round(degrees_apart(sample.pose, found), 3) if found else 180
                row = replace(row, pose_error_deg=error)
            attempts.append(Attempt(row, prediction.notes))
        return Scored(case.name, attempts, [blended, truth, *pictures])

    def _outputs(self, sample: Sample) -> list[Picture]:
        return [model.file(sample) for model in self._models if isinstance(model, Outputs)]

    def _roles(self, sample: Sample) -> list[Role]:
        wanted = any(_has_kind(sample, model) for model in self._models)
        return [*SCORED, *[Role.REFLECTION] * wanted]

    def _score_reflection(
        self, model: Model, prediction: Prediction, case: Case, name: str
    ) -> Scores | None:
        if prediction.reflection is not None and not np.isfinite(prediction.reflection).all():
            raise UnglassError(f"{name} holds NaN. Check its weights.")
        is_signed = model.reflection_kind == "residual"
        if not (is_signed or _has_kind(case.sample, model)):
            return None
        wanted = _residual_levels(case.blended, case.truths[0]) if is_signed else case.truths[1]
        # To do nothing, or to find no glass, is to say that there is no reflection.
        found = none = np.full_like(wanted, 128 if is_signed else 0)
        if prediction.reflection is not None:
            found = case.frame.show(_levels(prediction.reflection, is_signed), name)
        return self._compare([found], none, wanted)[0]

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


def _content(file: Picture) -> str | None:
    try:
        return file.digest
    except UnreadableImageError:  # a B, which perhaps no model needs
        return None


def _has_kind(sample: Sample, model: Model) -> bool:
    """Tell whether the sample stores the very kind of reflection that the model predicts."""
    kind = sample.metadata.reflection_kind
    return Role.REFLECTION in sample.pictures and kind is not None and kind == model.reflection_kind


def _levels(reflection: RGB, is_signed: bool) -> RGB:
    """Return 8 bits. A residual's -1..1 spans them all, so that no negative value is clipped."""
    if reflection.dtype == np.uint8:
        return reflection
    steps = np.rint(reflection * 255)
    levels: RGB = ((steps + 256) // 2 if is_signed else steps).clip(0, 255).astype(np.uint8)
    return levels


def _residual_levels(blended: RGB, truth: RGB) -> RGB:
    return _levels(np.subtract(blended, truth, dtype=np.float32) / 255, is_signed=True)
