"""Telling a tree's real tips from the spurs that it grows into noise."""

from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from latentspark.trajectory.tree import Tree

FEWEST_CELLS = 5
LEAST_SHARE = 0.01
_COMPARED_CELLS = 400
_NEIGHBORS = 3
_MEDIAN_SQUARE = 0.455  # of a standard normal variable


def real_nodes(tree: Tree, points: np.ndarray, threshold: float) -> np.ndarray:
    """Return a mask of the nodes to keep.

    It grows from the longest path, one tip at a time, and takes the tip that explains most among
    those whose cells stand out by `threshold`. Growing, unlike cutting, measures the noise around
    a tree that has not yet absorbed it.
    """
    kept = np.zeros(len(tree.nodes), bool)
    backbone = tree.longest_path()
    kept[backbone] = True
    fewest = max(FEWEST_CELLS, LEAST_SHARE * len(points))
    before = tree.keep(kept).residuals(points)
    while True:
        best, most = None, 0.0
        for leaf in tree.leaves[~kept[tree.leaves]]:
            grown = kept.copy()
            grown[tree.path(leaf, backbone[0])] = True
            after = tree.keep(grown).residuals(points)
            moved = np.abs(after - before).max(axis=1) > 1e-6 * np.abs(before).max()
            gain = np.vdot(before, before) - np.vdot(after, after)
            if moved.sum() < fewest or gain <= most:
                continue
            if gain / moved.sum() >= threshold**2 * _noise(points, before, after, moved):
                best, most = (grown, after), gain
        if best is None:
            return kept
        kept, before = best


def _noise(points: np.ndarray, before: np.ndarray, after: np.ndarray, moved: np.ndarray) -> float:
    """Return the variance against which a tip must stand out, given residuals without and with it.

    It is the larger of two: that of the other cells in the tip's direction, and that of the tip's
    own cells in their widest direction. Both are large where the tree only fills a thick cloud.
    """
    own = after[moved]
    spread = np.median(np.square(own @ np.linalg.eigh(own.T @ own)[1]), axis=0).max()
    others = points[~moved][:_COMPARED_CELLS]
    if len(others) > _NEIGHBORS:
        direction = (before - after)[moved].sum(axis=0)
        direction /= max(np.linalg.norm(direction), 1e-300)
        # The tree may wind through the cloud, so cells are compared with each other, not with it:
        # each with those that are most like it in every other direction.
        along = others @ direction
        across = others - np.outer(along, direction)
        alike = KDTree(across).query(across, range(2, _NEIGHBORS + 2))[1]
        spread = max(spread, np.median(np.square(along[:, None] - along[alike])) / 2)
    return spread / _MEDIAN_SQUARE


def respace(tree: Tree, n_nodes: int) -> Tree:
    """Return a tree of the same shape, with about this many nodes at even steps."""
    root = int(tree.leaves[0])
    step = max(tree.lengths.sum(), 1e-300) / (n_nodes - 1)
    nodes, numbers = [tree.nodes[root]], {root: 0}
    edges: list[tuple[int, int]] = []
    for segment in tree.segments(root):
        way = tree.distances[segment[0], segment]
        marks = np.linspace(0, way[-1], max(1, round(way[-1] / step)) + 1)[1:]
        chain = [numbers[segment[0]], *range(len(nodes), len(nodes) + len(marks))]
        nodes += zip(*(np.interp(marks, way, axis) for axis in tree.nodes[segment].T), strict=True)
        edges += pairwise(chain)
        numbers[segment[-1]] = chain[-1]
    return Tree(np.array(nodes), np.array(edges))
