"""The `models train` subcommand. Heavy imports wait until it runs."""

from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from typer import Argument, Option

from ...core.command import Json, Workers, WorkspaceOption, show
from ...core.extra import needs_extra
from ...core.words import counted
from ...dataset.console import ConfigOption, RolesOption
from ...dataset.workspace import Workspace

if TYPE_CHECKING:
    from ..checkpoint import Scores


def _option(panel: str, metavar: str, help: str, default: str | None = None, **more: Any) -> Any:
    shown = default or False
    return Option(metavar=metavar, help=help, show_default=shown, rich_help_panel=panel, **more)


_DATA, _RUN, _SCHEDULE, _OWN = "Data", "The run", "Schedule", "the preset's"


def train(
    method: Annotated[
        str,
        Argument(metavar="METHOD", help="`lite`, `distill`, or `zeroshot` for its auto-encoder."),
    ],
    data: Annotated[
        list[str] | None,
        Argument(
            metavar="DATA",
            help="Datasets by name, folder or Hub id. Their test splits are never read.",
            show_default=False,
        ),
    ] = None,
    photos: Annotated[
        list[str] | None, _option(_DATA, "FOLDER", "Photos to blend on the fly. Repeatable.")
    ] = None,
    recipe: Annotated[str | None, _option(_DATA, "NAME|FILE", "How to blend.", _OWN)] = None,
    real_share: Annotated[
        float | None, _option(_DATA, "0..1", "The share of crops that come from DATA.", _OWN)
    ] = None,
    apart_from: Annotated[
        list[str] | None,
        _option(_DATA, "DATA", "Leave out the scenes of this test set. Repeatable."),
    ] = None,
    config: ConfigOption = "default",
    roles: RolesOption = None,
    name: Annotated[
        str | None, _option(_RUN, "RUN", "The run to start or go on with.", "METHOD-PRESET")
    ] = None,
    init: Annotated[
        str | None, _option(_RUN, "MODEL", "Start from `lite`, a run or a Hub model.")
    ] = None,
    preset: Annotated[
        str | None,
        _option(
            _RUN,
            "NAME",
            "lite: `start`, `refine`. distill: `paper`, `narrow`. zeroshot: `paper`, `quick`.",
            "that of --init, or what suits the device",
        ),
    ] = None,
    ablation: Annotated[
        str | None, _option(_RUN, "NAME", "For `distill`: `c1` to `c5` of the thesis.", "c3")
    ] = None,
    seed: Annotated[
        int, _option(_RUN, "N", "Decides the first weights and the crops.", "0", min=0, max=2**32)
    ] = 0,
    device: Annotated[
        str | None, _option(_RUN, "cuda|mps|cpu", "Where to train.", "the best there is")
    ] = None,
    precision: Annotated[
        str | None, _option(_RUN, "bf16|fp16|fp32", "What to compute in.", "the device's quickest")
    ] = None,
    steps: Annotated[
        int | None, _option(_SCHEDULE, "N", "Stop at this step of the run.", _OWN)
    ] = None,
    minutes: Annotated[
        float | None, _option(_SCHEDULE, "N", "Stop once the run has trained this long in all.")
    ] = None,
    batch_size: Annotated[
        int | None, _option(_SCHEDULE, "N", "Crops in a step, over all processes.", _OWN)
    ] = None,
    crop_px: Annotated[int | None, _option(_SCHEDULE, "PX", "A crop's side.", _OWN)] = None,
    learning_rate: Annotated[
        float | None, _option(_SCHEDULE, "X", "The optimiser's rate.", _OWN)
    ] = None,
    validate_every: Annotated[
        int | None, _option(_SCHEDULE, "N", "Steps between validations.", _OWN)
    ] = None,
    workspace: WorkspaceOption = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Train a method, and keep the weights that are best on validation.

    The same command goes on with a run that was stopped, and a larger budget carries on.

    Example: `models train lite nrd --init lite --minutes 10`
    """
    with needs_extra("Training"):
        from . import train as trainer
        from .comparison import COMPARISON_FILE

    run = trainer.train(
        method,
        data or (),
        photos=photos or (),
        recipe=recipe,
        real_share=real_share,
        apart_from=apart_from or (),
        config=config,
        roles=roles,
        init=init,
        name=name,
        preset=preset,
        ablation=ablation,
        steps=steps,
        minutes=minutes,
        seed=seed,
        batch_size=batch_size,
        crop_px=crop_px,
        learning_rate=learning_rate,
        validate_every=validate_every,
        device=device,
        precision=precision,
        workspace=Workspace(workspace),
        workers=workers,
    )
    if not run.is_main:
        return
    result, sheet = run.config, run.path / COMPARISON_FILE

    def row(name: str, scores: "Scores") -> str:
        return f"  {name:15}{scores} ({scores.psnr - result.doing_nothing.psnr:+z.2f} dB)"

    lines = [
        f"Trained {run.path}: {counted(result.trained_steps, 'step')} of the "
        f"{result.preset} preset in {run.seconds / 60:.1f} minutes.",
        f"On {counted(result.validation_count, 'validation picture')}:",
        f"  doing nothing  {result.doing_nothing}",
        run.before and row("before", run.before),
        row("after" if run.before else "this model", result.validation)
        + (
            f", from step {result.step:,}"
            if result.step
            else ": no step did better, so nothing changed"
        ),
        sheet.exists() and f"Look at some of them in {sheet}.",
        f"Score it with `models eval {run.path.name} DATA`.",
    ]
    text = "\n".join(line for line in lines if line)
    facts = {"name": run.path.name, "path": run.path, "seconds": run.seconds}
    facts |= {"device": run.device, "precision": run.precision}
    facts |= {"before": msgspec.to_builtins(run.before)}
    show(facts | msgspec.to_builtins(run.config), text, as_json)
