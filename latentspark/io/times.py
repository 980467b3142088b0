"""Times, from whatever type or spelling a column has, as a Spark expression.

The first rows show which spellings to look for. Each is rewritten as ISO 8601, which Spark reads.
"""

import itertools
import re

from pyspark.sql import Column
from pyspark.sql import functions as sql

from latentspark.errors import InputError
from latentspark.io.spelling import Rewrite
from latentspark.io.tables import Table
from latentspark.io.values import as_number, as_text, rewritten, trimmed, within
from latentspark.units import SECOND, UNITS

TIME_TYPES = ("timestamp", "timestamp_ntz", "date")
_YEARS = (-2_208_988_800, 7_258_118_400)  # 1900 to 2200; others are placeholders
_NUMBER = r"-?\d+([.,]\d*)?([eE][-+]?\d+)?"
_PACKED = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-2]\d|3[01])"
_YEAR_LAST = r"^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)(?!\d),?"
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = rf"({_MONTHS})[a-z]*\.?"
_DAY = r"(\d\d?)(?:st|nd|rd|th|\.)?"
# Java would take BST for Bangladesh, and knows no name of a summer time.
_ZONES = {
    "-08": "PST", "-07": "PDT|MST", "-06": "MDT|CST", "-05": "CDT|EST", "-04": "EDT", "+00": "WET",
    "+01": "BST|CET|WEST", "+02": "CEST|EET|SAST", "+03": "EEST|MSK", "+05:30": "IST",
    "+08": "HKT|SGT", "+09": "JST|KST", "+10": "AEST", "+11": "AEDT",
}  # fmt: skip

_TO_ISO = [
    (r"^(\d{4})[-/.\u5e74] ?(\d\d?)[-/.\u6708] ?(\d\d?)\u65e5?", r"\1-\2-\3"),
    (rf"{_PACKED}[T ]?(\d\d):?(\d\d)(?:(?::|(?=\d))(\d\d))?", r"\1-\2-\3 \4:\5:\6"),
    (r"(:\d\d):(?!\d)", r"\1"),
    (rf"{_PACKED}$", r"\1-\2-\3"),
    (r"([T ]\d\d?:\d\d) ?([Z+-]| [A-Z]{3}| \w+/)", r"\1:00\2"),  # a zone needs the seconds
    (r"(?s)^(?!\d{4}-\d\d?-\d).*", ""),  # Spark would take a bare year, or a time of day as today's
]
_FROM_WORDS = [
    (r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +", ""),
    (r"^(\w+ +\d+) ([\d:]{8}.*) (\d{4})$", r"\1 \3 \2"),  # as `date` prints it
    (rf"(?i)^{_MONTH}[- /]+{_DAY}[-,/ ]+(?=\d\d)", r"\2 \1 "),
    (rf"(?i)^{_DAY}[- /]?{_MONTH}[-,/ ]*(\d{{4}}|\d\d)\b(?:,| at|:)? ?", r"\3-\2-\1 "),
    (rf"(?i)^(\d{{4}})[- /]{_MONTH}[- /]", r"\1-\2-"),
    *((f"(?i)-{name}-", f"-{number}-") for number, name in enumerate(_MONTHS.split("|"), 1)),
]
# Spark reads these several times sooner by a pattern than after rewriting.
# {0} is the mark, and {1} and {2} are the day and the month in their order.
_COMMON = {
    r"\d{4}([/.])\d\d?\1\d\d?": "yyyy{0}M{0}d",
    r"\d\d?([-/.])\d\d?\1\d{4}": "{1}{0}{2}{0}yyyy",
    r"\d\d?([- ])[A-Za-z]{3}\1\d{4}": "d{0}MMM{0}yyyy",
    r"[A-Za-z]{3}( )\d\d?, \d{4}": "MMM d, yyyy",
    r"()\d{8}": "yyyyMMdd",
}
_FULL_YEARS = [(r"^(69|[7-9]\d)-", r"19\1-"), (r"^(\d\d)-", r"20\1-")]
_STRFTIME = dict(
    zip(
        "YymdHIMSfpzZbBjFT%",
        "yyyy yy M d H h mm ss SSSSSS a [XXX][XX] z MMM MMMM D yyyy-MM-dd HH:mm:ss '%'".split(),  # noqa: SIM905
        strict=True,
    )
)


def as_time(
    table: Table, index: int, *, unit: str | None, spelling: str | None, decimal: str | None
) -> Column:
    """Return a column as timestamps, or null where it cannot be read.

    Times with no zone are in the session's zone.
    """
    if table.frame.schema[f"c{index}"].dataType.typeName() in TIME_TYPES:
        time = table.column(index).cast("timestamp")
    elif spelling:
        time = _formatted_time(table, index, spelling)
    elif not unit and (typed := table.as_typed(index, "time")) is not None:
        time = typed.cast("timestamp")
    elif unit or are_counts(table.sample(index)):
        scale = UNITS[unit] if unit else _epoch_scale(table, index)
        micros = sql.rint(as_number(table, index, decimal) * scale)
        time = sql.timestamp_micros(micros.try_cast("long"))
    else:
        time = _spelled_time(table, index)
    return within(time, *(sql.timestamp_seconds(sql.lit(bound)) for bound in _YEARS))


def as_iso(table: Table, index: int) -> Column:
    """Return times as ISO 8601, a date still being a date. What cannot be read stays as it is."""
    text = as_text(table, index)
    try:
        time = as_time(table, index, unit=None, spelling=None, decimal=None)
    except InputError:
        return text
    is_date = ~text.contains(":") & (sql.date_trunc("day", time) == time)
    exact = sql.date_format(time, "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX")
    return sql.coalesce(sql.when(is_date, time.cast("date").cast("string")), exact, text)


def are_counts(values: list[str]) -> bool:
    """Say whether most of some times are numbers, other than dates such as 20240131."""
    numbers = [value for value in values if re.fullmatch(_NUMBER, value)]
    dates = [number for number in numbers if re.fullmatch(rf"{_PACKED}(\d{{4}}|\d{{6}})?", number)]
    return 2 * len(numbers) > len(values) and len(dates) < 0.9 * len(numbers)


def _epoch_scale(table: Table, index: int) -> float:
    """Recognize seconds to nanoseconds since 1970, if they fall in 2001 to 2033."""
    numbers = [value for value in table.sample(index) if re.fullmatch(_NUMBER, value)]
    middle = sorted(float(number.replace(",", ".")) for number in numbers)[len(numbers) // 2]
    for scale in (SECOND, 1000, 1, 0.001):
        if 1e9 <= middle * scale / SECOND < 2e9:
            return scale
    raise InputError(
        f"Column {table.names[index]!r} of {table.source} holds numbers such as {numbers[0]}. "
        "If they count from 1970, give --time-unit s, ms, h or d; if they spell a date, give "
        "--time-format (%y%m%d, for example). Save a spreadsheet's day numbers as dates first."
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
        time = sql.try_to_timestamp(trimmed(table, index), sql.lit(pattern))
        table.frame.select(time).limit(1).collect()
    except Exception as error:
        if not isinstance(error, KeyError) and not re.search("PATTERN|[Pp]attern", str(error)):
            raise
        raise InputError(
            f"--time-format {spelling!r} is not a format. Write it as in '%d/%m/%Y %H:%M' or "
            "'dd/MM/yyyy HH:mm', minding the case of the letters."
        ) from None
    if re.search("(?<!y)yy(?!y)", pattern):  # Spark would take 99 for 2099
        return sql.when(sql.year(time) > 2068, time - sql.expr("interval 100 years")).otherwise(
            time
        )
    return time


def _widen(fields: re.Match[str]) -> str:
    return re.sub("[MdH]", lambda letter: letter[0] * 2, fields[0])


def _spelled_time(table: Table, index: int) -> Column:
    text, shown = trimmed(table, index), "\n".join(table.sample(index))
    rewrites: list[Rewrite] = []
    if re.search(f"(?i){_MONTHS}", shown):
        rewrites += _FROM_WORDS
    day_first = True
    if example := re.search(f"(?m){_YEAR_LAST}", shown):
        day_first = _is_day_first(table, index, example[0])
        rewrites.append((_YEAR_LAST, r"\4-\3-\1" if day_first else r"\4-\1-\3"))
    rewrites += _FULL_YEARS if rewrites else []
    if re.search(rf"(?m) ({'|'.join(_ZONES.values())})\b", shown):
        rewrites += [(f" (?:{names})$", offset) for offset, names in _ZONES.items()]
    iso = rewritten(text, [*rewrites, *_TO_ISO])
    ways = [iso.try_cast("timestamp")]
    if re.search(r"(?i)\d\s?[ap]m\b", shown):
        clock = rewritten(sql.upper(iso), [(r"[ \u202f]*([AP]M) ?", r" \1"), ("UTC|GMT", "Z")])
        ways.append(sql.try_to_timestamp(clock, sql.lit("yyyy-M-d h:mm[:ss] a[XXX][X]")))
    if pattern := _common_pattern(table.sample(index), day_first):
        ways.insert(0, sql.try_to_timestamp(text, sql.lit(pattern)))
    elif not rewrites:  # a cast is nearly always enough, and many times faster
        is_iso = (sql.substring(text, 5, 1) == "-") & (sql.length(text) >= 8)
        ways.insert(0, sql.when(is_iso, text.try_cast("timestamp")))
    return sql.coalesce(*ways)


def _common_pattern(values: list[str], day_first: bool) -> str | None:
    """Return the Spark pattern that all of some values have, if it is a common one."""
    clocks = {
        "": "",
        r" \d\d?:\d\d(:\d\d)?": " H:mm[:ss]",
        r" \d\d?:\d\d(:\d\d)? [AP]M": " h:mm[:ss] a",
    }
    for (date, pattern), (clock, more) in itertools.product(_COMMON.items(), clocks.items()):
        first = re.fullmatch(date + clock, values[0]) if values else None
        if first and all(re.fullmatch(date + clock, value) for value in values):
            return pattern.format(first[1], *("dM" if day_first else "Md")) + more
    return None


def _is_day_first(table: Table, index: int, example: str) -> bool:
    """Find the order of day and month from the whole column: only a day can be over 12."""
    dates = sql.substring(trimmed(table, index), 1, 10)
    if table.is_small:
        found = table.head(index).drop_null().to_pylist()
    else:
        found = [row[0] for row in table.frame.select(dates).distinct().collect() if row[0]]
    parts = {
        date.groups() for date in map(re.compile(_YEAR_LAST).match, map(str.strip, found)) if date
    }
    firsts, marks, seconds, years = zip(*parts, strict=True)
    day_first, month_first = (sum(int(n) > 12 for n in place) for place in (firsts, seconds))
    doubt = None
    if day_first == month_first and set(marks) != {"."}:  # nobody writes month.day.year
        doubt = "the day or the month first"
    may_be_days = all(len(year) == 2 and 0 < int(year) < 32 for year in years)
    if day_first >= month_first and may_be_days and len(set(firsts)) <= len(set(years)):
        doubt = doubt or "the day or the year first"  # days would vary more than years
    if doubt:
        raise InputError(
            f"Column {table.names[index]!r} of {table.source} holds dates such as {example!r}, "
            f"which may have {doubt}. Give --time-format, for example '%d/%m/%Y' or "
            "'%m/%d/%y %H:%M'."
        )
    return day_first >= month_first
