"""A motifs result in the terminal."""

from typing import TYPE_CHECKING

from latentspark.report import terminal

if TYPE_CHECKING:
    from latentspark.io.result import Result


def print_summary(result: "Result") -> None:
    """Print the fit, and where the report is."""
    metrics = result.metrics
    terminal.print_summary(
        result.run,
        [
            f"{metrics['edges']:,} edges among {metrics['nodes']:,} nodes; {metrics['rank']} "
            f"motifs of {metrics['k']} nodes.",
            f"Patch error {metrics['patch_error']:.3f}, where random motifs give "
            f"{metrics['random_patch_error']:.3f}.",
            f"Rebuilt with a Jaccard index of {metrics['jaccard']:.3f}, at the threshold "
            f"{metrics['threshold']}.",
        ],
    )
