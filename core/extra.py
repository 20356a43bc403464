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
            f"{what} needs {package}, which is not installed. "
            f"Install unglass with its `{extra}` extra. In its clone: pip install '.[{extra}]'"
        ) from None
