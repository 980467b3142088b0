import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from benchmarks.factor_measures import edge_f1, loading_matrix, match_factors
from latentspark.datasets import make_factors
from latentspark.errors import InputError
from latentspark.factors import find_factors, meta_graphical_lasso, stability
from latentspark.networks import graphical_lasso

PLANTED = make_factors(n_variables=200, rank=10, seed=3)
GROUPS = np.split(PLANTED.values, 7)


def naive_objective(loadings, penalty):
    total = 0
    for values in GROUPS:
        covariance = np.cov(values.T, bias=True)
        inner = graphical_lasso(loadings.T @ covariance @ loadings, penalty).precision
        outside = np.eye(200) - loadings @ loadings.T
        precision = loadings @ inner @ loadings.T + outside * 190 / np.sum(outside * covariance)
        total += np.sum(precision * covariance) - np.linalg.slogdet(precision)[1]
        total += 2 * penalty * np.abs(np.triu(inner, 1)).sum()
    return total


def test_l1_reaches_a_local_optimum_of_the_published_objective():
    model = meta_graphical_lasso(GROUPS, rank=10, rotation="l1", penalty=0.1)
    np.testing.assert_allclose(model.loadings.T @ model.loadings, np.eye(10), atol=1e-10)
    assert model.objective == pytest.approx(naive_objective(model.loadings, 0.1), abs=1e-5)
    random = np.random.default_rng(0)
    for way in (random.normal(size=(200, 10)) / 30, model.loadings @ random.normal(size=(10, 10))):
        for step in (-0.02, 0.02):
            moved = np.linalg.qr(model.loadings + step * way)[0]
            assert naive_objective(moved, 0.1) > model.objective


def test_saturating_recovers_the_planted_factors_edges_and_changes():
    tables, metrics = find_factors(
        PLANTED.values, PLANTED.groups, rank=10, rotation="saturating", scale="none"
    )
    cosine, matches = match_factors(PLANTED.loadings, loading_matrix(tables["loadings"]))
    assert cosine > 0.97
    assert edge_f1(PLANTED.precisions, tables["edges"], matches) > 0.9
    assert metrics["identified"]
    changes = tables["changes"].to_pandas().query("q_value < 0.1")
    ends = matches[changes.factor_a - 1], matches[changes.factor_b - 1]
    before, after = (
        np.sign(PLANTED.precisions[changes[side].astype(int), *ends])
        for side in ("group_a", "group_b")
    )
    kinds = np.select([before == after, before == 0, after == 0], ["", "appear", "vanish"], "flip")
    assert len(changes) > 150
    assert np.mean(kinds == changes.kind) > 0.9


@pytest.mark.parametrize("rotation", ["saturating", "l1"])
def test_shuffled_groups_change_nothing_and_identify_nothing(rotation):
    shuffled = np.random.default_rng(0).permutation(PLANTED.groups)
    _, metrics = find_factors(PLANTED.values, shuffled, rank=10, rotation=rotation, resamples=2)
    assert metrics["changes"] <= 1
    assert not metrics["identified"]
    assert "no evidence of independence" in metrics["notes"][-1]


def blocks(seed=0):
    """Three factors of ten variables each, of which the first two are correlated."""
    random = np.random.default_rng(seed)
    hidden = random.normal(size=(400, 3)) @ [[1, 0.6, 0], [0, 0.8, 0], [0, 0, 1]]
    return np.repeat(hidden, 10, axis=1) + 0.7 * random.normal(size=(400, 30))


@pytest.mark.parametrize("is_reduced", [False, True])
def test_varimax_needs_one_group_and_stability_tells_factors_from_noise(is_reduced, monkeypatch):
    monkeypatch.setattr(stability, "_MOST_VALUES", 0 if is_reduced else 10**9)
    tables, _ = find_factors(blocks(), rank=3)
    cosine, matches = match_factors(np.repeat(np.eye(3), 10, 0), loading_matrix(tables["loadings"]))
    (edge,) = tables["edges"].to_pylist()
    assert cosine > 0.99
    assert {matches[edge["factor_a"] - 1], matches[edge["factor_b"] - 1]} == {0, 1}
    assert edge["partial_correlation"] > 0.3
    assert edge["stability"] == 1
    assert min(tables["factors"]["stability"].to_pylist()) > 0.98
    assert not find_factors(np.random.default_rng(0).normal(size=(400, 100)))[1]["identified"]


def test_sparse_input_and_any_partitions_agree_to_rounding():
    values, groups = np.maximum(blocks(), 0), np.arange(400) % 2
    expected = find_factors(values, groups, rank=3)[0]
    found = find_factors(sparse.csr_array(values), groups, rank=3, partitions=5)[0]
    for name, table in expected.items():
        pd.testing.assert_frame_equal(found[name].to_pandas(), table.to_pandas(), atol=1e-8)
    scores = (values - values.mean(axis=0)) @ (
        loading_matrix(found["loadings"])
        / np.mean([values[g::2].var(0) for g in (0, 1)], 0)[:, None] ** 0.5
    )
    np.testing.assert_allclose(found["scores"]["score"], scores.ravel(), atol=1e-9)


@pytest.mark.parametrize(
    ("values", "groups", "options", "message"),
    [
        (blocks(), None, {"rotation": "l1"}, "one group"),
        (blocks(), np.arange(400) // 8, {"rank": 10}, "largest group has 8 samples"),
        (blocks(), None, {"rank": 30}, "not below the 30 variables"),
        (blocks()[:, np.arange(30) % 3], None, {"rank": 5}, "only 3 of the 5"),
        (np.ones((50, 4)), None, {}, "do not vary"),
    ],
)
def test_data_that_cannot_be_fitted_is_named(values, groups, options, message):
    with pytest.raises(InputError, match=message):
        find_factors(values, groups, **options)


def test_the_authors_example(matrices):
    samples = pd.read_csv(matrices / "mglasso_example/samples.csv.gz", index_col=0)
    groups = [rows.drop(columns="group").to_numpy() for _, rows in samples.groupby("group")]
    uncentered = [np.vstack([values, -values]) for values in groups]
    model = meta_graphical_lasso(uncentered, rank=10, rotation="l1", penalty=0.09)
    truth = np.loadtxt(matrices / "mglasso_example/true_loadings.csv.gz", delimiter=",")
    assert model.objective <= -952.17
    assert match_factors(truth, model.loadings)[0] >= 0.97
