"""A ledger's currencies, and `--rates`, which brings its amounts into one of them."""

from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc
from pyspark.sql import Column
from pyspark.sql import functions as sql

from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io.rows import Rows
from latentspark.io.side import SideTable, read_side_table
from latentspark.io.tables import reading
from latentspark.options import TextOptions
from latentspark.units import listed


@dataclass(frozen=True)
class Money:
    """How to compare amounts.

    Attributes
    ----------
    rates
        By currency in upper case, or None.
    is_mixed
        Whether there are several currencies and no rates.
    """

    rates: dict[str, float] | None = None
    is_mixed: bool = False
    notes: tuple[str, ...] = ()

    def value(self, name: str) -> Column:
        """Return a column of amounts in the common currency, on rows that have `currency`."""
        if self.rates is None:
            return sql.col(name)
        rates = sql.create_map(*(sql.lit(part) for entry in self.rates.items() for part in entry))
        return sql.col(name) * sql.try_element_at(rates, sql.upper("currency"))

    def currency(self) -> Column:
        """Return the currency of `value`. With rates, it is named only if one has the rate 1."""
        if self.rates is None:
            return sql.col("currency")
        common = [name for name, rate in self.rates.items() if rate == 1]
        return sql.lit(common[0] if len(common) == 1 else None).cast("string")


def read_money(transfers: Rows, rates: Any, engine: SparkEngine, options: TextOptions) -> Money:
    """See which currencies the transfers are in, and check that `rates` has them all."""
    if not {"amount", "currency"} <= set(transfers.columns):
        if rates is not None:
            raise InputError(
                f"--rates needs amounts and currencies, and {transfers.table.source} lacks one of "
                "them. Name the columns with --amount and --currency."
            )
        return Money()
    found = (
        transfers.rows().where("skip is null and amount is not null").select("currency").distinct()
    )
    with reading(transfers.table.source):
        used = [row.currency for row in found.limit(2 if rates is None else 10_000).collect()]
    if rates is None:
        return Money(is_mixed=len(used) > 1)
    known = _rates(read_side_table(rates, engine, options))
    if missing := sorted({name.upper() for name in used if name} - set(known)):
        raise InputError(
            f"--rates has no rate for {listed(missing)}. Give it a header, and then a line "
            "`currency,rate` for each currency, with 1 for the common one."
        )
    note = "Some amounts have no currency. They count as unknown, and are in no total."
    return Money(known, notes=(note,) if None in used else ())


def _rates(table: SideTable) -> dict[str, float]:
    names = pc.unique(table.ids)
    rates: dict[str, float] = {}
    for name, rate in zip(
        names.to_pylist(), table.numbers(table.usual("rate"), names), strict=True
    ):
        if not rate > 0 or rates.setdefault(name.upper(), float(rate)) != rate:
            raise InputError(f"--rates must give {name!r} one rate, above 0. Mend {table.source}.")
    return rates
