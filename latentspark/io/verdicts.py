"""What investigators send back: the cases that they closed, and their verdicts."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame

from latentspark.engine.locations import open_location
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io.spelling import find_name
from latentspark.io.tables import Table, read_table
from latentspark.io.times import as_iso
from latentspark.io.values import as_text
from latentspark.options import TextOptions
from latentspark.units import listed

TRUE = ("true", "1", "yes", "sar", "confirmed", "suspicious")
FALSE = ("false", "0", "no", "cleared", "benign", "false positive")


def _read(data: Any, engine: SparkEngine, options: TextOptions) -> Table | None:
    """Read a table that is empty until the first case has been looked at."""
    if isinstance(data, str) and (text := _if_short(data)) is not None:
        lines = text.lower().splitlines() or [b""]
        has_header = bool(re.search(b"case[_ ]id", lines[0])) and b"{" not in lines[0]
        if not any(line.strip() for line in lines[has_header:]):
            return None
    if isinstance(data, pd.DataFrame) and data.empty:
        return None
    return read_table(data, engine, options, known=["case_id", "verdict"])


def _if_short(location: str) -> bytes | None:
    """Return the contents of a file that may hold no more than a header."""
    with suppress(InputError, OSError):  # the reader will say what is wrong
        system, path = open_location(location)
        if (found := system.get_file_info(path)).is_file and found.size < 200:
            with system.open_input_stream(path) as stream:
                return bytes(stream.read())
    return None


def read_closed(data: Any, engine: SparkEngine, options: TextOptions) -> set[str]:
    """Read the column `case_id`, or else the first. A text file needs no header."""
    table = _read(data, engine, TextOptions(encoding=options.encoding, no_header=True))
    if table is None:
        return set()
    places = range(len(table.names))
    rows = _texts(table.frame.select([as_text(table, place) for place in places]))
    if (place := find_name([str(text) for text in next(iter(rows), ())], "case_id")) is None:
        place = table.find("case_id") or 0
    else:
        rows = rows[1:]  # which was a header
    return {row[place].lower() for row in rows if row[place]}


def _texts(frame: DataFrame) -> list[tuple[Any, ...]]:
    table: pa.Table = frame.toDF(*map(str, range(len(frame.columns)))).toArrow()
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def read_verdicts(
    data: Any, engine: SparkEngine, options: TextOptions, is_known: Callable[[str], bool]
) -> dict[str, bool]:
    """Read `case_id` and `verdict`. A row with a `time` counts only if `is_known(time)`."""
    table = _read(data, engine, TextOptions(encoding=options.encoding))
    if table is None:
        return {}
    places = [table.find(name) for name in ("case_id", "verdict", "time")]
    if None in places[:2]:
        raise InputError(
            f"--outcomes needs the columns case_id and verdict, and has {listed(table.names)}. "
            "Rename them."
        )
    columns = [as_text(table, place) for place in places if place is not None]
    if places[2] is not None:
        columns[2] = as_iso(table, places[2])
    verdicts: dict[str, bool] = {}
    for case_id, verdict, *time in _texts(table.frame.select(columns)):
        try:
            if not case_id or not verdict or (any(time) and not is_known(time[0])):
                continue
        except ValueError:
            raise InputError(
                f"--outcomes has the time {time[0][:60]!r}. Write it as in 2025-03-31."
            ) from None
        word = verdict.lower().replace("_", " ")
        if word not in TRUE + FALSE:
            raise InputError(
                f"--outcomes has the verdict {verdict[:60]!r}. Write true or false, or leave it "
                "blank while the case is open."
            )
        # A case that was cleared, grew and was then confirmed is a ring.
        verdicts[case_id.lower()] = verdicts.get(case_id.lower(), False) or word in TRUE
    return verdicts
