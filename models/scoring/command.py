"""The `models eval` command. Heavy imports wait until it runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...core.command import ClusterOption, Json, Workers, WorkspaceOption, say, show
from ...core.errors import UnglassError
from ...core.files import write_bytes
from ...dataset.console import DATA_HELP, ConfigOption, RolesOption
from ...dataset.workspace import Workspace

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
    from .formats import to_csv, to_latex, to_markdown, to_text
    from .gallery import write_gallery

    _refuse_overwriting([csv, markdown, latex, html], [ids, *map(Path, data)])
    results = evaluate(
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
    )
    try:
        # Without the byte-order mark, Excel misreads names that are not ASCII.
        texts = (
            (csv, to_csv, "utf-8-sig"),
            (markdown, to_markdown, "utf-8"),
            (latex, to_latex, "utf-8"),
        )
        for path, write, encoding in texts:
            if path:
                write_bytes(path, write(results).encode(encoding))
                say(f"Wrote {path}")
        if html:
            write_gallery(results, html)
            say(f"Wrote {html}")
    finally:  # A full disk must not cost the scores of a long run.
        show({"results": [result.to_json() for result in results]}, to_text(results), as_json)


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def _refuse_overwriting(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.is_dir() or path.resolve() in taken:
            what = "a folder" if path.is_dir() else "already read or written by this command"
            raise UnglassError(f"{path} is {what}. Name another file to write.")
        taken.add(path.resolve())
