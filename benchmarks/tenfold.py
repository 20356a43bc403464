"""Every command on ten times a usual project. It needs 55 GB free."""

from .commands import table
from .harness import alone, command
from .path import TENFOLD, USUAL, project, steps


def main():
    usual = table(USUAL)
    print(f"| {TENFOLD.name} | Command | Times the usual | Peak memory |", flush=True)
    with project(TENFOLD) as delete:
        for label, step in steps(TENFOLD).items():
            delete(step.makes)
            seconds, megabytes = command(step.line) if step.line else alone(step.function)
            delete(step.spends)
            ratio = seconds / usual[label][0]
            print(f"| {label} | {seconds:.3g} s | {ratio:.1f} | {megabytes:,.0f} MB |", flush=True)
