"""What each solver's answer must satisfy, on problems of random shape and scale."""

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group

from latentspark.factors import meta_graphical_lasso
from latentspark.motifs import code_patches, learn_dictionary
from latentspark.networks import graphical_lasso
from latentspark.tensors import find_tensor_factors
from latentspark.trajectory import fit_simpleppt, k_means


def samples(random, n_samples, n_variables, rank=3):
    common = random.normal(size=(n_samples, rank)) @ random.normal(size=(rank, n_variables))
    return common + random.normal(size=(n_samples, n_variables))


@pytest.mark.parametrize("seed", range(12))
def test_the_graphical_lasso_is_optimal_in_any_order_and_unit(seed):
    random = np.random.default_rng(seed)
    covariance = np.corrcoef(samples(random, *random.integers(3, 40, 2)).T)
    penalty, unit = 10 ** random.uniform(-2, 0), 10 ** random.uniform(-6, 6)
    precision = graphical_lasso(covariance, penalty).precision
    slope = np.linalg.inv(precision) - covariance
    push = penalty * np.sign(precision - np.diag(np.diag(precision)))
    assert np.linalg.eigvalsh(precision).min() > 0
    assert np.abs(slope).max() <= penalty * 1.001
    assert np.abs(slope - push)[precision != 0].max() <= penalty / 1000
    order = np.ix_(*[random.permutation(len(covariance))] * 2)
    again = graphical_lasso(unit * covariance[order], unit * penalty).precision
    np.testing.assert_allclose(unit * again, precision[order], atol=2e-3 * precision.max())


@pytest.mark.parametrize("seed", range(4))
def test_motifs_are_feasible_and_their_codes_optimal(seed):
    random = np.random.default_rng(seed)
    patches = np.float32(random.random((300, random.integers(6, 40))) < random.uniform(0.1, 0.6))
    rank, sparsity = int(random.integers(1, 6)), random.uniform(0, 0.5)
    dictionary = learn_dictionary(patches, rank=rank, sparsity=sparsity, n_rounds=12, seed=seed)
    motifs, codes = dictionary.motifs, code_patches(patches, dictionary).codes
    assert min(motifs.min(), codes.min()) >= 0
    assert np.linalg.norm(motifs, axis=1).max() <= 1 + 1e-5
    assert np.all(np.diff(dictionary.dominance) <= 0)
    slope = (codes @ motifs - patches) @ motifs.T + sparsity
    assert slope.min() > -0.01
    assert np.abs(slope[codes > 0]).max() < 0.01


@pytest.mark.parametrize("seed", range(4))
def test_factors_span_the_same_space_whatever_the_order_and_the_means(seed):
    random = np.random.default_rng(seed)
    rank, n_variables = int(random.integers(2, 5)), int(random.integers(12, 40))
    groups = np.split(samples(random, 240, n_variables, rank), 3)
    order = random.permutation(n_variables)
    moved = [random.permutation(group)[:, order] + 100 * random.random() for group in groups[::-1]]
    first, second = (meta_graphical_lasso(some, rank=rank, penalty=0.1) for some in (groups, moved))
    np.testing.assert_allclose(first.loadings.T @ first.loadings, np.eye(rank), atol=1e-9)
    assert np.linalg.svd(first.loadings[order].T @ second.loadings)[1].min() > 0.999
    assert first.objective == pytest.approx(second.objective, rel=1e-3)


@pytest.mark.parametrize("seed", range(2))
def test_trip_projects_orthonormally_and_predicts_each_row_by_itself(seed):
    random = np.random.default_rng(seed)
    n_variables, rank = int(random.integers(4, 12)), int(random.integers(1, 4))
    values = samples(random, 80, n_variables) * 10 ** random.uniform(-3, 3)
    labels = dict(enumerate(np.where(values[:, 0] > 0, "up", "down")))
    tables, _, model = find_tensor_factors(values, labels, rank=rank, folds=0, seed=seed)
    loadings = tables["loadings"]["loading"].to_numpy().reshape(n_variables, rank)
    np.testing.assert_allclose(loadings.T @ loadings, np.eye(rank), atol=1e-5)
    some = random.permutation(80)[:30]
    again = find_tensor_factors(values[some], model=model)[0]["predictions"]
    whole = tables["predictions"].take(some)
    assert again["predicted"] == whole["predicted"]
    np.testing.assert_allclose(again["probability"], whole["probability"], atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_the_principal_tree_is_minimal_and_moves_with_its_cells(seed):
    random = np.random.default_rng(seed)
    n_dimensions, n_nodes = random.integers(2, 8), int(random.integers(3, 25))
    cells = samples(random, 200, n_dimensions)
    start, turn = k_means(cells, n_nodes), ortho_group.rvs(n_dimensions, random_state=seed)
    settings = {"sigma": random.uniform(0.2, 3), "stiffness": random.uniform(0.1, 3), "rounds": 8}
    tree = fit_simpleppt(cells, start, **settings).tree
    assert len(tree.edges) == len(start) - 1
    shortest = minimum_spanning_tree(cdist(tree.nodes, tree.nodes) + 1).sum() - len(tree.edges)
    assert tree.lengths.sum() == pytest.approx(shortest)
    moved = fit_simpleppt(random.permutation(cells) @ turn + 5, start @ turn + 5, **settings).tree
    np.testing.assert_allclose(moved.nodes, tree.nodes @ turn + 5, atol=1e-6)
