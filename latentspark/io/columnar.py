"""Parquet files and pandas DataFrames, including the types that Spark has no name for."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StringType, StructField, StructType

from latentspark.engine.locations import open_location
from latentspark.engine.spark import SparkEngine
from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError, public_address
from latentspark.io.files import Files


def read_parquet(files: Files, engine: SparkEngine) -> DataFrame:
    """Read Parquet files, with the columns of them all."""
    reader, paths = engine.spark.read.option("mergeSchema", True), files.for_spark()
    try:
        schema = reader.parquet(*paths).schema
    except AnalysisException as error:
        if not any(sign in str(error) for sign in ("PARQUET_TYPE", "UNSUPPORTED_TIME_TYPE")):
            raise
        # Nanosecond timestamps, as pandas 2 writes them, or times of day.
        names, n_tasks = list(files.sizes), min(len(files.sizes), 4 * engine.cores)
        shares = [names[task::n_tasks] for task in range(n_tasks)]
        rewritten = engine.map(partial(_rewrite, engine.work, files), shares)
        return engine.read_files([file for share in rewritten for file in share])
    # Spark would read the folder `bank=007` as the number 7.
    keys = files.partition(next(iter(files.sizes)))
    fields = [StructField(f.name, StringType()) if f.name in keys else f for f in schema]
    return reader.schema(StructType(fields)).parquet(*paths)


@contextmanager
def open_parquet(file: str) -> Iterator[pq.ParquetFile]:
    """Open a file, and turn Arrow's complaints about it into one message."""
    system, path = open_location(file)
    try:
        with pq.ParquetFile(path, filesystem=system, buffer_size=2**16, pre_buffer=False) as opened:
            yield opened
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"Cannot read {public_address(file)}: {str(error)[:300]} Check that it is whole."
        ) from None


def row_groups(
    files: Files, groups: list[tuple[str, int]], names: list[str], n_rows: int
) -> Iterator[pa.RecordBatch]:
    """Yield the named columns of some row groups, each given as its file and its number."""
    for file in dict.fromkeys(file for file, _ in groups):
        numbers = [number for owner, number in groups if owner == file]
        with open_parquet(file) as opened:
            for batch in opened.iter_batches(n_rows, numbers):
                yield with_partition(files.partition(file), batch).select(names)


def _rewrite(work: Workspace, files: Files, share: list[str]) -> list[str]:
    """Copy files to the workspace, which writes timestamps in microseconds."""
    copies = []
    for file in share:
        system, path = open_location(file)
        with pq.ParquetFile(path, filesystem=system) as source:
            convert = partial(_converted, files.partition(file))
            schema = convert(pa.RecordBatch.from_pylist([], source.schema_arrow)).schema
            batches = map(convert, source.iter_batches(250_000))
            copies.append(work.save_table(pa.RecordBatchReader.from_batches(schema, batches)))
    return copies


def _converted(partition: dict[str, str], batch: pa.RecordBatch) -> pa.RecordBatch:
    known = pa.record_batch(list(map(_for_spark, batch.columns)), batch.schema.names)
    return with_partition(partition, known)


def with_partition(partition: dict[str, str], batch: pa.RecordBatch) -> pa.RecordBatch:
    """Add the columns that a file's folders stand for."""
    if not partition:
        return batch
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    return pa.record_batch(columns | {k: pa.repeat(v, len(batch)) for k, v in partition.items()})


def _for_spark(array: pa.Array) -> pa.Array:
    is_foreign = pa.types.is_null(array.type) or pa.types.is_time(array.type)
    return array.cast(pa.string()) if is_foreign else array


def read_pandas(data: pd.DataFrame, engine: SparkEngine) -> tuple[DataFrame, list[str]]:
    """Return a frame's columns, followed by its named index, and their names."""
    columns = list(data.items())
    levels = [name for name in data.index.names if name is not None and name not in data.columns]
    columns += [(name, data.index.get_level_values(name)) for name in levels]
    arrays = {f"c{index}": _storable(series) for index, (_, series) in enumerate(columns)}
    file = engine.work.save_table(pa.table(arrays).to_reader())
    return engine.read_files([file]), [str(name) for name, _ in columns]


def from_pandas(column: pd.Series | pd.Index) -> pa.Array:
    """Return a column in Arrow; as text, if it holds mixed objects, periods and such."""
    try:
        array = pa.array(column)
    except (pa.ArrowException, TypeError, OverflowError):
        array = None
    if array is None or isinstance(array.type, pa.BaseExtensionType):
        array = pa.array(column.astype("string"))
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _storable(column: pd.Series | pd.Index) -> pa.Array:
    array = _for_spark(from_pandas(column))
    try:
        from_arrow_schema(pa.schema({"known to Spark": array.type}))
        pq.ParquetWriter(pa.MockOutputStream(), pa.schema({"storable": array.type})).close()
    except (pa.ArrowException, TypeError):
        return pa.array(column.astype("string"))
    return array
