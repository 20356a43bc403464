"""The `models push` command. Heavy imports wait until it runs."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from rich.filesize import decimal
from typer import Argument, Option

from ...core.command import Json, Workers, WorkspaceOption, say, show
from ...core.words import counted
from ...dataset.console import may_push
from ...dataset.workspace import Workspace

if TYPE_CHECKING:
    from .push import Plan


def push(
    run: Annotated[str, Argument(metavar="RUN", help="A run's name or folder.")],
    repo: Annotated[
        str | None,
        Option(metavar="USER/NAME", help="Where to.", show_default="your user, its name"),
    ] = None,
    public: Annotated[bool, Option("--public", help="Let anyone read it.")] = False,
    license: Annotated[
        str | None, Option(metavar="ID", help="The licence that you choose, such as `mit`.")
    ] = None,
    score_on: Annotated[
        list[str] | None,
        Option("--eval", metavar="DATA", help="Put its scores on this in the card. Repeatable."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would go.")] = False,
    yes: Annotated[bool, Option("--yes", help="Publish the listed files too, unasked.")] = False,
    replace: Annotated[
        str | None, Option(metavar="COMMIT", help="Replace what someone else's commit holds.")
    ] = None,
    workspace: WorkspaceOption = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Send a trained model to the Hugging Face Hub, with a card. It is private by default.

    Example: `models push distill-narrow --eval SIR2.zip --public --license mit`
    """
    from .push import push_model

    def approve(plan: "Plan") -> bool:
        say(_describe(plan))
        return may_push(plan.is_safe, dry_run, yes, "Choose a new --repo for the model alone,")

    plan = push_model(
        run,
        workspace=Workspace(workspace),
        repo=repo,
        public=public,
        license=license,
        score_on=score_on or (),
        replace_commit=replace,
        approve=approve,
        workers=workers,
    )
    if dry_run:
        say("Nothing was pushed. This would be the card:")
    done = f"{plan.url} is at commit {str(plan.commit)[:7]}.\n"
    done += f"Score it with `models eval {plan.repo} DATA`."
    show(asdict(plan), plan.card.rstrip() if dry_run else done, as_json)


def _describe(plan: "Plan") -> str:
    readers = "PUBLIC, private until now" if plan.opens else "PUBLIC" if plan.public else "private"
    lines = [
        f"To {plan.repo} ({readers}): the card and {counted(len(plan.upload), 'file')} "
        f"({decimal(plan.upload_bytes)})."
    ]
    if plan.drops_scores:
        lines.append("The card loses the scores of the old weights. --eval DATA gives it new ones.")
    if plan.others:
        lines.append("These other files of the repository or its history become public too:")
        lines += [f"  {path}" for path in plan.others]
    return "\n".join(lines)
