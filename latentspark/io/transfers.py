"""A ledger of transfers: which columns are which, and which rows count."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from latentspark.engine.blocks import Block
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io.tables import Table, empty, read_table, reading
from latentspark.io.values import (
    as_id,
    as_key,
    as_number,
    as_text,
    as_time,
    currency_symbol,
    is_filled,
)
from latentspark.options import TextOptions, TransferOptions

ROLES = ("src", "dst", "time", "amount", "currency", "id")

# Published layouts. A "+" after a name stands for the next column as well: AMLworld calls both
# of its account columns `Account`, and every reader renames the second in its own way.
LAYOUTS = {
    "AMLworld": {
        "src": "from bank+",
        "dst": "to bank+",
        "time": "timestamp",
        "amount": "amount paid",
        "currency": "payment currency",
    },
    "AMLSim": {
        "src": "orig_acct",
        "dst": "bene_acct",
        "time": "tran_timestamp",
        "amount": "base_amt",
        "id": "tran_id",
    },
    "PaySim": {"src": "nameorig", "dst": "namedest", "time": "step", "amount": "amount"},
}

BROKEN_LINE, BAD_TIME, BAD_AMOUNT = "unreadable line", "unreadable time", "unreadable amount"
_REMEDIES = {
    BROKEN_LINE: "Mend it",
    BAD_TIME: "Mend it, give --time-format or --time-unit",
    BAD_AMOUNT: "Mend or blank it, give --decimal",
}


@dataclass(frozen=True)
class Transfers:
    """A ledger, read but not yet checked.

    Attributes
    ----------
    keyed
        The table's own columns, with `src` and `dst`.
    values, skip
        The expressions for the other roles, and for the reason to leave a row out, if any.
    columns
        The places of the columns that each role was read from.
    """

    table: Table
    keyed: DataFrame
    values: dict[str, Column]
    skip: Column
    columns: dict[str, list[int]]
    layout: str | None

    def rows(self, pairs: DataFrame | None = None) -> DataFrame:
        """Return the rows with every role and `skip`; or only those joined to a few pairs."""
        rows = self.keyed
        if pairs is not None:  # first, so that only the rows that match are parsed
            rows = rows.join(sql.broadcast(pairs), ["src", "dst"], how="inner")
        return rows.withColumns(self.values).withColumn("skip", self.skip)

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


def read_transfers(
    data: Any, engine: SparkEngine, options: TransferOptions, exclude: Any = None
) -> Transfers:
    """Read a ledger. `exclude` is a table whose first column lists accounts to leave out."""
    named = ",".join(getattr(options, role) or role for role in ROLES).lower().split(",")
    named += [name.rstrip("+") for layout in LAYOUTS.values() for name in layout.values()]
    table = read_table(data, engine, options, known=named)
    layout, columns = _find_columns(table, options)

    def optional(role: str, value: Any, kind: str) -> Column:
        return value(table, columns[role][0]) if role in columns else sql.lit(None).cast(kind)

    unit = options.time_unit or ("h" if layout == "PaySim" and not options.time else None)
    with reading(table.source):
        values = {
            "time": as_time(
                table,
                columns["time"][0],
                unit=unit,
                spelling=options.time_format,
                decimal=options.decimal,
            ),
            "amount": optional("amount", partial(as_number, decimal=options.decimal), "double"),
            "currency": optional("currency", as_text, "string"),
            "id": optional("id", as_text, "string"),
        }
        if "amount" in columns and "currency" not in columns:
            symbol = currency_symbol(table, columns["amount"][0])
            if symbol is not None:
                values["currency"], columns["currency"] = symbol, columns["amount"]
        rows = table.frame.withColumns({end: as_key(table, columns[end]) for end in ("src", "dst")})
    src, dst = sql.col("src"), sql.col("dst")
    skip = (
        sql.when(sql.col("broken").isNotNull(), BROKEN_LINE)
        .when(src.isNull() | dst.isNull(), "no counterparty")
        .when(src == dst, "self-transfer")
    )
    if exclude is not None:
        listed = _listed_accounts(exclude, engine, options)
        for end in ("src", "dst"):
            marks = listed.select(sql.col("account").alias(end), sql.lit(True).alias(f"{end}_out"))
            rows = rows.join(marks, end, how="left")
        skip = skip.when(sql.col("src_out") | sql.col("dst_out"), "excluded account")
    skip = skip.when(sql.col("time").isNull(), BAD_TIME)
    skip = skip.when(
        sql.col("amount").isNull() & optional("amount", is_filled, "boolean"), BAD_AMOUNT
    )
    return Transfers(table, rows, values, skip, columns, layout)


def _find_columns(
    table: Table, options: TransferOptions
) -> tuple[str | None, dict[str, list[int]]]:
    """Give each role its columns: as the user says, or else by its own name or the layout's."""
    layout = next(
        (
            name
            for name, roles in LAYOUTS.items()
            if all(table.find(roles[role].rstrip("+")) is not None for role in ROLES[:3])
        ),
        None,
    )
    usual = LAYOUTS[layout] if layout else {}
    if options.no_header:
        usual = {"src": "1", "dst": "2"} | ({"time": "3"} if len(table.names) == 3 else {})
    columns = {}
    for role in ROLES:
        if given := getattr(options, role):
            is_compound = role in ("src", "dst") and table.find(given) is None
            parts = given.split(",") if is_compound else [given]
            columns[role] = [table.require(part, role) for part in parts]
        elif (place := table.find(role)) is not None:
            columns[role] = [place]
        elif role in usual and (place := table.find(usual[role].rstrip("+"))) is not None:
            columns[role] = [place, place + 1] if usual[role].endswith("+") else [place]
        elif role in ROLES[:3]:
            table.require(role, role)
    if len(columns["src"]) != len(columns["dst"]):
        raise InputError(
            "--src and --dst name keys of different lengths. Give each the same parts."
        )
    return layout, columns


def _listed_accounts(data: Any, engine: SparkEngine, options: TextOptions) -> DataFrame:
    # A header read as an account matches nothing, but an account read as a header would be lost.
    as_listed = TextOptions(encoding=options.encoding, no_header=True, sep=options.sep)
    table = read_table(data, engine, as_listed)
    column = next((at for at in map(table.find, ("account", "id")) if at is not None), 0)
    return table.frame.select(as_id(table, column).alias("account")).distinct()


def transfer_blocks(
    transfers: Transfers, engine: SparkEngine, *, drop_bad_rows: bool
) -> tuple[list[Block], Counter[str]]:
    """Check every row and turn the ledger into blocks; return them, and the rows left out."""
    table = transfers.table
    edges = transfers.rows().select(
        "src", "dst", sql.unix_micros("time").alias("time"), "amount", "skip"
    )
    with reading(table.source):
        blocks, dropped = engine.read_edges(edges)
    if not drop_bad_rows:
        for reason in _REMEDIES:
            if dropped[reason]:
                raise InputError(_bad_row_message(transfers, reason, dropped[reason]))
    dropped += Counter({BROKEN_LINE: table.n_dropped})
    if not blocks and not dropped:
        raise empty(table.source)
    if not blocks:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.most_common())
        raise InputError(
            f"{table.source} has no transfers to scan (left out: {reasons}). Check --src, --dst "
            "and --time."
        )
    return blocks, dropped


def _bad_row_message(transfers: Transfers, reason: str, count: int) -> str:
    table = transfers.table
    place = None if reason == BROKEN_LINE else transfers.columns[reason.split()[1]][0]
    value = sql.col("broken") if place is None else table.column(place).cast("string")
    bad = transfers.rows().where(sql.col("skip") == reason)
    (row,) = bad.select(value.alias("value"), "src", "dst").limit(1).collect()
    shown = repr(row.value[:120]) if row.value else "an empty value"
    where = "as a row"
    if place is not None:
        where = f"in column {table.names[place]!r} (the transfer from {row.src!r} to {row.dst!r})"
    return (
        f"Cannot read {shown} {where} of {table.source}. {_REMEDIES[reason]}, or leave such rows "
        f"out with --drop-bad-rows ({count:,} in all)."
    )
