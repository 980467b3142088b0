"""SimplePPT: a principal tree in the cells' own space (Mao, Yang, Wang, Goodison and Sun, 2015)."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from latentspark.trajectory.assignment import Blocks, add_up, as_blocks, has_settled, soft_assign
from latentspark.trajectory.tree import Tree, spanning_tree


@dataclass(frozen=True)
class PrincipalTree:
    """A tree, and the objective before each update."""

    tree: Tree
    objective: list[float]


def fit_simpleppt(
    cells: np.ndarray | Blocks,
    start: np.ndarray | Tree,
    *,
    sigma: float,
    stiffness: float,
    rounds: int = 50,
    tolerance: float = 1e-4,
) -> PrincipalTree:
    """Minimize sum r_ik (|x_i - y_k|^2 + sigma ln r_ik) + lambda sum_edges |y_k - y_l|^2.

    A round needs only each node's weight and weighted sum of cells, which add up over blocks.

    Parameters
    ----------
    cells : (n_cells, n_dimensions), or a function that maps over blocks of such rows
    start : (n_nodes, n_dimensions) or a Tree
        The first nodes. A tree keeps its edges; bare nodes are joined anew in each round.
    stiffness
        lambda, in units of the cells per node.
    """
    blocks = as_blocks(cells)
    tree = start if isinstance(start, Tree) else spanning_tree(start)
    objective: list[float] = []
    for _ in range(rounds):
        sizes, sums, cost = add_up(blocks(partial(_statistics, tree.nodes, sigma)))
        penalty = stiffness * sizes.mean()
        objective.append(float(cost + penalty * np.square(tree.lengths).sum()))
        nodes = linalg.solve(np.diag(sizes) + penalty * tree.laplacian, sums, assume_a="pos")
        tree = Tree(nodes, tree.edges) if isinstance(start, Tree) else spanning_tree(nodes)
        if has_settled(objective, tolerance):
            break
    return PrincipalTree(tree, objective)


def _statistics(
    nodes: np.ndarray, sigma: float, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    weights, cost = soft_assign(points, nodes, sigma)
    return weights.sum(axis=1), weights @ points, cost
