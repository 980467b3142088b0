"""What each network needs in order to judge some nodes, gathered from the work files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from latentspark.engine.graphs import LayeredGraph
from latentspark.engine.matrix import Values
from latentspark.engine.passes import Engine
from latentspark.engine.propagation import NodeRows
from latentspark.features.encoding import Attributes
from latentspark.graph.adjacency import take_lists
from latentspark.graph.draws import stream_keys
from latentspark.graph.layers import SKELETON, Route
from latentspark.walks.walker import Walker

type Batch = dict[str, Values]

SIGN_HOPS = 3
N_NEIGHBORS = 32  # along each meta-path, the node itself included
_N_WALKS = 96  # in search of those


@dataclass(frozen=True)
class OwnFeatures:
    """For the network that sees no graph."""

    attributes: Attributes

    def batch(self, nodes: np.ndarray) -> Batch:
        return {"features": self.attributes.take(nodes)}


@dataclass(frozen=True)
class TwoHops:
    """For GCN: the rows of D^-1/2 (A + I) D^-1/2 that lead in from two hops away, unsampled."""

    graph: LayeredGraph
    attributes: Attributes

    def batch(self, nodes: np.ndarray) -> Batch:
        outer, near = self._rows(nodes)
        inner, far = self._rows(near)
        batch = {"features": self.attributes.take(far), "inner": inner, "outer": outer}
        if not self.attributes.encoder.is_sparse:
            batch["own"] = self.attributes.take(nodes)
        return batch

    def _rows(self, nodes: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        """Return some rows with only the columns that they use, and those columns' nodes."""
        lists, shape = self.graph.lists(SKELETON, "weights"), (len(nodes), self.graph.n_nodes)
        degrees, strengths = self.graph.degrees(SKELETON), self.graph.array(SKELETON, "strength")
        # A loop has its node's mean weight, so that the weights' unit does not matter.
        loops = np.where(degrees > 0, strengths, 1) / np.maximum(degrees, 1)
        indptr, slots = take_lists(lists.indptr, nodes)
        weights = lists.weights[slots] if len(lists.weights) else np.ones(len(slots))
        rows = sparse.csr_array((weights, lists.neighbors[slots], indptr), shape)
        rows += sparse.csr_array((loops[nodes], nodes, np.arange(len(nodes) + 1)), shape)
        scales = (strengths + loops) ** -0.5
        rows.data *= np.repeat(scales[nodes], np.diff(rows.indptr)) * scales[rows.indices]
        used = np.flatnonzero(np.bincount(rows.indices))
        return rows[:, used].astype(np.float32), used


@dataclass(frozen=True)
class Propagated:
    """For SIGN: the features, and their means over one, two and three turns of each route."""

    hops: list[NodeRows]

    @classmethod
    def make(
        cls, engine: Engine, graph: LayeredGraph, attributes: Attributes, routes: Sequence[Route]
    ) -> "Propagated":
        hops = [NodeRows.make(engine, graph, partial(attributes.of_shard, graph))]
        for route in routes:
            for turn in range(SIGN_HOPS):
                rows = start = hops[-1 if turn else 0]
                for layer in reversed(route):
                    before, rows = rows, rows.averaged(engine, layer, with_self=len(route) == 1)
                    engine.discard(before.files if before is not start else ())
                hops.append(rows)
        return cls(hops)

    def batch(self, nodes: np.ndarray) -> Batch:
        return {"hops": np.stack([rows.take(nodes) for rows in self.hops])}


@dataclass(frozen=True)
class PathNeighbors:
    """For HAN: each node and the ends of some walks along each meta-path, which no hub slows."""

    walker: Walker
    attributes: Attributes

    def batch(self, nodes: np.ndarray) -> Batch:
        neighbors = np.stack([self._ends(route, nodes) for route in self.walker.routes])
        used, places = np.unique(np.where(neighbors < 0, nodes[0], neighbors), return_inverse=True)
        return {"features": self.attributes.take(used), "places": places, "absent": neighbors < 0}

    def _ends(self, route: Route, nodes: np.ndarray) -> np.ndarray:
        """Return the (n_nodes, N_NEIGHBORS) first distinct ends after the node, and then -1s."""
        numbers = (nodes[:, None] * _N_WALKS + np.arange(_N_WALKS)).ravel()
        walker = replace(self.walker, length=len(route) + 1)
        walks = walker.follow(route, numbers // _N_WALKS, stream_keys(walker.seed, numbers))
        ends = np.column_stack([nodes, walks[:, -1].reshape(len(nodes), _N_WALKS)])
        order = np.argsort(ends, axis=1, kind="stable")
        ascending = np.take_along_axis(ends, order, axis=1)
        ascending[np.diff(ascending, axis=1, prepend=-1) == 0] = -1
        np.put_along_axis(ends, order, ascending, axis=1)
        first = np.argsort(ends < 0, axis=1, kind="stable")[:, :N_NEIGHBORS]
        return np.take_along_axis(ends, first, axis=1)


type Inputs = OwnFeatures | TwoHops | Propagated | PathNeighbors
