"""`dataset`'s runner of mishaps, for `models`. A "sigterm" comes where a "ctrl-c" would."""

import gc
import json
import sys

import torch._dynamo  # noqa: F401 (Each fork would import it with its first optimiser.)
import typer.main

from dataset import mishaps
from unglass.models import cli
from unglass.models.publish import push  # noqa: F401
from unglass.models.training import train  # noqa: F401

mishaps.APPS["models"] = cli.app
typer.main.get_command(cli.app)  # Typer imports more on its first use.
gc.freeze()
for line in sys.stdin:
    print(json.dumps(mishaps.run(*json.loads(line))), flush=True)
