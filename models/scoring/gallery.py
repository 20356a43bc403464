"""The tables, and each model's best and worst pictures, as one page that needs only a browser."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.page import write_page
from ...core.words import counted
from .protocols import METRICS
from .results import Example, Gain, Result
from .tables import Table, by_data, gain_text, score_text, tables

_MAX_ROWS = 3000  # of a table. A browser takes seconds to lay out many more.


def write_gallery(results: Sequence[Result], path: str | Path) -> None:
    """Write the page. It shows the pictures that `evaluate` was told to keep, by `examples`."""
    sections = [
        {
            "tables": map(_short, tables(same)),
            "shelves": [shelf for r in same for shelf in _shelves(r)],
        }
        for same in by_data(results)
    ]
    title = "Scores on " + ", ".join(dict.fromkeys(result.setting.data for result in results))
    template = Path(__file__).with_name("gallery.html.jinja")
    write_page(Path(path), template, title=title, sections=sections)


def _short(table: Table) -> Table:
    count = max(1, _MAX_ROWS // len(table.blocks[0]))
    if (rest := len(table.blocks) - count) <= 0:
        return table
    note = f"Not shown: {counted(rest, 'more group')}. The other formats have them all."
    return replace(table, blocks=table.blocks[:count], notes=[note, *table.notes])


def _shelves(result: Result) -> list[dict[str, Any]]:
    examples, half = result.examples, (len(result.examples) + 1) // 2
    by = "by " + "gain in " * (not result.is_input) + METRICS[result.setting.metrics[0]].label
    return [
        {"title": f"{result.model}: {end}, {by}", "cards": (_card(result, e) for e in chosen)}
        for end, chosen in (("best", examples[:half]), ("worst", examples[half:][::-1]))
        if chosen
    ]


def _card(result: Result, example: Example) -> dict[str, Any]:
    row = result.rows[example.index]
    scores = [
        (
            f"{METRICS[metric].label} {score_text(metric, value)}",
            gain_text(metric, Gain(gain := value - row.transmission.input[metric])),
            METRICS[metric].sign * round(gain, METRICS[metric].digits) < 0,
        )
        for metric, value in row.transmission.model.items()
    ]
    # Doing nothing has no "after" but the input, so its sliders show the truth instead.
    after = {} if result.is_input else {"result": example.result}
    pictures = after | {"truth": example.truth, "input": example.blended}
    encoded = {name: base64.b64encode(data).decode() for name, data in pictures.items()}
    return {"row": row, "scores": scores, "pictures": encoded, "is_input": result.is_input}
