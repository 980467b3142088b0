"""A row of numbers for each node, kept by shard, and averaged over neighbors one pass a hop."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from latentspark.engine.graphs import LayeredGraph
from latentspark.engine.passes import Engine
from latentspark.graph.adjacency import Lists
from latentspark.graph.kernels import kernel
from latentspark.graph.lanes import LANES, prefetch
from latentspark.graph.layers import Layer

_AHEAD = 8  # slots, by which the fetching of rows runs before their use


@dataclass(frozen=True)
class NodeRows:
    """An (n_nodes, width) float32 array, in one file for each of a graph's shards."""

    graph: LayeredGraph
    files: list[str]

    @classmethod
    def make(
        cls, engine: Engine, graph: LayeredGraph, function: Callable[[int], np.ndarray]
    ) -> "NodeRows":
        """Save `function(shard)` for each shard."""
        return cls(graph, engine.map(partial(_saved, graph, function), graph.shards))

    def own(self, shard: int) -> np.ndarray:
        return self.graph.work.map_array(self.files[shard])

    def take(self, nodes: np.ndarray) -> np.ndarray:
        """Return the rows of some nodes, of which there is at least one."""
        homes = np.searchsorted([part.stop for part in self.graph.ranges], nodes, side="right")
        rows = np.empty((len(nodes), self.own(homes[0]).shape[1]), np.float32)
        for shard in np.unique(homes):
            is_there = homes == shard
            rows[is_there] = self.own(shard)[nodes[is_there] - self.graph.ranges[shard].start]
        return rows

    def averaged(self, engine: Engine, layer: Layer, *, with_self: bool = False) -> "NodeRows":
        """Replace each row by the weighted mean of its neighbors'. A dead end keeps its own.

        `with_self` counts the node as one more neighbor, of its mean weight.
        """
        return self.make(engine, self.graph, partial(self._average, layer, with_self))

    def _average(self, layer: Layer, with_self: bool, shard: int) -> np.ndarray:
        lists, nodes = self.graph.own_lists(layer, shard), self.graph.ranges[shard]
        degrees = np.diff(lists.indptr)
        own_shares = 1 / (degrees + 1) if with_self else (degrees == 0).astype(float)
        strengths = self.graph.array(layer, "strength")[nodes.start : nodes.stop]
        scales = (1 - own_shares) / np.where(degrees > 0, strengths, 1)
        sums = self.own(shard) * own_shares[:, None].astype(np.float32)
        cursors = lists.indptr[:-1].copy()
        # Neighbors are added in ascending order, so the sums do not depend on the shards.
        for source, others in enumerate(self.graph.ranges):
            _add_neighbors(lists, scales, cursors, self.own(source), others.start, sums)
        return sums


def _saved(graph: LayeredGraph, function: Callable[[int], np.ndarray], shard: int) -> str:
    return graph.work.save_array(np.ascontiguousarray(function(shard), np.float32))


@kernel
def _add_neighbors(
    lists: Lists,
    scales: np.ndarray,
    cursors: np.ndarray,
    rows: np.ndarray,
    first: int,
    sums: np.ndarray,
) -> None:
    """Add to each node's sum the next of its neighbors, as far as `rows` has them."""
    for node in range(len(sums)):
        slot, end = cursors[node], lists.indptr[node + 1]
        while slot < end and lists.neighbors[slot] - first < len(rows):
            coming = lists.neighbors[min(slot + _AHEAD, end - 1)] - first
            for column in range(0, rows.shape[1] if coming < len(rows) else 0, LANES):
                prefetch(rows, coming, column)
            share = np.float32(scales[node] * (lists.weights[slot] if len(lists.weights) else 1.0))
            neighbor = lists.neighbors[slot] - first
            for column in range(rows.shape[1]):
                sums[node, column] += share * rows[neighbor, column]
            slot += 1
        cursors[node] = slot
