"""A walks result in the terminal."""

from typing import TYPE_CHECKING

from latentspark.report import terminal

if TYPE_CHECKING:
    from latentspark.io.result import Result


def print_summary(result: "Result") -> None:
    metrics = result.metrics
    line = (
        f"{metrics['walks']:,} walks from {metrics['nodes']:,} nodes took {metrics['steps']:,} "
        f"steps; {metrics['ended_early']:,} met a dead end."
    )
    terminal.print_summary(result.run, [line])
