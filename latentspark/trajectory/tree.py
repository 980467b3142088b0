"""A tree of nodes in the cells' space, and the projection of cells onto it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist

_ROWS_AT_ONCE = 1024


class Feet(NamedTuple):
    """Where points fall on a tree: the edge, and the share of the way from its first node."""

    edge: np.ndarray
    along: np.ndarray


@dataclass(frozen=True)
class Tree:
    """(n_nodes, n_dimensions) positions, and (n_nodes - 1, 2) edges."""

    nodes: np.ndarray
    edges: np.ndarray

    @cached_property
    def steps(self) -> np.ndarray:
        return self.nodes[self.edges[:, 1]] - self.nodes[self.edges[:, 0]]

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.linalg.norm(self.steps, axis=1)

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.bincount(self.edges.ravel(), minlength=len(self.nodes))

    @property
    def leaves(self) -> np.ndarray:
        return np.flatnonzero(self.degrees == 1)

    @property
    def laplacian(self) -> np.ndarray:
        laplacian = np.diag(self.degrees.astype(np.float64))
        laplacian[tuple(self.edges.T)] = laplacian[tuple(self.edges.T[::-1])] = -1
        return laplacian

    @cached_property
    def _shortest_paths(self) -> tuple[np.ndarray, np.ndarray]:
        lengths = np.maximum(self.lengths, 1e-300)  # SciPy takes a zero for no edge
        graph = sparse.csr_array((lengths, tuple(self.edges.T)), (len(self.nodes),) * 2)
        return csgraph.shortest_path(graph, directed=False, return_predecessors=True)

    @property
    def distances(self) -> np.ndarray:
        """(n_nodes, n_nodes) lengths of the paths between nodes."""
        return self._shortest_paths[0]

    def parents(self, root: int) -> np.ndarray:
        """Return each node's neighbor toward `root`, and a negative number for the root."""
        return self._shortest_paths[1][root]

    def path(self, start: int, end: int) -> list[int]:
        parents, nodes = self.parents(end), [start]
        while nodes[-1] != end:
            nodes.append(int(parents[nodes[-1]]))
        return nodes

    def longest_path(self) -> list[int]:
        """Return the longest path, from the end with the lower first coordinate."""
        leaves = self.leaves
        between = self.distances[np.ix_(leaves, leaves)]
        ends = leaves[list(np.unravel_index(between.argmax(), between.shape))]
        return self.path(*sorted(map(int, ends), key=lambda node: self.nodes[node, 0]))

    def segments(self, root: int) -> list[list[int]]:
        """Cut the tree at its forks and at `root`. Each run of nodes leads away from the root.

        A segment comes after its parent, and of two sisters the one that leads farther is first.
        """
        parents = self.parents(root)
        reach = self.distances[root].copy()
        for leaf in self.leaves:
            path = self.path(leaf, root)
            reach[path] = np.maximum(reach[path], reach[leaf])
        starts, segments = [root], []
        for start in starts:
            for child in sorted(np.flatnonzero(parents == start), key=lambda node: -reach[node]):
                segment = [start, int(child)]
                while self.degrees[segment[-1]] == 2:
                    segment.append(int(np.argmax(parents == segment[-1])))
                segments.append(segment)
                starts.append(segment[-1])
        return segments

    def keep(self, kept: np.ndarray) -> "Tree":
        """Return the connected part at which a (n_nodes,) mask is true."""
        numbers = np.cumsum(kept) - 1
        return Tree(self.nodes[kept], numbers[self.edges[kept[self.edges].all(axis=1)]])

    def project(self, points: np.ndarray) -> Feet:
        """Drop points onto their nearest edges."""
        feet = [self._nearest(*self.gaps(part)) for part in in_parts(points)]
        return Feet(*map(np.concatenate, zip(*feet, strict=True)))

    def _nearest(self, squares: np.ndarray, along: np.ndarray) -> Feet:
        # A point whose foot is a node is as near to each edge there. The margin picks the first.
        edge = (squares <= squares.min(axis=0) + self._margin).argmax(axis=0)
        return Feet(edge, along[edge, np.arange(len(edge))])

    def gaps(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's squared distance to each edge, and its place along that edge.

        Both are (n_edges, n_points). The distances lack the point's own squared length. Past a
        leaf the place runs on, or else all cells beyond a tip would tie.
        """
        starts, squares = self.nodes[self.edges[:, 0]], self.lengths[:, None] ** 2
        inner = self.steps @ points.T - (self.steps * starts).sum(axis=1)[:, None]
        along = inner / np.where(squares > self._margin, squares, np.inf)
        clipped = along.clip(0, 1)
        gaps = -2 * starts @ points.T + np.square(starts).sum(axis=1)[:, None]
        gaps -= clipped * (2 * inner - clipped * squares)
        limits = np.where(self.degrees[self.edges] == 1, [-np.inf, np.inf], [0, 1])
        return gaps, along.clip(limits[:, :1], limits[:, 1:], out=along)

    @cached_property
    def _margin(self) -> float:
        return 1e-11 * float(np.square(self.nodes).sum(axis=1).max())

    def residuals(self, points: np.ndarray) -> np.ndarray:
        """Return each point less its projection."""
        edge, along = self.project(points)
        return points - self.nodes[self.edges[edge, 0]] - along[:, None] * self.steps[edge]

    def nearest_nodes(self, points: np.ndarray) -> np.ndarray:
        """Return the nearer end of each point's edge."""
        edge, along = self.project(points)
        return self.edges[edge, (along > 0.5).astype(int)]


def in_parts(rows: np.ndarray) -> list[np.ndarray]:
    """Cut rows into parts whose distances to the nodes stay in the processor's cache."""
    return [rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE)]


def spanning_tree(nodes: np.ndarray) -> Tree:
    """Join nodes by their minimum spanning tree. Edges come sorted."""
    squares = cdist(nodes, nodes, "sqeuclidean")
    # Nodes that coincide then tie exactly, whatever the rounding, and their cost is not zero.
    costs = 1 + np.round(squares / max(squares.max(), 1e-300), 12)
    edges = np.column_stack(csgraph.minimum_spanning_tree(np.triu(costs, 1)).nonzero())
    return Tree(nodes, edges[np.lexsort(edges.T[::-1])])
