"""`python -m unglass.models`, which is how `torchrun` starts the `models` command."""

from .cli import app

app(prog_name="models")
