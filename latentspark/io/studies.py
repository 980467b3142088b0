"""A matrix with the group of each sample, as `factors` and `network` take it."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as sql

from latentspark.engine.matrix import Matrix
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io import cells
from latentspark.io.matrices import read_matrix
from latentspark.io.side import check_overlap, read_side_table, sample_column
from latentspark.io.spelling import find_name
from latentspark.io.tables import Table
from latentspark.io.times import as_time
from latentspark.matrices.returns import log_returns
from latentspark.options import StudyOptions
from latentspark.units import listed, natural_order

_GROUP = "group"
_MONTHS = {r"\d{4}-\d\d": "%Y-%m", r"\d\d?/\d{4}": "%m/%Y", r"\pL{3} \d{4}": "%b %Y"}


def read_study(
    data: Any, engine: SparkEngine, options: StudyOptions, annotation: str | None = None
) -> tuple[Matrix, pa.Array | None]:
    """Return the matrix, as returns if they were asked for, and any labels of its samples."""
    matrix = read_matrix(data, engine, options, [options.group_by, _GROUP, annotation])
    side = None
    if options.groups is not None:
        side = read_side_table(options.groups, engine, options, matrix.samples)
        check_overlap(side, matrix)
    dated, times = matrix.samples, None
    if options.period or options.returns:
        times = _times(matrix, engine, options)
    if options.returns:
        matrix = log_returns(engine, matrix, _time_order(dated, times))
    if options.period and times:
        return matrix, _periods(times.take(pc.index_in(matrix.samples, dated)), options.period)
    if options.group_by:
        return matrix, sample_column(options.group_by, "group_by", matrix, side)
    if side:
        return matrix, side.texts(side.usual(_GROUP), matrix.samples)
    has_groups = find_name(list(matrix.annotations), _GROUP) is not None
    return matrix, sample_column(_GROUP, "group_by", matrix, None) if has_groups else None


def _times(matrix: Matrix, engine: SparkEngine, options: StudyOptions) -> pa.Array | None:
    """Read the ids as a ledger's times are read. Only `--period` cannot do without them."""
    ids, is_needed = matrix.samples, options.period or options.time_format
    if not is_needed and (np.isfinite(cells.numbers(ids)).all() or _are_counted(ids)):
        return None
    start = pa.record_batch({"c0": ids})
    frame = engine.small_table(pa.table(start))
    table = Table(matrix.source, frame, ["id"], start=start, is_small=True)
    fitting = (
        spelling
        for pattern, spelling in _MONTHS.items()
        if pc.all(pc.match_substring_regex(ids, f"^{pattern}$")).as_py()
    )
    spelling = options.time_format or next(fitting, None)
    time = as_time(table, 0, unit=None, spelling=spelling, decimal=".")
    times = table.frame.select(sql.to_timestamp_ntz(time)).toArrow()[0].combine_chunks()
    if times.null_count:
        raise InputError(
            f"Some ids of {matrix.source} are not dates: "
            f"{listed(ids.filter(times.is_null()).to_pylist(), 3)}. Put the date first in each "
            "row, or give --time-format, as in '%d %b %Y'."
        )
    return times


def _are_counted(ids: pa.Array) -> bool:
    """Say whether ids differ only in their one number, as `day 1` and `day 2` do."""
    patterns = pc.replace_substring_regex(ids, r"^(\D*)\d+(\D*)$", r"\1\2")
    return len(patterns.unique()) == 1


def _time_order(ids: pa.Array, times: pa.Array | None) -> np.ndarray:
    """Order rows by date, or else by ids that are numbers, or else by the digits in their ids."""
    if times is not None:
        return pc.sort_indices(times).to_numpy().astype(np.int64)
    if np.isfinite(numbers := cells.numbers(ids)).all():
        return np.argsort(numbers)
    names = ids.to_pylist()
    return np.array(sorted(range(len(names)), key=lambda row: natural_order(names[row])))


def _periods(times: pa.Array, period: str) -> pa.Array:
    if period == "quarter":
        year, quarter = (part(times).cast(pa.string()) for part in (pc.year, pc.quarter))
        return pc.binary_join_element_wise(year, quarter, "-Q")
    return pc.strftime(times, "%Y" if period == "year" else "%Y-%m")
