"""The training loop: step, validate, save, and go on from the last save."""

import itertools
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import asdict

from ...core.arrays import RGB
from ...core.files import digest, write_bytes
from ...core.metrics import psnr, ssim
from ..checkpoint import Config, Scores, write_checkpoint
from ..trained import Trained, to_safetensors
from .data import Pair, TrainingData
from .learner import Learner, Tensors, group_of
from .machine import Machine
from .monitor import Budget, Monitor
from .state import STATE_FILE, Record, Validation, encode_state

_SAVE_EVERY_S = 60
_SAMPLE_PICTURES = 4
_MAX_PSNR = 60.0  # A picture that comes back exactly would make the mean infinite.


@dataclass
class Loop:
    folder: Path
    record: Record
    data: TrainingData
    learner: Learner
    model: Trained  # the learner's averaged network
    machine: Machine
    preset_steps: int
    monitor: Monitor = field(default_factory=Monitor)

    def __post_init__(self) -> None:
        self._best: Tensors = {}
        unchanged = [_score(pair.blended, self._truth(pair)) for pair in self.data.validation]
        self.doing_nothing = Scores(*np.mean(unchanged, 0).tolist())

    def restore(self, tensors: Tensors) -> None:
        self.learner.restore(tensors)
        self._best = group_of(tensors, "best")

    def run(self, budget: Budget, workers: int | None) -> Config:
        """Train until the budget is spent, and return the best checkpoint's config."""
        record = self.record
        if record.plan.started_from and not record.validations:
            self._validate()  # The start may stay the best: fine-tuning then does no harm.
        self._save()  # A kill may have come between the state and the files made from it.
        if not budget.is_spent(record):
            self._train(budget, workers)
        if not record.validations or record.validations[-1].step != record.step:
            self._validate()
        config = self._save()
        assert config
        return config

    def _train(self, budget: Budget, workers: int | None) -> None:
        record, machine = self.record, self.machine
        started, saved_at = time.monotonic() - record.seconds, record.seconds
        with _deferred_interrupt() as interrupts:
            for batch in self.data.batches(self._crop_numbers(), workers):
                # Whatever a method draws at random then needs no state saved.
                entropy = np.random.SeedSequence([record.plan.seed, record.step, machine.rank])
                torch.manual_seed(int(entropy.generate_state(1)[0]))
                losses = self.learner.step(record.step + 1, batch.blended, batch.transmission)
                # All processes go by the first one's clock, so that they all decide alike.
                clock = (time.monotonic() - started) * machine.is_main
                record.seconds, interrupted = machine.total([clock, len(interrupts)])
                record.step += 1
                self.monitor.stepped(losses)
                is_due = record.step % record.plan.schedule.validate_every == 0
                if is_last := budget.is_spent(record):
                    self._save()  # The last validation may be slow, and may be interrupted.
                if is_due:
                    self._validate()
                if is_due or interrupted or record.seconds - saved_at >= _SAVE_EVERY_S:
                    self._save()
                    saved_at = record.seconds
                if interrupted:
                    machine.accelerator.wait_for_everyone()
                    raise KeyboardInterrupt
                if is_last:
                    return

    def _crop_numbers(self) -> Iterator[Sequence[int]]:
        """Yield this process's part of each batch, which is the same however many share it."""
        size, machine = self.record.plan.schedule.batch_size, self.machine
        for step in itertools.count(self.record.step):
            yield range(step * size + machine.rank, (step + 1) * size, machine.processes)

    def _validate(self) -> None:
        pairs, machine, sums = self.data.validation, self.machine, np.zeros(2)
        for number in range(machine.rank, len(pairs), machine.processes):
            self.monitor.validating(number, len(pairs))
            pair = pairs[number]
            guess = self.model.predict(pair.blended)
            sums += _score(guess.transmission, self._truth(pair))
            if number // machine.processes % max(1, len(pairs) // _SAMPLE_PICTURES) == 0:
                self.monitor.sampled(number, pair.blended, guess, self._truth(pair))
        scores = Scores(*machine.total((sums / len(pairs)).tolist()))
        self.record.validations.append(Validation(self.record.step, scores))
        if self.record.best is self.record.validations[-1]:
            weights = self.model.network.state_dict()
            self._best = {name: value.to("cpu", copy=True) for name, value in weights.items()}
        self.monitor.validated(scores, self.doing_nothing)

    def _truth(self, pair: Pair) -> RGB:
        return pair.blended if self.model.method.copies_input else pair.transmission

    def _save(self) -> Config | None:
        """Write the state, and then the published files, which can be made from it again."""
        weights = to_safetensors(self._best)
        config = self._config(weights)
        if self.machine.is_main and (config or self.record.step):
            best = {f"best.{name}": value for name, value in self._best.items()}
            state = encode_state(self.record, self.learner.tensors() | best)
            write_bytes(self.folder / STATE_FILE, state)
            if config:
                write_checkpoint(self.folder, config, weights, self.model.seen)
        self.monitor.saved()
        return config

    def _config(self, weights: bytes) -> Config | None:
        if not (best := self.record.best):
            return None
        return Config(
            **asdict(self.record.plan),
            step=best.step,
            trained_steps=self.record.step,
            preset_steps=self.preset_steps,
            validation=best.scores,
            doing_nothing=self.doing_nothing,
            validation_count=len(self.data.validation),
            weights_digest=digest(weights),
        )


def _score(guess: RGB, truth: RGB) -> tuple[float, float]:
    return min(psnr(guess, truth), _MAX_PSNR), ssim(guess, truth)


@contextmanager
def _deferred_interrupt() -> Iterator[list[int]]:
    """Note Ctrl-C or a scheduler's SIGTERM, so that the step can end and be saved.

    The same signal a second time has its usual effect.
    """
    caught: list[int] = []
    is_allowed = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_allowed else ()
    usual = {int(number): signal.getsignal(number) for number in numbers}

    def note(number: int, _: object) -> None:
        caught.append(number)
        signal.signal(number, usual[number])

    for number in usual:
        signal.signal(number, note)
    try:
        yield caught
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
