"""The `models eval` command. Heavy imports wait until it runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ...core.command import ClusterOption, Json, Workers, WorkspaceOption, say, show
from ...dataset.console import DATA_HELP, ConfigOption, RolesOption
from ...dataset.workspace import Workspace

if TYPE_CHECKING:
    from .results import Result

_MODEL = "`input`, `lite`, `sweep`, `zeroshot`, `subtract`, a run, a Hub id, or `outputs:DIR`."


def score(
    models: Annotated[str, Argument(metavar="MODEL[,MODEL]...", help=_MODEL)],
    data: Annotated[list[str], Argument(metavar="DATA...", help=DATA_HELP)],
    protocol: Annotated[
        str, Option(metavar="NAME", help="`native`, `errnet`, `thesis` or `gaussian`.")
    ] = "native",
    metrics: Annotated[
        str, Option(metavar="NAME,…", help="Also `lpips`, which needs torch and fetches VGG-16.")
    ] = "psnr,ssim,ncc,lmse",
    split: Annotated[str, Option(metavar="NAME", help="A split, a subset, or `all`.")] = "test",
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Break the tables down, as by `subset`.")
    ] = None,
    ids: Annotated[
        Path | None, Option(metavar="FILE", help="Score only these samples, one id a line.")
    ] = None,
    pose: Annotated[
        str, Option(metavar="found|given", help="How methods for panoramas learn of the glass.")
    ] = "found",
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write each sample's scores.")] = None,
    markdown: Annotated[
        Path | None, Option(metavar="FILE", help="Write the tables as Markdown.")
    ] = None,
    latex: Annotated[Path | None, Option(metavar="FILE", help="Write the tables as LaTeX.")] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write a page with the best and worst pictures.")
    ] = None,
    examples: Annotated[
        int, Option(min=1, max=500, metavar="N", help="How many of each that page shows.")
    ] = 6,
    config: ConfigOption = "default",
    roles: RolesOption = None,
    workspace: WorkspaceOption = None,
    workers: Workers = None,
    cluster: ClusterOption = None,
    as_json: Json = False,
) -> None:
    """Score models, or another tool's results, beside doing nothing.

    Example: `models eval my-run,outputs:errnet SIR2.zip --by subset --html scores.html`
    """
    from .evaluate import evaluate
    from .formats import to_text
    from .reports import REPORTS, reserving

    given = {"csv": csv, "markdown": markdown, "latex": latex, "html": html}
    paths = {name: path.expanduser() for name, path in given.items() if path}

    def save(results: "list[Result]") -> None:
        try:
            for name, path in paths.items():
                REPORTS[name].write(results, path)
                say(f"Wrote {path}")
        finally:  # A full disk must not hide the scores of a long run.
            told = [result.to_json() for result in results if as_json]
            show({"results": told}, "" if as_json else to_text(results), as_json)

    with reserving(paths, (Path(word).expanduser() for word in (ids, *data) if word)):
        evaluate(
            _words(models),
            data,
            workspace=Workspace(workspace),
            protocol=protocol,
            metrics=_words(metrics),
            config=config,
            split=split,
            roles=roles,
            by=by,
            ids=ids,
            pose=pose,
            examples=examples if html else 0,
            workers=workers,
            cluster=cluster,
            save=save,
        )


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]
