"""The trajectory's steps in one process."""

import os
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmread
from scipy.stats import spearmanr
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from latentspark.datasets.cells import SHAPES, make_cells
from latentspark.engine.matrix import matrix_in_memory
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError
from latentspark.trajectory import annotate, coordinates, find_trajectory
from latentspark.trajectory.components import measure_covariance
from latentspark.trajectory.values import survey_values

FORK = make_cells(600)


def cells_of(values, **options):
    return find_trajectory(values, **options)[0]["cells"].to_pandas()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("depth", [0.01, 2])
def test_sums_over_blocks_give_the_dense_components(form, depth):
    cells = make_cells(900, 400, depth=depth, n_batches=3)
    counts, batches = (array[cells.values.any(axis=1)] for array in (cells.values, cells.batch))
    with open_workspace() as work:
        engine = Engine(work, 4)
        matrix = matrix_in_memory(engine, form(counts))
        normalize, _ = survey_values(engine, matrix, "auto")
        covariance = measure_covariance(engine, matrix, normalize, batches, 150)
    found = covariance.components(3)(normalize(form(counts), covariance.genes), batches)
    sizes = counts @ normalize.weights
    assert np.corrcoef(sizes, counts.sum(axis=1))[0, 1] > 0.9
    logged = pd.DataFrame(np.log2(1 + counts / sizes[:, None])[:, covariance.genes])
    logged -= logged.groupby(batches).transform("mean")
    expected = PCA(3, svd_solver="full").fit_transform(logged / logged.std())
    np.testing.assert_allclose(np.abs(found), np.abs(expected), atol=1e-3)


@pytest.mark.parametrize("values", ["counts", "logged", "gaussian"])
@pytest.mark.parametrize("shape", ["line", "fork", "two forks"])
def test_a_planted_tree_is_found(shape, values):
    truth = make_cells(500 + 1000 * (shape == "two forks"), shape=shape, values=values, seed=5)
    tables, metrics = find_trajectory(truth.values, early=truth.early)
    assert metrics["values"] == ("counts" if values == "counts" else "logged")
    assert metrics["branches"] == len(SHAPES[shape])
    assert spearmanr(tables["cells"]["pseudotime"], truth.time)[0] > 0.9
    assert adjusted_rand_score(tables["cells"]["branch"], truth.branch) > 0.5


@pytest.mark.parametrize("shape", ["line", "fork"])
def test_ddrtree_finds_a_planted_tree(shape):
    truth = make_cells(800, shape=shape)
    tables, metrics = find_trajectory(truth.values, early=truth.early, method="ddrtree")
    assert metrics["branches"] == len(SHAPES[shape])
    assert spearmanr(tables["cells"]["pseudotime"], truth.time)[0] > 0.9


def test_batches_are_removed():
    truth = make_cells(900, n_batches=3)
    cells = cells_of(truth.values, early=truth.early, batches=truth.batch)
    assert spearmanr(cells.pseudotime, truth.time)[0] > 0.95
    assert adjusted_rand_score(cells.branch, truth.batch) < 0.02


def test_the_most_variable_genes_are_those_that_change():
    truth = make_cells(600, 2000, changing=0.03, depth=0.5)
    with open_workspace() as work:
        engine = Engine(work)
        matrix = matrix_in_memory(engine, sparse.csr_array(truth.values))
        normalize, _ = survey_values(engine, matrix, "auto")
        genes = measure_covariance(engine, matrix, normalize, truth.batch, 30).genes
    assert (truth.gene_branch[genes] >= 0).mean() > 0.7


@pytest.mark.parametrize("method", ["simpleppt", "ddrtree"])
def test_row_order_partitions_and_sparsity_change_nothing(method):
    order = np.random.default_rng(0).permutation(600)
    first, _ = find_trajectory(FORK.values, cell_ids=range(600), method=method)
    second, _ = find_trajectory(
        sparse.csr_array(FORK.values[order]), cell_ids=order, method=method, partitions=7
    )
    for name, key in (("cells", "cell"), ("genes", "gene"), ("tree_nodes", "node")):
        one, other = (tables[name].sort_by(key).to_pandas() for tables in (first, second))
        pd.testing.assert_frame_equal(one, other, rtol=0, atol=1e-6)


@pytest.mark.parametrize("method", ["simpleppt", "ddrtree"])
def test_more_cells_than_the_driver_holds_are_fitted_in_blocks(method, monkeypatch):
    monkeypatch.setattr(coordinates, "MOST_SAMPLED", 300)
    for fit_cells in (300, 500, 10**6):
        options = {"method": method, "fit_cells": fit_cells, "partitions": 3}
        tables, metrics = find_trajectory(FORK.values, early=FORK.early, **options)
        assert metrics["fitted_cells"] == min(fit_cells, 600)
        assert spearmanr(tables["cells"]["pseudotime"], FORK.time)[0] > 0.9


@pytest.mark.parametrize("changing", [0, 0.5])
@pytest.mark.parametrize("values", ["counts", "logged"])
def test_blocks_without_a_sampled_cell_change_nothing(values, changing, monkeypatch):
    monkeypatch.setattr(coordinates, "MOST_SAMPLED", 40)
    given = make_cells(120, 60, values=values, changing=changing, effect=4).values
    one, _ = find_trajectory(given, fit_cells=100)
    many, _ = find_trajectory(sparse.csr_array(given), fit_cells=100, partitions=60)
    for name, key in (("cells", "cell"), ("genes", "gene")):
        frames = (tables[name].sort_by(key).to_pandas() for tables in (one, many))
        pd.testing.assert_frame_equal(*frames, rtol=0, atol=1e-5)


def test_the_tables_describe_one_rooted_tree():
    tables, metrics = find_trajectory(FORK.values, early=FORK.early)
    nodes, edges, branches, cells = (
        tables[name].to_pandas() for name in ("tree_nodes", "tree_edges", "branches", "cells")
    )
    assert sorted([*edges.dst, *nodes.node[nodes.is_root]]) == list(nodes.node)
    times = nodes.set_index("node").pseudotime
    np.testing.assert_allclose(times[edges.dst].values - times[edges.src].values, edges.length)
    assert list(map(list, branches.lineage)) == [[1], [1, 2], [1, 3]]
    assert list(branches.n_cells) == list(cells.branch.value_counts().sort_index())
    assert cells.pseudotime.min() == 0
    assert metrics["direction_known"]


def test_fractional_counts_are_logged_and_empty_cells_left_out():
    values = np.vstack([np.zeros((2, 200)), FORK.values * 7.3])
    tables, metrics = find_trajectory(values, early=np.r_[True, False, FORK.early])
    assert (metrics["values"], metrics["cells"]) == ("counts", 600)
    assert tables["cells"]["cell"][0].as_py() == "3"
    assert spearmanr(tables["cells"]["pseudotime"], FORK.time)[0] > 0.9


def test_a_few_stray_cells_get_no_branch():
    truth = make_cells(500, shape="line", values="gaussian")
    truth.values[:3, :60] += 12
    tables, metrics = find_trajectory(truth.values, early=truth.early)
    assert metrics["branches"] == 1
    assert spearmanr(tables["cells"]["pseudotime"], truth.time)[0] > 0.9


@pytest.mark.parametrize("method", ["simpleppt", "ddrtree"])
@pytest.mark.parametrize("shape", [(10, 2), (12, 3), (11, 200), (40, 6)])
def test_tiny_inputs_give_finite_results(method, shape):
    values = make_cells(*shape, values="gaussian").values
    for some in (values, values[np.arange(len(values)) % 2]):  # and only two distinct cells
        tables, metrics = find_trajectory(some, method=method, tree_nodes=100)
        assert metrics["tree_nodes"] <= len(values) + metrics["branches"]
        assert np.isfinite(tables["cells"]["pseudotime"]).all()
        assert np.isfinite(tables["genes"].to_pandas().iloc[:, 2:]).all(axis=None)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (FORK.values - 0.5, {"values": "counts"}, "Counts cannot be negative"),
        (FORK.values - 1, {}, "Counts cannot be negative"),
        (np.where(FORK.values == 3, np.nan, FORK.values), {}, "Fill them in"),
        (np.zeros((20, 5)), {}, "Every value .* is zero"),
        (np.full((20, 5), 1.5), {}, "Fewer than two genes"),
        (FORK.values[:9], {}, "needs 10 cells"),
        (FORK.values, {"early": np.zeros(600, bool)}, "marks no cell"),
        (FORK.values, {"batches": range(600)}, "500 is the limit"),
        (FORK.values, {"batches": ["a", None] * 300}, "300 of the cells have no --batch"),
        (FORK.values, {"root": "day"}, "--root must be COLUMN=VALUE"),
        (FORK.values, {"compare": "2,2"}, "two different branches"),
    ],
)
def test_bad_input_is_named(values, options, message):
    with pytest.raises(InputError, match=message):
        find_trajectory(values, **options)


def test_results_go_back_into_an_anndata(tmp_path):
    adata = anndata.AnnData(np.vstack([FORK.values, np.zeros((1, 200))]))
    names = {"cell_ids": adata.obs_names, "gene_names": adata.var_names}
    tables, _ = find_trajectory(adata.X, **names)
    adata = annotate(adata[::-1].copy(), tables)
    np.testing.assert_array_equal(adata.obs.pseudotime[:0:-1], tables["cells"]["pseudotime"])
    assert adata.obs.iloc[0].isna().all()
    assert list(adata.obs.branch.cat.categories) == ["1", "2", "3"]
    assert adata.var.pseudotime_p_value.idxmin() == tables["genes"]["gene"][0].as_py()
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(tmp_path / "cells.h5ad")


@pytest.mark.skipif("LATENTSPARK_DATA" not in os.environ, reason="LATENTSPARK_DATA is not set")
def test_public_sets_are_put_in_their_known_order():
    agreement = []
    for name in ("guo", "lung", "kouno", "treutlein_mef", "worm_10x", "paul"):
        folder = Path(os.environ["LATENTSPARK_DATA"], "cells", name)
        facts = pd.read_csv(folder / "cells.csv")
        if name == "worm_10x":
            values = mmread(folder / "matrix.mtx.gz", spmatrix=False).T
        else:
            values = pd.read_csv(folder / "expr.csv.gz", index_col=0)
        early = facts.label == facts.groupby("label").truth.mean().idxmin()
        cells = cells_of(values, cell_ids=facts.cell, early=early)
        agreement.append(spearmanr(cells.pseudotime, facts.truth)[0])
    assert np.mean(agreement) >= 0.8
    shares = pd.crosstab(facts.label, cells.branch, normalize="index")
    erythroid = shares.loc["Erythrocyte"].idxmax()
    assert shares.loc["Erythrocyte", erythroid] > 0.9
    assert shares.loc[["Monocytes", "Neutrophils"], erythroid].max() < 0.05
