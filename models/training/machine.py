"""The device, its precision, and the other processes that `torchrun` started."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

import numpy as np
import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.state import AcceleratorState
from accelerate.utils import broadcast

from ...core.errors import UnglassError
from ..trained import best_device, precisions

_MIXED_PRECISION = {"fp32": "no", "bf16": "bf16", "fp16": "fp16"}  # accelerate's names
_PATIENCE = timedelta(hours=6)  # The others wait while the first process fetches the data.
_HOST_ROOM_BYTES = 3e9  # for one backward pass, where memory is shared with everything else
_GPU_ROOM_SHARE = 0.6


class Machine:
    def __init__(self, accelerator: Accelerator, precision: str) -> None:
        self.accelerator, self.precision = accelerator, precision
        self.device: torch.device = accelerator.device
        self.rank: int = accelerator.process_index
        self.processes: int = accelerator.num_processes
        self.is_main = self.rank == 0

    def __str__(self) -> str:
        many = f"{self.processes} processes on " if self.processes > 1 else ""
        return f"{many}{self.device.type} in {self.precision}"

    def crops_at_once(self, bytes_each_at_16_bits: float) -> int:
        """Return how many crops one backward pass has room for."""
        room = _HOST_ROOM_BYTES
        if self.device.type == "cuda":
            room = _GPU_ROOM_SHARE * torch.cuda.mem_get_info(self.device)[0]
        return max(1, int(room / bytes_each_at_16_bits / (2 if self.precision == "fp32" else 1)))

    def total(self, values: Sequence[float]) -> list[float]:
        """Return each value's sum over the processes."""
        mine = torch.tensor(values, dtype=torch.float32, device=self.device)
        sums: list[float] = self.accelerator.reduce(mine, "sum").tolist()
        return sums

    def from_main(self, data: bytes) -> bytes:
        """Return the first process's bytes, so that machines need share no disk."""
        if self.processes == 1:
            return data
        size = int(broadcast(torch.tensor(len(data), device=self.device)))
        # As a tensor, since torch sends any other object as a pickle.
        buffer = torch.tensor(np.frombuffer(data.ljust(size + 1), np.uint8), device=self.device)
        return bytes(broadcast(buffer).cpu().numpy()[:size].data)


@contextmanager
def open_machine(device: str | None = None, precision: str | None = None) -> Iterator[Machine]:
    """Take the best device there is, at the precision that it is quickest in, unless told."""
    usable = dict.fromkeys([best_device(), "cpu"])
    if (device := device or best_device()) not in usable:
        raise UnglassError(
            f"torch has no device {device!r} here. Pass --device {' or '.join(usable)}. "
            "CUDA_VISIBLE_DEVICES chooses among GPUs."
        )
    if (precision := precision or precisions(device)[0]) not in precisions(device):
        raise UnglassError(
            f"This {device} device has no arithmetic in {precision}. "
            f"Pass --precision {' or '.join(precisions(device))}."
        )
    accelerator = Accelerator(
        cpu=device == "cpu",
        mixed_precision=_MIXED_PRECISION[precision],
        kwargs_handlers=[InitProcessGroupKwargs(backend=None, timeout=_PATIENCE)],
    )
    try:
        yield Machine(accelerator, precision)
        accelerator.end_training()
    finally:
        # accelerate would hold a second run in this process to the first's device and precision.
        AcceleratorState._reset_state(reset_partial_state=True)
