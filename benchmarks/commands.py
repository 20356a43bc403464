"""Every command and its Python function beside its floor, on a small project and a usual one."""

from functools import cache

from .harness import alone, command
from .path import SMALL, USUAL, project, steps


def main():
    for scale in (SMALL, USUAL):
        table(scale)


@cache
def table(scale):
    """Print it, and return each command's seconds and peak megabytes."""
    print(f"| {scale.name} | Floor | Function | Ratio | Command | Peak memory |", flush=True)
    commands = {}
    with project(scale) as delete:
        for label, step in steps(scale).items():
            delete(step.makes)
            function = alone(step.function)
            delete("")
            floor_s, _ = alone(step.floor)
            delete(step.makes)
            seconds, megabytes = commands[label] = command(step.line) if step.line else function
            delete(step.spends)
            print(
                f"| {label} | {floor_s:.3g} s | {function[0]:.3g} s | {function[0] / floor_s:.2f} "
                f"| {seconds:.3g} s | {megabytes:,.0f} MB |",
                flush=True,
            )
    return commands
