"""Products of sparse graphs with factor matrices, straight from their edges."""

from typing import NamedTuple

import numpy as np

from latentspark.engine.workspace import Arrays
from latentspark.graph.kernels import add_scaled, inner_kernel, kernel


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
def fiber_end(edges: Edges, start: int, stop: int) -> int:
    """Return where the edges from one node in one layer end."""
    end, node, layer = start + 1, edges.src[start], edges.layer[start]
    while end < stop and edges.src[end] == node and edges.layer[end] == layer:
        end += 1
    return end


@kernel
def project(
    edges: Edges, graphs: np.ndarray, left: np.ndarray, right: np.ndarray, n_layers: int
) -> np.ndarray:
    """Return the (n_graphs, n_layers, rank, rank) cores L' X R of some graphs."""
    rank = left.shape[1]
    cores, fiber = np.zeros((len(graphs), n_layers, rank, rank)), np.empty(rank)
    for place, graph in enumerate(graphs):
        start, stop = edges.indptr[graph], edges.indptr[graph + 1]
        while start < stop:
            end = fiber_end(edges, start, stop)
            for b in range(rank):
                fiber[b] = 0
            for edge in range(start, end):
                add_scaled(fiber, right[edges.dst[edge]], edges.weight[edge])
            for a in range(rank):
                add_scaled(cores[place, edges.layer[start], a], fiber, left[edges.src[start], a])
            start = end
    return cores


@kernel
def contribute(
    edges: Edges, first: int, left: np.ndarray, right: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """Return each edge's part of <slopes, core>, for the graphs from `first` on."""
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
                add_scaled(between[edges.src[edge]], basis[edges.dst[edge]], edges.weight[edge])
                if both_ways:
                    add_scaled(between[edges.dst[edge]], basis[edges.src[edge]], edges.weight[edge])
            for edge in range(start, end):
                add_scaled(total[edges.dst[edge]], between[edges.src[edge]], edges.weight[edge])
                if both_ways:
                    add_scaled(total[edges.src[edge]], between[edges.dst[edge]], edges.weight[edge])
            for edge in range(start, end):
                between[edges.src[edge]] = 0
                between[edges.dst[edge]] = 0
            start = end
    return total
