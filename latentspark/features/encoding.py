"""A matrix of nodes' attributes, made fit to average and to learn from.

Each column is squashed by asinh, on the scale of its own values, since amounts and counts have
long tails. A wide matrix that is mostly zeros, like one of words, then has its rows scaled to
length 1 and stays sparse. Any other has its columns standardized.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from latentspark.engine.graphs import places_of
from latentspark.engine.matrix import Matrix, RowBlock, Values, dense
from latentspark.engine.passes import Engine
from latentspark.engine.shards import ShardedGraph
from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError
from latentspark.graph.adjacency import offsets

_FEWEST_SPARSE_COLUMNS = 64
_MOST_SPARSE_SHARE = 0.1


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Scale each row to length 1, in place. A row of zeros stays so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows /= np.where(lengths > 0, lengths, 1)[:, None]
    return rows


@dataclass(frozen=True)
class Encoder:
    """Turns rows of a matrix into float32 rows whose length is about 1.

    Attributes
    ----------
    variables, scale : (n_variables,)
    center, spread : (n_variables,)
        Empty if the rows stay sparse.
    basis : (n_variables, width)
        The directions onto which the rows are projected. Empty if they are not.
    """

    variables: np.ndarray
    scale: np.ndarray
    center: np.ndarray
    spread: np.ndarray
    basis: np.ndarray

    @property
    def is_sparse(self) -> bool:
        return not (self.center.size or self.basis.size)

    @property
    def width(self) -> int:
        return self.basis.shape[1] if self.basis.size else len(self.variables)

    def __call__(self, values: Values) -> Values:
        if self.center.size:
            standard = (np.arcsinh(dense(values) / self.scale) - self.center) / self.spread
            rows = np.nan_to_num(standard).astype(np.float32)
        else:
            rows = sparse.csr_array(values, dtype=np.float64, copy=True)
            rows.data = np.nan_to_num(np.arcsinh(rows.data / self.scale[rows.indices]))
            lengths = np.sqrt(rows.power(2).sum(axis=1))
            rows.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(rows.indptr))
            rows = rows.astype(np.float32)
        return rows @ self.basis if self.basis.size else rows

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {f"encoder.{name}": array for name, array in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Encoder":
        return cls(**{name: arrays[f"encoder.{name}"] for name in cls.__annotations__})


def fit_encoder(engine: Engine, matrix: Matrix, most_columns: int | None = None) -> Encoder:
    """Fit an encoder, which keeps only the leading directions if there are too many columns."""
    n_rows, n_columns = matrix.shape
    n_filled, magnitudes = matrix.sum(engine, _magnitudes)
    scale = np.where(magnitudes > 0, magnitudes, 1) / np.maximum(n_filled, 1)
    nothing = np.empty(0)
    encoder = Encoder(np.array(matrix.variables, object), scale, nothing, nothing, nothing)
    is_full = n_filled.sum() > _MOST_SPARSE_SHARE * n_rows * n_columns
    if n_columns < _FEWEST_SPARSE_COLUMNS or is_full:
        counts, sums, squares = matrix.sum(engine, partial(_moments, scale))
        center = sums / np.maximum(counts, 1)
        variance = squares / np.maximum(counts, 1) - center**2
        spread = np.sqrt(np.where(variance > 1e-13, variance * n_columns, np.inf))
        encoder = replace(encoder, center=center, spread=spread)
    return narrowed(engine, matrix, encoder, most_columns or n_columns)


def narrowed(engine: Engine, matrix: Matrix, encoder: Encoder, most_columns: int) -> Encoder:
    """Have an encoder keep only the leading directions, if there are too many columns."""
    if (n_columns := matrix.shape[1]) <= most_columns:
        return encoder
    # Subspace iteration. Its start goes by the names, so that the columns' order does not matter.
    basis = np.empty((n_columns, most_columns))
    basis[np.argsort(encoder.variables)] = np.random.default_rng(0).standard_normal(basis.shape)
    for _ in range(3):
        image = matrix.sum(engine, partial(_gram_times, encoder, basis.astype(np.float32)))
        basis, triangle = np.linalg.qr(image)
        basis *= np.where(np.diag(triangle) < 0, -1, 1)
    return replace(encoder, basis=basis.astype(np.float32))


def _magnitudes(values: Values) -> tuple[np.ndarray, np.ndarray]:
    """Count and add up the magnitudes of each column's values, but for zeros and missing ones."""
    sizes = abs(values).astype(np.float64)
    np.nan_to_num(sizes.data if sparse.issparse(sizes) else sizes, copy=False)
    return (sizes > 0).sum(axis=0), sizes.sum(axis=0)


def _moments(scale: np.ndarray, values: Values) -> tuple[np.ndarray, ...]:
    squashed = np.arcsinh(dense(values) / scale)
    return (~np.isnan(squashed)).sum(axis=0), np.nansum(squashed, 0), np.nansum(squashed**2, 0)


def _gram_times(encoder: Encoder, basis: np.ndarray, values: Values) -> np.ndarray:
    rows = encoder(values)
    return (rows.T @ (rows @ basis)).astype(np.float64)


@dataclass(frozen=True)
class Attributes:
    """A matrix's encoded rows, by the numbers of a graph's nodes. A node with none gets zeros."""

    work: Workspace
    blocks: list[RowBlock]
    encoder: Encoder
    rows_file: str
    columns: np.ndarray | None  # the matrix's place for each of the encoder's variables, or -1

    def take(self, nodes: np.ndarray) -> Values:
        """Return the (len(nodes), width) rows of some nodes."""
        rows = self.work.map_array(self.rows_file)[nodes]
        bounds = offsets(np.array([block.shape[0] for block in self.blocks]))
        homes = np.searchsorted(bounds, rows, side="right") - 1
        shape = np.count_nonzero(rows < 0), self.encoder.width
        make_zeros = sparse.csr_array if self.encoder.is_sparse else np.zeros
        parts = [make_zeros(shape, dtype=np.float32)]
        for home in np.unique(homes[homes >= 0]):
            values = self.blocks[home].open(self.work)[rows[homes == home] - bounds[home]]
            if self.columns is not None:
                values = values[:, self.columns] * (self.columns >= 0)
            parts.append(self.encoder(values))
        stacked = sparse.vstack(parts, "csr") if self.encoder.is_sparse else np.vstack(parts)
        return stacked[np.argsort(np.argsort(homes, kind="stable"))]

    def of_shard(self, graph: ShardedGraph, shard: int) -> np.ndarray:
        rows = self.take(np.arange(graph.ranges[shard].start, graph.ranges[shard].stop))
        return rows.toarray() if sparse.issparse(rows) else rows


def attach(graph: ShardedGraph, matrix: Matrix, encoder: Encoder) -> Attributes:
    """Match a matrix's rows with a graph's nodes, and its columns with an encoder's variables."""
    place_of = {name: place for place, name in enumerate(matrix.variables)}
    columns = np.array([place_of.get(name, -1) for name in encoder.variables])
    # In a sparse matrix, a variable that no node has is simply not listed.
    if (columns < 0).all() or (encoder.center.size and (columns < 0).any()):
        raise InputError(
            f"{matrix.source} lacks {encoder.variables[columns.argmin()]!r}, which the model was "
            "trained with. Give --features the same columns as then."
        )
    is_same = np.array_equal(columns, np.arange(len(place_of)))
    rows_file = graph.work.save_array(places_of(graph.ids(), matrix.samples))
    return Attributes(graph.work, matrix.blocks, encoder, rows_file, None if is_same else columns)
