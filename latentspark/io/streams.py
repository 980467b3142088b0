"""Any table as streams of Arrow batches, with its id first. A wide file never meets the JVM."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as sql

from latentspark.engine.matrix import BLOCK_VALUES
from latentspark.engine.passes import split
from latentspark.engine.spark import Batches, SparkEngine
from latentspark.errors import InputError, public_address
from latentspark.io import cells
from latentspark.io.columnar import from_pandas, open_parquet, row_groups
from latentspark.io.delimited import open_delimited, read_lines
from latentspark.io.dialect import find_dialect
from latentspark.io.files import Files, empty, is_delta, is_in_catalog, list_files, unlike
from latentspark.io.header import Expected
from latentspark.io.json_lines import JsonLines
from latentspark.io.spelling import folded
from latentspark.io.tables import FRAME, Table, read_table, reading
from latentspark.io.text import decoding, fits_the_driver
from latentspark.options import TextOptions

# A reader is given one stream, and a counter for the rows that are left out of it.
Reader = Callable[[Batches, Counter[str]], Iterable[Any]]
Answer = tuple[list[Any], Counter[str]]

ID_NAMES = ("id", "sample", "sample_id", "cell", "cell_id", "barcode", "date", "graph", "node")
# Two of these in a line make it the header, whatever stands above.
USUAL_NAMES = (
    *(*ID_NAMES, "src", "dst", "weight", "variable", "feature", "gene", "value"),
    *("group", "label", "split", "kind", "set", "currency", "rate"),
)
HEAD = 200  # rows from which the columns are judged
MOST_COLUMNS = 500_000
_MOST_SPARK_COLUMNS = 1000
_MOST_PARQUET_HERE = 2**26  # bytes that the driver reads sooner than a Spark round would


@dataclass(frozen=True)
class Streams:
    """A table, not yet read.

    Attributes
    ----------
    head
        The first rows of the first two columns and of those that are not typed as numbers.
    each
        Returns a reader's answer on each stream, in the order of the rows.
    order
        The columns' places with the id first. Those that only number the rows are left out.
    sep
        The field separator, if the table was text.
    """

    source: str
    names: list[str]
    head: dict[int, pa.Array]
    each: Callable[[Reader], list[Answer]]
    order: list[int]
    sep: str | None = None

    def run(self, reader: Reader) -> Answer:
        """Return all that a reader yields, in the order of the rows, and the rows left out."""
        answers = self.each(reader)
        dropped = sum((counts for _, counts in answers), Counter[str]())
        return [part for parts, _ in answers for part in parts], dropped

    def decimal_mark(self, places: Iterable[int | None], options: TextOptions) -> str:
        """Return the decimal mark of some columns."""
        columns = [self.head[place] for place in places if place in self.head]
        return options.decimal or cells.decimal_mark(columns, self.sep, self.source)


def open_streams(
    data: Any, engine: SparkEngine, options: TextOptions, expected: Expected | None = None
) -> Streams:
    """Open a path, a catalog table's name, or a Spark or pandas DataFrame."""
    if isinstance(data, pd.DataFrame):
        streams = _of_pandas(data)
    elif isinstance(data, str | os.PathLike):
        with reading(source := os.fspath(data)):
            streams = _of_path(source, engine, options, expected or Expected(USUAL_NAMES))
    else:
        streams = _of_spark(read_table(data, engine, options), engine)
    if not streams.head or not len(streams.head[0]):
        raise empty(streams.source)
    if len(streams.names) > MOST_COLUMNS:
        raise InputError(
            f"{streams.source} has {len(streams.names):,} columns, and the limit is "
            f"{MOST_COLUMNS:,}. Save it the other way round, or as sample, variable and value."
        )
    if streams.sep:  # a margin at the left, or a separator at the end of each line
        unnamed = (at for at in streams.order if not streams.names[at])
        unused = {at for at in unnamed if not cells.texts(streams.head[at]).drop_null()}
        streams = replace(streams, order=[at for at in streams.order if at not in unused])
    return replace(streams, order=streams.order[_starts_with_row_numbers(streams) :])


def _of_path(source: str, engine: SparkEngine, options: TextOptions, expected: Expected) -> Streams:
    spark = engine.spark
    if is_in_catalog(spark, source) or is_delta(spark, source):
        return _of_spark(read_table(source, engine, options), engine)
    if not (files := list_files(spark, source)).sizes:
        raise empty(source)
    if files.kind == "workbook" or (files.kind == "text" and fits_the_driver(files)):
        return _of_text(files, engine, options, expected)
    if files.kind != "parquet":
        return _of_lines(files, engine, options, expected)
    # Elsewhere Spark may have credentials that pyarrow lacks, so it is preferred if it can cope.
    if not files.is_here and len(spark.read.parquet(source).columns) <= _MOST_SPARK_COLUMNS:
        return _of_spark(read_table(source, engine, options), engine)
    return _of_parquet(files, engine)


def _read(reader: Reader, batches: Batches, dropped: Counter[str] | None = None) -> Answer:
    dropped = Counter() if dropped is None else dropped
    return list(reader(filter(len, batches), dropped)), dropped


def _head_of(batches: Batches) -> dict[int, pa.Array]:
    first = next(filter(len, batches), None)
    return {} if first is None else dict(enumerate(first.slice(0, HEAD).columns))


def _batch_rows(n_columns: int) -> int:
    return max(1, BLOCK_VALUES // max(n_columns, 4))


def _of_pandas(data: pd.DataFrame) -> Streams:
    if data.empty:
        raise empty(FRAME)
    levels = [data.index.get_level_values(level) for level in range(data.index.nlevels)]
    columns = [*(column for _, column in data.items()), *levels]
    names = ["" if column.name is None else str(column.name) for column in columns]
    table = pa.table([from_pandas(column) for column in columns], names)
    batches = table.combine_chunks().to_batches(_batch_rows(len(names)))
    head = _head_of(iter(batches))
    order = _index_first(names, head, range(len(data.columns), len(names)))
    return Streams(FRAME, names, head, lambda reader: [_read(reader, iter(batches))], order)


def _index_first(names: list[str], head: dict[int, pa.Array], index: Sequence[int]) -> list[int]:
    """Order the columns of a pandas frame, whose index may hold its ids or only row numbers."""
    rest = [place for place in range(len(names)) if place not in index]
    if not head or not index or not rest:
        return [*index, *rest]
    is_plain = not names[index[0]] and pa.types.is_integer(head[index[0]].type)
    first = head[rest[0]]
    name, may_be_ids = names[rest[0]].lower(), len(first.unique()) == len(first) or len(rest) < 4
    are_numbered = pa.types.is_integer(first.type) and may_be_ids and not name.isdigit()
    has_ids = name in (*ID_NAMES, "src") or are_numbered or not cells.is_number(first.type)
    return rest if is_plain and has_ids else [*index, *rest]


def _starts_with_row_numbers(streams: Streams) -> bool:
    """Recognize the nameless column that pandas and R put before the ids."""
    if len(streams.order) < 3 or not streams.sep or streams.names[0] not in ("", "Unnamed: 0"):
        return False
    first, second = streams.head[0], streams.head[1]
    is_text = not any(cells.hold_numbers([second], mark)[0] for mark in ".,")
    are_ids = is_text and len(second.unique()) == len(second)
    is_named = folded(streams.names[1]) in ID_NAMES
    return bool(pc.all(pc.utf8_is_digit(first)).as_py() and (is_named or are_ids))


def _of_spark(table: Table, engine: SparkEngine) -> Streams:
    frame = table.frame.drop("broken")
    if vectors := [f.name for f in frame.schema if f.dataType.typeName() == "vectorudt"]:
        from pyspark.ml.functions import vector_to_array

        frame = frame.withColumns({name: vector_to_array(sql.col(name)) for name in vectors})
    with reading(table.source):
        head = _head_of(iter(frame.limit(HEAD).toArrow().combine_chunks().to_batches()))

    def run(reader: Reader) -> list[Answer]:
        with reading(table.source):
            return engine.map_rows(frame, partial(_read, reader))

    return Streams(table.source, table.names, head, run, list(range(len(table.names))))


def _of_text(
    files: Files, engine: SparkEngine, options: TextOptions, expected: Expected
) -> Streams:
    text = open_delimited(files, engine, options, expected)

    def run(reader: Reader) -> list[Answer]:
        return [_read(reader, text.batches(dropped := Counter[str]()), dropped)]

    head, order = _head_of(text.batches(Counter())), list(range(len(text.names)))
    return Streams(public_address(files.source), text.names, head, run, order, text.dialect.sep)


def _of_lines(
    files: Files, engine: SparkEngine, options: TextOptions, expected: Expected
) -> Streams:
    """Let the executors parse JSON Lines, or regular text that is too large for the driver."""
    source = public_address(files.source)
    if keys := list(files.partition(next(iter(files.sizes)))):
        raise InputError(
            f"{source} has the column {keys[0]!r} in its folders' names, which this job cannot "
            "read from JSON Lines or very large text. Save it as Parquet."
        )
    lines = engine.spark.read.text(files.for_spark()).select(sql.col("value").cast("binary"))
    decode = partial(_decoded, source, options.encoding)
    first = decode([row.value for row in lines.head(HEAD)])
    parse: Callable[[list[str], Counter[str]], Batches]
    if files.kind == "json":
        objects = JsonLines.of(source, first)
        names, sep, parse = objects.names, None, objects.read_lines
    elif dialect := find_dialect(source, [f"{line}\n" for line in first[:12]], options, expected):
        names, sep = dialect.names, dialect.sep
        above, first = first[: dialect.n_above], first[dialect.n_above :]
        parse = partial(read_lines, source, dialect, options.drop_bad_rows)
        decode = partial(decode, without=above)
    else:
        raise empty(source)
    head = _head_of(parse(first, Counter())) if names else {}

    def run(reader: Reader) -> list[Answer]:
        with reading(source):
            return engine.map_rows(lines, partial(_read_lines, decode, parse, reader))

    return Streams(source, names, head, run, list(range(len(names))), sep)


def _decoded(
    source: str, encoding: str, lines: list[bytes], without: Sequence[str] = ()
) -> list[str]:
    with decoding(source, encoding):
        texts = [line.decode(encoding) for line in lines]
    return [text for text in texts if text not in without]


def _read_lines(
    decode: Callable[[list[bytes]], list[str]],
    parse: Callable[[list[str], Counter[str]], Batches],
    reader: Reader,
    lines: Batches,
) -> Answer:
    dropped: Counter[str] = Counter()
    parsed = (parse(decode(batch[0].to_pylist()), dropped) for batch in lines)
    return _read(reader, (batch for batches in parsed for batch in batches), dropped)


def _of_parquet(files: Files, engine: SparkEngine) -> Streams:
    source = public_address(files.source)
    groups: list[tuple[str, int]] = []
    schemas = []
    for file in files.sizes:
        with open_parquet(file) as opened:
            schemas.append(opened.schema_arrow)
            sizes = (opened.metadata.row_group(n).num_rows for n in range(opened.num_row_groups))
            groups += [(file, number) for number, size in enumerate(sizes) if size]
        if sorted(schemas[-1].names) != sorted(schemas[0].names):
            raise unlike(file)
    if not groups:
        raise empty(source)
    schema, partition = schemas[0], files.partition(groups[0][0])
    stored = schema.names
    indexes = [n for n in (schema.pandas_metadata or {}).get("index_columns", []) if n in stored]
    judged = [
        place
        for place, field in enumerate(schema)
        if place < 2 or field.name in indexes or not cells.is_number(field.type)
    ]
    with open_parquet(groups[0][0]) as opened:
        wanted = [stored[place] for place in judged]
        first = next(opened.iter_batches(HEAD, [groups[0][1]], wanted))
    extra = [key for key in partition if key not in stored]
    head = {place: first[stored[place]] for place in judged}
    head |= {len(stored) + n: pa.repeat(partition[key], len(first)) for n, key in enumerate(extra)}
    names = [re.sub(r"^__index_level_\d+__$", "", name) for name in stored] + extra
    runner = engine.here() if sum(files.sizes.values()) <= _MOST_PARQUET_HERE else engine
    shares = split(len(groups), min(len(groups), runner.cores))

    def run(reader: Reader) -> list[Answer]:
        task = partial(_read_groups, files, stored + extra, reader)
        return runner.map(task, [groups[share.start : share.stop] for share in shares])

    order = _index_first(names, head, [stored.index(name) for name in indexes])
    return Streams(source, names, head, run, order)


def _read_groups(
    files: Files, names: list[str], reader: Reader, groups: list[tuple[str, int]]
) -> Answer:
    return _read(reader, row_groups(files, groups, names, _batch_rows(len(names))))
