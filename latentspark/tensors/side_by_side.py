"""Cores of sparse graphs, and their gradients, for up to 16 models in the lanes of a vector.

A factor is (n_nodes, rank * LANES), and the cores are (n_graphs * n_layers, rank * rank * LANES).
"""

from typing import Any

import numpy as np

from latentspark.graph.kernels import inner_kernel, kernel
from latentspark.graph.lanes import LANES, load, repeated, store
from latentspark.tensors.projection import Edges, fiber_end


@inner_kernel
def _sum_fiber(edges: Edges, start: int, end: int, right: np.ndarray, column: int) -> Any:
    total = repeated(np.float32(0))
    for edge in range(start, end):
        total += repeated(edges.weight[edge]) * load(right, edges.dst[edge], column)
    return total


@inner_kernel
def _add_to(array: np.ndarray, row: int, column: int, values: Any) -> None:
    store(array, row, column, load(array, row, column) + values)


@kernel
def project(
    edges: Edges, graphs: np.ndarray, firsts: np.ndarray, ends: np.ndarray, cores: np.ndarray
) -> None:
    """Add L' X R to the cores. `ends` holds L and R, and `firsts` each graph's first row."""
    left, right, rank = ends[0], ends[1], ends.shape[2] // LANES
    for place, graph in enumerate(graphs):
        start, stop = edges.indptr[graph], edges.indptr[graph + 1]
        while start < stop:
            end, node = fiber_end(edges, start, stop), edges.src[start]
            row = firsts[place] + edges.layer[start]
            for b in range(rank):
                fiber = _sum_fiber(edges, start, end, right, b * LANES)
                for a in range(rank):
                    _add_to(cores, row, (a * rank + b) * LANES, load(left, node, a * LANES) * fiber)
            start = end


@kernel
def project_back(
    edges: Edges,
    graphs: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
    slopes: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add to the two `totals` the gradients in L and R, given those in the cores."""
    left, right, rank = ends[0], ends[1], ends.shape[2] // LANES
    of_left, of_right = totals[0], totals[1]
    for place, graph in enumerate(graphs):
        start, stop = edges.indptr[graph], edges.indptr[graph + 1]
        while start < stop:
            end, node = fiber_end(edges, start, stop), edges.src[start]
            row = firsts[place] + edges.layer[start]
            for b in range(rank):
                fiber = _sum_fiber(edges, start, end, right, b * LANES)
                back = repeated(np.float32(0))
                for a in range(rank):
                    slope = load(slopes, row, (a * rank + b) * LANES)
                    _add_to(of_left, node, a * LANES, slope * fiber)
                    back += slope * load(left, node, a * LANES)
                for edge in range(start, end):
                    _add_to(
                        of_right, edges.dst[edge], b * LANES, repeated(edges.weight[edge]) * back
                    )
            start = end
