"""DDRTree: a plane and a tree in it, learned together (Mao et al. 2015; Qiu et al. 2017).

With cells in rows, it minimizes over orthonormal W, points Z, nodes Y, a tree and weights R

    |X - Z W'|^2 + lambda sum_edges |y_k - y_l|^2 + gamma sum r_ik (|z_i - y_k|^2 + sigma ln r_ik).

The textbook update goes through a cell x cell matrix. With n = R'1, S = R'R and P = R'X it is

    G = ((1 + gamma) / gamma * (diag(n) + lambda / gamma * L) - S)^-1 P
    W = the leading eigenvectors of X'X + P'G
    Y = G W / gamma
    z_i = (W'x_i + gamma Y'r_i) / (1 + gamma)

and n, S and P add up over blocks of cells.
"""

import math
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from latentspark.trajectory.assignment import Blocks, add_up, as_blocks, has_settled, soft_assign
from latentspark.trajectory.components import leading_axes
from latentspark.trajectory.tree import Tree, spanning_tree


class _Round(NamedTuple):
    axes: np.ndarray
    nodes: np.ndarray


@dataclass(frozen=True)
class DDRTree:
    """A fit: W and Y at the start and after each update, and the objective along the way."""

    history: list[_Round]
    objective: list[float]
    sigma: float
    gamma: float

    @property
    def axes(self) -> np.ndarray:
        return self.history[-1].axes

    @property
    def tree(self) -> Tree:
        return spanning_tree(self.history[-1].nodes)

    def embed(self, values: np.ndarray) -> np.ndarray:
        """Return Z for any cells, by taking them through the rounds of the fit."""
        return np.concatenate(as_blocks(values)(self._replay))

    def _replay(self, values: np.ndarray) -> np.ndarray:
        points = values @ self.history[0].axes
        for before, after in pairwise(self.history):
            points = _move(before, after, self.sigma, self.gamma, values, points)
        return points


def monocle_nodes(n_cells: int) -> int:
    """Return the number of nodes that Monocle 2 gives this many cells."""
    if n_cells < 100:
        return n_cells
    return round(200 * math.log(n_cells) / (math.log(n_cells) + math.log(100)))


def fit_ddrtree(
    cells: np.ndarray | Blocks,
    start: np.ndarray,
    *,
    sigma: float = 0.001,
    stiffness: float = 5.0,
    gamma: float = 10.0,
    rounds: int = 20,
    tolerance: float = 0.001,
) -> DDRTree:
    """Fit DDRTree. The defaults are Monocle 2's.

    Parameters
    ----------
    cells : (n_cells, n_variables), centered, or a function that maps over blocks of such rows
    start : (n_nodes, n_dimensions)
        The first nodes, in the plane of the leading principal components.
    stiffness
        lambda, in units of the number of cells.
    tolerance
        On the objective's last two terms, as in Monocle: the first is large and nearly constant.
    """
    blocks = as_blocks(cells)
    scatter, n_cells = add_up(blocks(_scatter))
    penalty = stiffness * n_cells
    history = [_Round(leading_axes(scatter, start.shape[1]), start)]
    points = np.concatenate(blocks(partial(_project, history[0].axes)))
    objective: list[float] = []
    tree_terms: list[float] = []
    for _ in range(rounds):
        now = history[-1]
        tree = spanning_tree(now.nodes)
        sizes, overlaps, sums, cost, misfit = add_up(
            blocks(partial(_statistics, now, sigma), points)
        )
        tree_terms.append(penalty * np.square(tree.lengths).sum() + gamma * cost)
        objective.append(float(scatter.trace() + misfit + tree_terms[-1]))
        if has_settled(tree_terms, tolerance):
            break
        system = (1 + gamma) / gamma * (np.diag(sizes) + penalty / gamma * tree.laplacian)
        profiles = linalg.solve(system - overlaps, sums, assume_a="pos")
        axes = leading_axes(scatter + sums.T @ profiles, start.shape[1])
        history.append(_Round(axes, profiles @ axes / gamma))
        points = np.concatenate(blocks(partial(_move, now, history[-1], sigma, gamma), points))
    return DDRTree(history, objective, sigma, gamma)


def _scatter(values: np.ndarray) -> tuple[np.ndarray, int]:
    return values.T @ values, len(values)


def _project(axes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values @ axes


def _statistics(
    now: _Round, sigma: float, values: np.ndarray, points: np.ndarray
) -> tuple[Any, ...]:
    weights, cost = soft_assign(points, now.nodes, sigma)
    misfit = np.vdot(points, points - 2 * values @ now.axes)
    return weights.sum(axis=1), weights @ weights.T, weights @ values, cost, misfit


def _move(
    before: _Round,
    after: _Round,
    sigma: float,
    gamma: float,
    values: np.ndarray,
    points: np.ndarray,
) -> np.ndarray:
    weights, _ = soft_assign(points, before.nodes, sigma)
    return (values @ after.axes + gamma * weights.T @ after.nodes) / (1 + gamma)
