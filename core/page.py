"""Self-contained HTML reports."""

from pathlib import Path

import jinja2

from .files import atomic_write


def write_page(path: Path, template: Path, **values: object) -> None:
    """Fill in `template`, which extends page.html.jinja. Iterators are written as they come."""
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).parent])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    with atomic_write(path) as file:
        for text in environment.get_template(template.name).generate(**values):
            file.write(text.encode(errors="replace"))
