"""A matrix with a row for each value: its sample, its variable, and the value."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.blocks import gathered
from latentspark.engine.keyed import Chunk, all_names, renumber, save_chunk
from latentspark.engine.matrix import BLOCK_VALUES, Matrix
from latentspark.engine.passes import Engine
from latentspark.engine.reshape import from_entries
from latentspark.engine.spark import Batches
from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError
from latentspark.io import cells
from latentspark.io.files import empty
from latentspark.io.spelling import find_name
from latentspark.io.streams import Streams
from latentspark.io.wide import not_a_number
from latentspark.options import MatrixOptions
from latentspark.units import listed

_ROLES = (
    ("sample", "id", "cell", "date", "graph"),
    ("variable", "feature", "gene", "ticker", "factor"),
    ("value", "count", "price", "score"),
)
_MOST_COLUMNS = 12  # a wider table that has those names is a wide one


def long_columns(streams: Streams) -> list[int] | None:
    """Return the places of the sample, the variable and the value, if the table has them."""
    if len(streams.names) > _MOST_COLUMNS:
        return None
    found = [[find_name(streams.names, name) for name in names] for names in _ROLES]
    roles = [[at for at in role if at is not None] for role in found]
    for fixed in zip(*(role[:2] for role in found[:2]), strict=True):  # the two usual spellings
        if None not in (places := [*fixed, found[2][0]]):
            return [at for at in places if at is not None]
    if not all(roles):
        return None
    for role in filter(lambda role: role[1:], roles):
        raise InputError(
            f"{streams.source} seems to have a row for each value, but "
            f"{listed([streams.names[at] for at in role])} could play the same part. Name the "
            "three columns sample, variable and value."
        )
    return [role[0] for role in roles]


def read_long(
    streams: Streams,
    places: list[int],
    engine: Engine,
    options: MatrixOptions,
    annotations: Collection[str],
) -> Matrix:
    """Read entries into a sparse matrix, whose samples and variables are in order of name."""
    decimal = streams.decimal_mark(places[2:], options)
    found = [find_name(streams.names, name) for name in annotations]
    asked = {streams.names[at]: at for at in found if at is not None}
    read = partial(_read_stream, engine.work, streams.source, places, asked, decimal)
    saved, dropped = streams.run(read)
    if not (chunks := [chunk for chunk, _ in saved]):
        raise empty(streams.source)
    samples, variables = (all_names(engine.work, chunks, place) for place in (0, 1))
    entries = renumber(engine, chunks, [samples, variables])
    ids, symbols = cells.without_point_zero(samples), variables.to_pylist()
    return replace(
        from_entries(engine, entries, ids, symbols, streams.source),
        annotations=_by_sample([labels for _, labels in saved], samples, streams.source),
        rows_dropped=dict(dropped),
    )


def _read_stream(
    work: Workspace,
    source: str,
    places: list[int],
    asked: dict[str, int],
    decimal: str,
    batches: Batches,
    dropped: Counter[str],
) -> Iterator[tuple[Chunk, pa.Table]]:
    def entries(batch: pa.RecordBatch) -> pa.RecordBatch:
        ids, names, written = (batch[at] for at in places)
        ids, names, values = cells.texts(ids), cells.texts(names), cells.numbers(written, decimal)
        kept = pc.and_(ids.is_valid(), names.is_valid()).to_numpy(False)
        for row in np.flatnonzero(np.isinf(values) & kept)[:1]:
            raise not_a_number(source, written[row], ids[row].as_py(), names[row].as_py())
        dropped["no id"] += int(np.sum(~kept & ~np.isnan(values)))
        columns = [
            ids,
            names,
            values.astype(float),
            *(cells.texts(batch[at]) for at in asked.values()),
        ]
        return pa.record_batch(columns, ["", "variable", "value", *asked]).filter(kept)

    for some in gathered(map(entries, batches), len, BLOCK_VALUES // 2):
        yield _save_chunk(work, pa.Table.from_batches(some))


def _save_chunk(work: Workspace, rows: pa.Table) -> tuple[Chunk, pa.Table]:
    """Save entries, and return their samples' annotations beside them."""
    labels = rows.select([0, *range(3, rows.num_columns)])
    chunk = save_chunk(work, [[rows[0]], [rows[1]]], rows[2].to_numpy())
    return chunk, _distinct(labels if labels.num_columns > 1 else labels.slice(0, 0))


def _distinct(rows: pa.Table) -> pa.Table:
    return rows.group_by(rows.column_names).aggregate([])


def _by_sample(parts: list[pa.Table], samples: pa.Array, source: str) -> dict[str, pa.Array]:
    labels = _distinct(pa.concat_tables(parts))
    if len(labels) > len(samples):
        raise InputError(
            f"In {source}, {' or '.join(labels.column_names[1:])} differs between the rows of one "
            "sample. Give each sample one value."
        )
    rows = pc.index_in(samples, labels[0].combine_chunks())
    return {name: labels[name].take(rows).combine_chunks() for name in labels.column_names[1:]}
