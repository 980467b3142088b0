"""Projections: the pairs of nodes that a meta-path joins, weighted by their number of paths.

A hub with d edges joins d^2 / 2 pairs, and says next to nothing about any of them. So the paths
are counted first, and if they are too many, those through the largest hubs are left out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
from scipy import sparse

from latentspark.engine.graphs import LayeredGraph
from latentspark.engine.passes import Engine
from latentspark.errors import InputError
from latentspark.features.structure import neighbor_sums
from latentspark.graph.adjacency import INWARD, OUTWARD, slot_owners
from latentspark.graph.layers import Layer, Route

FEWEST_PATHS = 40_000_000  # the budget is this, or PATHS_A_SLOT for each slot if that is more
PATHS_A_SLOT = 10
MOST_PATHS = 10**11  # even with --max-degree
_PATHS_AT_ONCE = 4_000_000
SCHEMA = pa.schema(
    {"src": pa.string(), "dst": pa.string(), "weight": pa.float64(), "type": pa.string()}
)


@dataclass(frozen=True)
class Projected:
    """A meta-path's Parquet work files, and the hubs of over `max_degree` edges that it avoids."""

    files: list[str]
    n_pairs: int
    n_hubs: int
    max_degree: int


@dataclass(frozen=True)
class Projection:
    """One meta-path. `backward` starts it from the dst of its first edges."""

    graph: LayeredGraph
    name: str
    route: Route
    backward: bool

    def run(self, engine: Engine, max_degree: int | None) -> Projected:
        ((limit, n_hubs, paths_file),) = engine.map(self._plan, [max_degree])
        written = engine.map(partial(self._write, limit, paths_file), self.graph.shards)
        return Projected([file for file, _ in written], sum(n for _, n in written), n_hubs, limit)

    def _fans(self) -> list[np.ndarray]:
        """Return, for each stop inside the route, the larger of each node's edges in and on."""
        pairs = (
            (self.graph.degrees(arrives.reversed()), self.graph.degrees(leaves))
            for arrives, leaves in pairwise(self.route)
        )
        return [np.maximum(back, on) * (np.minimum(back, on) > 0) for back, on in pairs]

    def _count_paths(self, fans: list[np.ndarray], limit: float) -> np.ndarray:
        counts = np.ones(self.graph.n_nodes)
        for layer, fan in zip(self.route[:0:-1], fans[::-1], strict=True):
            counts = neighbor_sums(self.graph.lists(layer), counts) * (fan <= limit)
        return neighbor_sums(self.graph.lists(self.route[0]), counts)

    def _plan(self, max_degree: int | None) -> tuple[int, int, str]:
        """Return the limit on degrees, the hubs over it, and a file of the paths from each node."""
        fans, roles = self._fans(), self.graph.array(self.route[0], "roles")
        starts = self._count_paths(fans, np.inf) > 0
        on_side = starts & (roles == (INWARD if self.backward else OUTWARD))
        if (roles != OUTWARD | INWARD).all() and on_side.any():  # a bipartite type has two sides
            starts = on_side
        for stop, fan in enumerate(fans):  # a start's own degree does not make it a hub
            fan *= self._reached(starts, stop)
        limit = max_degree or int(max(fan.max() for fan in fans))
        budget = max(FEWEST_PATHS, PATHS_A_SLOT * self.graph.n_slots[self.route[0]])
        while (paths := self._count_paths(fans, limit) * starts).sum() > budget and not max_degree:
            limit = int(max(fan[fan <= 0.8 * limit].max(initial=0) for fan in fans))
        if paths.sum() > MOST_PATHS:
            raise InputError(
                f"--metapath {self.name} has {paths.sum():.2g} paths at --max-degree {limit}, and "
                f"the limit is {MOST_PATHS:.0e}. Lower --max-degree, or leave it out."
            )
        n_hubs = int(np.count_nonzero(np.max(fans, axis=0) > limit))
        return limit, n_hubs, self.graph.work.save_array(paths)

    def _reached(self, starts: np.ndarray, stop: int) -> np.ndarray:
        for layer in self.route[: stop + 1]:
            starts = neighbor_sums(self.graph.lists(layer.reversed()), starts.astype(float)) > 0
        return starts

    def _matrix(self, layer: Layer) -> sparse.csr_array:
        indptr, neighbors, weights, *_ = self.graph.lists(layer, "weights")
        if len(neighbors) < 2**31:  # or SciPy would copy the neighbors to widen them
            indptr = indptr.astype(np.int32)
        values = weights if len(weights) else np.ones(len(neighbors))
        return sparse.csr_array((values, neighbors, indptr), shape=(self.graph.n_nodes,) * 2)

    def _write(self, limit: int, paths_file: str, shard: int) -> tuple[str, int]:
        nodes, ids = self.graph.ranges[shard], self.graph.ids()
        paths = self.graph.work.map_array(paths_file)[nodes.start : nodes.stop]
        parts = np.cumsum(paths[paths > 0]) // _PATHS_AT_ONCE
        matrices = {layer: self._matrix(layer) for layer in self.route}
        fans, sizes = self._fans(), []

        def batches() -> Iterator[pa.RecordBatch]:
            cuts = np.flatnonzero(np.diff(parts)) + 1
            for starts in np.split(np.flatnonzero(paths) + nodes.start, cuts):
                reached = matrices[self.route[0]][starts]
                for layer, fan in zip(self.route[1:], fans, strict=True):
                    reached.data[fan[reached.indices] > limit] = 0
                    reached.eliminate_zeros()
                    reached = reached @ matrices[layer]
                src = starts[slot_owners(reached.indptr)]
                once = src < reached.indices
                ends = (ids.take(end[once]).cast(pa.string()) for end in (src, reached.indices))
                sizes.append(int(once.sum()))
                names = pa.repeat(self.name, sizes[-1])
                yield pa.record_batch([*ends, reached.data[once], names], SCHEMA)

        file = self.graph.work.save_table(pa.RecordBatchReader.from_batches(SCHEMA, batches()))
        return file, sum(sizes)
