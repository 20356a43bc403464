import re
from pathlib import Path

from unglass.core.report import Code, Report

DOCS = Path(__file__).parents[1] / "docs"


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(re.search("```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)[1], {})
    assert capsys.readouterr().out.count("PASSED ok") == 2


def test_every_code_and_measure_is_described():
    page = (DOCS / "checks.md").read_text()
    assert [name for name in (*Code, *Report.__struct_fields__) if f"`{name}`" not in page] == []
