"""What the tables say. Every format draws these, so none can leave out a fact."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

from ...core.words import counted
from .protocols import METRICS, PERFECT_DB, PROTOCOLS
from .results import CONFIDENCE, Gain, Result, Setting, Summary

SEEN_MARK = "†"


@dataclass(frozen=True)
class Table:
    title: str
    facts: str
    header: list[str]
    blocks: list[list[list[str]]]  # the rows for all samples, and then those for each group
    labels: int  # how many columns hold words; the others hold numbers
    notes: list[str]

    @property
    def rows(self) -> list[list[str]]:
        return [row for block in self.blocks for row in block]


def by_data(results: Sequence[Result]) -> list[list[Result]]:
    return [list(same) for _, same in groupby(results, lambda result: id(result.setting))]


def tables(results: Sequence[Result]) -> Iterator[Table]:
    """Yield each DATA's table for T, and one for each kind of R that was scored."""
    for same in by_data(results):
        yield _table(same, None)
        scored = [r for r in same if any(row.reflection for row in r.rows)]
        for kind in dict.fromkeys(result.reflection_kind for result in scored):
            yield _table([result for result in scored if result.reflection_kind == kind], kind)


def score_text(metric: str, value: float) -> str:
    return f"{value:z.{METRICS[metric].digits}f}"


def gain_text(metric: str, gain: Gain) -> str:
    margin = "" if gain.high is None else f" ± {score_text(metric, gain.high - gain.mean)}"
    return f"{gain.mean:+z.{METRICS[metric].digits}f}{margin}"


def _table(results: Sequence[Result], kind: str | None) -> Table:
    """`kind` is that of the reflection, or None for the transmission."""
    setting = results[0].setting
    summaries = {
        group: [(result, s) for result in results if (s := result.summary(group, bool(kind)))]
        for group in (None, *setting.groups)
    }
    overall = summaries[None][0][1]
    if len(setting.groups) == 1:  # It holds every sample.
        del summaries[None]
    blocks = [_block(setting, group, found) for group, found in summaries.items() if found]
    labels = [*filter(None, [setting.by]), "Model", "Preset", "Tiled"]
    metrics = (METRICS[name] for name in setting.metrics)
    header = labels + [f"{m.label} {'↑' if m.sign > 0 else '↓'}" for m in metrics]
    title = f"{setting.data}: " + (f"reflection ({kind})" if kind else "transmission")
    facts = (
        f"{counted(overall.count, 'sample')}, split {setting.split}, config {setting.config}, "
        f"revision {setting.revision}. "
        f"Protocol {setting.protocol}: {PROTOCOLS[setting.protocol].description}."
    )
    fewest = min(summary.scenes for found in summaries.values() for _, summary in found)
    notes = [*_reading(results, overall.scenes, fewest, kind), *setting.notes]
    notes += [note for result in results for note in _caveats(result, kind)]
    return Table(title, facts, header, blocks, len(labels), notes)


def _block(
    setting: Setting, group: str | None, summaries: Sequence[tuple[Result, Summary]]
) -> list[list[str]]:
    first = summaries[0][1]
    rows = [["input", "–", "no", *(score_text(m, value) for m, value in first.input.items())]]
    for result, summary in summaries:
        if not result.is_input:
            mark = f" {SEEN_MARK}" * any(row.seen for row in result.rows_of(group))
            tiled = {True: "yes", False: "no", None: "unknown"}[result.tiled]
            means = (score_text(metric, value) for metric, value in summary.mean.items())
            gains = (gain_text(metric, gain) for metric, gain in summary.gain.items())
            rows += [[result.model + mark, result.preset or "–", tiled, *means]]
            rows += [["  gain", "", "", *gains]]
    if not setting.by:
        return rows
    label = f"{'all' if group is None else group} ({first.count:,})"
    return [["" if index else label, *row] for index, row in enumerate(rows)]


def _reading(
    results: Sequence[Result], scenes: int, fewest: int, kind: str | None
) -> Iterator[str]:
    """Yield what a reader needs to make sense of the numbers."""
    if not all(result.is_input for result in results):
        yield (
            f"Gain: the model less input, which does nothing, ± a paired {CONFIDENCE:.0%} "
            f"confidence interval over {counted(scenes, 'scene')}."
            + " One scene gives no interval."
            * (fewest < 2)
        )
    if kind:
        truth = (
            "the signed I − T, on a range of 2" if kind == "residual" else f"the stored {kind} B"
        )
        yield f"The truth is {truth}. Here input stands for no reflection at all."
    scores = (row.reflection if kind else row.transmission for r in results for row in r.rows)
    if any(PERFECT_DB in (s.model.get("psnr"), s.input.get("psnr")) for s in scores if s):
        yield f"A picture that equals its truth counts as {PERFECT_DB:.0f} dB, and some here do."


def _caveats(result: Result, kind: str | None) -> Iterator[str]:
    count = counted(len(result.rows), "sample")
    if result.seen:
        yield (
            f"{SEEN_MARK} {result.model} was trained on the scenes of {len(result.seen):,} of "
            f"the {count}, so its scores are too good."
        )
    if result.notes:
        yield f"{result.model}: {'; '.join(result.notes)}."
    if errors := [row.pose_error_deg for row in result.rows if row.pose_error_deg is not None]:
        found = [error for error in errors if error < 180]
        off = found and f", off by {median(found):.2f}° (median) and at most {max(found):.2f}°"
        yield f"{result.model} found glass in {len(found):,} of {len(errors):,}{off or ''}."
    lacking = sum(not row.reflection for row in result.rows)
    if result.reflection_kind and lacking and not kind:
        yield (
            f"{result.model} predicts a {result.reflection_kind} reflection, which is not scored "
            f"on {lacking:,} of the {count}, for want of that kind."
        )
