"""The gene tests: their arithmetic, their level and their power."""

import numpy as np
import pytest
from scipy import sparse, stats

from latentspark.datasets.cells import SHAPES, make_cells
from latentspark.errors import InputError
from latentspark.trajectory import find_trajectory
from latentspark.trajectory.genes import AlongTime, BetweenArms, Places
from latentspark.trajectory.regression import Regression
from latentspark.trajectory.values import squared


def genes_of(cells, **options):
    tables, _ = find_trajectory(cells.values, early=cells.early, batches=cells.batch, **options)
    genes = tables["genes"].to_pandas()
    return genes.assign(branch=cells.gene_branch[genes.gene.astype(int) - 1])


def regress(kind, places, values, batches):
    test = kind.of(places)
    design = test.design(places, np.empty((len(batches), 0)))
    regression = Regression.of(design, batches.max() + 1)
    sums = regression.sums(design, batches, values, squared(values))
    return (
        design,
        regression.p_values(sums, given_depth=True),
        test.effects(regression.slopes(sums)),
    )


@pytest.mark.parametrize("kind", [AlongTime, BetweenArms])
def test_the_sums_give_least_squares_f_test_or_a_slightly_more_careful_one(kind):
    random = np.random.default_rng(0)
    places = Places(random.random(3000), random.integers(3, size=3000))
    batches = random.integers(3, size=3000)
    values = random.normal(size=(3000, 50)) + batches[:, None]
    design, p_values, _ = regress(kind, places, values, batches)
    used = design.used > 0
    full = np.column_stack([np.eye(3)[batches], design.columns])[used]
    n_tested, n_left = design.tested.shape[1], used.sum() - full.shape[1]
    small, large = (np.linalg.lstsq(x, values[used])[1] for x in (full[:, :-n_tested], full))
    expected = stats.f.sf((small - large) / n_tested / (large / n_left), n_tested, n_left)
    assert (p_values >= expected - 1e-9).all()
    np.testing.assert_allclose(p_values, expected, atol=0.04)
    np.testing.assert_allclose(
        regress(kind, places, sparse.csr_array(values), batches)[1], p_values
    )


def test_effects_are_signed_ranges_and_gaps():
    times, arms = np.linspace(0, 1, 1000), np.arange(1000) % 2 + 1
    values = np.column_stack([3 * times, -2 * times, times * (arms == 2), np.ones(1000)])
    arguments = Places(times, arms), values, np.zeros(1000, int)
    _, p_values, effects = regress(AlongTime, *arguments)
    np.testing.assert_allclose(effects, [3, -2, 0.5, 0], atol=0.04)
    assert p_values[3] == 1
    np.testing.assert_allclose(regress(BetweenArms, *arguments)[2], [0, 0, -1, 0], atol=0.02)


def test_a_branch_with_a_single_pseudotime_is_compared_by_its_mean():
    random = np.random.default_rng(0)
    arms, batches = np.repeat([1, 2], 100), np.zeros(200, int)
    values = random.normal(size=(200, 2)) + np.outer(arms == 1, [3, 0])
    for times in (np.r_[np.ones(100), random.random(100)], np.ones(200)):
        _, p_values, effects = regress(BetweenArms, Places(times, arms), values, batches)
        assert p_values[0] < 0.01 < p_values[1]
        assert effects[0] == pytest.approx(3, abs=0.6)
    assert (regress(AlongTime, Places(np.ones(200), arms), values, batches)[1] == 1).all()


@pytest.mark.parametrize(
    "noise",
    [
        {"dispersion": 0},
        {"dispersion": 1, "depth": 20},
        {"depth": 0.1},
        {"dropout": 0.3, "n_batches": 3},
        {"values": "logged"},
        {"values": "logged", "depth": 0.2},
        {"values": "gaussian"},
    ],
)
def test_pure_noise_gives_few_small_p_values(noise):
    genes = genes_of(make_cells(2000, 400, changing=0, **noise))
    assert (genes.p_value < 0.05).mean() <= 0.08


def test_few_cells_of_very_unlike_depth_hold_the_level():
    random = np.random.default_rng(0)
    counts = random.poisson(np.exp(random.normal(0, 1.5, 2000) + random.normal(0, 0.9, (200, 1))))
    assert (find_trajectory(counts)[0]["genes"]["p_value"].to_numpy() < 0.05).mean() <= 0.08


def test_genes_that_did_not_shape_the_tree_hold_the_level_too():
    genes = genes_of(make_cells(800, 600, changing=0), genes=100)
    assert (genes.p_value < 0.05).mean() <= 0.08


@pytest.mark.parametrize("values", ["counts", "logged", "gaussian"])
def test_changing_genes_are_found_and_steady_ones_are_not(values):
    genes = genes_of(make_cells(values=values), compare="2,3")
    along, between = (genes[genes.test == test] for test in ("pseudotime", "branch"))
    assert (along.q_value[along.branch >= 0] < 0.05).mean() > 0.85
    assert (between.q_value[between.branch > 0] < 0.05).mean() > 0.85
    if values != "logged":  # those are shares of a total that changes, so no gene is steady
        assert (along.q_value[along.branch < 0] < 0.05).mean() < 0.1
        assert (between.q_value[between.branch < 0] < 0.05).mean() < 0.1
    np.testing.assert_allclose(along.q_value, stats.false_discovery_control(along.p_value))


def test_genes_that_only_lose_their_share_to_rising_ones_are_steady():
    random = np.random.default_rng(0)
    time, rises = random.random((1000, 1)), np.arange(100) < 30
    counts = random.poisson(np.exp(random.normal(0.5, 0.7, 100) + 2 * time * rises))
    genes = find_trajectory(counts, early=time[:, 0] < 0.05)[0]["genes"].to_pandas()
    rises = rises[genes.gene.astype(int) - 1]
    assert (genes.q_value[rises] < 0.05).all()
    assert (genes.effect[rises] > 1).all()
    assert (genes.q_value[~rises] < 0.05).mean() < 0.1


def test_branches_two_forks_apart_and_in_one_lineage_are_compared():
    cells = make_cells(2000, 300, shape="three forks", effect=3)
    found = find_trajectory(cells.values, early=cells.early)[0]["cells"]["branch"].to_numpy()
    named = [np.bincount(found[cells.branch == branch]).argmax() for branch in range(7)]
    for pair, differing in [((3, 6), (1, 2, 3, 6)), ((0, 1), (1,))]:
        genes = genes_of(cells, compare=[named[branch] for branch in pair]).query(
            "test == 'branch'"
        )
        assert (genes.q_value[genes.branch.isin(differing)] < 0.05).mean() > 0.8
        assert (genes.q_value[genes.branch < 0] < 0.05).mean() < 0.1
    with pytest.raises(InputError, match="the tree has the branches 1 to 7"):
        genes_of(cells, compare="2,9")


def test_q_values_are_benjamini_and_hochbergs_over_the_genes_that_vary():
    cells = make_cells(400, 40, seed=2)
    cells.values[:, :5] = 0
    genes = genes_of(cells).query("test == 'pseudotime' and p_value < 1")
    assert len(genes) == 35
    np.testing.assert_allclose(genes.q_value, stats.false_discovery_control(genes.p_value))


def test_the_tips_of_a_large_tree_are_compared_with_as_many_nodes_as_it_has(monkeypatch):
    monkeypatch.setitem(SHAPES, "large", tuple((branch - 1) // 2 for branch in range(15)))
    cells, options = make_cells(6000, 600, shape="large", seed=1), {"components": 20}
    options["tree_nodes"] = 100
    found = find_trajectory(cells.values, early=cells.early, **options)[0]["cells"]["branch"]
    pair = [np.bincount(found.to_numpy()[cells.branch == tip]).argmax() for tip in (13, 14)]
    genes = genes_of(cells, compare=pair, **options).query("test == 'branch'")
    assert (genes.q_value[genes.branch >= 13] < 0.05).mean() > 0.8
    assert (genes.p_value[genes.branch < 0] < 0.05).mean() < 0.08
