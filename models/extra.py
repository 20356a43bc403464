"""The one place that says what to install where torch is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..core.errors import UnglassError

_PACKAGES = ("torch", "accelerate", "safetensors", "tensorboard")


@contextmanager
def needs_extra(what: str) -> Iterator[None]:
    """Explain a failed import of the `models` extra, in a block or in a decorated function."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in _PACKAGES:
            raise
        raise UnglassError(
            f"{what} needs {package}, which is not installed. "
            "Install unglass with its `models` extra. In its clone: pip install '.[models]'"
        ) from None
