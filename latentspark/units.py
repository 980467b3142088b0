"""Durations, zones and counts, read from options and spelled out. Time is in microseconds."""

import math
import re
from collections.abc import Sequence
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
UNITS = {"ms": 1000, "s": SECOND, "min": 60 * SECOND, "h": HOUR, "d": DAY, "w": 7 * DAY}


def read_duration(text: str) -> int:
    """Read a duration such as "30d" or "12h"."""
    parts = re.fullmatch(rf"(\d+(?:\.\d+)?) ?({'|'.join(UNITS)})", text.strip().lower())
    length = round(float(parts[1]) * UNITS[parts[2]]) if parts else 0
    if not SECOND <= length <= 36_500 * DAY:
        raise ValueError("a duration from 1s to 100 years, such as 90min, 12h, 30d or 2w")
    return length


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Spell a count with its noun: "1 case", "1,200 cases"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def spell_duration(length: int) -> str:
    """Spell a duration in its largest whole unit, rounded up so that "in 3 days" is true."""
    for noun, size in (("day", DAY), ("hour", HOUR), ("minute", UNITS["min"])):
        if length >= size:
            return counted(math.ceil(length / size), noun)
    return counted(math.ceil(length / SECOND), "second")


def time_zone(name: str) -> tzinfo | None:
    """Return the zone with a region's name or an offset such as +02:00, if there is one."""
    name = re.sub(r"^(?:GMT|UTC)?([-+]\d\d:\d\d)$", r"\1", name)  # as Java names its default
    try:
        return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        return None


def listed(names: Sequence[str], most: int = 5) -> str:
    """Quote the first few of some names."""
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Sort names by their text, and by the value of their digits: 2 comes before 10."""
    pieces = re.split("([0-9]{1,30})", name)
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name
