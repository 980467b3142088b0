"""How people spell numbers and missing values, for the readers on Spark and on Arrow alike."""

import re
from collections.abc import Sequence

from latentspark.errors import InputError

NO_VALUE = ["NULL", "null", "NA", "NaN", "nan", "\\N"]  # as databases, R and pandas write it
SYMBOL = "[$\u00a3\u00a5\u20ac\u20b9]"
PADDING = f"[ '\u00a0\u202f\u2019]|{SYMBOL}"
ACCOUNTANTS_MINUS = r"^\((.+)\)$|^(.+)-$"


def number_pattern(decimal: str) -> str:
    """Match a number with this decimal mark, and perhaps the other mark between its thousands."""
    point, thousands = re.escape(decimal), re.escape("," if decimal == "." else ".")
    digits = rf"(\d*|[1-9]\d{{0,2}}({thousands}\d{{2,3}})*{thousands}\d{{3}})"
    return rf"^[-+]?{digits}({point}\d*)?([eE][-+]?\d+)?$"


def decimal_mark(values: Sequence[str], sep: str | None, where: str) -> str:
    """Work out the decimal mark of values that hold a mark, from those that read only one way."""
    fits = {mark: [v for v in values if re.match(number_pattern(mark), v)] for mark in ".,"}
    if len(fits["."]) != len(fits[","]):
        return max(fits, key=lambda mark: len(fits[mark]))
    if fits["."] and (sep not in (None, ",") or any("," in value for value in fits["."])):
        raise InputError(
            f"{where} holds values such as {fits['.'][0]!r}, whose mark may be a decimal mark or "
            "a thousands separator. Give --decimal . or --decimal , to settle it."
        )
    return "."


def find_name(names: Sequence[str], name: str) -> int | None:
    """Return the place of a column's name, whatever its letter case and padding."""
    if name in names:
        return names.index(name)
    folded = [known.strip().casefold() for known in names]
    return folded.index(key) if (key := name.strip().casefold()) in folded else None
