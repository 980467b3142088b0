"""A network result in the terminal."""

from typing import TYPE_CHECKING

from latentspark.report import terminal
from latentspark.units import counted

if TYPE_CHECKING:
    from latentspark.io.result import Result


def print_summary(result: "Result") -> None:
    """Print the size of the networks, and where the report is."""
    metrics = result.metrics
    lines = [
        f"{counted(metrics['edges'], 'edge')} among {metrics['variables']:,} variables, in "
        f"{counted(metrics.get('graphs', metrics['groups']), 'network')} from "
        f"{metrics['samples']:,} samples."
    ]
    if "objective" in metrics:
        lines.append(
            f"Penalty {metrics['penalty']:.3g}; objective {metrics['objective']:.4f}, within "
            f"{metrics['duality_gap']:.1g} of the least possible."
        )
    terminal.print_summary(result.run, lines)
