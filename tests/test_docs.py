import inspect
import pkgutil
import re
from pathlib import Path

import pytest

from unglass.core.report import Code, Report
from unglass.dataset.schema import COLUMNS
from unglass.dataset.triplet import Triplet
from unglass.models.checkpoint import Config, Schedule

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "models/lite/weights/README.md", *sorted(DOCS.glob("*.md"))]
PYTHON = (DOCS / "python.md").read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """Spell each heading as GitHub does."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_python_examples_run_in_order(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("UNGLASS_WORKSPACE", raising=False)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "hf")
    exec("\n".join(re.findall(r"(?s)```python\n(.*?)```", PYTHON)), {})
    printed = capsys.readouterr().out
    assert printed.count("PASSED ok") == 2
    for line in (
        "{'test': 2} True",
        "{'train': 16,",
        "I.png None",
        "| dim ",
        "(256, 512, 3) (256,",
    ):
        assert line in printed


def test_the_listed_functions_take_the_listed_arguments():
    rows = re.findall(r"\| `(\w+\.[\w.]+)` \| (`.*?) \|", PYTHON)
    calls = [(module, *c) for module, cell in rows for c in re.findall(r"`(\S+)\((.*?)\)`", cell)]
    assert len(calls) > 25
    for module, name, arguments in calls:
        taken = list(inspect.signature(pkgutil.resolve_name(f"unglass.{module}:{name}")).parameters)
        ordered, _, keywords = (re.findall(r"\w+", part) for part in arguments.partition("*"))
        assert taken[: len(ordered)] == ordered, name
        assert set(keywords) <= set(taken), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_leads_somewhere(page):
    def is_broken(link):
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        return not target.exists() or (anchor and anchor not in anchors(target))

    assert list(filter(is_broken, re.findall(r"\]\((?!https?://)(.+?)\)", prose(page)))) == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("capture.md", (*Code, *Report.__struct_fields__)),
        ("formats.md", (*COLUMNS, *Triplet.__struct_fields__)),
        ("formats.md", (*Config.__struct_fields__, *Schedule.__struct_fields__)),
    ],
    ids=["codes and measures", "captures and datasets", "runs"],
)
def test_every_key_is_described(page, names):
    text = prose(DOCS / page)
    assert [name for name in names if f"`{name}`" not in text] == []
