"""How people spell numbers and missing values, for the readers on Spark and on Arrow alike."""

import re
import unicodedata
from collections.abc import Sequence

from latentspark.errors import InputError

# As databases, R, pandas and spreadsheets write a missing value.
NO_VALUE = ["NULL", "null", "NA", "N/A", "#N/A", "NaN", "nan", "\\N"]
NO_NUMBER = [*NO_VALUE, "", "n/a", "None"]
TOTALS = ("total", "totals", "grand total", "sum")
SYMBOL = "[$\u00a3\u00a5\u20ac\u20b9]"

# A pattern that Java and RE2 read alike, and its replacement, with \1 for a group.
Rewrite = tuple[str, str]

# Drop spaces and currency symbols, and read an accountant's (5) or 5- as -5.
BARE_NUMBER = [
    (f"[ '\u00a0\u202f\u2019]|{SYMBOL}", ""),
    ("\u2212", "-"),
    (r"^\((.+)\)$|^(.+)-$", r"-\1\2"),
]


def number_rewrites(decimal: str) -> list[Rewrite]:
    """Return what makes a plain number of one with this decimal mark, and "inf" of other text."""
    marks = [(",", "")] if decimal == "." else [(r"\.", ""), (",", ".")]
    checked = [(f"(?s)^({_number_pattern(decimal)})$|^.+$", r"\1"), ("^$", "inf")]
    return [*BARE_NUMBER, *checked, *marks]


def _number_pattern(decimal: str) -> str:
    """Match a number with this decimal mark, and perhaps the other mark between its thousands."""
    point, thousands = re.escape(decimal), re.escape("," if decimal == "." else ".")
    digits = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{2,3}})*{thousands}\d{{3}})"
    return rf"[-+]?(?:{digits}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"


def decimal_mark(values: Sequence[str], sep: str | None, where: str) -> str:
    """Work out the decimal mark of values that hold a mark, from those that read only one way."""
    fits = {mark: [v for v in values if re.fullmatch(_number_pattern(mark), v)] for mark in ".,"}
    if len(fits["."]) != len(fits[","]):
        return max(fits, key=lambda mark: len(fits[mark]))
    if fits["."] and (sep not in (None, ",") or any("," in value for value in fits["."])):
        raise InputError(
            f"{where} holds values such as {fits['.'][0]!r}, whose mark may be a decimal mark or "
            "a thousands separator. Give --decimal . or --decimal , to settle it."
        )
    return "."


def folded(name: str) -> str:
    """Return a column's name in the one form in which `Case ID ` and `case_id` are the same."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_name(names: Sequence[str], name: str) -> int | None:
    """Return the place of a column's name, whatever its letter case and spaces."""
    if name in names:
        return names.index(name)
    known = list(map(folded, names))
    return known.index(key) if (key := folded(name)) in known else None
