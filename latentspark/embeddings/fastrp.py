"""FastRP: random vectors, averaged over neighbors a few times.

    X0 = signs * degree^-0.6,    X(t) = mean over neighbors of X(t - 1)
    vector = unit(unit(unit(X3) + 4 unit(X4)) - its mean over the nodes)

Taking the mean out is not in the paper. After four hops it is most of every vector, and what is
left is then far shorter for a hub than for a leaf.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from latentspark.engine.blocks import ID_ARRAYS
from latentspark.engine.graphs import LayeredGraph
from latentspark.engine.passes import Engine, split
from latentspark.engine.propagation import NodeRows
from latentspark.errors import InputError
from latentspark.features.encoding import Attributes, unit_rows
from latentspark.graph.draws import draw, text_keys
from latentspark.graph.kernels import kernel
from latentspark.graph.layers import Route

HOP_WEIGHTS = (0, 0, 1, 4)
DEGREE_POWER = -0.6
ATTRIBUTE_HOPS = 2


def fastrp(
    engine: Engine,
    graph: LayeredGraph,
    routes: Sequence[Route],
    dim: int,
    seed: int,
    attributes: Attributes | None = None,
) -> Callable[[int], np.ndarray]:
    """Return a function from a shard to its nodes' vectors, of length 1.

    Each route gets an equal share of the columns. Attributes take the last columns, as the mean
    of a node's own and of those one and two hops away.
    """
    n_structural = dim - (attributes.encoder.width if attributes else 0)
    if n_structural < len(routes):
        raise InputError(
            "--dim is too small to give each direction or meta-path a column. Raise it."
        )
    parts = []
    for route, columns in zip(routes, split(n_structural, len(routes)), strict=True):
        start = NodeRows.make(engine, graph, partial(_random_rows, graph, route, columns, seed))
        hops = _hops(engine, start, route, (0, *HOP_WEIGHTS))
        mean = np.sum(engine.map(partial(_total, hops), graph.shards), axis=0) / graph.n_nodes
        parts.append(partial(_centered, hops, mean.astype(np.float32)))
    spread = []
    if attributes:
        start = NodeRows.make(engine, graph, partial(attributes.of_shard, graph))
        spread = _hops(engine, start, routes[0], [1 / (ATTRIBUTE_HOPS + 1)] * (ATTRIBUTE_HOPS + 1))
    return partial(_vectors, parts, spread)


Hops = list[tuple[float, NodeRows]]


def _hops(engine: Engine, rows: NodeRows, route: Route, weights: Sequence[float]) -> Hops:
    """Return the rows after 0, 1, 2... turns of a route, for the turns that have a weight."""
    kept: Hops = [(weights[0], rows)] if weights[0] else []
    for weight in weights[1:]:
        for layer in reversed(route):  # the last step's averaging is innermost
            before, rows = rows, rows.averaged(engine, layer)
            if not kept or before is not kept[-1][1]:
                engine.discard(before.files)
        kept += [(weight, rows)] if weight else []
    return kept


def _random_rows(
    graph: LayeredGraph, route: Route, columns: range, seed: int, shard: int
) -> np.ndarray:
    """Draw signs from each node's id, so that they stay the same as the graph grows."""
    nodes = graph.ranges[shard]
    keys = text_keys(seed, *graph.work.load(graph.id_files[shard], ID_ARRAYS).values())
    degrees = np.diff(graph.array(route[-1].reversed(), "indptr")[nodes.start : nodes.stop + 1])
    return _signs(keys, np.maximum(degrees, 1) ** DEGREE_POWER, columns.start, columns.stop)


@kernel
def _signs(keys: np.ndarray, sizes: np.ndarray, first: int, end: int) -> np.ndarray:
    rows = np.empty((len(keys), end - first), np.float32)
    for row in range(len(keys)):
        for column in range(first, end):
            rows[row, column - first] = sizes[row] * (1 - 2 * (draw(keys[row], column) < 0.5))
    return rows


def _combined(hops: Hops, shard: int) -> np.ndarray:
    first, *others = (weight * unit_rows(rows.own(shard).copy()) for weight, rows in hops)
    return unit_rows(sum(others, first))


def _total(hops: Hops, shard: int) -> np.ndarray:
    return _combined(hops, shard).sum(axis=0, dtype=np.float64)


def _centered(hops: Hops, mean: np.ndarray, shard: int) -> np.ndarray:
    return unit_rows(_combined(hops, shard) - mean)


def _vectors(parts: Sequence[Callable[[int], np.ndarray]], spread: Hops, shard: int) -> np.ndarray:
    vectors = unit_rows(np.hstack([part(shard) for part in parts]))
    if spread:
        mixed = sum(weight * rows.own(shard) for weight, rows in spread)
        vectors = unit_rows(np.hstack([vectors, mixed]))
    return vectors
