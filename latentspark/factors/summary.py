"""A factors result in the terminal."""

from typing import TYPE_CHECKING

from latentspark.report import terminal
from latentspark.units import counted

if TYPE_CHECKING:
    from latentspark.io.result import Result

_MOST_SHOWN = 20


def print_summary(result: "Result") -> None:
    """Print the factors, and where the report is."""
    metrics = result.metrics
    rows = [
        (row.factor, row["name"] or "", f"{row.share:.1%}", f"{row.stability:.2f}")
        for row in result.factors.head(_MOST_SHOWN)
    ]
    terminal.print_summary(
        result.run,
        [
            f"{counted(metrics['rank'], 'factor')} of {metrics['variables']:,} variables in "
            f"{counted(metrics['groups'], 'group')}: {counted(metrics['edges'], 'edge')} and "
            f"{counted(metrics['changes'], 'change')} stand out from chance."
        ],
        [("Factor", "Name", "Variance", "Stability"), *rows],
    )
