"""The `models` command. Each subcommand lives beside what it runs."""

from ..core.command import new_app
from .scoring.command import score

app = new_app("Train and score reflection removal.\n\nExample: `models eval input SIR2.zip`")
app.command("eval")(score)
