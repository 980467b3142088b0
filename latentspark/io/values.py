"""Ids, numbers and times, from whatever type or spelling a column has.

Each reader returns a Spark expression that is null where the value is blank or cannot be read.
Where a spelling could mean two things, it stops and names the option that settles it.
"""

import re
from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as sql
from pyspark.sql.types import DataType, DoubleType, FloatType, NumericType, StringType

from latentspark.errors import InputError
from latentspark.io.tables import Table
from latentspark.units import SECOND, UNITS

_SAMPLE = 1000
_NO_VALUE = ["NULL", "null", "NA", "NaN", "nan", "\\N"]  # as databases, R and pandas write it
_YEARS = (-2_208_988_800 * SECOND, 7_258_118_400 * SECOND)  # 1900 to 2200; others are placeholders
_YEAR_FIRST = r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
_YEAR_LAST = r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4}),?"
_GROUPING = "[ '\u00a0\u202f\u2019]"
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
    column = table.column(index)
    if isinstance(_type(table, index), DoubleType | FloatType):
        # pandas turns integer ids into floats as soon as one is missing.
        whole = column.try_cast("long")
        text = sql.when(whole == column, whole.cast("string")).otherwise(column.cast("string"))
        return sql.when(~sql.isnan(column), text)
    return sql.nullif(sql.trim(column.cast("string")), sql.lit(""))


def as_key(table: Table, indices: Sequence[int]) -> Column:
    """Join the parts of a key with ":". It is null if its last part is."""
    *prefixes, last = (as_text(table, index) for index in indices)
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
        return ~sql.nvl(as_text(table, index), sql.lit("NULL")).isin(_NO_VALUE)
    return (
        column.isNotNull() & ~sql.isnan(column)
        if isinstance(kind, NumericType)
        else column.isNotNull()
    )


def _sample(table: Table, index: int, where: Column | None = None) -> list[str]:
    values = table.frame.where(is_filled(table, index) if where is None else where)
    return [row[0] for row in values.select(as_text(table, index)).limit(_SAMPLE).collect()]


def _number_pattern(decimal: str) -> str:
    point, thousands = re.escape(decimal), re.escape("," if decimal == "." else ".")
    digits = rf"(\d*|[1-9]\d{{0,2}}({thousands}\d{{2,3}})*{thousands}\d{{3}})"
    return rf"^[-+]?{digits}({point}\d*)?([eE][-+]?\d+)?$"


def as_number(table: Table, index: int, decimal: str | None) -> Column:
    """Return a column as finite doubles. Text may have thousands separators."""
    if isinstance(_type(table, index), NumericType):
        number = table.column(index).cast("double")
    else:
        text = as_text(table, index)
        decimal = decimal or _decimal_mark(table, index)
        bare = sql.translate(sql.regexp_replace(text, _GROUPING, ""), "\u2212", "-")
        plain = sql.translate(bare, *((",", "") if decimal == "." else (",.", ".")))
        number = sql.when(bare.rlike(_number_pattern(decimal)), plain.try_cast("double"))
        if decimal == ".":  # nearly always enough, and several times faster
            is_plain = sql.substring(text, -1, 1).between("0", "9")  # Java reads "5d" as 5
            number = sql.coalesce(sql.when(is_plain, text.try_cast("double")), number)
    return sql.when(sql.abs(number) < 1e27, number)


def _decimal_mark(table: Table, index: int) -> str:
    """Work out the decimal mark from values that can be read only one way."""
    marked = as_text(table, index).contains(",") | as_text(table, index).contains(".")
    values = [
        re.sub(_GROUPING, "", value.lstrip("\u2212")) for value in _sample(table, index, marked)
    ]
    fits = {mark: sum(bool(re.match(_number_pattern(mark), v)) for v in values) for mark in ".,"}
    if fits["."] != fits[","]:
        return max(fits, key=fits.__getitem__)
    if fits["."] and (table.sep == ";" or any("," in value for value in values)):
        raise InputError(
            f"Column {table.names[index]!r} of {table.source} holds values such as {values[0]!r}, "
            "whose mark may be a decimal mark or a thousands separator. Give --decimal . or "
            "--decimal , to settle it."
        )
    return "."


def as_time(
    table: Table, index: int, *, unit: str | None, spelling: str | None, decimal: str | None
) -> Column:
    """Return a column as timestamps. Times with no zone are in the session's zone."""
    if _type(table, index).typeName() in ("timestamp", "timestamp_ntz", "date"):
        time = table.column(index).cast("timestamp")
    elif spelling:
        time = _formatted_time(table, index, spelling)
    else:
        values = [] if unit else _sample(table, index)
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
        "Give their unit with --time-unit s, ms, h or d, or their spelling with --time-format "
        "(%Y%m%d, for example)."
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
        time = sql.try_to_timestamp(as_text(table, index), sql.lit(pattern))
        table.frame.select(time).limit(1).collect()
    except Exception as error:
        if not isinstance(error, KeyError) and not re.search("PATTERN|[Pp]attern", str(error)):
            raise
        raise InputError(
            f"--time-format {spelling!r} is not a format. Write it as in '%d/%m/%Y %H:%M' or "
            "'dd/MM/yyyy HH:mm'."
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
        sql.count_if(mark == ".").alias("dotted"),  # nobody writes month.day.year
    ).collect()
    if seen.day_first == seen.month_first and not seen.dotted:
        raise InputError(
            f"Column {table.names[index]!r} of {table.source} holds dates such as {example!r}, "
            "which may have the day or the month first. Give --time-format, for example "
            "'%d/%m/%Y' or '%m/%d/%Y %H:%M'."
        )
    return bool(seen.day_first >= seen.month_first)
