"""Blocks: edges that have crossed from Spark's rows into arrays, once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.workspace import Arrays, Workspace
from latentspark.errors import InputError

type Column = Sequence[Any] | np.ndarray | pa.Array

BLOCK_ROWS = 2_500_000
ID_SAMPLES = 256
ID_ARRAYS = ("id_indptr", "id_bytes")


@dataclass(frozen=True)
class Block:
    """A saved block of edges, whose `src` and `dst` index its own sorted list of ids.

    Attributes
    ----------
    quantile_ids
        Ids that cut the block's edge ends into equal shares.
    extremes
        The least and greatest value of each column other than `src` and `dst`.
    idle
        Counts, by reason, of the rows that gave the block their ids but no edge.
    """

    file: str
    n_edges: int
    n_ids: int
    quantile_ids: list[str]
    extremes: dict[str, tuple[float, float]]
    idle: dict[str, int] = field(default_factory=dict)


def write_blocks(work: Workspace, batches: Iterable[pa.RecordBatch]) -> Iterator[Block]:
    """Save batches of text `src` and `dst`, and any numeric columns, as blocks.

    A text column `idle` may give the reason why a row names nodes, but is no edge.
    """
    return (_write_block(work, edges) for edges in in_blocks(batches))


def in_blocks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Gather batches into tables of about BLOCK_ROWS rows."""
    return map(pa.Table.from_batches, gathered(batches, len, BLOCK_ROWS))


def gathered[Part](
    parts: Iterable[Part], size: Callable[[Part], int], least: int
) -> Iterator[list[Part]]:
    """Group parts, so that each group but the last is of at least some size, and none is empty."""
    group, total = [], 0
    for part in parts:
        group.append(part)
        if (total := total + size(part)) >= least:
            yield group
            group, total = [], 0
    if total:
        yield group


def as_micros(times: Column) -> pa.Array:
    """Count the microseconds since 1970 of timestamps, dates or ISO 8601 text. No zone is UTC."""
    if isinstance(times, np.ndarray) and times.dtype.kind == "M":
        times = times.astype("datetime64[us]")  # Arrow has no hours or minutes
    column = pa.array(times, from_pandas=True)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        raise InputError("The times are numbers. Convert them to timestamps first.")
    for zone in (None, "UTC"):  # text must have a zone throughout, or nowhere
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return column.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
    raise InputError("The times are not all spelled alike, in ISO 8601. Convert them first.")


def blocks_in_memory(work: Workspace, src: Column, dst: Column, **values: Column) -> list[Block]:
    """Save edges given as columns, but for those from a node to itself."""
    ends = {"src": pa.array(src).cast(pa.string()), "dst": pa.array(dst).cast(pa.string())}
    edges = pa.table(ends | values)
    if any(column.null_count for column in edges.columns):
        raise InputError("Some values are missing. Leave those rows out first.")
    edges = edges.filter(pc.not_equal(edges["src"], edges["dst"]))
    if not len(edges):
        raise InputError("No row joins two different ids.")
    return list(write_blocks(work, edges.to_batches(max_chunksize=100_000)))


def id_blocks(work: Workspace, ids: pa.Array) -> list[Block]:
    """Save ids as blocks with no edges, which make them nodes of a graph."""
    rows = pa.table({"src": ids, "dst": ids, "idle": pa.repeat("", len(ids))})
    return list(write_blocks(work, rows.to_batches(max_chunksize=100_000)))


def _write_block(work: Workspace, edges: pa.Table) -> Block:
    ids, codes = rank_ids([*edges["src"].chunks, *edges["dst"].chunks])
    ends = {"src": codes[: len(edges)], "dst": codes[len(edges) :]}
    edges, idle = edges.drop(["src", "dst"]), {}
    if "idle" in edges.column_names:
        counts = edges["idle"].drop_null().value_counts().to_pylist()
        idle = {entry["values"]: entry["counts"] for entry in counts}
        is_edge = edges["idle"].is_null().to_numpy()
        ends = {end: numbers[is_edge] for end, numbers in ends.items()}
        edges = edges.filter(is_edge).drop("idle")
    values = {name: edges[name].to_numpy() for name in edges.column_names}
    shares = np.linspace(0, len(codes), ID_SAMPLES + 2)[1:-1]
    quantiles = np.searchsorted(np.cumsum(np.bincount(codes)), shares)
    return Block(
        file=work.save({**pack_ids(ids), **ends, **values}),
        n_edges=len(ends["src"]),
        n_ids=len(ids),
        quantile_ids=ids.take(quantiles).to_pylist(),
        extremes={
            name: (array.min().item(), array.max().item()) if len(array) else (0, 0)
            for name, array in values.items()
        },
        idle=idle,
    )


def rank_ids(chunks: list[pa.Array]) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct ids in order, and the place there of every id in the chunks."""
    encoded = pa.concat_arrays([ids.cast(pa.large_string()) for ids in chunks]).dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return encoded.dictionary.take(order), places[encoded.indices.to_numpy()]


def pack_ids(ids: pa.Array) -> Arrays:
    """View a whole array of large strings as the arrays named in ID_ARRAYS."""
    _, indptr, text = ids.buffers()
    bounds = np.frombuffer(indptr, np.int64, len(ids) + 1)
    return {"id_indptr": bounds, "id_bytes": np.frombuffer(text, np.uint8, bounds[-1])}


def unpack_ids(arrays: Arrays) -> pa.Array:
    """View the arrays named in ID_ARRAYS as strings, without a copy."""
    indptr, text = (pa.py_buffer(arrays[name]) for name in ID_ARRAYS)
    return pa.LargeStringArray.from_buffers(len(arrays["id_indptr"]) - 1, indptr, text)
