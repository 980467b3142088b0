"""A links result in the terminal."""

from typing import TYPE_CHECKING

from latentspark.report import terminal

if TYPE_CHECKING:
    from latentspark.io.result import Result


def print_summary(result: "Result") -> None:
    metrics = result.metrics
    table = [["On held-out edges", "AUC", "Recall at 10"]]
    for method, scores in metrics["held_out"].items():
        table.append([method, f"{scores['auc']:.3f}", f"{scores['recall_at_10']:.3f}"])
    line = f"Scored {metrics['links']:,} links by the method {metrics['method']}."
    terminal.print_summary(result.run, [line], table)
