"""What a run shows of itself: a progress bar or plain lines, and TensorBoard's log."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import cv2
import numpy as np

from ...core.arrays import RGB
from ...core.command import say
from ...core.progress import Tick, ticking
from ..checkpoint import Scores
from ..model import Prediction
from .log import Log
from .state import Record

_CURVE_POINTS = 10  # Losses are averaged over this many steps.
_PICTURE_HEIGHT_PX = 192


@dataclass(frozen=True)
class Budget:
    """A run ends at whichever comes first, counted over all its sittings."""

    steps: float = math.inf
    seconds: float = math.inf

    def is_spent(self, record: Record) -> bool:
        return record.step >= self.steps or record.seconds >= self.seconds

    def seconds_left(self, record: Record, seconds_a_step: float) -> float:
        left = min((self.steps - record.step) * seconds_a_step, self.seconds - record.seconds)
        return max(0, left)


class Monitor:
    """Shows nothing, as every process but the first should."""

    def stepped(self, losses: Mapping[str, float]) -> None: ...

    def validating(self, done: int, count: int) -> None: ...

    def validated(self, scores: Scores, doing_nothing: Scores) -> None: ...

    def sampled(self, number: int, blended: RGB, guess: Prediction, truth: RGB) -> None: ...


class _Visible(Monitor):
    def __init__(self, record: Record, budget: Budget, tick: Tick, log: Log) -> None:
        self._record, self._budget, self._tick, self._log = record, budget, tick, log
        self._start = record.step, record.seconds
        self._losses: list[Mapping[str, float]] = []

    def stepped(self, losses: Mapping[str, float]) -> None:
        record, budget = self._record, self._budget
        self._losses.append({"total": sum(losses.values()), **losses})
        loss = np.mean([each["total"] for each in self._losses])
        if record.step % _CURVE_POINTS == 0:
            self._draw_losses()
        # The pace is this sitting's, since an earlier one may have had another device.
        pace = (record.seconds - self._start[1]) / (record.step - self._start[0])
        left = timedelta(seconds=round(budget.seconds_left(record, max(pace, 1e-6))))
        of = f" of {budget.steps:,}" if budget.steps < math.inf else ""
        done = max(record.step / budget.steps, record.seconds / budget.seconds)
        status = f"Step {record.step:,}{of}, loss {loss:.4f}, {pace:.2f} s a step, {left} left"
        self._tick(status, done)

    def validating(self, done: int, count: int) -> None:
        self._tick(f"Step {self._record.step:,}, validating picture {done + 1} of {count}", None)

    def validated(self, scores: Scores, doing_nothing: Scores) -> None:
        self._draw_losses()
        gain = scores.psnr - doing_nothing.psnr
        self._draw("validation", {"psnr": scores.psnr, "ssim": scores.ssim, "psnr_gain": gain})
        is_best = self._record.best is self._record.validations[-1]
        say(
            f"Step {self._record.step:,}: {scores} on validation, {gain:+z.2f} dB on doing nothing"
            + (", the best so far." if is_best else ".")
        )

    def sampled(self, number: int, blended: RGB, guess: Prediction, truth: RGB) -> None:
        removed = cv2.subtract(blended, guess.transmission)
        row = _side_by_side([blended, guess.transmission, truth, removed])
        tag = f"blended, result, transmission, removed/{number}"
        self._log.add_picture(self._record.step, tag, row)

    def _draw_losses(self) -> None:
        if losses := self._losses:
            self._draw("loss", {k: float(np.mean([each[k] for each in losses])) for k in losses[0]})
            losses.clear()

    def _draw(self, group: str, values: Mapping[str, float]) -> None:
        self._log.add_numbers(self._record.step, {f"{group}/{k}": v for k, v in values.items()})


@contextmanager
def open_monitor(folder: Path, record: Record, budget: Budget) -> Iterator[Monitor]:
    with ticking(at_once=True) as tick:
        yield _Visible(record, budget, tick, Log(folder, record.step + 1))


def _side_by_side(pictures: Sequence[RGB]) -> RGB:
    row = np.hstack(pictures)
    width = max(1, round(row.shape[1] * _PICTURE_HEIGHT_PX / row.shape[0]))
    return cv2.resize(row, (width, _PICTURE_HEIGHT_PX), interpolation=cv2.INTER_AREA)
