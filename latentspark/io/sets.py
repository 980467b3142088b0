"""Named sets of variables: a GMT file, or a table of variable and set."""

import io
import math
import os
import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import pyarrow as pa

from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io.files import list_files
from latentspark.io.side import read_side_table
from latentspark.io.tables import reading
from latentspark.io.text import decoding, open_files
from latentspark.options import TextOptions

_SET_NAMES = ("set", "sector", "pathway", "term", "gs_name")


def read_sets(
    data: Any, engine: SparkEngine, options: TextOptions, variables: Collection[str]
) -> dict[str, list[str]]:
    """Return each set's members. In a table, the variables are the column that names most of them.

    The sets are the column with a usual name, or else the one with fewest values.
    """
    sets: defaultdict[str, list[str]] = defaultdict(list)
    if isinstance(data, str) and re.search(r"\.gmt(\.\w+)?$", data.lower()):
        for name, _, *members in _gmt_rows(data, engine, options):
            sets[name] += filter(None, members)
    else:
        table = read_side_table(data, engine, options, pa.array(variables, pa.large_string()))
        table.usual("set")
        known = {variable.casefold() for variable in variables}
        columns = [column.to_pylist() for column in table.columns]
        counts = [len({cell.casefold() for cell in cells if cell} & known) for cells in columns]
        first = counts.index(max(counts))
        by_size = sorted(range(len(columns)), key=lambda at: len(set(columns[at])) - 1 or math.inf)
        places = [*map(table.find, _SET_NAMES), *by_size]
        second = next(place for place in places if place not in (None, first))
        for member, name in zip(columns[first], columns[second or 0], strict=True):
            if member and name:
                sets[name].append(member)
    if not any(sets.values()):
        raise InputError(
            "--sets holds no sets. Give a table of variable and set, or a GMT file: on each line a "
            "name, a description and the members, with tabs between them."
        )
    return dict(sets)


def _gmt_rows(source: str, engine: SparkEngine, options: TextOptions) -> list[list[str]]:
    lines: list[str] = []
    with reading(os.fspath(source)):
        for _, name, stream in open_files(list_files(engine.spark, source), engine.spark):
            with decoding(name, options.encoding):
                lines += io.TextIOWrapper(stream, options.encoding)
    rows = [[cell.strip(' "\n\ufeff') for cell in line.split("\t")] for line in lines]
    return [row for row in rows if row[2:] and not row[0].startswith("# ")]
