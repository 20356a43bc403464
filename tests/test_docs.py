import re
from pathlib import Path

import pytest

from unglass.core.report import Code, Report

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize(
    ("page", "printed", "times"), [("python", "PASSED ok", 2), ("blends", "{'train': 16,", 1)]
)
def test_the_python_example_runs(tmp_path, monkeypatch, capsys, page, printed, times):
    monkeypatch.chdir(tmp_path)
    exec(re.search("```python\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)[1], {})
    assert capsys.readouterr().out.count(printed) == times


def test_every_code_and_measure_is_described():
    page = (DOCS / "checks.md").read_text()
    assert [name for name in (*Code, *Report.__struct_fields__) if f"`{name}`" not in page] == []
