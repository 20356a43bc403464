"""From a user's options to what a run is, and whether it is the run that already has that name."""

import dataclasses
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from ...core.errors import UnglassError
from ..checkpoint import Config, Plan, Schedule
from ..load import METHODS
from ..methods import Method, Preset

_MIN_CROP_PX = 32
_MAX_BATCH_PX = 100_000_000


def choose_preset(
    method: Method, preset: str | Preset | None, start: Config | None, device: str
) -> Preset:
    """Return the preset that was asked for, or else the starting model's, or else the device's."""
    if start and start.method != method.name:
        raise UnglassError(f"--init names a {start.method} model. Name one of {method.name}.")
    if start and not preset and start.preset not in method.presets:  # It was made from Python.
        like, about = method.presets[method.default_preset(device)], "the starting model's"
        return dataclasses.replace(
            like, name=start.preset, about=about, network=start.network, schedule=start.schedule
        )
    if not isinstance(preset, Preset):
        name = preset or (start.preset if start else method.default_preset(device))
        preset = method.presets[_one_of(method, "preset", name, method.presets)]
    if start and start.network != preset.network:
        raise UnglassError(
            f"--init names a network ({start.preset}: {start.network}) that is not the preset's "
            f"({preset.name}: {preset.network}). Leave out --preset, or name another model."
        )
    return preset


def choose_ablation(method: Method, ablation: str | None) -> str | None:
    if ablation is None:
        return method.default_ablation
    return _one_of(method, "ablation", ablation, method.ablations)


def choose_schedule(preset: Preset, processes: int, **changes: float | None) -> Schedule:
    schedule = replace(preset.schedule, **{k: v for k, v in changes.items() if v is not None})
    if schedule.batch_size < processes:
        raise UnglassError(
            f"A batch of {schedule.batch_size} is too small to share among {processes} processes. "
            f"Pass --batch-size {processes} or more."
        )
    if schedule.crop_px < _MIN_CROP_PX or schedule.batch_size * schedule.crop_px**2 > _MAX_BATCH_PX:
        raise UnglassError(
            f"A crop has at least {_MIN_CROP_PX} px a side, and a batch at most "
            f"{_MAX_BATCH_PX / 1e6:.0f} megapixels. Change --crop-px or --batch-size."
        )
    return schedule


def choose_name(name: str | None, method: Method, preset: Preset, ablation: str | None) -> str:
    if name is None:
        variant = "" if ablation == method.default_ablation else f"-{ablation}"
        name = f"{method.name}-{preset.name}{variant}"
    if name in METHODS:
        raise UnglassError(f"{name} is the name of a method. Give the run another --name.")
    return name


def require_positive(**numbers: float | None) -> None:
    for name, number in numbers.items():
        if number is not None and not 0 < number < math.inf:
            raise UnglassError(f"--{name.replace('_', '-')} must be more than 0, not {number}.")


def require_same(stored: Plan, asked: Plan, folder: Path) -> None:
    if changes := differences(_facts(stored), _facts(asked)):
        if _facts(stored)["data"] != _facts(asked)["data"]:
            changes.append(f'so other data, or data that has changed ("{stored.data_summary}")')
        raise UnglassError(
            f"The run {folder} was started with other settings: {'; '.join(changes)}. "
            "Give the same ones to go on with it, or another --name to start anew."
        )


def require_agreed(first: Plan, own: Plan) -> None:
    if changes := differences(_facts(first), _facts(own)):
        raise UnglassError(
            f"The first process has other settings than this one: {'; '.join(changes)}. "
            "Give every machine the same command and the same data."
        )


def differences(these: dict[str, Any], those: dict[str, Any], path: str = "") -> list[str]:
    """Return phrases such as 'schedule batch_size 8, not 4'."""
    phrases = []
    for key in these | those:
        this, that = these.get(key), those.get(key)
        if isinstance(this, dict) and isinstance(that, dict):
            phrases += differences(this, that, f"{path}{key} ")
        elif this != that:
            phrases.append(f"{path}{key} {this}, not {that}")
    return phrases


def _facts(plan: Plan) -> dict[str, Any]:
    facts: dict[str, Any] = to_builtins(plan)
    del facts["data_summary"], facts["started_from"]
    # Data is the same if its content is, wherever it has moved and whatever was committed since.
    facts["data"]["stored"] = {
        str(number): {key: v for key, v in item.items() if key not in ("name", "revision")}
        for number, item in enumerate(facts["data"]["stored"], 1)
    }
    return facts | {"--init": plan.started_from and plan.started_from.weights_digest}


def _one_of(method: Method, kind: str, word: str, known: Iterable[str]) -> str:
    if (tidy := word.strip().lower()) not in known:
        raise UnglassError(
            f"{method.name} has no {kind} {word!r}. It has: {', '.join(known) or 'none'}."
        )
    return tidy
