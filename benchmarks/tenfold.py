"""Every command on a usual project and on ten times as much. It needs 55 GB free."""

from .harness import alone, command
from .path import TENFOLD, USUAL, project, steps


def main():
    usual = dict(_figures(USUAL))
    print("| | Usual | Tenfold | Ratio | Peak memory |")
    for label, (seconds, megabytes) in _figures(TENFOLD):
        before_s, before_mb = usual[label]
        print(
            f"| {label} | {before_s:.3g} s | {seconds:.3g} s | {seconds / before_s:.1f} | "
            f"{before_mb:,.0f} → {megabytes:,.0f} MB |",
            flush=True,
        )


def _figures(scale):
    with project(scale) as delete:
        for label, step in steps(scale).items():
            delete(step.makes)
            yield label, command(step.line) if step.line else alone(step.function)
            delete(step.spends)
