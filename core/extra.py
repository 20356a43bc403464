"""The one place that says what to install where an extra is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import UnglassError

_EXTRAS = {
    **dict.fromkeys(("torch", "accelerate", "tensorboard"), "models"),
    **dict.fromkeys(("dask", "distributed", "cloudpickle"), "cluster"),
}


@contextmanager
def needs_extra(what: str) -> Iterator[None]:
    """Explain a failed import of an extra's package, in a block or in a decorated function."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        if not (extra := _EXTRAS.get(package)):
            raise
        raise UnglassError(
            f"{what} needs {package}, which is not installed. Add the `{extra}` extra with "
            f"`pip install {_requirements(extra)}`, or in unglass's clone: pip install '.[{extra}]'"
        ) from None


def _requirements(extra: str) -> str:
    """Name the packages themselves: pip may take `unglass[...]` for a stranger's on PyPI."""
    from importlib.metadata import requires  # It is slow to import.

    stated = (line.partition(";") for line in requires("unglass") or ())
    # cmd.exe knows only double quotes.
    return " ".join(f'"{need}"' for need, _, marker in stated if f'"{extra}"' in marker)
