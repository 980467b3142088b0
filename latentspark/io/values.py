"""Ids and numbers, from whatever type or spelling a column has.

Each reader returns a Spark expression that is null where the value is blank or cannot be read.
Where a spelling could mean two things, it stops and names the option that settles it.
"""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column
from pyspark.sql import functions as sql
from pyspark.sql.types import (
    BinaryType,
    DataType,
    DoubleType,
    FloatType,
    FractionalType,
    NumericType,
    StringType,
)

from latentspark.errors import InputError
from latentspark.io import cells
from latentspark.io.spelling import NO_NUMBER, SYMBOL, Rewrite, number_rewrites
from latentspark.io.tables import SAMPLE, Table


def _type(table: Table, index: int) -> DataType:
    return table.frame.schema[f"c{index}"].dataType


def as_text(table: Table, index: int) -> Column:
    """Return a column as trimmed text, or null where it is blank."""
    column, kind = table.column(index), _type(table, index)
    if isinstance(kind, BinaryType):
        return sql.hex(column)
    if isinstance(kind, FractionalType):
        whole = column.try_cast("long")
        text = sql.when(whole == column, whole.cast("string")).otherwise(column.cast("string"))
        return sql.when(~sql.isnan(column), text)
    return sql.nullif(sql.trim(column.cast("string")), sql.lit(""))


def as_id(table: Table, index: int) -> Column:
    """Return a column of ids. pandas turns integers into floats as soon as one is missing."""
    text, kind = as_text(table, index), _type(table, index)
    if isinstance(kind, DoubleType | FloatType):
        exact = 2**53 if isinstance(kind, DoubleType) else 2**24
        if any(abs(float(value)) >= exact for value in table.sample(index)):
            raise InputError(
                f"Column {table.names[index]!r} of {table.source} holds long ids as floating-point "
                "numbers, which have lost their last digits. Load them as text."
            )
    if not isinstance(kind, StringType):
        return text
    if (values := table.sample(index)) and all(re.fullmatch(r"\d+\.0", v) for v in values):
        return sql.regexp_replace(text, r"^(\d+)\.0$", "$1")
    return sql.nullif(text, sql.lit("\\N"))  # a database's dump of a null


def as_key(table: Table, indices: Sequence[int]) -> Column:
    """Join the parts of a key with ":". It is null if its last part is."""
    *prefixes, last = (as_id(table, index) for index in indices)
    if not prefixes:
        return last
    escaped = [
        sql.replace(sql.nvl(part, sql.lit("")), sql.lit(":"), sql.lit("\\:")) for part in prefixes
    ]
    return sql.concat(*(piece for part in escaped for piece in (part, sql.lit(":"))), last)


def is_filled(table: Table, index: int) -> Column:
    """Say where a column holds a number or a time, or tries to."""
    column, kind = table.column(index), _type(table, index)
    if isinstance(kind, StringType):
        return ~sql.trim(sql.nvl(column, sql.lit(""))).isin(NO_NUMBER)
    return (
        column.isNotNull() & ~sql.isnan(column)
        if isinstance(kind, NumericType)
        else column.isNotNull()
    )


def as_number(table: Table, index: int, decimal: str | None) -> Column:
    """Return a column as finite doubles. Text may have thousands separators."""
    if isinstance(_type(table, index), NumericType):
        number = table.column(index).cast("double")
    else:
        number = _spelled_number(table, index, decimal or _decimal_mark(table, index))
    return within(number, sql.lit(-1e27), sql.lit(1e27))


def _spelled_number(table: Table, index: int, decimal: str) -> Column:
    if decimal == "." and (typed := table.as_typed(index, "number")) is not None:
        return typed
    text = trimmed(table, index)
    # A cast is nearly always enough, and several times faster. Java would read "5d" as 5.
    is_plain = sql.substring(text, -1, 1).between("0", "9")
    plain = text
    if decimal == ",":
        is_plain &= ~text.contains(".")
        plain = sql.replace(text, sql.lit(","), sql.lit("."))
    spelled = rewritten(text, number_rewrites(decimal))
    return sql.coalesce(sql.when(is_plain, plain.try_cast("double")), spelled.try_cast("double"))


def within(value: Column, least: Column, most: Column) -> Column:
    """Return a value, or null unless it is between two. `when` would work it out three times."""
    return sql.nullif(sql.nullif(sql.least(sql.greatest(value, least), most), least), most)


def trimmed(table: Table, index: int) -> Column:
    """Return `as_text` for a reader that fails on a blank anyway, in a far smaller expression."""
    is_text = isinstance(_type(table, index), StringType)
    return sql.trim(table.column(index)) if is_text else as_text(table, index)


def rewritten(text: Column, rewrites: Sequence[Rewrite]) -> Column:
    for pattern, replacement in rewrites:
        text = sql.regexp_replace(text, pattern, replacement.replace("\\", "$"))
    return text


def currency_symbol(table: Table, index: int) -> Column | None:
    """Return the currency symbols in a column of amounts, or None if it shows none."""
    is_text = isinstance(_type(table, index), StringType)
    if not (is_text and re.search(SYMBOL, "".join(table.sample(index)))):
        return None
    return sql.regexp_substr(table.column(index), sql.lit(SYMBOL))


def _decimal_mark(table: Table, index: int) -> str:
    """Work out the decimal mark from the first rows, or from further down if they show few."""
    values = table.head(index)
    if not table.is_small and pc.match_substring_regex(values, "[.,]").true_count < 100:
        text = as_text(table, index)
        rows = table.frame.where(text.contains(".") | text.contains(",")).select(text).head(SAMPLE)
        values = pa.array([row[0] for row in rows], pa.string())
    where = f"Column {table.names[index]!r} of {table.source}"
    return cells.decimal_mark([values], table.sep, where)
