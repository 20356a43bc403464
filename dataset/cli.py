"""The `dataset` command. Heavy imports wait until a subcommand runs."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

from ..core.command import Json, MaxShift, Workers, WorkspaceOption, new_app, say, show
from ..core.words import MAX_SHIFT_PERCENT, SplitBy, counted
from .console import (
    DATA_HELP,
    ConfigOption,
    DataArgument,
    RolesOption,
    SplitOption,
    listing,
    may_push,
    tally,
    tell_left_out,
)
from .workspace import Workspace

app = new_app("Build, audit and publish reflection datasets.\n\nExample: `dataset build nrd`")


@app.command()
def build(
    name: Annotated[str, Argument(help="The dataset's name in the workspace.")],
    sources: Annotated[
        list[str] | None,
        Option(
            "--from", metavar="DATA", help=f"{DATA_HELP} Repeatable.", show_default="the captures"
        ),
    ] = None,
    keep_flagged: Annotated[
        bool, Option("--keep-flagged", help="Also keep captures that failed a check.")
    ] = False,
    splits: Annotated[
        str | None,
        Option(
            help="Percentages for train/validation/test, or one split's name.",
            show_default="80/10/10 for captures; a published set keeps its own",
        ),
    ] = None,
    split_by: Annotated[SplitBy, Option(help="What stays within one split.")] = SplitBy.SCENE,
    align: Annotated[bool, Option("--align", help="Warp imported T onto I, and crop.")] = False,
    max_size: Annotated[
        int | None, Option(min=16, metavar="PX", help="Reduce `default` to this long side.")
    ] = None,
    config: ConfigOption = "default",
    split: SplitOption = None,
    roles: RolesOption = None,
    workspace: WorkspaceOption = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Pack captures or published sets into Parquet, with a dataset card.

    Example: `dataset build nrd`, or `dataset build sir2 --from SIR2.zip`
    """
    from .build import build_dataset

    built = build_dataset(
        name,
        sources or (),
        workspace=Workspace(workspace),
        config=config,
        split=split,
        roles=roles,
        keep_flagged=keep_flagged,
        splits=splits,
        split_by=split_by,
        align=align,
        max_size=max_size,
        workers=workers,
    )
    tell_left_out(built.left_out)
    if built.incomplete:
        say(listing("Kept without one of their pictures:", [i.detail for i in built.incomplete]))
    if built.flagged:
        say(f"Kept {counted(built.flagged, 'sample')} with errors. See `dataset audit {name}`.")
    if built.leaked_scenes:
        say(f"Scenes in two splits: {built.leaked_scenes:,}. See `dataset audit {name}`.")
    if built.empty_splits:
        say(f"No {split_by} fell in {' or '.join(built.empty_splits)}, which gets no file.")
    text = (
        f"Built {built.path}: {counted(built.count, 'sample')} ({tally(built.splits)}).\n"
        f"Wrote {counted(built.shards_written, 'shard')} and reused {built.shards_reused}.\n"
        f"Open it with datasets.load_dataset({built.path.as_posix()!r}), or run `dataset push`."
    )
    show({"count": built.count, **asdict(built)}, text, as_json)


@app.command()
def push(
    name: Annotated[
        str | None, Argument(help="A dataset of the workspace.", show_default="the one built last")
    ] = None,
    repo: Annotated[
        str | None,
        Option(metavar="USER/NAME", help="Where to.", show_default="your user, its name"),
    ] = None,
    public: Annotated[bool, Option("--public", help="Let anyone read it.")] = False,
    license: Annotated[
        str | None, Option(metavar="ID", help="The licence that you choose, such as `cc-by-4.0`.")
    ] = None,
    tag: Annotated[str | None, Option(metavar="NAME", help="Name this version, to cite.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would go.")] = False,
    yes: Annotated[
        bool, Option("--yes", help="Publish the faces and files that are listed, unasked.")
    ] = False,
    faces: Annotated[bool, Option(help="Look for faces before a public push.")] = True,
    replace: Annotated[
        str | None, Option(metavar="COMMIT", help="Replace what someone else's commit holds.")
    ] = None,
    erase_withdrawn: Annotated[
        bool,
        Option("--erase-withdrawn", help="Erase withdrawn samples from the history, for good."),
    ] = False,
    workspace: WorkspaceOption = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Send a built dataset to the Hugging Face Hub, in one commit. It is private by default.

    Example: `dataset push`, or `dataset push nrd --public --license cc-by-4.0 --tag v1`
    """
    from .hub.push import Plan, push_dataset
    from .hub.wording import describe, outcome

    def approve(plan: Plan) -> bool:
        say(describe(plan))
        way_out = (
            "Take out what must not be public (a capture with `capture review`), and build again;"
        )
        return may_push(plan.is_safe, dry_run, yes, way_out)

    plan = push_dataset(
        name,
        workspace=Workspace(workspace),
        repo=repo,
        public=public,
        license=license,
        tag=tag,
        replace_commit=replace,
        erase_withdrawn=erase_withdrawn,
        look_for_faces=faces,
        approve=approve,
        workers=workers,
    )
    show({**asdict(plan), "tag": tag}, outcome(plan, tag), as_json)


@app.command()
def pull(
    hub_id: Annotated[str, Argument(metavar="USER/NAME[@REVISION]", help="A dataset on the Hub.")],
    name: Annotated[
        str | None, Option(help="Its name in the workspace.", show_default="its name on the Hub")
    ] = None,
    config: Annotated[str, Option(help="Which config to copy, or `all`.")] = "default",
    split: SplitOption = None,
    roles: RolesOption = None,
    workspace: WorkspaceOption = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Copy a dataset from the Hub into the workspace.

    Example: `dataset pull ada/nrd@v1 --split test`
    """
    from .hub.pull import pull_dataset

    pulled = pull_dataset(
        hub_id,
        name=name,
        workspace=Workspace(workspace),
        config=config,
        split=split,
        roles=roles,
        workers=workers,
    )
    tell_left_out(pulled.left_out)
    text = (
        f"Pulled {pulled.repo}@{pulled.commit[:7]} into {pulled.path}: "
        f"{counted(pulled.count, 'sample')} ({tally(pulled.splits)})."
    )
    show({"count": pulled.count, **asdict(pulled)}, text, as_json)


@app.command()
def audit(
    context: Context,
    data: DataArgument,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write a page to look through.")
    ] = None,
    against: Annotated[
        list[str] | None, Option(metavar="DATA", help="Look for shared scenes in this. Repeatable.")
    ] = None,
    max_shift: MaxShift = MAX_SHIFT_PERCENT,
    config: ConfigOption = "default",
    split: SplitOption = None,
    roles: RolesOption = None,
    workspace: WorkspaceOption = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Check every sample, and look for duplicates and leaked scenes. Exit with 1 on a fault.

    Example: `dataset audit berkeley/ --against SIR2.zip --html report.html`
    """
    from ..core.claim import reserved
    from ..core.judge import Limits
    from ..core.page import require_replaceable
    from .audit import audit_dataset
    from .audit_page import write_audit_page

    if html:
        require_replaceable(html)
        context.with_resource(reserved(html))
    result = audit_dataset(
        data,
        against=against or (),
        workspace=Workspace(workspace),
        config=config,
        split=split,
        roles=roles,
        limits=Limits(max_shift),
        workers=workers,
    )
    faulty = [sample for sample in result.samples if not sample.report.ok]
    lines = [
        f"{result.name}: {counted(len(result.samples), 'sample')}, {len(faulty):,} with an error."
    ]
    for severity in ("error", "warning"):
        codes = (
            {f.code for f in s.report.findings if f.severity == severity} for s in result.samples
        )
        if counts := Counter(code for found in codes for code in found):
            lines.append(f"{severity.capitalize()}s: {tally(dict(counts.most_common()))}")
    if faulty:
        faults = [f"{s.id}: {', '.join(f.code for f in s.report.errors)}" for s in faulty]
        lines.append(listing("Samples with errors:", faults))
    if result.findings:
        across = [f"{f.severity}: {f.code}: {f.message}" for f in result.findings]
        lines.append(listing("Across the dataset:", across))
    show(result.to_json() if as_json else {}, "\n".join(lines), as_json)
    if html:  # Last, so that a page that cannot be written does not cost the result.
        write_audit_page(result, html, workers)
        say(f"Wrote {html}")
    raise Exit(0 if result.ok else 1)


@app.command()
def info(
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help=DATA_HELP, show_default="what was built last")
    ] = None,
    config: ConfigOption = "default",
    split: SplitOption = None,
    roles: RolesOption = None,
    workspace: WorkspaceOption = None,
    as_json: Json = False,
) -> None:
    """Summarise a dataset.

    Example: `dataset info nrd`
    """
    from .info import dataset_info

    summary = dataset_info(
        data, workspace=Workspace(workspace), config=config, split=split, roles=roles
    )
    tell_left_out(summary["left_out"])
    rows = {
        key: tally(value) if isinstance(value, dict) else value
        for key, value in (summary | {"configs": ", ".join(summary["configs"])}).items()
        if key != "left_out" and (value or key == "count")
    }
    show(summary, "\n".join(f"{key:<17}{value}" for key, value in rows.items()), as_json)


@app.command()
def export(
    data: DataArgument,
    layout: Annotated[str, Option(help="`berkeley`, `nrd`, `sir2` or `ceilnet`.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    config: ConfigOption = "default",
    split: SplitOption = None,
    roles: RolesOption = None,
    workspace: WorkspaceOption = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Write a dataset as the folders that other people's trainers read.

    Example: `dataset export nrd --layout berkeley --out nrd-pairs`
    """
    from .export import export_dataset

    home = Workspace(workspace)
    done = export_dataset(
        data, layout, out, workspace=home, config=config, split=split, roles=roles, workers=workers
    )
    tell_left_out(done.left_out)
    show(asdict(done), f"Wrote {counted(done.count, 'sample')} to {done.path}.", as_json)
