"""From a block of rows or of graphs on shared nodes to their flattened cores, and back to edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from latentspark.engine.matrix import Values
from latentspark.engine.workspace import Arrays
from latentspark.tensors.projection import Edges, contribute, project


def kronecker(factors: Sequence[Any]) -> np.ndarray:
    """Return the one factor that does to flattened modes what each of these does to its own."""
    return reduce(np.kron, [np.ones((1, 1)), *factors])


class Encoder(Protocol):
    @property
    def rows_at_once(self) -> int: ...

    def encode(self, block: Any, rows: np.ndarray) -> np.ndarray:
        """Return the (len(rows), n_features) cores of some of a block's graphs."""

    def attribute(self, block: Any, rows: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Return each edge's part of <slopes, cores>, for consecutive graphs."""


@dataclass(frozen=True)
class RowEncoder:
    """Rows of a matrix, less their (p,) center, on (p, rank) loadings. A gap is the center."""

    loadings: np.ndarray
    center: np.ndarray
    offset: np.ndarray
    rows_at_once: int = 50_000

    def encode(self, block: Values, rows: np.ndarray) -> np.ndarray:
        values = block[rows]
        if not sparse.issparse(values):
            return np.nan_to_num(values - self.center) @ self.loadings - self.offset
        values.data = np.where(np.isnan(values.data), self.center[values.indices], values.data)
        return values @ self.loadings - self.center @ self.loadings - self.offset

    def attribute(self, block: Values, rows: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        return np.empty(0)


@dataclass(frozen=True)
class GraphEncoder:
    """Graphs on (n_nodes, rank) factors of their two ends, and on those of any further modes."""

    left: np.ndarray
    right: np.ndarray
    further: Sequence[np.ndarray]
    directed: bool

    @cached_property
    def _layers(self) -> np.ndarray:
        return kronecker(self.further)

    @cached_property
    def _ends(self) -> list[np.ndarray]:
        return [np.ascontiguousarray(end, float) for end in (self.left, self.right)]

    @property
    def rows_at_once(self) -> int:
        return max(1, 4_000_000 // (self.left.shape[1] ** 2 * max(self._layers.shape)))

    def encode(self, block: Arrays, rows: np.ndarray) -> np.ndarray:
        left, right = self._ends
        cores = project(Edges.of(block), rows, left, right, len(self._layers))
        cores = cores if self.directed else cores + cores.mT
        features = cores.transpose(0, 2, 3, 1) @ self._layers
        return features.reshape(len(rows), np.prod(features.shape[1:]))

    def attribute(self, block: Arrays, rows: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        rank = self.left.shape[1]
        slopes = (slopes.reshape(len(rows), rank, rank, -1) @ self._layers.T).transpose(0, 3, 1, 2)
        slopes = np.ascontiguousarray(slopes if self.directed else slopes + slopes.mT)
        left, right = self._ends
        return contribute(Edges.of(block), rows[0], left, right, slopes)


def encode_chosen(encoder: Encoder, block: Any, is_chosen: np.ndarray) -> np.ndarray:
    """Return the cores of the rows at which a mask is true."""
    rows = np.flatnonzero(is_chosen)
    parts = np.array_split(rows, len(rows) // encoder.rows_at_once + 1)
    return np.concatenate([encoder.encode(block, part) for part in parts])
