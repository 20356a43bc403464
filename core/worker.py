"""What a cluster's worker does with a task. `cluster.py` is the other end."""

import pickle
import platform
import sys
import threading
import time
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from .errors import UnglassError
from .files import digest

_PACKAGES = ("core", "dataset", "models", "synth")
_LIBRARIES = ("distributed", "numpy", "opencv-python-headless", "pillow")
_JOBS_KEPT = 2

_jobs: dict[str, Callable[[Any], Any]] = {}
_loading = threading.Lock()
_task = threading.local()


class Reply(NamedTuple):
    results: list[Any]
    posted: list[tuple[int, tuple[Any, ...]]]  # the calls that are to be made at home
    seconds: float


def work(wanted: dict[str, str], key: str, job: bytes, batch: bytes) -> bytes:
    """Apply a pickled function to a pickled list of items, and return the pickled `Reply`."""
    me = f"The worker on {platform.node()}"
    for name, own in versions().items():
        if own != wanted.get(name):
            raise UnglassError(
                f"{me} has {name} {own}, and this machine has {wanted.get(name)}. "
                "Install the same on both, and start the worker again."
            )
    try:
        function, _task.posted = _load(key, job), []
        start = time.monotonic()
        results = [function(item) for item in pickle.loads(batch)]
        return pickle.dumps(Reply(results, _task.posted, time.monotonic() - start))
    except ModuleNotFoundError as error:
        raise UnglassError(f"{me} lacks {error.name}. Install it there too.") from None
    except UnglassError as error:
        if isinstance(cause := error.__cause__, OSError) and cause.filename:
            raise UnglassError(
                f"{me} cannot open {cause.filename}: {cause.strerror}. "
                "Every worker must see that file under that path, as on a shared disk."
            ) from None
        raise
    finally:
        _task.posted = []


def post(number: int, *arguments: Any) -> None:
    """Stand in for the job's `AtHome` of this number."""
    _task.posted.append((number, arguments))


@cache
def versions() -> dict[str, str]:
    """Return what must be the same on every machine, for the pickles and for the pixels."""
    # Two clones have one version number, however far apart their commits are.
    root = Path(__file__).parents[1]
    files = (file for package in _PACKAGES for file in (root / package).rglob("*.py"))
    code = digest("".join(sorted(file.read_text("utf-8") for file in files)).encode())
    own = {"Python": "{}.{}".format(*sys.version_info), "unglass": version("unglass")}
    own["unglass"] += f" (code {code[:7]})"
    return own | {name: version(name) for name in _LIBRARIES}


def _load(key: str, job: bytes) -> Callable[[Any], Any]:
    """Unpickle a job once, and so load its models once, for all the threads."""
    with _loading:
        _jobs[key] = _jobs.pop(key) if key in _jobs else pickle.loads(job)
        if len(_jobs) > _JOBS_KEPT:
            del _jobs[next(iter(_jobs))]
        return _jobs[key]
