"""The errors that a user is meant to read."""


class UnglassError(Exception):
    """Bad input or surroundings. The message names the file, the cause and the next step."""


class UnreadableImageError(UnglassError):
    """A file that should hold a picture does not."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(name, cause)
        self.name, self.cause = name, cause

    def __str__(self) -> str:
        return f"{self.name} {self.cause}"


def explain(error: UnglassError | OSError) -> str:
    """Return one sentence or two for the user, also where the system's own wording is terse."""
    if isinstance(error, UnglassError):
        return str(error)
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}. Check the path, its permissions and the free space."


def require_format(version: int, supported: int, name: object) -> None:
    """Refuse what a later release wrote, before any of it is misread or overwritten."""
    if version > supported:
        raise UnglassError(
            f"{name} has format version {version}, and this unglass reads up to {supported}. "
            "Upgrade unglass."
        )
