"""Blocks of rows from values that come in another order: as loose entries, or by column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from scipy import sparse

from latentspark.engine.matrix import Matrix, RowBlock, block_ranges, save_rows
from latentspark.engine.partitioned import engine_for
from latentspark.engine.passes import Engine, split
from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError


@dataclass(frozen=True)
class Entries:
    """Some entries of a sparse array, sorted by row: a file for each axis, and one of values."""

    files: tuple[str, ...]
    count: int


def save_entries(work: Workspace, rows: np.ndarray, *rest: np.ndarray) -> Entries:
    """Save entries, given their rows, their places along any other axes, and their values."""
    arrays = [*(places.astype(np.int32) for places in (rows, *rest[:-1])), rest[-1]]
    if np.any(rows[1:] < rows[:-1]):
        order = np.argsort(arrays[0], kind="stable")
        arrays = [array[order] for array in arrays]
    return Entries(tuple(map(work.save_array, arrays)), len(rows))


def gather_entries(work: Workspace, entries: Sequence[Entries], wanted: range) -> list[np.ndarray]:
    """Return the arrays of the entries in a range of rows, with those counted from its start."""
    pieces: list[list[np.ndarray]] = []
    for part in entries:
        limits = np.array([wanted.start, wanted.stop], np.int32)
        start, stop = np.searchsorted(work.map_array(part.files[0]), limits)
        if stop > start or not pieces:
            rows, *rest = (work.map_array(file)[start:stop] for file in part.files)
            pieces.append([rows - wanted.start, *rest])
    return [np.concatenate(arrays) for arrays in zip(*pieces, strict=True)]


def from_entries(
    engine: Engine, entries: Sequence[Entries], samples: pa.Array, symbols: list[str], source: str
) -> Matrix:
    """Gather entries, of which no two may share a place, into a sparse matrix."""
    count = sum(part.count for part in entries)
    gather = partial(_gather, engine.work, entries, len(symbols))
    blocks = engine_for(engine, count).map_in_shares(gather, block_ranges(len(samples), count))
    for block in blocks:
        if isinstance(block, tuple):
            raise InputError(
                f"{source} has several values of {symbols[block[1]]!r} for "
                f"{samples[block[0]].as_py()!r}. Keep one, or add them up first."
            )
    whole = [block for block in blocks if isinstance(block, RowBlock)]
    return Matrix(engine.work, whole, samples, symbols, source)


def _gather(
    work: Workspace, entries: Sequence[Entries], n_columns: int, wanted: range
) -> RowBlock | tuple[int, int]:
    """Return a block, or the place of an entry that is given twice."""
    rows, columns, values = gather_entries(work, entries, wanted) or [np.empty(0, np.int32)] * 3
    block = sparse.csr_array((values, (rows, columns)), (len(wanted), n_columns))
    if block.nnz < len(values):
        places, counts = np.unique(rows.astype(np.int64) * n_columns + columns, return_counts=True)
        return divmod(int(places[counts.argmax()]) + wanted.start * n_columns, n_columns)
    return save_rows(work, block)


def transpose(engine: Engine, matrix: Matrix) -> Matrix:
    """Swap samples and variables. The annotations are lost, and the ids may now repeat."""
    samples, symbols = pa.array(matrix.symbols, pa.large_string()), matrix.samples.to_pylist()
    if matrix.is_sparse:
        entries = matrix.map(engine, partial(_swapped, matrix.work), np.arange(len(symbols)))
        blocks = from_entries(engine, entries, samples, symbols, matrix.source).blocks
    else:
        turn = partial(_turned, matrix.work, matrix.blocks)
        ranges = block_ranges(len(samples), matrix.n_stored)
        blocks = engine_for(engine, matrix.n_stored).map_in_shares(turn, ranges)
    return replace(matrix, blocks=blocks, samples=samples, symbols=symbols, annotations={})


def _swapped(work: Workspace, values: sparse.csr_array, places: np.ndarray) -> Entries:
    entries = values.tocsc().tocoo()
    return save_entries(work, entries.col, places[entries.row], entries.data)


def _turned(work: Workspace, blocks: list[RowBlock], columns: range) -> RowBlock:
    pieces = [block.open(work)[:, columns.start : columns.stop] for block in blocks]
    return save_rows(work, np.concatenate(pieces).T)


def with_enough_blocks(engine: Engine, matrix: Matrix) -> Matrix:
    """Cut the blocks, if there are fewer than the partitions that were asked for."""
    n_parts = -(-(engine.partitions or 1) // len(matrix.blocks))
    if n_parts == 1:
        return matrix
    parts = engine.here().map(partial(_cut, matrix.work, n_parts), matrix.blocks)
    return replace(matrix, blocks=[block for some in parts for block in some])


def _cut(work: Workspace, n_parts: int, block: RowBlock) -> list[RowBlock]:
    values, parts = block.open(work), filter(len, split(block.shape[0], n_parts))
    return [save_rows(work, values[rows.start : rows.stop]) for rows in parts]
