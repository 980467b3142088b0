"""The one reader: any file, catalog table or DataFrame, as a Spark DataFrame and its names."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as sql

from latentspark.engine.locations import spark_path
from latentspark.engine.session import require_delta
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io.columnar import read_pandas, read_parquet
from latentspark.io.files import Files, is_delta, is_here, is_in_catalog, list_files
from latentspark.io.spelling import find_name
from latentspark.io.text import convert_text, fits_the_driver, open_texts, separator
from latentspark.options import TextOptions, flag, public_address

SAMPLE = 1000  # rows from which a column's spelling is judged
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
    n_dropped
        Broken lines that are already gone, at the user's wish.
    """

    source: str
    frame: DataFrame
    names: list[str]
    sep: str | None = None
    n_dropped: int = 0

    def column(self, index: int) -> Column:
        return sql.col(f"c{index}")

    def sample(self, index: int) -> list[str]:
        """Return a column's values in the first rows, as text, but for the blank ones."""
        return [value for row in self._head if (value := (row[index] or "").strip())]

    @cached_property
    def _head(self) -> list[Row]:
        texts = [self.column(index).try_cast("string") for index in range(len(self.names))]
        return self.frame.select(texts).head(SAMPLE)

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
        elif self.sep and any(re.fullmatch(r"[\d.:/ -]+", known) for known in self.names):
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
    data: Any, engine: SparkEngine, options: TextOptions, known: Collection[str] = ()
) -> Table:
    """Read a path, a catalog table's name, a Spark or pandas DataFrame, or a GraphFrame's edges.

    `known` holds, in lower case, the column names by which a header can be told from a title.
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
        if not fits_the_driver(files):
            return _read_regular_text(files, spark, options)
        return _read_text(files, engine, options, known)


def empty(source: str) -> InputError:
    return InputError(f"{source} is empty: it has no rows. Check the export that wrote it.")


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
    files: Files, engine: SparkEngine, options: TextOptions, known: Collection[str]
) -> Table:
    parts = []
    for name, stream in open_texts(files, engine.spark):
        if part := convert_text(name, stream, options, known, engine.work):
            parts.append(part)
            if part.names != parts[0].names:
                raise InputError(
                    f"{name} has other columns than the files before it. Give files with one "
                    "header, or --no-header if they have none."
                )
    if not parts:
        raise empty(files.source)
    frame = engine.read_files([part.file for part in parts])
    n_dropped = sum(part.n_dropped for part in parts)
    return _table(files.source, frame, parts[0].names, sep=parts[0].sep, n_dropped=n_dropped)


def _read_regular_text(files: Files, spark: SparkSession, options: TextOptions) -> Table:
    """Let the executors read text that is too large for the driver, with no guessing."""
    sep = separator(options) or ("\t" if ".tsv" in next(iter(files.sizes)).lower() else ",")
    reader = spark.read.options(
        sep=sep, header=not options.no_header, encoding=options.encoding, escape='"'
    )
    layout = reader.csv(files.for_spark()).schema
    names = [str(index + 1) for index in range(len(layout))] if options.no_header else None
    # Without pruning, a row is checked whole; without enforcing, so is each file's header.
    reader = reader.options(columnPruning=False, enforceSchema=len(set(layout.names)) < len(layout))
    frame = reader.schema(layout.add(_BROKEN, "string")).csv(files.for_spark())
    return _table(files.source, frame, names, sep=sep)
