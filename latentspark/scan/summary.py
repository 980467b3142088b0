"""A scan's result in the terminal."""

from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from latentspark.engine.locations import local_path
from latentspark.report.formats import printable, q_value
from latentspark.units import counted

if TYPE_CHECKING:
    from latentspark.io.result import Result

SHOWN = 10


def print_summary(result: "Result", verdict: str | None = None) -> None:
    """Print the top cases, what was left out, and where the report is."""
    console = Console(highlight=False, markup=False, emoji=False)
    table = Table("Rank", "Typology", "q", "Why it stands out", box=box.SIMPLE_HEAD)
    for case in result.cases.select("rank", "typology", "q_value", "reason").head(SHOWN):
        table.add_row(str(case.rank), case.typology, q_value(case.q_value), printable(case.reason))
    if table.rows:
        console.print(table)
    metrics, out = result.metrics, result.run["options"]["out"]
    lines = [
        f"{counted(metrics['transfers'], 'transfer')} among {metrics['accounts']:,} accounts: "
        f"{counted(metrics['cases'], 'case')}, {metrics['cases_under_q_0.1']:,} with q under 0.1.",
        *(f"Left out: {count:,} ({why})" for why, count in result.run["rows_dropped"].items()),
        *result.run["notes"],
        *([verdict] if verdict else []),
        f"Report: {path}/report.html" if (path := local_path(out)) else f"Result: {out}",
    ]
    console.print("\n".join(lines), soft_wrap=True)
