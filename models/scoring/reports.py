"""The files that `models eval` writes, each of which is made sure of before a sample is scored."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...core.claim import reserved
from ...core.errors import UnglassError
from ...core.files import write_bytes
from ...core.page import require_replaceable
from .formats import STARTS, to_csv, to_latex, to_markdown
from .gallery import write_gallery
from .results import Result


class Report(NamedTuple):
    require_replaceable: Callable[[Path], None]
    write: Callable[[Sequence[Result], Path], None]


def _text(kind: str, to_text: Callable[[Sequence[Result]], str], encoding: str = "utf-8") -> Report:
    check = partial(require_replaceable, kind=f"{kind} table", start=STARTS[kind])

    def write(results: Sequence[Result], path: Path) -> None:
        check(path)  # Hours may have passed.
        write_bytes(path, to_text(results).encode(encoding))

    return Report(check, write)


REPORTS = {
    # Without the byte-order mark, Excel misreads names that are not ASCII.
    "csv": _text("CSV", to_csv, "utf-8-sig"),
    "markdown": _text("Markdown", to_markdown),
    "latex": _text("LaTeX", to_latex),
    "html": Report(require_replaceable, write_gallery),
}


@contextmanager
def reserving(paths: Mapping[str, Path], inputs: Iterable[Path]) -> Iterator[None]:
    """Hold the path of each of these `REPORTS`, or refuse one that may not or cannot be written."""
    taken = {path.resolve() for path in inputs}
    for name, path in paths.items():
        if path.resolve() in taken:
            raise UnglassError(
                f"{path} is already read or written by this command. Name another file to write."
            )
        taken.add(path.resolve())
        REPORTS[name].require_replaceable(path)
    with ExitStack() as held:
        for path in paths.values():
            held.enter_context(reserved(path))
        yield
