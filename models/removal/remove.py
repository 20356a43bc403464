"""`models remove`: each picture comes back as large as it was, without its reflection."""

import errno
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import cv2

from ...core.arrays import RGB, size_of
from ...core.claim import claimed, require_writable
from ...core.command import say
from ...core.errors import UnglassError, explain
from ...core.files import sweep_partials, write_bytes
from ...core.parallel import parallel_map
from ...core.sphere import view
from ...core.words import counted, several
from ...dataset.workspace import Workspace
from ..lite.model import Lite
from ..load import Word, load_model
from ..model import Model, Pose, Prediction, SphereModel, Stopped
from ..outputs import PREFIX
from ..views import pasted
from .extras import EXTRAS
from .files import Removal, Task, plan_tasks
from .journal import Journal
from .original import Original

MAX_STRENGTH = 2
_LOCK, _JOURNAL = ".unglass.lock", ".unglass.journal"
_DISK_FULL = errno.ENOSPC, errno.EDQUOT
_WORKERS = 2  # Each holds a picture several times over, and `lite` has threads of its own.


@dataclass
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
    picture when it is done. A batch that was stopped goes on after the pictures that it wrote.
    """
    if pose and not (abs(pose[0]) <= 360 and abs(pose[1]) <= 90):
        raise UnglassError("The yaw goes from -360 to 360 degrees, and the pitch from -90 to 90.")
    if not 0 <= strength <= MAX_STRENGTH:
        raise UnglassError(f"The strength goes from 0 to {MAX_STRENGTH}, where 1 is the model's.")
    named = [Path(path).expanduser() for path in several(paths)]
    tasks = plan_tasks(named, out := Path(out).expanduser(), format, extras)
    if str(model).startswith(PREFIX):
        raise UnglassError(f"{model} holds results, which only `models eval` takes. Name a model.")
    chosen = load_model(model, workspace) if isinstance(model, str | os.PathLike) else model
    method = (chosen.name, getattr(chosen, "version", None)) if chosen else ()
    recipe = None if None in method else (version("unglass"), method, float(strength), pose)
    with claimed(out, out / _LOCK):
        for folder in filter(Path.is_dir, {task.target.parent for task in tasks}):
            require_writable(folder, folder)
            sweep_partials(folder, deep=False)  # A workspace that is in use may lie below.
        journal = Journal(out / _JOURNAL, recipe)
        done = {task.source: removal for task in tasks if (removal := journal.recall(task))}
        if done:
            say(f"Going on after {counted(len(done), 'picture')} in {out}.")
        todo = [task for task in tasks if task.source not in done]
        with closing(_run(todo, chosen, strength, pose, journal, workspace, workers)) as removals:
            for removal in removals:
                done[removal.source] = removal
                report(removal)
        journal.close()
    return [done[task.source] for task in tasks]


def _run(
    tasks: Sequence[Task],
    chosen: Model | None,
    strength: float,
    pose: Pose | None,
    journal: Journal,
    workspace: Workspace | None,
    workers: int | None,
) -> Generator[Removal, None, None]:
    default = cache(partial(load_model, workspace=workspace))
    is_panorama = (bool(pose) or isinstance(chosen, SphereModel)) if pose or chosen else None

    def cleaned(task: Task) -> _Job:
        if not (job := _read(is_panorama, task)).original:
            return job
        try:
            own = chosen or default("sweep" if job.original.panorama else "lite")
            job.model, job.prediction = own.name, _predict(own, job.original, pose)
        except Stopped as stop:
            if size_of(stop.prediction.transmission) == size_of(job.original.pixels):
                _finish(strength, replace(job, prediction=stop.prediction))
            raise
        except UnglassError as error:
            job.error = str(error)
        return job

    def finished(job: _Job) -> Removal:
        journal.note(job.task, removal := _finish(strength, job))
        job.original = job.prediction = None  # The queue holds the job until the next is through.
        return removal

    options = workers or _WORKERS, "Removing", len(tasks)
    if not chosen or isinstance(chosen, Lite):
        return parallel_map(lambda task: finished(cleaned(task)), tasks, *options)
    # Another model may take minutes, and only on this thread can Ctrl-C stop it.
    return parallel_map(finished, map(cleaned, tasks), *options)


def _read(is_panorama: bool | None, task: Task) -> _Job:
    try:
        original = Original.open(task.source, is_panorama)
        for path in (task.target, *task.extras.values()):  # before a slow model starts on it
            _require_free(path, original, original.photo.data)
        return _Job(task, original)
    except (UnglassError, OSError) as error:
        return _Job(task, error=explain(error))


def _require_free(path: Path, original: Original, harmless: bytes) -> None:
    if path.exists() and (old := path.read_bytes()) != harmless and not original.has_made(old):
        raise UnglassError(
            f"{path} is in the way: it is no earlier result for this picture, or has been edited. "
            "Move it, or choose another folder for --out."
        )


def _predict(model: Model, original: Original, pose: Pose | None) -> Prediction:
    """A flat model cleans the view that faces a panorama's glass."""
    if not original.panorama:
        if pose:
            raise UnglassError("It is no 360° panorama, so it has no yaw. Leave out --yaw.")
        return model.predict(original.pixels)
    if isinstance(model, SphereModel):
        return model.clean(original.panorama, pose)
    from ..sweep.search import find_pose  # SciPy takes longer to import than a photo to clean.

    if not (pose := pose or find_pose(original.panorama)):
        return Prediction(original.pixels)
    before = view(original.pixels, *pose)
    after = model.predict(before).transmission
    return Prediction(pasted(original.pixels, pose, before, after), pose=pose)


def _finish(strength: float, job: _Job) -> Removal:
    source, cause = job.task.source, job.error
    if job.original and job.prediction:
        try:
            scaled = _scaled(job.original.pixels, job.prediction, strength)
            return _write(job.task, job.original, scaled, job.model)
        except (UnglassError, OSError) as error:
            if getattr(error, "errno", None) in _DISK_FULL:
                raise  # The others would fare no better.
            cause = explain(error)
    return Removal(source, error=cause if str(source) in str(cause) else f"{source}: {cause}")


def _scaled(before: RGB, prediction: Prediction, strength: float) -> Prediction:
    if strength == 1:
        return prediction
    after = cv2.addWeighted(prediction.transmission, strength, before, 1 - strength, 0)
    return replace(prediction, transmission=after)


def _write(task: Task, original: Original, prediction: Prediction, model: str) -> Removal:
    before, after = original.pixels, prediction.transmission
    changed = cv2.norm(before, after, cv2.NORM_INF) > 0
    if changed or not original.is_stored_as(task.target):
        data = original.encode(after, task.target, with_tags=True)
    else:
        data = original.photo.data  # To encode a JPEG again would change it after all.
    _require_free(task.target, original, data)  # A copy of the input may be somebody's backup.
    write_bytes(task.target, data)
    for name, path in task.extras.items():  # These get posted, so they do not tell the place.
        picture = EXTRAS[name].draw(before, prediction)
        write_bytes(path, original.encode(picture, path, with_tags=False))
    yaw, pitch = (round(angle, 2) for angle in prediction.pose) if prediction.pose else (None, None)
    facts = {"model": model, "is_panorama": bool(original.panorama), "changed": changed}
    return Removal.of(task, **facts, yaw_deg=yaw, pitch_deg=pitch)
