"""Every command and its Python function beside its floor, on a small project and a usual one."""

from .harness import alone, command
from .path import SMALL, USUAL, project, steps


def main():
    for name, scale in {"Small": SMALL, "Usual": USUAL}.items():
        print(f"| {name} | Floor | Function | Ratio | Command | Peak memory |", flush=True)
        with project(scale) as delete:
            for label, step in steps(scale).items():
                print(f"| {label} | {_figures(step, delete)} |", flush=True)
                delete(step.spends)


def _figures(step, delete):
    delete(step.makes)
    function, megabytes = alone(step.function)
    delete("")
    floor, _ = alone(step.floor)
    delete(step.makes)
    whole, megabytes = command(step.line) if step.line else (function, megabytes)
    times = f"{floor:.3g} s | {function:.3g} s | {function / floor:.2f} | {whole:.3g} s"
    return f"{times} | {megabytes:,.0f} MB"
