"""The one reader: any file, catalog table or DataFrame, as a Spark DataFrame and its names."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from latentspark.engine.locations import local_path, open_location, spark_path
from latentspark.engine.session import require_delta
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io.text import convert_text, separator
from latentspark.options import TextOptions, flag, public_address

# Text up to these sizes on disk passes through the driver, which works out its dialect.
MOST_LOCAL_TEXT = 4 * 2**30
MOST_REMOTE_TEXT = 128 * 2**20

FRAME = "The DataFrame"
_BROKEN = "_corrupt_record"
_KINDS = {"parquet": "parquet", "pq": "parquet", "json": "json", "jsonl": "json", "ndjson": "json"}
_KINDS |= dict.fromkeys(("csv", "tsv", "txt"), "text")
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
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

    def find(self, name: str) -> int | None:
        """Return the place of a column, whatever its letter case and padding."""
        if name in self.names:
            return self.names.index(name)
        folded = [known.strip().casefold() for known in self.names]
        return folded.index(key) if (key := name.strip().casefold()) in folded else None

    def require(self, name: str, option: str) -> int:
        """Return the place of a column, or say which option would name it."""
        if (index := self.find(name)) is not None:
            return index
        shown = ", ".join(known[:60] for known in self.names[:30])
        remedy = f"Name the column with {flag(option)}"
        if self.sep and any(re.fullmatch(r"[\d.:/ -]+", known) for known in self.names):
            remedy += ", or give --no-header if the first line is data"
        elif self.sep and len(self.names) == 1:
            remedy += ", or give --sep if the fields were not split"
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


def may_be_delta(data: Any) -> bool:
    """Say, before there is a session to ask, whether an input may need Delta."""
    if not isinstance(data, str | os.PathLike):
        return False
    path = local_path(os.fspath(data))
    return Path(path, "_delta_log").is_dir() if path else _kind(os.fspath(data)) is None


def read_table(
    data: Any, engine: SparkEngine, options: TextOptions, known: Collection[str] = ()
) -> Table:
    """Read a path, a catalog table's name, a Spark or pandas DataFrame, or a GraphFrame's edges.

    `known` holds, in lower case, the column names by which a header can be told from a title.
    """
    if isinstance(data := _edges_of(data), DataFrame):
        return _table(FRAME, data)
    if isinstance(data, pd.DataFrame):
        return _read_pandas(data, engine)
    if not isinstance(data, str | os.PathLike):
        raise InputError(
            f"Cannot read a {type(data).__name__}. Give a path, a table's name, a Spark or pandas "
            "DataFrame, or a GraphFrame."
        )
    source, spark = os.fspath(data), engine.spark
    path = local_path(source)
    is_here = path is not None and os.path.exists(path)
    if not is_here and _is_in_catalog(spark, source):
        return _table(source, spark.table(source))
    target = spark_path(source, to_read=True) if is_here else source
    with reading(source):
        if may_be_delta(source) if is_here else _has_delta_log(spark, source):
            require_delta(spark)
            return _table(source, spark.read.format("delta").load(spark_path(source)))
        sizes = _list_here(Path(path)) if path and is_here else _list_remote(spark, source)
        kinds = {_kind(file) or _kind(source) or _sniff_kind(file, is_here) for file in sizes}
        if not kinds:
            raise InputError(f"{source} is empty. Check the export that wrote it.")
        if len(kinds) > 1:
            raise InputError(f"{source} holds files of several formats. Give a folder of one kind.")
        if kinds == {"parquet"}:
            return _table(source, _read_parquet(spark, target, next(iter(sizes))))
        if kinds == {"json"}:
            return _table(source, spark.read.json(target, primitivesAsString=True))
        if sum(sizes.values()) > (MOST_LOCAL_TEXT if is_here else MOST_REMOTE_TEXT):
            return _read_regular_text(source, target, next(iter(sizes)), spark, options)
        if is_here:
            contents: list[tuple[str, Any]] = [(file, file) for file in sizes]
        else:
            files = spark.read.format("binaryFile").load(list(sizes)).collect()
            contents = [(file.path, pa.py_buffer(file.content)) for file in files]
        return _read_text(source, contents, engine, options, known)


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Turn Spark's complaints about a user's files into one message."""
    try:
        yield
    except PermissionError as error:
        raise InputError(f"Cannot read {source}: {error}. Check its permissions.") from None
    except Exception as error:
        if isinstance(error, InputError) or not (cause := _UNREADABLE.search(str(error))):
            raise
        raise InputError(
            f"Cannot read {source}: {cause[0][:300]} Check that its files are whole and alike, "
            "and that Spark has the connector for their file system."
        ) from None


def _kind(file: str) -> str | None:
    name, suffix = os.path.splitext(file.lower().rstrip("/"))
    return _KINDS.get((os.path.splitext(name)[1] if suffix in _CODECS else suffix)[1:])


def _sniff_kind(file: str, is_here: bool) -> str:
    """Tell Parquet from text, in a file whose name does not."""
    if not is_here:
        return "parquet"
    with open(file, "rb") as stream:
        magic = stream.read(4)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{file} is a workbook or an archive. Save the table as CSV or Parquet.")
    return "parquet" if magic == b"PAR1" else "text"


def _is_in_catalog(spark: SparkSession, source: str) -> bool:
    with suppress(AnalysisException):
        return "/" not in source and spark.catalog.tableExists(source)
    return False


def _has_delta_log(spark: SparkSession, source: str) -> bool:
    with suppress(AnalysisException):
        log = f"{source.rstrip('/')}/_delta_log/*.json"
        return _kind(source) is None and bool(
            spark.read.format("binaryFile").load(log).inputFiles()
        )
    return False


def _list_here(path: Path) -> dict[str, int]:
    """Return the sizes of the files with data. Spark's own, such as _SUCCESS, are passed over."""
    files = [
        file
        for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
        if not any(part[0] in "._" and "=" not in part for part in file.relative_to(path).parts)
    ]
    return {str(file): size for file in files if file.is_file() and (size := file.stat().st_size)}


def _list_remote(spark: SparkSession, source: str) -> dict[str, int]:
    try:
        files = spark.read.format("binaryFile").option("recursiveFileLookup", True).load(source)
    except AnalysisException as error:
        if error.getCondition() != "PATH_NOT_FOUND":
            raise
        raise InputError(f"There is no file, folder or table {source}. Check the name.") from None
    return dict(sorted(files.select("path", "length").collect()))


def _read_parquet(spark: SparkSession, target: str, example: str) -> DataFrame:
    """Read Parquet. Spark refuses nanosecond times, unless it is told that they are integers."""
    try:
        return spark.read.parquet(target)
    except AnalysisException as error:
        if "NANOS" not in str(error):
            raise
    system, path = open_location(example)
    schema = pq.read_schema(path, filesystem=system)
    nanos = [field for field in schema if getattr(field.type, "unit", None) == "ns"]
    for field in nanos:
        schema = schema.set(schema.get_field_index(field.name), field.with_type(pa.int64()))
    frame = spark.read.schema(from_arrow_schema(schema, prefer_timestamp_ntz=True)).parquet(target)
    for field in nanos:
        micros = sql.expr(f"`{field.name.replace('`', '``')}` div 1000")
        time = sql.timestamp_micros(micros)
        if getattr(field.type, "tz", None) is None:  # a wall-clock time, in no zone
            zone = sql.current_timezone()
            time = sql.convert_timezone(zone, sql.lit("UTC"), time.cast("timestamp_ntz"))
        frame = frame.withColumn(field.name, time)
    return frame


def _read_pandas(data: pd.DataFrame, engine: SparkEngine) -> Table:
    if any(name is not None and name not in data.columns for name in data.index.names):
        data = data.reset_index(allow_duplicates=True)
    if data.empty:
        raise InputError("The DataFrame is empty. Check the query that made it.")
    columns = {}
    for index in range(data.shape[1]):
        series = data.iloc[:, index]
        try:
            array = pa.array(series)
            from_arrow_schema(pa.schema({"spark_has_this_type": array.type}))
        except (pa.ArrowException, TypeError, OverflowError):  # mixed objects, periods and such
            array = pa.array(series.astype("string"))
        columns[f"c{index}"] = array.cast(pa.string()) if pa.types.is_null(array.type) else array
    file = engine.work.save_table(pa.table(columns).to_reader())
    return _table(FRAME, engine.read_files([file]), [str(name) for name in data.columns])


def _read_text(
    source: str,
    contents: Sequence[tuple[str, Any]],
    engine: SparkEngine,
    options: TextOptions,
    known: Collection[str],
) -> Table:
    parts = []
    for name, content in contents:
        with pa.input_stream(content, _CODECS.get(os.path.splitext(name.lower())[1])) as stream:
            shown = source if len(contents) == 1 else name
            if part := convert_text(shown, stream, options, known, engine.work):
                parts.append(part)
                if part.names != parts[0].names:
                    raise InputError(
                        f"{name} has other columns than the files before it. Give files with one "
                        "header, or --no-header if they have none."
                    )
    if not parts:
        raise InputError(f"{source} is empty. Check the export that wrote it.")
    frame = engine.read_files([part.file for part in parts])
    n_dropped = sum(part.n_dropped for part in parts)
    return _table(source, frame, parts[0].names, sep=parts[0].sep, n_dropped=n_dropped)


def _read_regular_text(
    source: str, target: str, example: str, spark: SparkSession, options: TextOptions
) -> Table:
    """Let the executors read text that is too large for the driver, with no guessing."""
    sep = separator(options) or ("\t" if ".tsv" in example.lower() else ",")
    reader = spark.read.options(
        sep=sep, header=not options.no_header, encoding=options.encoding, escape='"'
    )
    layout = reader.csv(target).schema
    names = [str(index + 1) for index in range(len(layout))] if options.no_header else None
    # Without pruning, a row is checked whole; without enforcing, so is each file's header.
    reader = reader.options(columnPruning=False, enforceSchema=len(set(layout.names)) < len(layout))
    return _table(source, reader.schema(layout.add(_BROKEN, "string")).csv(target), names, sep=sep)
