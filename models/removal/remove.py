"""`models remove`: each picture comes back as large as it was, without its reflection."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from ...core.arrays import RGB, Array, size_of
from ...core.errors import UnglassError
from ...core.files import write_bytes
from ...core.image import fit, resize
from ...core.parallel import parallel_map
from ...core.sphere import view
from ...core.words import several
from ...dataset.workspace import Workspace
from ..load import Word, load_model
from ..model import Model, Pose, Prediction, SphereModel, Stopped
from ..outputs import PREFIX
from ..sweep.search import find_pose
from ..views import pasted
from .files import Task, plan_tasks
from .original import Original

MAX_STRENGTH = 2
_COMPARE_PX = 1024
_CODEC_WORKERS = 1  # Each takes about as long as `lite`, so more would hold pictures in vain.


@dataclass(frozen=True)
class Removal:
    """What became of one picture."""

    source: Path
    path: Path | None = None  # of the result
    error: str | None = None
    model: str | None = None
    is_panorama: bool = False
    changed: bool = False
    yaw_deg: float | None = None  # of a panorama's glass
    pitch_deg: float | None = None
    extras: tuple[Path, ...] = ()


@dataclass(frozen=True)
class _Job:
    """A picture on its way: read, cleaned, written. A step that fails leaves its `error`."""

    task: Task
    original: Original | None = None
    prediction: Prediction | None = None
    model: str = ""
    error: str | None = None


def remove(
    paths: Word | Sequence[Word],
    out: Word,
    *,
    model: Word | Model | None = None,
    strength: float = 1,
    format: str | None = None,
    pose: Pose | None = None,
    extras: Sequence[str] = (),
    workspace: Workspace | None = None,
    workers: int | None = None,
    report: Callable[[Removal], None] = lambda _: None,
) -> list[Removal]:
    """Clean files, and the pictures below folders, into `out`. A bad file stops no other.

    Without a `model`, a panorama goes to `sweep` and any other picture to `lite`. `strength`
    scales what is taken away. `extras` are any of `reflection`, `confidence` and `compare`. `pose`
    is the yaw and pitch of a panorama's glass, which is otherwise found. `report` is told of each
    picture when it is done.
    """
    if pose and not (abs(pose[0]) <= 360 and abs(pose[1]) <= 90):
        raise UnglassError("The yaw goes from -360 to 360 degrees, and the pitch from -90 to 90.")
    if not 0 <= strength <= MAX_STRENGTH:
        raise UnglassError(f"The strength goes from 0 to {MAX_STRENGTH}, where 1 is the model's.")
    named = [Path(path).expanduser() for path in several(paths)]
    tasks = plan_tasks(named, Path(out).expanduser(), format, extras)
    if str(model).startswith(PREFIX):
        raise UnglassError(f"{model} holds results, which only `models eval` takes. Name a model.")
    chosen = load_model(model, workspace) if isinstance(model, str | os.PathLike) else model
    default = cache(partial(load_model, workspace=workspace))

    def cleaned(job: _Job) -> _Job:
        if not job.original:
            return job
        try:
            own = chosen or default("sweep" if job.original.panorama else "lite")
            return replace(job, prediction=_predict(own, job.original, pose), model=own.name)
        except Stopped as stop:
            if size_of(stop.prediction.transmission) == size_of(job.original.pixels):
                _write(strength, replace(job, prediction=stop.prediction))
            raise
        except UnglassError as error:
            return _Job(job.task, error=str(error))

    # Other threads decode and encode. The model stays in this one, where Ctrl-C reaches it.
    workers = workers or _CODEC_WORKERS
    read = partial(_read, bool(pose) or isinstance(chosen, SphereModel))
    jobs = map(cleaned, parallel_map(read, tasks, workers))
    removals = []
    for removal in parallel_map(partial(_write, strength), jobs, workers, "Removing", len(tasks)):
        removals.append(removal)
        report(removal)
    return removals


def _read(expect_panorama: bool, task: Task) -> _Job:
    try:
        return _Job(task, Original.open(task.source, expect_panorama))
    except UnglassError as error:
        return _Job(task, error=str(error))


def _predict(model: Model, original: Original, pose: Pose | None) -> Prediction:
    """A flat model cleans the view that faces a panorama's glass."""
    if not original.panorama:
        if pose:
            raise UnglassError("It is no 360° panorama, so it has no yaw. Leave out --yaw.")
        return model.predict(original.pixels)
    if isinstance(model, SphereModel):
        return model.clean(original.panorama, pose)
    if not (pose := pose or find_pose(original.panorama)):
        return Prediction(original.pixels)
    before = view(original.pixels, *pose)
    after = model.predict(before).transmission
    return Prediction(pasted(original.pixels, pose, before, after), pose=pose)


def _write(strength: float, job: _Job) -> Removal:
    task, original, prediction = job.task, job.original, job.prediction
    if not (original and prediction):
        is_named = str(task.source) in str(job.error)
        return Removal(task.source, error=job.error if is_named else f"{task.source}: {job.error}")
    before, after = original.pixels, prediction.transmission
    if strength != 1:
        after = cv2.addWeighted(after, strength, before, 1 - strength, 0)
        prediction = replace(prediction, transmission=after)
    changed = not np.array_equal(before, after)
    # To encode a JPEG again would change it after all.
    as_it_was = not changed and original.is_stored_as(task.target)
    write_bytes(
        task.target, original.photo.data if as_it_was else original.encode(after, task.target)
    )
    for name, path in task.extras.items():
        write_bytes(path, original.encode(_EXTRAS[name](before, prediction), path))
    yaw, pitch = (round(angle, 2) for angle in prediction.pose) if prediction.pose else (None, None)
    facts = job.model, bool(original.panorama), changed, yaw, pitch, tuple(task.extras.values())
    return Removal(task.source, task.target, None, *facts)


def _reflection(before: RGB, prediction: Prediction) -> RGB:
    """Return the model's own layer, or else the light that was taken away."""
    layer = prediction.reflection
    if layer is not None and layer.dtype == np.uint8:
        return layer
    return cv2.subtract(before, prediction.transmission)


def _confidence(before: RGB, prediction: Prediction) -> Array:
    """Of a model that gives none, mark what was changed."""
    if prediction.confidence is not None:
        return prediction.confidence
    changed: Array = (before != prediction.transmission).any(axis=2) * np.uint8(255)
    return changed


def _compare(before: RGB, prediction: Prediction) -> RGB:
    """Put before beside after. Of a panorama, the views of its glass come below."""
    pair = before, prediction.transmission
    rows = [[resize(image, fit(size_of(image), _COMPARE_PX)) for image in pair]]
    if pose := prediction.pose:
        side = rows[0][0].shape[1]
        rows.append([view(resize(i, fit(size_of(i), 4 * side)), *pose, size=side) for i in pair])
    return np.vstack([np.hstack(row) for row in rows])


_EXTRAS = {"reflection": _reflection, "confidence": _confidence, "compare": _compare}
