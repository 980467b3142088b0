"""Rows that join two ids, as transfers and edges do: their columns, and which of them count."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from latentspark.engine.blocks import Block
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io.delimited import BROKEN_LINE
from latentspark.io.files import empty
from latentspark.io.spelling import TOTALS
from latentspark.io.tables import Table, reading
from latentspark.io.values import as_key
from latentspark.options import PairOptions

# The reasons that stop a run. The second word of each is the role of the column at fault.
BAD_TIME, BAD_AMOUNT = "unreadable time", "unreadable amount"
BAD_WEIGHT, NEGATIVE_WEIGHT = "unreadable weight", "negative weight"
NO_NODE = "no node"
_REMEDIES = {
    BROKEN_LINE: "Mend it, give --encoding if its bytes are not valid UTF-8",
    BAD_TIME: "Mend it, give --time-format or --time-unit",
    BAD_AMOUNT: "Mend or blank it, give --decimal",
    BAD_WEIGHT: "No weight may be missing or over 1e27: mend it, give --decimal or --weight none",
    NEGATIVE_WEIGHT: "No weight may be negative: use its magnitude, give --weight none",
}


@dataclass(frozen=True)
class Rows:
    """A table of transfers or edges, read but not yet checked.

    Attributes
    ----------
    noun
        What a row is called in messages.
    keyed
        The table's own columns, with `src` and `dst`.
    values, skip
        The expressions for the other roles, and for the reason to leave a row out, if any.
    columns
        The places of the columns that each role was read from.
    layout
        The name of the published layout that was recognized.
    """

    noun: str
    table: Table
    keyed: DataFrame
    values: dict[str, Column]
    skip: Column
    columns: dict[str, list[int]]
    layout: str | None = None

    def rows(self, pairs: DataFrame | None = None) -> DataFrame:
        """Return the rows with every role and `skip`; or only those joined to a few pairs."""
        rows = self.keyed
        if pairs is not None:  # first, so that only the rows that match are parsed
            rows = rows.join(sql.broadcast(pairs), ["src", "dst"], how="inner")
        if self.values:  # Spark Connect refuses to add no columns
            rows = rows.withColumns(self.values)
        return rows.withColumn("skip", self.skip)

    def describe(self) -> dict[str, Any]:
        names = self.table.names
        columns = {role: [names[i] for i in places] for role, places in self.columns.items()}
        return {"source": self.table.source, "layout": self.layout, "columns": columns}

    def other_columns(self, taken: list[str]) -> list[Column]:
        """Return the original columns that no role stands for, under names not yet taken."""
        replaced = {places[0] for places in self.columns.values() if len(places) == 1}
        used = {name.casefold() for name in taken}
        others = []
        for index, name in enumerate(self.table.names):
            if index not in replaced:
                name = name.strip() or f"column{index + 1}"
                while name.casefold() in used:
                    name += "_original"
                used.add(name.casefold())
                others.append(self.table.column(index).alias(name))
        return others

    def to_blocks(
        self, engine: SparkEngine, *, drop_bad_rows: bool, keep_nodes: bool = False
    ) -> tuple[list[Block], Counter[str]]:
        """Check every row; return blocks with the numeric roles, and the rows left out.

        With `keep_nodes`, the blocks also list the ids in the rows that are left out.
        """
        table = self.table
        numbers = [role for role in ("amount", "weight", "type", "order") if role in self.values]
        times = [sql.unix_micros("time").alias("time")] if "time" in self.values else []
        edges = self.rows().select(*map(sql.col, ["src", "dst", "skip", *numbers]), *times)
        with reading(table.source):
            blocks, dropped = engine.read_edges(_keeping_nodes(edges) if keep_nodes else edges)
        for block in blocks:
            dropped.update(block.idle)
        for reason in () if drop_bad_rows else _REMEDIES:
            if dropped[reason]:
                raise InputError(self._complaint(reason, dropped[reason]))
        dropped += table.dropped
        if not blocks and not dropped:
            raise empty(table.source)
        if not any(block.n_edges for block in blocks):
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.most_common())
            raise InputError(
                f"{table.source} has no {self.noun}s to work on (left out: {reasons}). Check that "
                "--src, --dst and the like name the right columns."
            )
        return blocks, dropped

    def _complaint(self, reason: str, count: int) -> str:
        table = self.table
        place = None if reason == BROKEN_LINE else self.columns[reason.split()[1]][0]
        value = sql.col("broken") if place is None else table.column(place).cast("string")
        bad = self.rows().where(sql.col("skip") == reason)
        (row,) = bad.select(value.alias("value"), "src", "dst").limit(1).collect()
        shown = repr(row.value[:120]) if row.value else "an empty value"
        where = "as a row"
        if place is not None:
            ends = f"from {row.src!r} to {row.dst!r}"
            where = f"in column {table.names[place]!r} (the {self.noun} {ends})"
        return (
            f"Cannot read {shown} {where} of {table.source}. {_REMEDIES[reason]}, or leave such "
            f"rows out with --drop-bad-rows ({count:,} in all)."
        )


def _keeping_nodes(edges: DataFrame) -> DataFrame:
    """Move the reason from `skip` to `idle` in the rows that are no edges, but name a node."""
    skip, either = sql.col("skip"), sql.coalesce("src", "dst")
    # A comment of one field has no second node either, nor has a row of totals.
    is_remark = either.rlike(f"(?i)^[#%] |^({'|'.join(TOTALS)})$")
    names_node = sql.when(skip == NO_NODE, ~is_remark).otherwise(
        ~skip.isin(BROKEN_LINE, "header", "comment")
    )
    return edges.withColumn("idle", sql.when(names_node, skip)).withColumns(
        {
            "src": either,
            "dst": sql.coalesce("dst", "src"),
            "skip": sql.when(sql.col("idle").isNull(), skip),
        }
    )


def asked_names(options: PairOptions, roles: Sequence[str]) -> list[str]:
    """Return, in lower case, the column names that the roles will be looked for under."""
    return ",".join(getattr(options, role) or role for role in roles).lower().split(",")


def find_columns(
    table: Table,
    options: PairOptions,
    roles: Sequence[str],
    usual: Mapping[str, str],
    *,
    n_required: int,
) -> dict[str, list[int]]:
    """Give each role its columns: as the user says, or else by its own name or the usual one.

    A "+" after a usual name stands for the next column as well.
    """
    columns = {}
    for role in roles:
        if given := getattr(options, role):
            is_compound = role in ("src", "dst") and table.find(given) is None
            parts = given.split(",") if is_compound else [given]
            columns[role] = [table.require(part, role) for part in parts]
        elif (place := table.find(role)) is not None:
            columns[role] = [place]
        elif role in usual and (place := table.find(usual[role].rstrip("+"))) is not None:
            columns[role] = [place, place + 1] if usual[role].endswith("+") else [place]
        elif role in roles[:n_required]:
            table.require(role, role)
    if len(columns["src"]) != len(columns["dst"]):
        raise InputError(
            "--src and --dst name keys of different lengths. Give each the same parts."
        )
    return columns


def keyed(table: Table, columns: Mapping[str, list[int]]) -> DataFrame:
    """Add `src` and `dst` to a table's frame."""
    return table.frame.withColumns({end: as_key(table, columns[end]) for end in ("src", "dst")})


def skip_reason(if_blank: str, if_same: str) -> Column:
    """Begin the expression for `skip`, with the reasons that lie in a row's two ends."""
    src, dst = sql.col("src"), sql.col("dst")
    return (
        sql.when(sql.col("broken").isNotNull(), BROKEN_LINE)
        .when(src.isNull() | dst.isNull(), if_blank)
        .when(src == dst, if_same)
    )
