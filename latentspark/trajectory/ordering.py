"""A tree with a root: pseudotime, branches and lineages."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latentspark.trajectory.assignment import exponentiate
from latentspark.trajectory.tree import Feet, Tree, in_parts

# A leaf cannot be the root if the other cells behind the early ones exceed both of these.
_MOST_SHARE_BEHIND = 0.1
_MOST_PER_EARLY_CELL = 2


@dataclass(frozen=True)
class Ordering:
    """A rooted tree. Branches are the runs between forks, numbered from 1 outward from the root."""

    tree: Tree
    root: int

    @property
    def node_times(self) -> np.ndarray:
        return self.tree.distances[self.root]

    @cached_property
    def segments(self) -> list[list[int]]:
        return self.tree.segments(self.root)

    @cached_property
    def node_branches(self) -> np.ndarray:
        """Each node's branch. A fork belongs to the branch that ends there."""
        branches = np.ones(len(self.tree.nodes), np.int32)
        for number, segment in enumerate(self.segments, 1):
            branches[segment[1:]] = number
        return branches

    @cached_property
    def directed_edges(self) -> np.ndarray:
        """The tree's edges, each leading away from the root."""
        edges = self.tree.edges
        is_outward = self.tree.parents(self.root)[edges[:, 1]] == edges[:, 0]
        return np.where(is_outward[:, None], edges, edges[:, ::-1])

    @property
    def edge_branches(self) -> np.ndarray:
        return self.node_branches[self.directed_edges[:, 1]]

    def lineage(self, branch: int) -> list[int]:
        """Return the branches that lead from the root to this one, and itself."""
        nodes = self.tree.path(self.root, self.segments[branch - 1][-1])[1:]
        return list(dict.fromkeys(self.node_branches[nodes].tolist()))

    def times(self, feet: Feet) -> np.ndarray:
        """Return the distances from the root. Those of points behind it are negative."""
        start, end = self.node_times[self.tree.edges[feet.edge].T]
        return start + feet.along * (end - start)

    def expected_times(self, points: np.ndarray, bandwidth: float) -> np.ndarray:
        """Average the times of each point's projections on all edges.

        An edge at a distance d weighs its length times exp(-d^2 / bandwidth). So the time of a
        cell between two parts of the tree does not jump with its noise.
        """
        start, end = self.node_times[self.tree.edges.T]
        # An edge runs on past its leaf, so it also has the weight of a stretch there.
        n_leaves = (self.tree.degrees[self.tree.edges] == 1).sum(axis=1)
        lengths = self.tree.lengths + n_leaves * np.sqrt(bandwidth) / 2 + 1e-100
        times = []
        for part in in_parts(points):
            squares, along = self.tree.gaps(part)
            weights = exponentiate((squares.min(axis=0) - squares) / bandwidth)
            total = (lengths * start) @ weights + (lengths * (end - start)) @ (weights * along)
            times.append(total / (lengths @ weights))
        return np.concatenate(times)


def choose_root(tree: Tree, points: np.ndarray, early: np.ndarray, early_share: float) -> int:
    """Return the node at which to start, given samples of all cells and of the early ones.

    That is the leaf nearest to the early cells, along the tree. If many other cells lie between
    them and every leaf, they are progenitors with fates on both sides, and the root is among them.
    """
    sizes, early_sizes = (
        np.bincount(tree.nearest_nodes(cells), minlength=len(tree.nodes)) / len(cells)
        for cells in (points, early)
    )
    costs = tree.distances @ early_sizes
    middle = _first_least(costs)
    if tree.degrees[middle] == 1:
        return middle
    choices = []
    for leaf in tree.leaves:
        behind = tree.distances[tree.path(middle, leaf)[1]] < tree.distances[middle]
        share = early_share * early_sizes[behind].sum()
        if sizes[behind].sum() - share <= max(_MOST_SHARE_BEHIND, _MOST_PER_EARLY_CELL * share):
            choices.append(int(leaf))
    return choices[_first_least(costs[choices])] if choices else middle


def _first_least(costs: np.ndarray) -> int:
    return int(np.argmax(costs <= costs.min() * (1 + 1e-9)))
