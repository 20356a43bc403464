"""The training loop: step, validate, save, and go on from the last save."""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import asdict

from ...core.arrays import RGB
from ...core.files import digest, write_bytes
from ...core.metrics import psnr, ssim
from ...core.stopping import stopping_when_ready
from ..checkpoint import Checkpoint, Config, Scores
from ..trained import Trained, to_safetensors
from .data import Pair, TrainingData
from .learner import Learner
from .machine import Machine
from .monitor import Budget, Monitor
from .state import STATE_FILE, Record, State, Validation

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
        self._best = b""  # the best weights so far, as safetensors
        self._saved = self.record.progress
        unchanged = [_score(pair.blended, self._truth(pair)) for pair in self.data.validation]
        self.doing_nothing = Scores(*np.mean(unchanged, 0).tolist())

    def restore(self, state: State) -> None:
        self.learner.restore(state.tensors)
        self._best = state.best

    def run(self, budget: Budget, workers: int | None) -> Checkpoint:
        """Train until the budget is spent, and return the best checkpoint."""
        if self.record.is_due:
            self._validate()
        self._save()  # A kill may have come between the state and the files made from it.
        if not budget.is_spent(self.record):
            self._train(budget, workers)
        self._validate()
        checkpoint = self._save()
        assert checkpoint
        return checkpoint

    def _train(self, budget: Budget, workers: int | None) -> None:
        record, machine = self.record, self.machine
        started, saved_at = time.monotonic() - record.seconds, record.seconds
        with stopping_when_ready() as stop:
            for batch in self.data.batches(self._crop_numbers(), workers):
                # Whatever a method draws at random then needs no state saved.
                entropy = np.random.SeedSequence([record.plan.seed, record.step, machine.rank])
                torch.manual_seed(int(entropy.generate_state(1)[0]))
                losses = self.learner.step(record.step + 1, batch.blended, batch.transmission)
                # All processes go by the first one's clock, so that they all decide alike.
                clock = (time.monotonic() - started) * machine.is_main
                record.seconds, interrupted = machine.total([clock, stop.is_set()])
                record.step += 1
                self.monitor.stepped(losses)
                if interrupted:
                    self._save()
                    machine.accelerator.wait_for_everyone()
                    raise KeyboardInterrupt
                if budget.is_spent(record):
                    self._save()  # The last validation may be slow, and may be interrupted.
                    break
                if record.is_due:
                    self._validate()
                if record.is_due or record.seconds - saved_at >= _SAVE_EVERY_S:
                    self._save()
                    saved_at = record.seconds
        if stop.is_set():  # It came during that last save.
            raise KeyboardInterrupt

    def _crop_numbers(self) -> Iterator[Sequence[int]]:
        """Yield this process's part of each batch, which is the same however many share it."""
        size, machine = self.record.plan.schedule.batch_size, self.machine
        for step in itertools.count(self.record.step):
            yield range(step * size + machine.rank, (step + 1) * size, machine.processes)

    def _validate(self) -> None:
        if self.record.is_validated:
            return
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
            self._best = to_safetensors(self.model.network.state_dict())
        self.monitor.validated(scores, self.doing_nothing)

    def _truth(self, pair: Pair) -> RGB:
        return pair.blended if self.model.method.copies_input else pair.transmission

    def _save(self) -> Checkpoint | None:
        """Write the state, and then the published files, which can be made from it again."""
        record, config, seen = self.record, self._config(), self.model.seen
        checkpoint = Checkpoint(self.folder, config, self._best, seen) if config else None
        if self.machine.is_main and self._saved != record.progress:
            state = State(record, self.learner.tensors(), self._best)
            write_bytes(self.folder / STATE_FILE, state.encode())
            self._saved = record.progress
        if self.machine.is_main and checkpoint:
            checkpoint.write()
        return checkpoint

    def _config(self) -> Config | None:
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
            weights_digest=digest(self._best),
        )


def _score(guess: RGB, truth: RGB) -> tuple[float, float]:
    return min(psnr(guess, truth), _MAX_PSNR), ssim(guess, truth)
