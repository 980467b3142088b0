"""A tensor result in the terminal."""

from typing import TYPE_CHECKING

from latentspark.report import terminal
from latentspark.tensors.page import score_rows
from latentspark.units import counted

if TYPE_CHECKING:
    from latentspark.io.result import Result


def print_summary(result: "Result") -> None:
    """Print the scores beside their baselines, and where the report is."""
    metrics = result.metrics
    lines = [
        f"{metrics['method']}: {counted(metrics['rank'], 'factor')} of "
        f"{counted(metrics['graphs'], 'graph')}."
    ]
    rows = [(name, f"{score:.3f}") for name, score in score_rows(metrics)]
    terminal.print_summary(result.run, lines, [("", "Score"), *rows])
