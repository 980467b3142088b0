"""The one reader: any file, catalog table or DataFrame, as a Spark DataFrame and its names."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StringType, StructField, StructType

from latentspark.engine.locations import spark_path
from latentspark.engine.matrix import distinct_names
from latentspark.engine.session import require_delta
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError, public_address
from latentspark.io import cells
from latentspark.io.columnar import read_pandas, read_parquet
from latentspark.io.conversion import save_text
from latentspark.io.delimited import open_delimited
from latentspark.io.files import Files, empty, is_delta, is_here, is_in_catalog, list_files
from latentspark.io.header import Expected
from latentspark.io.spelling import find_name
from latentspark.io.text import fits_the_driver
from latentspark.options import TextOptions, flag

SAMPLE = 1000  # rows from which a column's spelling is judged
MOST_FIELDS = 5000  # of text that is to become a DataFrame
FRAME = "The DataFrame"
_BROKEN = "_corrupt_record"
_UNREADABLE = re.compile(
    r"(?:\[(?:FAILED_READ_FILE|CANNOT_READ_FILE|CANNOT_MERGE|PARQUET_|UNABLE_TO_INFER|DELTA_|"
    r"COLUMN_ALREADY_EXISTS)[\w.]*\]|No FileSystem for scheme|Class \S+FileSystem not found).*"
)


@dataclass(frozen=True)
class Table:
    """A user's table. The frame's columns are c0, c1, ..., since a user's names may be anything.

    Attributes
    ----------
    frame
        It also has a column `broken`: null, or the text of a line that is not a row.
    sep
        The field separator, if the table was text.
    dropped
        The lines that are already gone, by reason.
    start
        The first rows, if the driver has seen them, and all of them if `is_small`.
    typed
        For a column of text that is all plain numbers, or all ISO times, which of the two.
    """

    source: str
    frame: DataFrame
    names: list[str]
    sep: str | None = None
    has_header: bool = True
    dropped: Counter[str] = field(default_factory=Counter)
    start: pa.RecordBatch | None = None
    is_small: bool = False
    typed: dict[int, str] = field(default_factory=dict)

    def column(self, index: int) -> Column:
        return sql.col(f"c{index}")

    def as_typed(self, index: int, noun: str) -> Column | None:
        """Return a column of text as "number" or as "time", if it has been read as that already."""
        return sql.col(f"{noun}{index}") if self.typed.get(index) == noun else None

    def head(self, index: int) -> pa.Array:
        """Return a column's values in the first rows, as text."""
        return self._head[index]

    def sample(self, index: int) -> list[str]:
        """Return some of the first values of a column, but for the blank ones."""
        return cells.texts(self.head(index)[:SAMPLE]).drop_null().to_pylist()

    @cached_property
    def _head(self) -> list[pa.Array]:
        if self.start is not None:
            return self.start.columns
        places = range(len(self.names))
        rows = self.frame.selectExpr([f"try_cast(c{at} as string)" for at in places]).head(SAMPLE)
        return [pa.array([row[at] for row in rows], pa.string()) for at in places]

    def find(self, name: str) -> int | None:
        """Return the place of a column, whatever its letter case and padding."""
        return find_name(self.names, name)

    def require(self, name: str, option: str) -> int:
        """Return the place of a column, or say which option would name it."""
        if (index := self.find(name)) is not None:
            return index
        shown = ", ".join(known[:60] for known in self.names[:30])
        remedy = f"Name the column with {flag(option)}"
        if self.sep and len(self.names) == 1:
            remedy = "Its fields were not split: give --sep, or look for a stray quote"
        elif self.sep and self.has_header:
            remedy += ", or give --no-header if the first line is data"
        raise InputError(
            f"{self.source} has no column {name!r}. Its columns are: {shown}. {remedy}."
        )


def _table(source: str, frame: DataFrame, names: list[str] | None = None, **facts: Any) -> Table:
    """Rename a frame's columns by position."""
    found = [name for name in frame.columns if name != _BROKEN]
    places = iter(range(len(found)))
    frame = frame.toDF(*("broken" if n == _BROKEN else f"c{next(places)}" for n in frame.columns))
    if "broken" not in frame.columns:
        frame = frame.withColumn("broken", sql.lit(None).cast("string"))
    return Table(public_address(source), frame, names or found, **facts)


def session_of(data: Any) -> SparkSession | None:
    """Return the session that a DataFrame or a GraphFrame belongs to."""
    frame = _edges_of(data)
    return frame.sparkSession if isinstance(frame, DataFrame) else None


def _edges_of(data: Any) -> Any:
    return data.edges if type(data).__module__.startswith("graphframes") else data


def read_table(
    data: Any,
    engine: SparkEngine,
    options: TextOptions,
    known: Collection[str] | Expected = (),
) -> Table:
    """Read a path, a catalog table's name, a Spark or pandas DataFrame, or a GraphFrame's edges.

    `known` says what a text is expected to hold, or only the usual names of its columns.
    """
    if isinstance(data := _edges_of(data), DataFrame):
        if data.isStreaming:
            raise InputError("A streaming DataFrame has no end. Read its source as a batch.")
        return _table(FRAME, data)
    if isinstance(data, pd.DataFrame):
        if data.empty:
            raise empty(FRAME)
        return _table(FRAME, *read_pandas(data, engine))
    if not isinstance(data, str | os.PathLike):
        raise InputError(
            f"Cannot read a {type(data).__name__}. Give a path, a table's name, a Spark or pandas "
            "DataFrame, or a GraphFrame."
        )
    source, spark = os.fspath(data), engine.spark
    with reading(source):
        if is_in_catalog(spark, source):
            return _table(source, spark.table(source))
        if is_delta(spark, source):
            require_delta(spark)
            path = spark_path(source) if is_here(source) else source
            return _table(source, spark.read.format("delta").load(path))
        files = list_files(spark, source)
        if files.kind == "parquet":
            return _table(source, read_parquet(files, engine))
        if files.kind == "json":
            return _read_json(files, spark, options)
        if files.kind == "text" and not fits_the_driver(files):
            return _read_regular_text(files, spark, options)
        expected = known if isinstance(known, Expected) else Expected(known)
        return _read_text(files, engine, options, expected)


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Turn Spark's complaints about a user's files into one message."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot read {source}: {error}. Check its links and permissions."
        ) from None
    except Exception as error:
        if isinstance(error, InputError) or not (cause := _UNREADABLE.search(str(error))):
            raise
        raise InputError(
            f"Cannot read {source}: {cause[0][:300]} Check that its files are whole and alike, "
            "and that Spark has the connector for their file system."
        ) from None


def _read_json(files: Files, spark: SparkSession, options: TextOptions) -> Table:
    # Only when it is left to itself does Spark pass over a byte-order mark.
    encoding = None if options.encoding == TextOptions.encoding else options.encoding
    frame = spark.read.json(files.for_spark(), primitivesAsString=True, encoding=encoding)
    if set(frame.columns) <= {_BROKEN}:
        raise InputError(
            f"No line of {files.source} is a JSON object. Save it as JSON Lines, one object a "
            "line, and in UTF-8."
        )
    return _table(files.source, frame)


def _read_text(
    files: Files, engine: SparkEngine, options: TextOptions, expected: Expected
) -> Table:
    """Convert text to Parquet, once, and keep its first rows for judging their spelling."""
    text, dropped = open_delimited(files, engine, options, expected), Counter[str]()
    source = public_address(files.source)
    if len(text.names) > MOST_FIELDS:
        raise InputError(
            f"{source} has {len(text.names):,} columns, and a table of edges or transfers may have "
            f"{MOST_FIELDS:,}. Give it a row for each edge."
        )
    copy = save_text(text, engine.work, dropped)
    # With its schema given, Spark need not start a job to find it.
    reader = engine.spark.read.schema(from_arrow_schema(copy.schema, prefer_timestamp_ntz=True))
    frame = reader.parquet(spark_path(copy.file, to_read=True))
    return Table(
        source,
        frame.selectExpr("*", "string(null) as broken"),
        [
            new if old else old
            for old, new in zip(text.names, distinct_names(text.names, "_"), strict=True)
        ],
        text.dialect.sep,
        text.dialect.has_header,
        dropped,
        copy.start,
        copy.is_small,
        copy.typed,
    )


def _read_regular_text(files: Files, spark: SparkSession, options: TextOptions) -> Table:
    """Let the executors read text that is too large for the driver, with no guessing."""
    sep = options.separator or ("\t" if ".tsv" in next(iter(files.sizes)).lower() else ",")
    reader = spark.read.options(
        sep=sep, header=not options.no_header, encoding=options.encoding, escape='"'
    )
    found = reader.csv(files.for_spark()).columns
    names = [str(index + 1) for index in range(len(found))] if options.no_header else None
    # Without pruning, a row is checked whole; without enforcing, so is each file's header.
    reader = reader.options(columnPruning=False, enforceSchema=len(set(found)) < len(found))
    layout = StructType([StructField(name, StringType()) for name in (*found, _BROKEN)])
    frame = reader.schema(layout).csv(files.for_spark())
    table = _table(files.source, frame, names, sep=sep, has_header=not options.no_header)
    # Spark puts the replacement character for bytes that are not valid, which would merge ids.
    row = sql.concat_ws(sep, *map(table.column, range(len(found))))
    broken = sql.coalesce("broken", sql.when(row.contains("\ufffd"), row))
    return replace(table, frame=table.frame.withColumn("broken", broken))
