"""Self-contained HTML reports."""

import re
from pathlib import Path

import jinja2

from .errors import UnglassError
from .files import atomic_write

_PAGE = rb'(?s).*<meta name="generator" content="unglass">'


def require_replaceable(path: Path, kind: str = "page", start: bytes = _PAGE) -> None:
    """Refuse to put a report in the place of any file but one of its kind, told by its `start`."""
    if path.is_file():
        with path.open("rb") as file:
            if not (old := file.read(1000)) or re.match(start, old):
                return
    if path.exists():
        raise UnglassError(
            f"{path} exists, and is no {kind} that unglass wrote. Move it, or name another file."
        )


def write_page(path: Path, template: Path, **values: object) -> None:
    """Fill in `template`, which extends page.html.jinja. Iterators are written as they come."""
    require_replaceable(path)
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).parent])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    with atomic_write(path) as file:
        for text in environment.get_template(template.name).generate(**values):
            file.write(text.encode(errors="replace"))
