"""Ids, numbers and times, from whatever type or spelling a column has.

Each reader returns a Spark expression that is null where the value is blank or cannot be read.
Where a spelling could mean two things, it stops and names the option that settles it.
"""

import re
from collections.abc import Sequence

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
from latentspark.io.spelling import (
    ACCOUNTANTS_MINUS,
    NO_VALUE,
    PADDING,
    SYMBOL,
    decimal_mark,
    number_pattern,
)
from latentspark.io.tables import SAMPLE, Table
from latentspark.units import SECOND, UNITS

_YEARS = (-2_208_988_800 * SECOND, 7_258_118_400 * SECOND)  # 1900 to 2200; others are placeholders
_YEAR_FIRST = r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
_YEAR_LAST = r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4}),?"
_STRFTIME = dict(
    zip(
        "YymdHIMSfpzZbBjFT%",
        "yyyy yy M d H h mm ss SSSSSS a [XXX][XX] z MMM MMMM D yyyy-MM-dd HH:mm:ss '%'".split(),  # noqa: SIM905
        strict=True,
    )
)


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
        return ~sql.nvl(as_text(table, index), sql.lit("NULL")).isin(NO_VALUE)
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
        text = as_text(table, index)
        decimal = decimal or _decimal_mark(table, index)
        bare = _bare_number(text)
        plain = sql.translate(bare, *((",", "") if decimal == "." else (",.", ".")))
        number = sql.when(bare.rlike(number_pattern(decimal)), plain.try_cast("double"))
        if decimal == ".":  # nearly always enough, and several times faster
            is_plain = sql.substring(text, -1, 1).between("0", "9")  # Java reads "5d" as 5
            number = sql.coalesce(sql.when(is_plain, text.try_cast("double")), number)
    return sql.when(sql.abs(number) < 1e27, number)


def _bare_number(text: Column) -> Column:
    """Drop spaces and currency symbols, and read an accountant's (5) or 5- as -5."""
    bare = sql.translate(sql.regexp_replace(text, PADDING, ""), "\u2212", "-")
    return sql.regexp_replace(bare, ACCOUNTANTS_MINUS, "-$1$2")


def currency_symbol(table: Table, index: int) -> Column | None:
    """Return the currency symbols in a column of amounts, or None if it shows none."""
    is_text = isinstance(_type(table, index), StringType)
    if not (is_text and re.search(SYMBOL, "".join(table.sample(index)))):
        return None
    return sql.regexp_substr(table.column(index), sql.lit(SYMBOL))


def _decimal_mark(table: Table, index: int) -> str:
    """Work out the decimal mark from values that can be read only one way."""
    marked = table.frame.where(as_text(table, index).rlike("[.,]"))
    values = [row[0] for row in marked.select(_bare_number(as_text(table, index))).head(SAMPLE)]
    return decimal_mark(values, table.sep, f"Column {table.names[index]!r} of {table.source}")


def as_time(
    table: Table, index: int, *, unit: str | None, spelling: str | None, decimal: str | None
) -> Column:
    """Return a column as timestamps. Times with no zone are in the session's zone."""
    if _type(table, index).typeName() in ("timestamp", "timestamp_ntz", "date"):
        time = table.column(index).cast("timestamp")
    elif spelling:
        time = _formatted_time(table, index, spelling)
    else:
        values = [] if unit else table.sample(index)
        numbers = [value for value in values if re.fullmatch(r"-?\d+([.,]\d*)?(E\d+)?", value)]
        if unit or 2 * len(numbers) > len(values):
            scale = UNITS[unit or _epoch_unit(table, index, numbers)]
            micros = sql.rint(as_number(table, index, decimal) * scale)
            time = sql.timestamp_micros(micros.try_cast("long"))
        else:
            time = _spelled_time(table, index, values)
    return sql.when(sql.unix_micros(time).between(*_YEARS), time)


def _epoch_unit(table: Table, index: int, numbers: list[str]) -> str:
    """Recognize seconds or milliseconds since 1970, if they fall in 2001 to 2033."""
    middle = sorted(float(number.replace(",", ".")) for number in numbers)[len(numbers) // 2]
    for unit, per_second in (("s", 1), ("ms", 1000)):
        if 1e9 <= middle / per_second < 2e9:
            return unit
    raise InputError(
        f"Column {table.names[index]!r} of {table.source} holds numbers such as {numbers[0]}. "
        "If they count from 1970, give --time-unit s, ms, h or d; if they spell a date, give "
        "--time-format (%Y%m%d, for example). Save a spreadsheet's day numbers as dates first."
    )


def _formatted_time(table: Table, index: int, spelling: str) -> Column:
    pattern = spelling
    try:
        if "%" in spelling:
            quoted = re.sub(r"(?<!%)([A-Za-z]+)", r"'\1'", spelling)
            pattern = re.sub("%(.)", lambda code: _STRFTIME[code[1]], quoted)
            # Fields with nothing between them can be told apart only by their widths.
            pattern = re.sub(r"(?<=y)Md|(?<=')HmmX?|dM(?=y)|Md(?=y)", _widen, pattern)
            pattern = re.sub(r"(?<=dd)H(?!H)", "HH", pattern)
        letters = set(re.sub("'[^']*'", "", pattern))
        if ("d" in letters and not letters & set("ML")) or ("h" in letters and "a" not in letters):
            raise KeyError  # Spark would take January, or the morning, for granted
        time = sql.try_to_timestamp(as_text(table, index), sql.lit(pattern))
        table.frame.select(time).limit(1).collect()
    except Exception as error:
        if not isinstance(error, KeyError) and not re.search("PATTERN|[Pp]attern", str(error)):
            raise
        raise InputError(
            f"--time-format {spelling!r} is not a format. Write it as in '%d/%m/%Y %H:%M' or "
            "'dd/MM/yyyy HH:mm', minding the case of the letters."
        ) from None
    return time


def _widen(fields: re.Match[str]) -> str:
    return re.sub("[MdH]", lambda letter: letter[0] * 2, fields[0])


def _spelled_time(table: Table, index: int, values: list[str]) -> Column:
    """Read ISO 8601, and dates in digits with the year first or last."""
    text = as_text(table, index)
    ordered = sql.regexp_replace(text, _YEAR_FIRST, "$1-$2-$3")
    if any(re.match(_YEAR_LAST, value) for value in values):
        order = "$4-$3-$1" if _is_day_first(table, index, values[0]) else "$4-$1-$3"
        ordered = sql.regexp_replace(ordered, _YEAR_LAST, order)
    # Two ISO forms that Spark does not know: with no separators, and with a zone but no seconds.
    ordered = sql.regexp_replace(
        ordered, r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", "$1-$2-$3T$4:$5:$6"
    )
    ordered = sql.regexp_replace(ordered, r"([T ]\d\d:\d\d) ?([Z+-])", "$1:00$2")
    clock = sql.try_to_timestamp(sql.upper(ordered), sql.lit("yyyy-M-d h:mm[:ss][ ]a"))
    # Spark's cast would also take a bare year, or a time of day as today's.
    is_iso = (sql.substring(text, 5, 1) == "-") & (sql.length(text) >= 8)
    return sql.coalesce(
        sql.when(is_iso, text.try_cast("timestamp")),
        sql.when(ordered.rlike(_YEAR_FIRST), sql.coalesce(ordered.try_cast("timestamp"), clock)),
    )


def _is_day_first(table: Table, index: int, example: str) -> bool:
    """Find the order of day and month from the whole column: only a day can be over 12."""
    text = as_text(table, index)
    first, mark, second = (sql.regexp_extract(text, _YEAR_LAST, group) for group in (1, 2, 3))
    (seen,) = table.frame.select(
        sql.count_if(first.try_cast("int") > 12).alias("day_first"),
        sql.count_if(second.try_cast("int") > 12).alias("month_first"),
        sql.count_if(mark.isin("/", "-")).alias("undotted"),  # nobody writes month.day.year
    ).collect()
    if seen.day_first == seen.month_first and seen.undotted:
        raise InputError(
            f"Column {table.names[index]!r} of {table.source} holds dates such as {example!r}, "
            "which may have the day or the month first. Give --time-format, for example "
            "'%d/%m/%Y' or '%m/%d/%Y %H:%M'."
        )
    return bool(seen.day_first >= seen.month_first)
