"""The `models train` subcommand. Heavy imports wait until it runs."""

from typing import Annotated, Any

import msgspec
from typer import Argument, Option

from ...core.command import Json, Workers, WorkspaceOption, show
from ...core.extra import needs_extra
from ...core.words import counted
from ...dataset.console import ConfigOption, RolesOption
from ...dataset.workspace import Workspace


def _option(panel: str, metavar: str, help: str, default: str | None = None, **more: Any) -> Any:
    shown = default or False
    return Option(metavar=metavar, help=help, show_default=shown, rich_help_panel=panel, **more)


_DATA, _RUN, _SCHEDULE, _OWN = "Data", "The run", "Schedule", "the preset's"


def train(
    method: Annotated[
        str, Argument(metavar="METHOD", help="`distill`, or `zeroshot` for its auto-encoder.")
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
        str | None, _option(_RUN, "MODEL", "Start from this run's or Hub model's weights.")
    ] = None,
    preset: Annotated[
        str | None,
        _option(
            _RUN, "NAME", "`paper`, or `narrow` (`quick` for zeroshot).", "what suits the device"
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
    learning_rate: Annotated[float | None, _option(_SCHEDULE, "X", "Adam's rate.", _OWN)] = None,
    validate_every: Annotated[
        int | None, _option(_SCHEDULE, "N", "Steps between validations.", _OWN)
    ] = None,
    workspace: WorkspaceOption = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Train a method, and keep the weights that are best on validation.

    The same command goes on with a run that was stopped, and a larger budget carries on.

    Example: `models train distill ada/nrd --photos ~/Pictures --minutes 20`
    """
    with needs_extra("Training"):
        from . import train as trainer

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
    best, before = run.config.validation, run.config.doing_nothing
    text = (
        f"Trained {run.path}: {counted(run.config.trained_steps, 'step')} of the "
        f"{run.config.preset} preset in {run.seconds / 60:.1f} minutes.\n"
        f"On {counted(run.config.validation_count, 'validation picture')}:\n"
        f"  doing nothing  {before}\n"
        f"  this model     {best} ({best.psnr - before.psnr:+z.2f} dB), "
        f"from step {run.config.step:,}\n"
        f"Score it with `models eval {run.path.name} DATA`."
    )
    facts = {"name": run.path.name, "path": run.path, "seconds": run.seconds}
    facts |= {"device": run.device, "precision": run.precision}
    show(facts | msgspec.to_builtins(run.config), text, as_json)
