import numpy as np
import pytest
from sklearn.covariance import graphical_lasso as peer

from latentspark.errors import InputError
from latentspark.networks import graphical_lasso, graphical_lasso_path
from latentspark.networks.lasso import make_room, solve_lasso


def market(n_samples, n_variables, seed=0):
    random = np.random.default_rng(seed)
    common = random.normal(size=(n_samples, 3)) @ random.uniform(0, 1, (3, n_variables))
    return common + random.normal(size=(n_samples, n_variables))


def assert_optimal(covariance, penalty, fit):
    residual = np.linalg.inv(fit.precision) - covariance
    push = penalty * np.sign(fit.precision) * (1 - np.eye(len(covariance)))
    errors = np.where(fit.precision != 0, np.abs(residual - push), np.abs(residual) - penalty)
    assert errors.max() <= 2e-4 * penalty
    assert np.array_equal(fit.precision, fit.precision.T)
    value = np.sum((covariance + push) * fit.precision) - np.linalg.slogdet(fit.precision)[1]
    assert fit.objective == pytest.approx(value, abs=1e-6)
    assert fit.converged
    assert 0 <= fit.duality_gap < 1e-5


HARD = {
    "30 samples for 200 variables": (np.corrcoef(market(30, 200).T), 0.02),
    "covariances near 1e-12": (1e-12 * np.cov(market(100, 40).T), 1e-13),
    "duplicated variables": (np.corrcoef(market(100, 30)[:, np.r_[:30, :10]].T), 0.01),
    "a tiny penalty": (np.corrcoef(market(20, 40).T), 1e-5),
    "unequal scales": (np.cov((market(100, 30) * np.geomspace(0.1, 10, 30)).T), 0.05),
    "many components": (np.corrcoef(np.random.default_rng(0).normal(size=(120, 60))), 0.33),
    "no edges": (np.corrcoef(market(100, 60).T), 1.0),
    "one variable": (np.array([[4.0]]), 0.1),
}


@pytest.mark.parametrize("name", HARD)
def test_defaults_meet_the_optimality_conditions(name):
    covariance, penalty = HARD[name]
    assert_optimal(covariance, penalty, graphical_lasso(covariance, penalty))


def test_it_agrees_with_scikit_learn_and_with_the_inverse():
    covariance = np.corrcoef(market(200, 15).T)
    expected = peer(covariance, 0.1, tol=1e-10, enet_tol=1e-10, max_iter=1000)[1]
    np.testing.assert_allclose(graphical_lasso(covariance, 0.1).precision, expected, atol=1e-4)
    np.testing.assert_allclose(graphical_lasso(covariance, 0).precision, np.linalg.inv(covariance))


def test_the_gap_bounds_the_error_of_a_rough_solution():
    covariance = np.corrcoef(market(100, 60).T)
    rough, exact = (graphical_lasso(covariance, 0.1, tolerance=one) for one in (0.1, 1e-7))
    assert 0 < rough.objective - exact.objective <= rough.duality_gap


def test_the_ascent_solves_a_batch_by_itself(device, monkeypatch):
    batch = np.array([np.corrcoef(market(60, 12, seed).T) for seed in range(20)])
    penalties = np.linspace(0.05, 0.4, 20)
    expected = graphical_lasso(batch, penalties)
    monkeypatch.delattr("latentspark.networks.glasso.descend")
    found = graphical_lasso(batch, penalties, solver="ascent", device=device)
    np.testing.assert_allclose(found.precision, expected.precision, atol=1e-3)
    assert found.converged.all()
    assert found.duality_gap.max() < 1e-6


def test_a_path_is_optimal_throughout_and_its_best_is_the_chain():
    chain = np.eye(30) + 0.4 * (np.eye(30, k=1) + np.eye(30, k=-1))
    values = np.random.default_rng(0).multivariate_normal(np.zeros(30), np.linalg.inv(chain), 1000)
    path = graphical_lasso_path(covariance := np.corrcoef(values.T), len(values))
    for fit in path.fits:
        assert_optimal(covariance, fit.penalty, fit)
    assert np.sum((path.best.precision != 0) != (chain != 0)) <= 4


@pytest.mark.parametrize("seed", range(5))
def test_the_lasso_is_optimal_on_nearly_singular_problems(seed):
    values = market(12, 41, seed)
    correlations = 0.9999 * np.corrcoef(values.T) + 0.0001 * np.eye(41)
    gram, target = correlations[1:, 1:].copy(), correlations[0, 1:].copy()
    penalties, coefficients, product = np.r_[np.inf, np.full(39, 1e-3)], np.zeros(40), np.zeros(40)
    solve_lasso(gram, target, penalties, coefficients, product, make_room(40), 1e-10)
    pulls, is_used = target - gram @ coefficients, coefficients != 0
    assert not is_used[0]
    np.testing.assert_allclose(pulls[is_used], 1e-3 * np.sign(coefficients[is_used]), atol=1e-8)
    assert np.all(np.abs(pulls) <= penalties + 1e-8)


@pytest.mark.parametrize(
    ("covariance", "penalty", "message"),
    [
        ([[1, 0], [0, 0]], 0.1, "constant"),
        ([[1, np.nan], [np.nan, 1]], 0.1, "NaN"),
        ([[1, 0.5], [0.1, 1]], 0.1, "symmetric"),
        ([[1, 1], [1, 1]], 0, "singular"),
        ([[1, 3], [3, 1]], 0.1, "semidefinite"),
        ([[1, 0, 0], [0, 1, 0]], 0.1, "square"),
        ([[1, 0], [0, 1]], -1, "penalty"),
    ],
)
def test_bad_covariances_are_named(covariance, penalty, message):
    with pytest.raises(InputError, match=message):
        graphical_lasso(covariance, penalty)
