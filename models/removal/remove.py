"""`models remove`: each picture comes back as large as it was, without its reflection."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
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

_COMPARE_PX = 1024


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


def remove(
    paths: Word | Sequence[Word],
    out: Word,
    *,
    model: Word | Model | None = None,
    format: str | None = None,
    pose: Pose | None = None,
    extras: Sequence[str] = (),
    workspace: Workspace | None = None,
    report: Callable[[Removal], None] = lambda _: None,
) -> list[Removal]:
    """Clean files, and the pictures below folders, into `out`. A bad file stops no other.

    `extras` are any of `reflection`, `confidence` and `compare`. `pose` is the yaw and pitch of a
    panorama's glass, which is otherwise found. `report` is told of each picture when it is done.
    """
    if pose and not (abs(pose[0]) <= 360 and abs(pose[1]) <= 90):
        raise UnglassError("The yaw goes from -360 to 360 degrees, and the pitch from -90 to 90.")
    named = several(paths)
    tasks = plan_tasks(
        [Path(p).expanduser() for p in named], Path(out).expanduser(), format, extras
    )
    if str(model).startswith(PREFIX):
        raise UnglassError(f"{model} holds results, which only `models eval` takes. Name a model.")
    chosen = load_model(model, workspace) if isinstance(model, str | os.PathLike) else model
    default = cache(lambda: load_model("sweep", workspace))
    removals = []
    for task, original in zip(tasks, parallel_map(_open, tasks, 1, "Removing"), strict=True):
        try:
            if isinstance(original, UnglassError):
                raise original
            if not (chosen or original.panorama):
                raise UnglassError("It is no 360° panorama. For a flat photo, name a --model.")
            removals.append(_clean(task, original, chosen or default(), pose))
        except UnglassError as error:
            cause = str(error) if str(task.source) in str(error) else f"{task.source}: {error}"
            removals.append(Removal(task.source, error=cause))
        report(removals[-1])
    return removals


def _open(task: Task) -> Original | UnglassError:
    try:
        return Original.open(task.source)
    except UnglassError as error:
        return error


def _clean(task: Task, original: Original, model: Model, pose: Pose | None) -> Removal:
    try:
        prediction = _predict(model, original, pose)
    except Stopped as stop:
        if size_of(stop.prediction.transmission) == size_of(original.pixels):
            _write(task, original, stop.prediction, model.name)
        raise
    return _write(task, original, prediction, model.name)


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


def _write(task: Task, original: Original, prediction: Prediction, model: str) -> Removal:
    before, after = original.pixels, prediction.transmission
    changed = not np.array_equal(before, after)
    # To encode a JPEG again would change it after all.
    as_it_was = not changed and original.is_stored_as(task.target)
    write_bytes(
        task.target, original.photo.data if as_it_was else original.encode(after, task.target)
    )
    for name, path in task.extras.items():
        write_bytes(path, original.encode(_EXTRAS[name](before, prediction), path))
    yaw, pitch = (round(angle, 2) for angle in prediction.pose) if prediction.pose else (None, None)
    extras = tuple(task.extras.values())
    return Removal(
        task.source, task.target, None, model, bool(original.panorama), changed, yaw, pitch, extras
    )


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
