"""Labelled samples whose label hides in a few directions, a few nodes, or a small motif."""

from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import pyarrow as pa

Shape = list[tuple[int, int]]
Edges = dict[frozenset[int], bool]  # and whether each is the motif's

MOTIFS = {
    "clique": list(combinations(range(4), 2)),
    "house": [(0, 1), (1, 2), (2, 3), (3, 0), (0, 4), (1, 4)],
    "ring": list(pairwise([*range(6), 0])),
    "star": [(0, leaf) for leaf in range(1, 7)],
}


@dataclass(frozen=True)
class LabelledGraphs:
    """`edges` has graph, src, dst; `planted` marks those that the label is about."""

    edges: pa.Table
    nodes: pa.Table
    labels: dict[int, int]
    planted: np.ndarray


def make_spiral(
    n_samples: int = 2000, n_variables: int = 100, *, seed: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return values, their two classes, and the (n_variables, 2) plane in which those are spirals.

    Each makes a turn and a half. Every direction has about the same variance.
    """
    random = np.random.default_rng(seed)
    labels, along = random.integers(2, size=n_samples), np.sqrt(random.uniform(0.02, 1, n_samples))
    angles = 3 * np.pi * along + np.pi * labels
    values = random.normal(size=(n_samples, n_variables))
    values[:, :2] = 0.05 * values[:, :2] + 2 * (along * [np.cos(angles), np.sin(angles)]).T
    axes = np.linalg.qr(random.normal(size=(n_variables, n_variables)))[0]
    return values @ axes.T, labels, axes[:, :2]


def make_shared_graphs(
    n_graphs: int = 200, n_nodes: int = 100, n_edges: int = 400, *, seed: int = 0
) -> LabelledGraphs:
    """Draw random graphs on the same nodes. In class 1, 4% of the edges lie among the first few."""
    random = np.random.default_rng(seed)
    graph = np.repeat(np.arange(n_graphs), n_edges)
    planted = (graph % 2 == 1) & (random.random(len(graph)) < 0.04)
    src, dst = random.integers(
        np.where(planted, round(n_nodes**0.5), n_nodes), size=(2, len(graph))
    )
    edges = pa.table({"graph": graph, "src": src, "dst": dst})
    nodes = pa.table({"id": np.arange(n_nodes), "kind": np.zeros(n_nodes, int)})
    return LabelledGraphs(edges, nodes, {one: one % 2 for one in range(n_graphs)}, planted)


def make_motif_graphs(
    n_graphs: int = 400,
    motif: str = "house",
    n_nodes: int = 24,
    n_extra: int = 2,
    *,
    avoid: bool = True,
    seed: int = 0,
) -> LabelledGraphs:
    """Draw connected graphs that all have as many nodes, edges and nodes of each of three kinds.

    One of class 1 grows as a tree from the motif, and random edges fill up both classes. With
    `avoid`, one of class 0 that holds the motif by chance is drawn again.
    """
    random, shape = np.random.default_rng(seed), MOTIFS[motif]
    n_edges = n_nodes - 1 - max(map(max, shape)) + len(shape) + n_extra
    rows = []
    for graph in range(n_graphs):
        edges = _grow(shape * (graph % 2), n_nodes, n_edges, random)
        while avoid and not graph % 2 and _holds(edges, shape, n_nodes, []):
            edges = _grow([], n_nodes, n_edges, random)
        names = (graph * n_nodes + random.permutation(n_nodes)).tolist()
        rows += [(graph, *(names[end] for end in pair), is_in) for pair, is_in in edges.items()]
    graphs, src, dst, planted = np.array(rows).T
    ids = np.arange(n_graphs * n_nodes)
    return LabelledGraphs(
        pa.table({"graph": graphs, "src": src, "dst": dst}),
        pa.table({"graph": ids // n_nodes, "id": ids, "kind": ids % n_nodes % 3}),
        {one: one % 2 for one in range(n_graphs)},
        planted > 0,
    )


def _grow(shape: Shape, n_nodes: int, n_edges: int, random: np.random.Generator) -> Edges:
    edges = dict.fromkeys(map(frozenset, shape), True)
    for node in range(1 + max(map(max, shape), default=0), n_nodes):
        edges[frozenset((node, int(random.random() * node)))] = False
    while len(edges) < n_edges:
        if len(pair := frozenset(random.integers(n_nodes, size=2).tolist())) == 2:
            edges.setdefault(pair, False)
    return edges


def _holds(edges: Edges, shape: Shape, n_nodes: int, placed: list[int]) -> bool:
    """Say whether the motif's first nodes, as placed, can be completed in a graph."""
    if len(placed) > max(map(max, shape)):
        return True
    needed = [placed[min(pair)] for pair in shape if max(pair) == len(placed)]
    return any(
        _holds(edges, shape, n_nodes, [*placed, node])
        for node in range(n_nodes)
        if node not in placed and all(frozenset((node, one)) in edges for one in needed)
    )
