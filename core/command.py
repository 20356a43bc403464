"""What the four commands share: options, output and the way that errors end a run."""

import io
import json
import sys
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from .errors import UnglassError, explain
from .stopping import stopping_at_once
from .words import printable

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Threads to use.", show_default="one a core, up to 8")
]
ClusterOption = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Have a Dask scheduler's workers do the work. For trusted networks only.",
        show_default="this machine",
    ),
]
MaxShift = Annotated[
    float,
    typer.Option(min=0, metavar="PERCENT", help="How far T may lie from I, of the long side."),
]
WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        metavar="DIR",
        help="Where captures, datasets and runs are kept.",
        show_default="$UNGLASS_WORKSPACE or ./unglass-data",
    ),
]


class _Group(TyperGroup):
    def main(self, *arguments: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # Names and help must not crash in ASCII.
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **options)

    def invoke(self, ctx: Any) -> Any:
        try:
            with stopping_at_once():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # The reader has left, as `head` does; Typer ends quietly.
        except (UnglassError, OSError) as error:
            say(f"Error: {explain(error)}")
            raise typer.Exit(2) from None
        except KeyboardInterrupt:
            say("Stopped. Nothing is lost: run the same command to go on.")
            raise typer.Exit(130) from None


def new_app(description: str) -> typer.Typer:
    app = typer.Typer(
        cls=_Group,
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode="markdown",
    )
    app.callback()(lambda: None)  # Without it, Typer would fold a lone subcommand into the app.
    return app


def say(message: str) -> None:
    """Tell the user something that is not the result."""
    print(printable(message), file=sys.stderr, flush=True)


def show(result: dict[str, Any], text: str, as_json: bool) -> None:
    """Print a command's result."""
    print(json.dumps(result, default=_plain) if as_json else printable(text))


def _plain(value: Any) -> Any:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)
