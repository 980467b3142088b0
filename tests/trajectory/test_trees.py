"""The two tree methods against their equations, and what is read from a tree."""

from functools import partial

import numpy as np
import pytest
from scipy.sparse.csgraph import laplacian, minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.special import softmax, xlogy

from latentspark.datasets.cells import make_cells
from latentspark.engine.matrix import matrix_in_memory
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace
from latentspark.trajectory import Ordering, Tree, fit_ddrtree, fit_simpleppt, k_means
from latentspark.trajectory.components import leading_axes
from latentspark.trajectory.ddrtree import monocle_nodes
from latentspark.trajectory.ordering import choose_root
from latentspark.trajectory.pruning import real_nodes, respace
from latentspark.trajectory.tree import spanning_tree

# A trunk 0-1-2, and the arms 2-3 and 2-4-5.
Y_TREE = Tree(
    np.array([[0.0, 0], [2, 0], [4, 0], [4, 3], [4, -2], [4, -5]]),
    np.array([[0, 1], [1, 2], [2, 3], [4, 2], [4, 5]]),
)


def centered(seed, n_cells=300):
    values = make_cells(n_cells, 30, values="gaussian", seed=seed).values.astype(float)
    return values - values.mean(axis=0)


def links_of(nodes):
    links = minimum_spanning_tree(cdist(nodes, nodes, "sqeuclidean").clip(1e-7)).toarray() > 0
    return links | links.T


def literal_ddrtree(x, y, rounds, sigma=0.001, gamma=10):
    """The textbook iteration, with its cell x cell matrix Q."""
    penalty, objective = 5 * len(x), []
    w = leading_axes(x.T @ x, 2)
    z = x @ w
    for _ in range(rounds):
        links, squares = links_of(y), cdist(z, y, "sqeuclidean")
        r = softmax(-squares / sigma, axis=1)
        objective.append(
            np.square(x - z @ w.T).sum()
            + penalty * cdist(y, y, "sqeuclidean")[links].sum() / 2
            + gamma * (r * squares + sigma * xlogy(r, r)).sum()
        )
        a = np.diag(r.sum(axis=0)) + penalty / gamma * laplacian(links.astype(float))
        m = (1 + gamma) / gamma * a - r.T @ r
        q = (np.eye(len(x)) + r @ np.linalg.inv(m) @ r.T) / (1 + gamma)
        w = leading_axes(x.T @ q @ x, 2)
        z = q @ x @ w
        y = np.linalg.solve(a, r.T @ z)
    return y, z, objective


@pytest.mark.parametrize("seed", range(3))
def test_ddrtree_is_the_dense_iteration(seed):
    values = centered(seed)
    start = k_means(values @ leading_axes(values.T @ values, 2), 40)
    fit = fit_ddrtree(values, start, tolerance=0)
    nodes, points, objective = literal_ddrtree(values, start, 20)
    np.testing.assert_array_equal(fit.tree.edges, np.argwhere(np.triu(links_of(nodes))))
    np.testing.assert_allclose(fit.tree.nodes, nodes, rtol=0, atol=1e-8)
    np.testing.assert_allclose(fit.embed(values), points, rtol=0, atol=1e-8)
    np.testing.assert_allclose(fit.objective, objective, rtol=1e-10)


def test_simpleppt_is_the_dense_iteration():
    points = centered(0)[:, :5]
    nodes = start = k_means(points, 12)
    for _ in range(8):
        r = softmax(-cdist(points, nodes, "sqeuclidean") / 0.5, axis=1)
        system = np.diag(r.sum(axis=0)) + 2 * 300 / 12 * laplacian(links_of(nodes).astype(float))
        nodes = np.linalg.solve(system, r.T @ points)
    fit = fit_simpleppt(points, start, sigma=0.5, stiffness=2, rounds=8, tolerance=0)
    np.testing.assert_allclose(fit.tree.nodes, nodes, rtol=0, atol=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_objectives_never_rise_and_blocks_change_nothing(seed):
    values = centered(seed, 1500)
    methods = [
        partial(fit_ddrtree, start=k_means(values[:, :2], 30), tolerance=0),
        partial(fit_simpleppt, start=k_means(values, 30), sigma=1, stiffness=1, tolerance=0),
    ]
    with open_workspace() as work:
        engine = Engine(work, 7)
        blocks = partial(matrix_in_memory(engine, values).map, engine)
        for fit in methods:
            whole = fit(values)
            assert (np.diff(whole.objective) <= 1e-10 * abs(whole.objective[0])).all()
            np.testing.assert_allclose(fit(blocks).tree.nodes, whole.tree.nodes, atol=1e-8)


def test_monocles_number_of_nodes():
    assert [monocle_nodes(n) for n in (60, 2000, 10_000, 10**6)] == [60, 125, 133, 150]


def test_nodes_that_coincide_are_joined_and_projected_on():
    tree = spanning_tree(np.array([[0.0, 0], [1, 0], [1, 0], [1, 1e-15], [2, 0]]))
    assert len(tree.edges) == 4
    points = np.array([[0.25, 1], [1, 1], [1.5, -1]])
    np.testing.assert_allclose(Ordering(tree, 0).times(tree.project(points)), [0.25, 1, 1.5])


def test_time_is_the_path_from_the_root_and_runs_on_past_the_leaves():
    ordering = Ordering(Y_TREE, 0)
    points = np.array([[-1, 0.1], [1.5, 0.3], [4.2, 1], [4, 7], [3.9, -4]])
    feet = Y_TREE.project(points)
    np.testing.assert_allclose(ordering.times(feet), [-1, 1.5, 5, 11, 8])
    np.testing.assert_allclose(ordering.expected_times(points, 0.01), [-1, 1.5, 5, 11, 8])
    assert ordering.edge_branches[feet.edge].tolist() == [1, 1, 3, 3, 2]
    assert ordering.lineage(3) == [1, 3]
    assert 3 < ordering.expected_times(np.array([[2.0, 2]]), 1)[0] < 5  # as near to 2 as to 6


def test_the_root_is_a_leaf_unless_fates_lie_on_both_sides():
    line = respace(Tree(np.array([[0.0, 0], [10, 0]]), np.array([[0, 1]])), 11)
    points = np.column_stack([np.linspace(0, 10, 200), np.zeros(200)])
    for early, place in [(points[-60:], 10), (points[12:13], 0), (points[90:110], 5)]:
        assert line.nodes[choose_root(line, points, early, len(early) / 200), 0] == place


def test_a_spur_into_noise_is_pruned_and_an_arm_is_not():
    random = np.random.default_rng(0)
    tree = Tree(np.vstack([Y_TREE.nodes, [2, 0.4]]), np.vstack([Y_TREE.edges, [1, 6]]))
    edges = random.integers(5, size=1000)
    points = Y_TREE.nodes[Y_TREE.edges[edges, 0]] + random.random((1000, 1)) * Y_TREE.steps[edges]
    points += random.normal(0, 0.3, points.shape)
    assert real_nodes(tree, points, 1.6).tolist() == [True] * 6 + [False]
