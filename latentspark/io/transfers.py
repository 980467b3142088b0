"""A ledger of transfers: which columns are which, and which rows count."""

import operator
from dataclasses import replace
from functools import partial
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from latentspark.engine.spark import SparkEngine
from latentspark.io.header import Expected
from latentspark.io.rows import (
    BAD_AMOUNT,
    BAD_TIME,
    Rows,
    asked_names,
    find_columns,
    keyed,
    skip_reason,
)
from latentspark.io.spelling import find_name
from latentspark.io.tables import Table, read_table, reading
from latentspark.io.times import TIME_TYPES, as_time
from latentspark.io.values import as_id, as_number, as_text, currency_symbol, is_filled
from latentspark.options import TextOptions, TransferOptions
from latentspark.units import DAY

ROLES = ("src", "dst", "time", "amount", "currency", "id")

# Published layouts. AMLworld calls both of its account columns `Account`, and every reader renames
# the second in its own way, so they are found as the column after each bank's.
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


def read_transfers(
    data: Any, engine: SparkEngine, options: TransferOptions, exclude: Any = None
) -> Rows:
    """Read a ledger. `exclude` is a table whose first column lists accounts to leave out."""
    named = asked_names(options, ROLES)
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
        rows = keyed(table, columns)
    skip = skip_reason("no counterparty", "self-transfer")
    if exclude is not None:
        listed = listed_accounts(exclude, engine, options)
        for end in ("src", "dst"):
            marks = listed.select(sql.col("account").alias(end), sql.lit(True).alias(f"{end}_out"))
            rows = rows.join(marks, end, how="left")
        skip = skip.when(sql.col("src_out") | sql.col("dst_out"), "excluded account")
    skip = skip.when(sql.col("time").isNull(), BAD_TIME)
    skip = skip.when(
        sql.col("amount").isNull() & optional("amount", is_filled, "boolean"), BAD_AMOUNT
    )
    return Rows("transfer", table, rows, values, skip, columns, layout)


def between(transfers: Rows, opens: int | None, closes: int | None) -> Rows:
    """Keep the rows after `opens` and up to `closes`, and those whose time cannot be read."""
    table, place = transfers.table, transfers.columns["time"][0]
    time = transfers.values["time"]
    if table.frame.schema[place_name := f"c{place}"].dataType.typeName() in TIME_TYPES:
        time = sql.col(place_name).cast("timestamp")  # bare, so that whole files can be skipped
    rows = transfers.keyed
    if opens is not None:
        rows = rows.where(time.isNull() | (time > sql.timestamp_micros(sql.lit(opens))))
    if closes is not None:
        rows = rows.where(time.isNull() | (time <= sql.timestamp_micros(sql.lit(closes))))
    return replace(transfers, keyed=_skipping_files(rows, place_name, opens, closes))


def _skipping_files(rows: DataFrame, name: str, opens: int | None, closes: int | None) -> DataFrame:
    """Repeat the bounds on dates or zoneless times in their own type: a cast skips no files.

    A day's margin leaves the changes of the clocks to the exact bounds.
    """
    column, kind = sql.col(name), rows.schema[name].dataType
    if kind.typeName() in ("timestamp_ntz", "date"):
        for bound, margin, compare in ((opens, -DAY, operator.ge), (closes, DAY, operator.le)):
            if bound is not None:
                limit = sql.timestamp_micros(sql.lit(bound + margin)).cast(kind)
                rows = rows.where(column.isNull() | compare(column, limit))
    return rows


def _find_columns(
    table: Table, options: TransferOptions
) -> tuple[str | None, dict[str, list[int]]]:
    """Return the layout that the header shows, if any, and the columns of each role."""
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
    return layout, find_columns(table, options, ROLES, usual, n_required=3)


def listed_accounts(data: Any, engine: SparkEngine, options: TextOptions) -> DataFrame:
    # A header read as an account matches nothing, but an account read as a header would be lost.
    expected = Expected(
        starts_with_data=lambda rows: find_name(rows[0], "account") is None,
        is_list=True,
        sep=options.separator if options.separator != " " else None,
    )
    table = read_table(data, engine, options.for_side_table(), expected)
    column = next((at for at in map(table.find, ("account", "id")) if at is not None), 0)
    return table.frame.select(as_id(table, column).alias("account")).distinct()
