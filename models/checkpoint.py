"""A trained model on the disk: its weights, how they were made and what they saw. No torch."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec

from ..core.errors import UnglassError, require_format
from ..core.files import digest, move, write_bytes
from .seen import SEEN_FILE, Seen
from .training.mix import Mix

FORMAT_VERSION = 1
WEIGHTS_FILE = "model.safetensors"
CONFIG_FILE = "config.json"
FILES = (WEIGHTS_FILE, CONFIG_FILE, SEEN_FILE)  # All that is used or published of a run.
PICTURE_PX = 336, 768  # Test sets are about 500 px long.

_NEXT_CONFIG_FILE = ".config.next.json"
_MAX_BYTES = {WEIGHTS_FILE: 2e9, CONFIG_FILE: 1e7, SEEN_FILE: 1e9}
_REPAIR = "Run its `models train` command again, which rewrites the file, or get a fresh copy."
# `--init` may take its schedule from a stranger's config.
_Count = Annotated[int, msgspec.Meta(ge=1)]
_Side = Annotated[int, msgspec.Meta(ge=1, le=16_384)]


class Schedule(msgspec.Struct, frozen=True, kw_only=True):
    """How each step is taken. Nothing here depends on the budget, so a larger one carries on."""

    crop_px: _Side
    picture_px: tuple[_Side, _Side] = PICTURE_PX  # A pair is cropped as if it were so long.
    batch_size: _Count  # over all processes
    learning_rate: float
    warmup_steps: int = 0
    max_gradient_norm: float | None = None
    averaging: float = 0  # the decay of the weights' moving average; 0 keeps the last weights
    validate_every: _Count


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
    data: Mix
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


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: Config
    weights: bytes = field(repr=False)  # as safetensors
    seen: Seen = field(repr=False)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a model, even one whose trainer is saving it now, or was killed as it did."""
        config = _read_config(_checked(folder, CONFIG_FILE))  # A later format may have other files.
        weights = _checked(folder, WEIGHTS_FILE).read_bytes()
        found = digest(weights)
        for name in (_NEXT_CONFIG_FILE, CONFIG_FILE):
            if config.weights_digest != found:
                with suppress(FileNotFoundError):
                    config = _read_config(folder / name)
        if config.weights_digest != found:
            raise UnglassError(
                f"{folder / WEIGHTS_FILE} is damaged, or was not saved with {CONFIG_FILE}. "
                + _REPAIR
            )
        return cls(folder, config, weights, Seen.read(_checked(folder, SEEN_FILE)))

    def write(self) -> None:
        """Write the files that differ.

        Two files cannot be replaced at once. So the new config waits under another name while
        the weights are, and a reader takes the config that names the weights that it finds.
        """
        text = msgspec.json.format(msgspec.json.encode(self.config)) + b"\n"
        waiting, path = self.folder / _NEXT_CONFIG_FILE, self.folder / CONFIG_FILE
        if is_new := not _holds(path, text):
            write_bytes(waiting, text)
        for name, data in {SEEN_FILE: self.seen.encode(), WEIGHTS_FILE: self.weights}.items():
            if not _holds(self.folder / name, data):
                write_bytes(self.folder / name, data)
        if is_new:
            move(waiting, path)

    def unusable(self, error: Exception) -> UnglassError:
        """Return what to raise if the weights or the config do not make the method's network."""
        return UnglassError(
            f"{self.folder} does not hold a {self.config.method} network that this unglass can run "
            f"({' '.join(str(error).split())[:200]}). Get a fresh copy, or upgrade unglass."
        )


def _checked(folder: Path, name: str) -> Path:
    if not (path := folder / name).is_file():
        raise UnglassError(
            f"{folder} is not a model that unglass trained: it has no {name}. "
            "Name a run that has reached its first validation."
        )
    if path.stat().st_size > _MAX_BYTES[name]:
        raise UnglassError(
            f"{path} is over {_MAX_BYTES[name] / 1e6:,.0f} MB, so it is damaged, or is not from "
            "unglass. Get a fresh copy."
        )
    return path


def _read_config(path: Path) -> Config:
    try:
        text = path.read_text("utf-8-sig")
        version = msgspec.json.decode(text, type=_Version).format_version
        require_format(version, FORMAT_VERSION, path)
        return msgspec.json.decode(text, type=Config)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UnglassError(
            f"{path} is damaged, or is not from unglass ({str(error)[:200]}). {_REPAIR}"
        ) from None


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data
