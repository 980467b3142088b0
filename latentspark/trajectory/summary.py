"""A trajectory result in the terminal."""

from typing import TYPE_CHECKING

from latentspark.report import terminal
from latentspark.units import counted

if TYPE_CHECKING:
    from latentspark.io.result import Result

WHERE = {"pseudotime": "along pseudotime", "branch": "between the two branches"}


def print_summary(result: "Result") -> None:
    """Print the size of the tree, the count of changing genes, and where the report is."""
    metrics = result.metrics
    terminal.print_summary(
        result.run,
        [
            f"{metrics['cells']:,} cells on a tree of "
            f"{counted(metrics['branches'], 'branch', 'branches')}, with "
            f"{counted(metrics['lineages'], 'lineage')}. Values were taken as {metrics['values']}.",
            *(
                f"{count:,} of {metrics['genes']:,} genes change {WHERE[test]}, at q < 0.05."
                for test, count in metrics["changing_genes"].items()
            ),
        ],
    )
