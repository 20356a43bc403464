"""The `synth` command."""

from ..core.command import new_app

app = new_app("Synthesise blends and 360° glass panoramas. It has no subcommands in this version.")
