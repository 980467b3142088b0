"""A result in the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from latentspark.engine.locations import local_path
from latentspark.report.formats import printable


def print_summary(
    run: Mapping[str, Any], lines: Sequence[str], table: Sequence[Sequence[object]] = ()
) -> None:
    """Print a table with its heading first, a job's own lines, and what all runs have to say."""
    console = Console(highlight=False, markup=False, emoji=False)
    if len(table) > 1:
        shown = Table(*map(str, table[0]), box=box.SIMPLE_HEAD)
        for row in table[1:]:
            shown.add_row(*(printable(str(cell)) for cell in row))
        console.print(shown)
    out = run["options"]["out"]
    dropped = [f"Left out: {count:,} ({why})" for why, count in run["rows_dropped"].items()]
    place = f"Report: {path}/report.html" if (path := local_path(out)) else f"Result: {out}"
    console.print("\n".join([*lines, *dropped, *run["notes"], place]), soft_wrap=True)
