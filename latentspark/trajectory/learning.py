"""From principal components to a pruned tree, by either method, with settings from the data."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.spatial import KDTree

from latentspark.trajectory.assignment import Blocks, k_means
from latentspark.trajectory.ddrtree import DDRTree, fit_ddrtree, monocle_nodes
from latentspark.trajectory.pruning import FEWEST_CELLS, real_nodes, respace
from latentspark.trajectory.simpleppt import PrincipalTree, fit_simpleppt
from latentspark.trajectory.tree import Tree

COMPONENTS = {"simpleppt": 10, "ddrtree": 50}
N_STARTS = 15
SEARCH_CELLS = 3000  # enough to find the shape; the final fit takes more

_NODES = 30
_CELLS_PER_NODE = 4
_STIFFNESS = 2.0
_LEAST_SIGMA = 0.02  # of the total variance, as in R's simplePPT
_FEWEST_FOR_NOISE = 5  # with fewer components than this, even the last may be signal
_COMPARED_CELLS = 300
_NEIGHBOR_CELLS = 1000
_STRAY_REACH = 2.0


@dataclass(frozen=True)
class Signal:
    """The leading components, each shrunk to the part of its variance that exceeds the noise.

    The noise is the variance of the first component left out.
    """

    scales: np.ndarray
    noise: float
    sigma: float

    @classmethod
    def of(cls, variances: np.ndarray, count: int) -> "Signal":
        noise = 0.0
        if len(variances) > count or len(variances) >= _FEWEST_FOR_NOISE:
            count = min(count, len(variances) - 1)
            noise = float(variances[count])
        variances = np.maximum(variances[:count], 1e-12)
        excess = np.maximum(variances - noise, 0.01 * variances)
        # Nodes merge along any direction whose variance is under sigma / 2. So no spur grows into
        # plain noise, and the cap keeps the tree from shrinking to a point.
        sigma = min(max(2 * noise, _LEAST_SIGMA * excess.sum()), excess[0])
        return cls(np.sqrt(excess / variances), noise, float(sigma))

    def embed(self, components: np.ndarray) -> np.ndarray:
        return components[:, : len(self.scales)] * self.scales


@dataclass(frozen=True)
class Model:
    """A pruned tree, and the map from principal components to the space in which it lies.

    `bandwidth` is that of `Ordering.expected_times`, or 0 for the nearest edge alone.
    """

    space: Signal | DDRTree
    tree: Tree
    bandwidth: float
    objective: list[float]
    tips_pruned: int


def default_nodes(method: str, n_cells: int) -> int:
    if method == "ddrtree":
        return monocle_nodes(n_cells)
    return max(3, min(_NODES, n_cells // _CELLS_PER_NODE))


def learn_simpleppt(
    signal: Signal,
    sample: np.ndarray,
    n_nodes: int,
    prune: float,
    n_starts: int = N_STARTS,
    blocks: Blocks | None = None,
) -> Model:
    """Fit and prune trees from several starts, and refine the one that is most like the others.

    Parameters
    ----------
    sample : (n_sample, n_components)
        Cells in random order.
    blocks
        The embedded cells of the final fit, if they are not those of the sample.
    """
    points = signal.embed(sample)
    some = _without_strays(points[:SEARCH_CELLS])
    points = np.concatenate([some, points[SEARCH_CELLS:]])
    found = [_search(some, signal.sigma, n_nodes, prune, start) for start in range(n_starts)]
    tree, tips_pruned = found[_most_typical([tree for tree, _ in found], some[:_COMPARED_CELLS])]
    fit = _fit(blocks or points, tree, signal.sigma, rounds=20)
    bandwidth = min(4 * signal.noise, 2 * signal.sigma)
    return Model(signal, fit.tree, bandwidth, fit.objective, tips_pruned)


def _without_strays(points: np.ndarray) -> np.ndarray:
    """Leave out the cells that are far from all but a few others. They would get a long tip."""
    others = points[:_NEIGHBOR_CELLS]
    reach = KDTree(others).query(points, [min(FEWEST_CELLS + 1, len(others))])[0][:, 0]
    usual = np.quantile(reach, 0.9)
    return points[reach <= _STRAY_REACH * usual] if usual else points


def _search(
    points: np.ndarray, sigma: float, n_nodes: int, prune: float, start: int
) -> tuple[Tree, int]:
    """Return the pruned tree from one start, and the number of tips that it lost."""
    count = max(2, round(n_nodes * (1 - start % 3 / 6)))
    centers = k_means(np.random.default_rng(start).permutation(points), count)
    whole = _fit(points, centers, sigma, rounds=50).tree
    kept = whole.keep(real_nodes(whole, points, prune)) if prune else whole
    fit = _fit(points, respace(kept, n_nodes), sigma, rounds=10)
    return fit.tree, len(whole.leaves) - len(kept.leaves)


def _fit(
    cells: np.ndarray | Blocks, start: np.ndarray | Tree, sigma: float, rounds: int
) -> PrincipalTree:
    stiffness = _stiffness(len(start.nodes if isinstance(start, Tree) else start))
    return fit_simpleppt(cells, start, sigma=sigma, stiffness=stiffness, rounds=rounds)


def _stiffness(n_nodes: int) -> float:
    """Return the stiffness at which more nodes draw the same curve, more finely."""
    return _STIFFNESS * (n_nodes / _NODES) ** 2


def _most_typical(trees: list[Tree], points: np.ndarray) -> int:
    """Return the tree whose distances between cells agree best with those of all the trees.

    The objective is a poor judge: it favors the tree that fills the most noise.
    """
    distances = []
    for tree in trees:
        nodes = tree.nearest_nodes(points)
        between = tree.distances[np.ix_(nodes, nodes)].ravel()
        distances.append((between - between.mean()) / max(between.std(), 1e-300))
    agreement = np.array(distances) @ np.mean(distances, axis=0) / len(points) ** 2
    return int(agreement.round(9).argmax())


def learn_ddrtree(
    signal: Signal, sample: np.ndarray, n_nodes: int, prune: float, blocks: Blocks | None = None
) -> Model:
    """Fit DDRTree with Monocle 2's settings, to the sample or to blocks of components."""
    fit = fit_ddrtree(blocks or sample, k_means(sample[:, :2], n_nodes))
    whole = kept = fit.tree
    if prune:
        # DDRTree pulls each cell onto the tree, which hides the noise. So its tips are judged
        # among the cells' own components, with each node near the mean of its cells.
        some = sample[:SEARCH_CELLS]
        points, nodes = signal.embed(some), whole.nearest_nodes(fit.embed(some))
        sums = np.zeros((n_nodes, points.shape[1]))
        np.add.at(sums, nodes, points)
        penalty = _stiffness(n_nodes) * len(points) / n_nodes
        system = np.diag(np.bincount(nodes, minlength=n_nodes)) + penalty * whole.laplacian
        among_cells = Tree(linalg.solve(system, sums, assume_a="pos"), whole.edges)
        kept = whole.keep(real_nodes(among_cells, points, prune))
    return Model(fit, kept, 0.0, fit.objective, len(whole.leaves) - len(kept.leaves))
