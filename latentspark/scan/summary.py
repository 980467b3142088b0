"""A scan's result in the terminal."""

from typing import TYPE_CHECKING

from latentspark.report import terminal
from latentspark.report.formats import q_value
from latentspark.units import counted

if TYPE_CHECKING:
    from latentspark.io.result import Result

SHOWN = 10


def print_summary(result: "Result", *more_lines: str) -> None:
    """Print the top cases, what was left out, and where the report is."""
    cases, metrics = result.cases.head(SHOWN), result.metrics
    totals = (
        f"{counted(metrics['transfers'], 'transfer')} among {metrics['accounts']:,} accounts: "
        f"{counted(metrics['cases'], 'case')}, {metrics['cases_under_q_0.1']:,} with q under 0.1."
    )
    rows = [(case.rank, case.typology, q_value(case.q_value), case.reason) for case in cases]
    heading = ("Rank", "Typology", "q", "Why it stands out")
    if result.run["options"].get("history"):
        totals += f" Alerts: {metrics['new_alerts']:,} new, {metrics['grown_alerts']:,} grown."
        rows = [
            (*row[:3], f"{case.status.capitalize()}: {row[3]}")
            for row, case in zip(rows, cases, strict=True)
        ]
    terminal.print_summary(result.run, [totals, *more_lines], [heading, *rows])
