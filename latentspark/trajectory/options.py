"""The options of the trajectory job."""

from dataclasses import dataclass
from typing import Any

from latentspark.options import (
    MatrixOptions,
    RunOptions,
    number,
    one_of,
    option,
    table,
    text,
    whole,
)


def _column_and_value(value: Any) -> str:
    column, _, wanted = text(value).partition("=")
    if not (column and wanted):
        raise ValueError("COLUMN=VALUE, as in day=0")
    return str(value)


def _two_branches(value: Any) -> str:
    names = value if isinstance(value, list | tuple) else text(value).split(",")
    names = [str(name).strip() for name in names]
    if len(names) != 2 or not all(map(str.isdecimal, names)) or int(names[0]) == int(names[1]):
        raise ValueError("the numbers of two different branches, as in 2,3")
    return ",".join(str(int(name)) for name in names)


@dataclass(frozen=True, kw_only=True)
class TrajectoryOptions(MatrixOptions, RunOptions):
    """The trajectory"""

    method: str = option(
        "simpleppt", one_of("simpleppt", "ddrtree"), "simpleppt|ddrtree", "How the tree is learned."
    )
    values: str = option(
        "auto",
        one_of("auto", "counts", "logged"),
        "auto|counts|logged",
        "Counts are divided by size factors and logged; logged values are taken as they are.",
    )
    cells: Any = option(None, table, "FILE", "A table about the cells, with their id first.")
    root: str | None = option(
        None,
        _column_and_value,
        "COLUMN=VALUE",
        "The earliest cells, by a column of --cells or of the input, or one of them as cell=ID.",
    )
    batch: str | None = option(None, text, "COLUMN", "Batches, whose means are removed.")
    label: str | None = option(
        None, text, "COLUMN", "What the report colors cells by. By default, the column of --root."
    )
    compare: str | None = option(
        None, _two_branches, "BRANCH,BRANCH", "Also test for genes that differ between these two."
    )
    genes: int = option(1000, whole(2, 5000), "N", "Variable genes from which the tree is learned.")
    components: int | None = option(
        None,
        whole(2, 200),
        "N",
        "Principal components in which it is learned. By default 10, or 50 for ddrtree.",
    )
    tree_nodes: int | None = option(
        None, whole(2, 1000), "N", "Nodes of the tree. By default, from the number of cells."
    )
    prune: float = option(
        1.6,
        number(0, 1000),
        "X",
        "A tip stays if its cells lie this many times the noise from the rest. 0 keeps all tips.",
    )
    fit_cells: int = option(
        20_000, whole(100, 10**10), "N", "The tree is fitted to at most this many cells."
    )

    @property
    def root_column(self) -> str | None:
        return self.root and self.root.partition("=")[0]
