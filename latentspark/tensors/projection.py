"""Products of sparse graphs with factor matrices, straight from their edges.

Factors are (n_nodes, rank, n_models): several models are projected at once, side by side in the
processor's vector registers. A core is (n_layers, rank, rank, n_models).
"""

from typing import NamedTuple

import numpy as np

from latentspark.engine.workspace import Arrays
from latentspark.graph.kernels import inner_kernel, kernel


class Edges(NamedTuple):
    """The edges of a block of graphs, as in `engine.collection.GraphBlock`."""

    indptr: np.ndarray
    layer: np.ndarray
    src: np.ndarray
    dst: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, block: Arrays) -> "Edges":
        return cls(*(block[name] for name in cls._fields))


@inner_kernel
def _add(total: np.ndarray, vector: np.ndarray, times: float) -> None:
    for index in range(len(total)):
        total[index] += times * vector[index]


@inner_kernel
def _add_product(total: np.ndarray, one: np.ndarray, other: np.ndarray) -> None:
    for index in range(len(total)):
        total[index] += one[index] * other[index]


@inner_kernel
def _sum_fiber(edges: Edges, start: int, stop: int, right: np.ndarray, total: np.ndarray) -> int:
    """Sum the rows of the targets of one node in one layer; return where its edges end."""
    for index in range(len(total)):
        total[index] = 0
    end = start
    while (
        end < stop and edges.src[end] == edges.src[start] and edges.layer[end] == edges.layer[start]
    ):
        _add(total, right[edges.dst[end]], edges.weight[end])
        end += 1
    return end


@kernel
def project(
    edges: Edges, graphs: np.ndarray, left: np.ndarray, right: np.ndarray, n_layers: int
) -> np.ndarray:
    """Return the cores L' X R of some graphs."""
    _, rank, n_models = left.shape
    cores = np.zeros((len(graphs), n_layers, rank, rank, n_models), np.float32)
    fiber, rows = np.empty((rank, n_models), np.float32), right.reshape(len(right), -1)
    flat, lines = fiber.reshape(-1), cores.reshape(len(graphs), n_layers, rank, rank * n_models)
    for place, graph in enumerate(graphs):
        start, stop = edges.indptr[graph], edges.indptr[graph + 1]
        while start < stop:
            node, layer = edges.src[start], edges.layer[start]
            start = _sum_fiber(edges, start, stop, rows, flat)
            for a in range(rank):
                if n_models == 1:
                    _add(lines[place, layer, a], flat, left[node, a, 0])
                    continue
                for b in range(rank):
                    _add_product(cores[place, layer, a, b], left[node, a], fiber[b])
    return cores


@kernel
def project_back(
    edges: Edges,
    graphs: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    slopes: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add to the two `totals` the gradients in L and R, given those in the graphs' cores."""
    _, rank, n_models = left.shape
    fiber, back = np.empty((rank, n_models), np.float32), np.empty((rank, n_models), np.float32)
    rows, targets = right.reshape(len(right), -1), totals[1].reshape(len(right), -1)
    flat_fiber, flat_back = fiber.reshape(-1), back.reshape(-1)
    for place, graph in enumerate(graphs):
        start, stop = edges.indptr[graph], edges.indptr[graph + 1]
        while start < stop:
            node, layer = edges.src[start], edges.layer[start]
            end = _sum_fiber(edges, start, stop, rows, flat_fiber)
            for index in range(len(flat_back)):
                flat_back[index] = 0
            for a in range(rank):
                for b in range(rank):
                    _add_product(totals[0, node, a], slopes[place, layer, a, b], fiber[b])
                    _add_product(back[b], slopes[place, layer, a, b], left[node, a])
            for edge in range(start, end):
                _add(targets[edges.dst[edge]], flat_back, edges.weight[edge])
            start = end


@kernel
def contribute(
    edges: Edges, first: int, left: np.ndarray, right: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """Return each edge's part of <slopes, core>, for one model and the graphs from `first` on."""
    start = edges.indptr[first]
    parts = np.zeros(edges.indptr[first + len(slopes)] - start)
    for place in range(len(slopes)):
        for edge in range(edges.indptr[first + place], edges.indptr[first + place + 1]):
            total, layer = 0.0, edges.layer[edge]
            for a in range(left.shape[1]):
                for b in range(right.shape[1]):
                    ends = left[edges.src[edge], a] * right[edges.dst[edge], b]
                    total += slopes[place, layer, a, b] * ends
            parts[edge - start] = total * edges.weight[edge]
    return parts


@kernel
def multiply_gram(edges: Edges, basis: np.ndarray, both_ways: bool) -> np.ndarray:
    """Return the sum of X' X Q over all graphs and layers, for Q of (n_nodes, m)."""
    total, between = np.zeros_like(basis), np.zeros_like(basis)
    for graph in range(len(edges.indptr) - 1):
        start, stop = edges.indptr[graph], edges.indptr[graph + 1]
        while start < stop:
            end = start + np.searchsorted(edges.layer[start:stop], edges.layer[start], side="right")
            for edge in range(start, end):
                _add(between[edges.src[edge]], basis[edges.dst[edge]], edges.weight[edge])
                if both_ways:
                    _add(between[edges.dst[edge]], basis[edges.src[edge]], edges.weight[edge])
            for edge in range(start, end):
                _add(total[edges.dst[edge]], between[edges.src[edge]], edges.weight[edge])
                if both_ways:
                    _add(total[edges.src[edge]], between[edges.dst[edge]], edges.weight[edge])
            for edge in range(start, end):
                between[edges.src[edge]] = 0
                between[edges.dst[edge]] = 0
            start = end
    return total
