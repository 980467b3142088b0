"""A features result in the terminal."""

from typing import TYPE_CHECKING

from latentspark.report import terminal

if TYPE_CHECKING:
    from latentspark.io.result import Result


def print_summary(result: "Result") -> None:
    metrics = result.metrics
    lines = [
        f"{metrics['features']} features of {metrics['nodes']:,} nodes, from "
        f"{metrics['edges']:,} edges.",
        f"Components: {metrics['components']:,}. Communities: {metrics['communities']:,}. "
        f"Triangles: {metrics['triangles']:,}.",
    ]
    if result.run["options"]["metapath"]:
        lines.append(f"Pairs in the projection: {metrics['projected_pairs']:,}.")
    terminal.print_summary(result.run, lines)
