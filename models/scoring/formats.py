"""Results as text: for a terminal, Markdown, LaTeX, and CSV with a row for each sample."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from ...core.words import printable
from ...dataset.description import as_text
from ...dataset.manifest import FORMULA
from .protocols import METRICS
from .results import Result, Scores
from .tables import SEEN_MARK, Table, tables

# How the files begin, so that no other file is taken for an earlier one, and replaced.
STARTS = {
    "CSV": rb"(\xef\xbb\xbf)?model,data,id,scene,",
    "Markdown": rb"\*\*.*: transmission\*\*\s",
    "LaTeX": rb"\\begin{table\*}\s+\\centering\\footnotesize\\setlength",
}
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # At the start of a row, they would belong to `\\`.
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "±": r"$\pm$", "×": r"$\times$", "−": "$-$"}
    | {"°": r"$^\circ$", SEEN_MARK: r"\dag{}"}
)


def to_text(results: Sequence[Result]) -> str:
    return "\n\n".join("\n".join(_text_lines(table)) for table in tables(results))


def to_markdown(results: Sequence[Result]) -> str:
    """Return tables for a README or a model card. They hold no local path."""
    return "\n".join("\n".join(_markdown_lines(table)) + "\n" for table in tables(results))


def to_latex(results: Sequence[Result]) -> str:
    """Return `table*` environments, which need the booktabs package."""
    return "\n".join("\n".join(_latex_lines(table)) + "\n" for table in tables(results))


def to_csv(results: Sequence[Result]) -> str:
    """Return a row for each model and sample. Each states the setting, so files can be joined."""

    def records() -> Iterator[dict[str, object]]:
        return (record for result in results for record in _records(result))

    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for r in records() for key in r)))
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in r.items()} for r in records())
    return text.getvalue()


def _inert(value: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    text = _one_line(value).strip()
    return f"'{text}" if FORMULA.match(text) else text


def _one_line(text: str) -> str:
    return re.sub(r"\s", " ", printable(text))


def _text_lines(table: Table) -> Iterator[str]:
    every = [table.header, *table.rows]
    widths = [max(cell_len(_one_line(c)) for c in column) for column in zip(*every, strict=True)]

    def line(row: Sequence[str]) -> str:
        cells = [
            (c, " " * (w - cell_len(c))) for c, w in zip(map(_one_line, row), widths, strict=True)
        ]
        return "  ".join(
            c + pad if n < table.labels else pad + c for n, (c, pad) in enumerate(cells)
        )

    yield from (_one_line(table.title), _one_line(table.facts), "", line(table.header))
    for block in table.blocks:
        yield line(["-" * width for width in widths])
        yield from map(line, block)
    yield from [""] * bool(table.notes) + [_one_line(note) for note in table.notes]


def _markdown(text: str) -> str:
    # These colons can start no link, and read better as they are.
    return re.sub("&#58;(?= )|(?<=outputs)&#58;", ":", as_text(printable(text)))


def _markdown_lines(table: Table) -> Iterator[str]:
    yield from (f"**{_markdown(table.title)}**", "", _markdown(table.facts), "")
    rule = ["---" if n < table.labels else "---:" for n in range(len(table.header))]
    header, *rows = ([_markdown(cell) for cell in row] for row in (table.header, *table.rows))
    yield from (f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    yield from [""] * bool(table.notes) + [f"- {_markdown(note)}" for note in table.notes]


def _latex(text: str) -> str:
    return _one_line(text).translate(_LATEX)


def _latex_lines(table: Table) -> Iterator[str]:
    def line(row: Sequence[str]) -> str:
        words = [re.sub("^  ", r"\\quad ", _latex(cell)) for cell in row[: table.labels]]
        numbers = [_latex(re.sub("^-", "−", cell)) for cell in row[table.labels :]]
        return "    " + " & ".join(words + numbers) + r" \\"

    caption = _latex(" ".join([f"{table.title}.", table.facts, *table.notes]))
    columns = ("l" * table.labels).ljust(len(table.header), "r")
    yield from (r"\begin{table*}", r"  \centering\footnotesize\setlength{\tabcolsep}{3pt}")
    yield rf"  \caption{{{caption}}}"
    yield from (rf"  \begin{{tabular}}{{{columns}}}", r"    \toprule", line(table.header))
    for block in table.blocks:
        yield r"    \midrule"
        yield from map(line, block)
    yield from (r"    \bottomrule", r"  \end{tabular}", r"\end{table*}")


def _records(result: Result) -> Iterator[dict[str, object]]:
    setting, groups = result.setting, defaultdict(list)
    for group, members in setting.groups.items():
        for index in members:
            groups[index].append(group)
    stated = {key: getattr(setting, key) for key in ("revision", "config", "split", "protocol")}
    stated |= {"count": len(result.rows), "preset": result.preset}
    stated |= {"notes": " ".join(setting.notes + result.notes)}
    for index, row in enumerate(result.rows):
        yield {
            "model": result.model,
            "data": setting.data,
            "id": row.id,
            "scene": row.scene,
            **({f"by_{setting.by}": "; ".join(groups[index])} if setting.by else {}),
            **_cells(row.transmission, ""),
            **stated,
            "tiled": "unknown" if row.tiled is None else row.tiled,
            "seen": row.seen,
            **({} if row.pose_error_deg is None else {"pose_error_deg": row.pose_error_deg}),
            **({"reflection_kind": result.reflection_kind} if row.reflection else {}),
            **(_cells(row.reflection, "reflection_") if row.reflection else {}),
        }


def _cells(scores: Scores, prefix: str) -> dict[str, float]:
    return {
        prefix + side + METRICS[metric].label.lower().replace("-", "_"): value
        for side, values in (("", scores.model), ("input_", scores.input))
        for metric, value in values.items()
    }
