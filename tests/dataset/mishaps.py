"""Runs commands in forks of one process, which saves their imports, and has mishaps befall them.

It reads a line of JSON for each run: the folder, the command's words and the mishap. It answers
with the exit status and the standard error of each process.
"""

import gc
import importlib
import json
import os
import resource
import signal
import sys
import threading
import traceback
from pathlib import Path

from unglass.dataset import cli as dataset
from unglass.synth import calibrate
from unglass.synth import cli as synth

APPS = {"dataset": dataset.app, "synth": synth.app}
LAZY = "audit_page export hub.pull hub.wording ..synth.blend ..synth.spheres.run"
SIGNALS = {"kill": signal.SIGKILL, "ctrl-c": signal.SIGINT, "rival": signal.SIGSTOP}
SIGNALS["sigterm"] = signal.SIGTERM
ROOM_BYTES = 700_000_000


def strike(number, struck):
    """Send the signal before the first rename that has not had it yet, the cache's aside."""
    rename = Path.replace

    def replace(source, target):
        mark = struck / target.name
        if not ({"cache", "hf"} & set(target.parts) or mark.exists()):
            mark.touch()
            Path.replace = rename
            os.kill(os.getpid(), number)
        return rename(source, target)

    struck.mkdir(exist_ok=True)
    Path.replace = replace


def suffer(mishap):
    if mishap in SIGNALS:
        strike(SIGNALS[mishap], Path.cwd().with_name("struck"))
    elif mishap == "full disk":
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    elif mishap == "little memory":
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + ROOM_BYTES,) * 2)


def start(folder, words, mishap=None):
    reader, writer = os.pipe()
    if process := os.fork():
        os.close(writer)
        return process, reader
    status = 99
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(writer, 2)
        os.chdir(folder)
        suffer(mishap)
        APPS[words[0]]([*words[1:], "--workers=1"])
    except SystemExit as ending:
        status = ending.code
    except BaseException:
        traceback.print_exc()
    for thread in threading.enumerate()[1:]:  # as the interpreter does before it ends
        if not thread.daemon:
            thread.join()
    gc.collect()
    os._exit(status)


def finish(process, reader):
    with os.fdopen(reader, encoding="utf-8") as file:
        said = file.read()
    return os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]), said


def run(folder, words, mishap):
    first, others = start(folder, words, mishap), []
    if mishap == "rival":  # It runs from start to end while the first is stopped in mid-write.
        os.waitpid(first[0], os.WUNTRACED)
        others = [finish(*start(folder, words))]
        os.kill(first[0], signal.SIGCONT)
    return [finish(*first), *others]


if __name__ == "__main__":
    for name in LAZY.split():
        importlib.import_module(name if name[0] == "." else f".{name}", "unglass.dataset")
    # The fit and its plot take seconds, and write nothing themselves.
    calibrate.measure_real = lambda samples, *_: [{"strength": 0.2}] * len(samples)
    calibrate.measure_blends = lambda *_, **__: {"strength": [0.2]}
    calibrate.plot_traits = lambda *_: bytes(5000)
    gc.freeze()
    for line in sys.stdin:
        print(json.dumps(run(*json.loads(line))), flush=True)
