"""A trained model on the disk: its weights, how they were made and what they saw. No torch."""

from pathlib import Path
from typing import Any

import msgspec

from ..core.errors import UnglassError, require_format
from ..core.files import digest, write_bytes
from .seen import SEEN_FILE, Seen

FORMAT_VERSION = 1
WEIGHTS_FILE = "model.safetensors"
CONFIG_FILE = "config.json"
FILES = (WEIGHTS_FILE, CONFIG_FILE, SEEN_FILE)  # All that is used or published of a run.
PICTURE_PX = 336, 768  # Test sets are about 500 px long.


class Schedule(msgspec.Struct, frozen=True, kw_only=True):
    """How each step is taken. Nothing here depends on the budget, so a larger one carries on."""

    crop_px: int
    picture_px: tuple[int, int] = PICTURE_PX  # A pair is cropped as if it were so long.
    batch_size: int  # over all processes
    learning_rate: float
    warmup_steps: int = 0
    max_gradient_norm: float | None = None
    averaging: float = 0  # the decay of the weights' moving average; 0 keeps the last weights
    validate_every: int


class Scores(msgspec.Struct, frozen=True):
    """Means over the validation pictures."""

    psnr: float
    ssim: float

    def __str__(self) -> str:
        return f"{self.psnr:.2f} dB, SSIM {self.ssim:.4f}"


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """What a run is. A command that would change any of it starts another run."""

    format_version: int = FORMAT_VERSION
    method: str
    preset: str
    ablation: str | None
    network: dict[str, Any]  # what the method builds its network from
    schedule: Schedule
    seed: int
    data: dict[str, Any]  # the training data's `Mix`
    data_summary: str  # the same, as a sentence
    started_from: "Config | None" = None  # the model that `--init` named


class Config(Plan, frozen=True, kw_only=True):
    """config.json: the plan, and how far it has come."""

    step: int  # of the weights, which are the best on validation
    trained_steps: int
    preset_steps: int  # what the preset would take in full, on this data
    validation: Scores
    doing_nothing: Scores
    validation_count: int
    weights_digest: str


class _Version(msgspec.Struct):
    format_version: int


def read_config(folder: Path) -> Config:
    """Return the config in `folder`, having checked that the weights beside it are its own."""
    return read_checkpoint(folder)[0]


def read_checkpoint(folder: Path) -> tuple[Config, bytes]:
    """Return the config, and the weights as safetensors."""
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise UnglassError(
            f"{folder} is not a model that unglass trained: it has no {' or '.join(missing)}. "
            "Name a run that has reached its first validation."
        )
    path = folder / CONFIG_FILE
    try:
        text = path.read_text("utf-8-sig")
        version = msgspec.json.decode(text, type=_Version).format_version
        require_format(version, FORMAT_VERSION, path)
        config = msgspec.json.decode(text, type=Config)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UnglassError(
            f"{path} is damaged, or is not from unglass ({error}). {_REPAIR}"
        ) from None
    weights = (folder / WEIGHTS_FILE).read_bytes()
    if digest(weights) != config.weights_digest:
        raise UnglassError(
            f"{folder / WEIGHTS_FILE} is damaged, or was not saved with {CONFIG_FILE}. {_REPAIR}"
        )
    return config, weights


def write_checkpoint(folder: Path, config: Config, weights: bytes, seen: Seen) -> None:
    """The config comes last and names the weights by digest, so no reader takes a mixed pair."""
    seen.write(folder)
    write_bytes(folder / WEIGHTS_FILE, weights)
    write_bytes(folder / CONFIG_FILE, msgspec.json.format(msgspec.json.encode(config)) + b"\n")


_REPAIR = "Run its `models train` command again, which rewrites the file, or get a fresh copy."
