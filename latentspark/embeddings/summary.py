"""An embed result in the terminal."""

from typing import TYPE_CHECKING

from latentspark.report import terminal

if TYPE_CHECKING:
    from latentspark.io.result import Result


def print_summary(result: "Result") -> None:
    metrics = result.metrics
    line = (
        f"{metrics['nodes']:,} vectors of {metrics['dim']} numbers, by {metrics['method']}, from "
        f"{metrics['edges']:,} edges."
    )
    terminal.print_summary(result.run, [line])
