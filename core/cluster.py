"""The parallel map's executor on a Dask cluster. `worker.py` is the other end.

Dask is given only bytes and the standard library's functions. So the scheduler needs no unglass,
and a worker that cannot read a task answers with an error instead of dying of it.
"""

import asyncio
import io
import logging
import operator
import pickle
import pkgutil
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from functools import _lru_cache_wrapper, lru_cache, partial
from importlib.metadata import version
from typing import Any

import cloudpickle
import dask
from dask.task_spec import Task
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker
from distributed.versions import VersionMismatchWarning

from . import worker
from .errors import UnglassError
from .home import AtHome

# The scheduler spends about a millisecond on a task, and every task's bytes pass through it.
_TASK_S, _TASK_BYTES = 0.5, 8_000_000
_CONNECT_S = 10
_RECOUNT_S = 1
_LOGGERS = "distributed", "distributed.client"  # The latter has a level of its own.
_WORK = f"{worker.__name__}:work"


class Cluster:
    """Runs one function on batches of items. The function travels once, however large it is."""

    def __init__(self, client: Any, address: str, function: Callable[[Any], Any]) -> None:
        self.batch = 1
        self._client, self._address = client, address
        self._home: list[Callable[..., object]] = []
        # Unlike scattered data, a task outlives its worker, and reaches those that join later.
        self._job = client.submit(bytes, self._pickled(function), pure=False)
        self._threads, self._counted_at, self._staffed_at = 0, -float("inf"), time.monotonic()

    def room(self) -> int:
        """Allow each thread a task to run and one to go on with, as workers come and go."""
        if (now := time.monotonic()) - self._counted_at >= _RECOUNT_S:
            self._threads, self._counted_at = _count_threads(self._client, self._address), now
            if self._threads:
                self._staffed_at = now
            elif now - self._staffed_at > _patience_s():
                raise _no_workers(self._address)
        return 2 * self._threads + 1

    def submit(self, items: list[Any]) -> Future[list[Any]]:
        answer = self._answer(self._pickled(items))
        return asyncio.run_coroutine_threadsafe(answer, self._client.loop.asyncio_loop)

    async def _answer(self, batch: bytes) -> list[Any]:
        """Fetch a reply as soon as it is ready, so that a worker that dies takes none with it."""
        work = Task(None, pkgutil.resolve_name, _WORK)
        arguments = work, worker.versions(), self._job.key, self._job, batch
        try:
            if self._client.status != "running":
                raise CancelledError
            data = await self._client.submit(operator.call, *arguments, pure=False)
        except CancelledError:
            raise _lost(self._address) from None
        except KilledWorker:
            raise UnglassError(
                f"Several workers of {self._address} died on the same samples. "
                "See their logs, and give them more memory."
            ) from None
        except ImportError as error:
            answers = await self._client.run(pkgutil.resolve_name, _WORK, on_error="return")
            name = next((n for n, a in answers.items() if isinstance(a, ImportError)), "that left")
            raise UnglassError(
                f"The worker {name} cannot import unglass ({error}). "
                "Install this version of it there, and start the worker again."
            ) from None
        return await asyncio.to_thread(self._receive, data, len(batch))

    def _receive(self, data: bytes, bytes_sent: int) -> list[Any]:
        reply: worker.Reply = pickle.loads(data)
        for number, arguments in reply.posted:
            self._home[number](*arguments)
        # It at most doubles, lest one quick sample put many slow ones into a task.
        fill = max(1 / 2, reply.seconds / _TASK_S, (bytes_sent + len(data)) / _TASK_BYTES)
        self.batch = max(1, int(len(reply.results) / fill))
        return reply.results

    def _pickled(self, value: object) -> bytes:
        _Pickler(file := io.BytesIO(), self._home).dump(value)
        return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """It takes closures too. A cache travels empty, and an `AtHome` stays in `home`."""

    def __init__(self, file: io.BytesIO, home: list[Callable[..., object]]) -> None:
        super().__init__(file)
        self._home = home

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, AtHome):
            self._home.append(value)
            return partial, (worker.post, len(self._home) - 1)
        if isinstance(value, _lru_cache_wrapper):
            return operator.call, (lru_cache(**value.cache_parameters()), value.__wrapped__)
        return super().reducer_override(value)


class _Client(Client):  # type: ignore[misc]
    """Dask's own waits for ever on a port that is open but silent, such as its dashboard's."""

    def start(self, timeout: float) -> None:
        try:
            super().start(timeout=timeout, callback_timeout=timeout)
        except BaseException:
            _close(self)
            raise


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yield a client once the scheduler has a worker. Its tasks are dropped when the block ends."""
    with _quiet(), ExitStack() as stack:
        client = _connect(address)
        stack.callback(_close, client)
        if (theirs := client.run_on_scheduler(version, "distributed")) != version("distributed"):
            raise UnglassError(
                f"The scheduler at {address} has Dask {theirs}, and this machine has "
                f"{version('distributed')}. Install the same on both."
            )
        deadline = time.monotonic() + _patience_s()
        while not _count_threads(client, address):
            if time.monotonic() > deadline:
                raise _no_workers(address)
            time.sleep(0.2)
        yield client


def _connect(address: str) -> Any:
    try:
        if not address.strip():
            raise ValueError  # Dask would start a cluster of its own.
        timeout = min(_CONNECT_S, _patience_s())
        return _Client(address.strip(), timeout=timeout, set_as_default=False)
    except (ValueError, TypeError, OverflowError):
        raise UnglassError(
            f"Cannot connect to --cluster {address!r}. Give the address that `dask scheduler` "
            "prints, as in tcp://10.0.0.1:8786."
        ) from None
    except Exception:  # Whatever else listens there may answer anything.
        raise UnglassError(
            f"No Dask scheduler answers at {address}. Start `dask scheduler` there, "
            "and give the address that it prints."
        ) from None


def _close(client: Any) -> None:
    with suppress(OSError):  # A scheduler that has gone cannot be told.
        client.close(timeout=2)


def _count_threads(client: Any, address: str) -> int:
    with suppress(OSError):
        if client.status == "running":
            return sum(client.nthreads(callback_timeout=_patience_s()).values())
    raise _lost(address)


def _patience_s() -> float:
    return float(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))


def _no_workers(address: str) -> UnglassError:
    return UnglassError(
        f"The scheduler at {address} has had no worker for {_patience_s():g} s. "
        f"Start `dask worker {address}`, and run the same command again."
    )


def _lost(address: str) -> UnglassError:
    return UnglassError(
        f"The scheduler at {address} has stopped or cannot be reached. "
        "Start it again, and run the same command to go on."
    )


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs tracebacks of what is explained here, and warns of what is checked or meant."""
    levels = {log: log.level for log in map(logging.getLogger, _LOGGERS)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", category=VersionMismatchWarning)
    warnings.filterwarnings("ignore", "Sending large graph")
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
