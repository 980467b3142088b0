"""A classify result in the terminal."""

from typing import TYPE_CHECKING

from latentspark.report import terminal

if TYPE_CHECKING:
    from latentspark.io.result import Result


def print_summary(result: "Result") -> None:
    metrics = result.metrics
    table = [["Held-out labels", "Model", "Accuracy", "Macro-F1"]]
    for split in ("val", "test"):
        for prefix, name in (("", metrics["method"]), ("no_graph_", "no graph")):
            if f"{prefix}{split}_accuracy" in metrics:
                scores = (metrics[f"{prefix}{split}_{score}"] for score in ("accuracy", "macro_f1"))
                table.append([split, name, *(f"{score:.3f}" for score in scores)])
    line = f"Gave each of {metrics['nodes']:,} nodes one of {metrics['classes']} classes."
    terminal.print_summary(result.run, [line], table)
