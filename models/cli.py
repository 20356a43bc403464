"""The `models` command. Each subcommand lives beside what it runs."""

from ..core.command import new_app
from .publish.command import push
from .removal.command import clean
from .scoring.command import score
from .training.command import train

app = new_app(
    "Train, score, run and publish reflection removal.\n\nExample: `models eval input SIR2.zip`"
)
app.command("train")(train)
app.command("eval")(score)
app.command("remove")(clean)
app.command("push")(push)
