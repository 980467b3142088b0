"""The period that a scan covers: `--as-of` and `--lookback`, in microseconds."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, NamedTuple

from latentspark.units import read_duration

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Period(NamedTuple):
    """Transfers after `opens` and up to `closes` are searched. None stands for no bound."""

    opens: int | None = None
    closes: int | None = None


def read_moment(value: Any) -> str:
    """Check a date or a time, and return it as ISO 8601."""
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    try:
        if 1900 <= datetime.fromisoformat(text).year < 2200:
            return text
    except ValueError:
        pass
    raise ValueError("a date or a time, such as 2025-03-31 or 2025-03-31T18:00")


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def last_micro(text: str, zone: tzinfo) -> int:
    """Return a time as it is, or the end of a date. Either is in `zone` unless it names its own."""
    try:
        moment = datetime.combine(date.fromisoformat(text), time.max)
    except ValueError:
        moment = datetime.fromisoformat(text)
    return to_micros(moment if moment.tzinfo else moment.replace(tzinfo=zone))


def day_of(micros: int, zone: tzinfo) -> str:
    return from_micros(micros).astimezone(zone).date().isoformat()


def period_until(as_of: str, lookback: str | None, zone: tzinfo) -> Period:
    closes = last_micro(as_of, zone)
    return Period(closes - read_duration(lookback) if lookback else None, closes)
