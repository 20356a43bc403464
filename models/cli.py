"""The `models` command."""

from ..core.command import new_app

app = new_app("Train and score reflection removal. It has no subcommands in this version.")
