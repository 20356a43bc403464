"""`models train`: the one trainer, for every trainable method."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch
from msgspec.structs import asdict

from ...core.command import say
from ...core.errors import UnglassError
from ...core.files import exclusive, sweep_partials, write_bytes
from ...core.words import counted, several
from ...dataset.resolve import Data
from ...dataset.workspace import Workspace
from ..checkpoint import FILES, Checkpoint, Config, Plan, Scores
from ..load import Word, find_checkpoint
from ..methods import Method, Preset, find_method
from ..trained import NotFiniteError, Trained, load_network
from . import plan as planning
from .comparison import COMPARISON_FILE, draw_comparison
from .data import TrainingData
from .learner import Learner
from .log import LOG_FOLDER
from .loop import Loop
from .machine import Machine, open_machine
from .monitor import Budget, Monitor, open_monitor
from .state import STATE_FILE, Record, State


@dataclass(frozen=True)
class Run:
    path: Path
    config: Config
    before: Scores | None  # of the model that it started from, on this run's validation pictures
    seconds: float
    device: str
    precision: str
    is_main: bool  # Under torchrun, only the first process writes the run.


def train(
    method: str | Method,
    data: Data | Sequence[Data] = (),
    *,
    photos: Data | Sequence[Data] = (),
    recipe: str | None = None,
    real_share: float | None = None,
    apart_from: Data | Sequence[Data] = (),
    config: str = "default",
    roles: str | None = None,
    init: Word | None = None,
    name: str | None = None,
    preset: str | Preset | None = None,
    ablation: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    batch_size: int | None = None,
    crop_px: int | None = None,
    learning_rate: float | None = None,
    validate_every: int | None = None,
    device: str | None = None,
    precision: str | None = None,
    workspace: Workspace | None = None,
    workers: int | None = None,
) -> Run:
    """Train `method` on `data` and on blends of `photos`, or go on with the run `name`.

    The budget is `steps` or `minutes`, whichever ends first, or else the preset's. It counts the
    run's earlier sittings too. Whatever else is left out is the preset's.
    """
    changes = {
        "batch_size": batch_size,
        "crop_px": crop_px,
        "learning_rate": learning_rate,
        "validate_every": validate_every,
    }
    planning.require_positive(steps=steps, minutes=minutes, **changes)
    if recipe and not photos:
        raise UnglassError("--recipe says how to blend --photos. Add those, or leave it out.")
    workspace = workspace or Workspace()
    method = method if isinstance(method, Method) else find_method(method)
    ablation = planning.choose_ablation(method, ablation)
    with open_machine(device, precision) as machine, ExitStack() as stack:
        origin = Checkpoint.read(find_checkpoint(init, workspace)) if init else None
        start, network = (origin.config, load_network(origin)) if origin else (None, None)
        preset = planning.choose_preset(method, preset, start, machine.device.type)
        schedule = planning.choose_schedule(preset, machine.processes, **changes)
        folder = workspace.run(planning.choose_name(name, method, preset, ablation))
        if origin and origin.folder.resolve() == folder.resolve():
            raise UnglassError(f"{init} cannot start from itself. Give the new run a --name.")
        tell: Callable[[str], None] = say if machine.is_main else lambda _: None
        tell(f"Training {method.name} on {machine}. Preset {preset.name}: {preset.about}.")
        if real_share is None and data and photos:
            real_share = preset.real_share
        saved = _claim(folder, machine, stack)
        with machine.accelerator.local_main_process_first():  # It fills the cache for the rest.
            crops = TrainingData.open(
                several(data),
                several(photos) or None,
                crop_px=schedule.crop_px,
                picture_px=schedule.picture_px,
                seed=seed,
                workspace=workspace,
                recipe=recipe or preset.recipe,
                real_share=real_share,
                config=config,
                roles=roles,
                apart_from=several(apart_from),
                workers=workers,
            )
        plan = Plan(
            method=method.name,
            preset=preset.name,
            ablation=ablation,
            network=preset.network,
            schedule=schedule,
            seed=seed,
            data=crops.description,
            data_summary=str(crops.description),
            started_from=start,
        )
        first = msgspec.json.decode(machine.from_main(msgspec.json.encode(plan)), type=Plan)
        planning.require_agreed(first, plan)
        record = saved.record if saved else Record(first)  # as a later sitting will read it
        planning.require_same(record.plan, plan, folder)

        torch.manual_seed(seed)
        network = network or method.network(plan.network)
        if not (start or saved):
            method.initialise(network)
        room = machine.crops_at_once(preset.training_bytes_per_px * schedule.crop_px**2)
        objective = method.objective(network, ablation)
        learner = Learner(network, objective, schedule, machine, room, method.optimiser)
        seen = crops.seen | origin.seen if origin else crops.seen
        model = Trained(folder.name, preset.name, seen, method, learner.averaged)
        preset_steps = preset.steps(math.ceil(crops.epoch_size / schedule.batch_size))
        loop = Loop(folder, record, crops, learner, model, machine, preset_steps)
        if saved:
            loop.restore(saved)
            saved.tensors.clear()  # The learner has its own copies.
        budget = Budget(
            steps or (math.inf if minutes else preset_steps), 60 * (minutes or math.inf)
        )
        tell(_introduction(loop, preset, budget))
        result = _carry_out(loop, budget, origin, workers)
    before = record.validations[0].scores if start else None
    setting = machine.device.type, machine.precision, machine.is_main
    return Run(folder, result.config, before, record.seconds, *setting)


def _claim(folder: Path, machine: Machine, stack: ExitStack) -> State | None:
    """Hold the run for as long as `stack` is open, and return its last save, if it has one."""
    path, state = folder / STATE_FILE, b""
    if machine.is_main:
        busy = f"The run {folder} is being trained already. Wait for that, or pass another --name."
        stack.enter_context(exclusive(folder.with_name(f".{folder.name}.lock"), busy))
        sweep_partials(folder)
        if path.exists():
            state = path.read_bytes() or b"empty"
        elif any((folder / name).exists() for name in FILES):
            raise UnglassError(
                f"{folder} holds a model, but no {STATE_FILE} to go on from. "
                f"Pass another --name, with --init {folder} to start from that model."
            )
    state = machine.from_main(state)
    return State.decode(state, path) if state else None


def _carry_out(
    loop: Loop, budget: Budget, origin: Checkpoint | None, workers: int | None
) -> Checkpoint:
    is_main = loop.machine.is_main
    shown = open_monitor(loop.folder, loop.record, budget) if is_main else nullcontext(Monitor())
    try:
        with shown as loop.monitor:
            result = loop.run(budget, workers)
    except NotFiniteError:
        raise NotFiniteError(_diverged(loop)) from None
    except torch.OutOfMemoryError:
        raise UnglassError(
            "The GPU ran out of memory. Free it of other work and run this again, or start "
            "another run with a smaller --crop-px."
        ) from None
    if is_main and not loop.model.method.copies_input:
        stages = {"before": origin, "after": result} if origin else {"result": result}
        sheet = draw_comparison(loop.data.validation, loop.model, stages)
        write_bytes(loop.folder / COMPARISON_FILE, sheet)
    return result


def _introduction(loop: Loop, preset: Preset, budget: Budget) -> str:
    record, plan = loop.record, loop.record.plan
    size = sum(weight.numel() for weight in loop.model.network.parameters())
    changes = planning.differences(asdict(plan.schedule), asdict(preset.schedule))
    if budget != Budget(loop.preset_steps):
        changes.append(f"another budget than its {counted(loop.preset_steps, 'step')}")
    variant = f", ablation {plan.ablation}" if plan.ablation else ""
    lines = [
        f"Network: {counted(size, 'parameter')}{variant}.",
        plan.data_summary,
        f"This is not the preset's own schedule: {'; '.join(changes)}." if changes else "",
        f"Doing nothing: {loop.doing_nothing} on "
        f"{counted(len(loop.data.validation), 'validation picture')}.",
        f"Curves and pictures: tensorboard --logdir {loop.folder / LOG_FOLDER}",
    ]
    if budget.is_spent(record):
        lines.append(f"The budget is spent at step {record.step:,}. A larger one carries on.")
    elif record.step:
        lines.append(f"Going on from step {record.step:,}.")
    return "\n".join(filter(None, lines))


def _diverged(loop: Loop) -> str:
    opening = f"Training diverged to NaN or infinity after step {loop.record.step:,}."
    advice = "Start again with another --name, and a lower --learning-rate or --precision fp32"
    if not (best := loop.record.best):
        return f"{opening} That was before the first validation. {advice}."
    return (
        f"{opening} {loop.folder} keeps the last good checkpoint, whose best weights are from "
        f"step {best.step:,}. {advice}; --init {loop.folder} starts from those weights."
    )
