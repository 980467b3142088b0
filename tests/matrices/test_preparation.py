import math

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from latentspark.engine.matrix import dense, matrix_in_memory
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError
from latentspark.matrices import enrich, match_sets
from latentspark.matrices.groups import prepare
from latentspark.matrices.returns import log_returns
from latentspark.matrices.sets import factor_names


@pytest.fixture
def here():
    with open_workspace() as work:
        yield Engine(work, partitions=3)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_groups_are_measured_and_mended(here, form):
    random = np.random.default_rng(0)
    values = random.poisson(1, (43, 5)) * 1.1
    values[:, 1], values[5:, 2], values[[3, 25], 0], values[42] = 0.1, np.nan, np.nan, np.nan
    labels = ["10"] * 20 + ["9"] * 19 + ["tiny", "tiny", None, "9"]
    study = prepare(here, matrix_in_memory(here, form(values)), pa.array(labels), fewest=5)
    assert (study.groups, study.matrix.variables) == (["9", "10"], ["1", "4", "5"])
    assert study.matrix.rows_dropped == {"no values": 1, "group too small": 2, "no group": 1}
    mended = np.vstack(study.matrix.map(here, dense))
    for place, rows in enumerate((slice(20, 39), slice(20))):
        means = np.nanmean(values[rows][:, [0, 3, 4]], axis=0)
        np.testing.assert_allclose([study.means[place], mended[rows].mean(axis=0)], [means, means])
        np.testing.assert_allclose(study.variances[place], mended[rows].var(axis=0))
    assert len(study.matrix.notes) == 5


def test_returns_pass_over_gaps_and_splits_but_keep_a_crash(here):
    random = np.random.default_rng(0)
    true = random.normal(0, 0.015, (300, 8))
    true[100] -= 0.45
    true[150, 5] = -0.22
    prices = 50 * np.exp(np.cumsum(np.vstack([np.zeros(8), true]), axis=0))
    prices[40:, 0] /= 2
    prices[60:, 1] /= 1.5
    prices[80:, 2] *= 10
    prices[20, 3], prices[30, 4] = np.nan, 0
    prices = np.insert(prices, 200, np.nan, axis=0)[::-1]
    returns = log_returns(here, matrix_in_memory(here, prices), np.arange(302)[::-1])
    true[[39, 59, 79, 19, 20, 29, 30], [0, 1, 2, 3, 3, 4, 4]] = np.nan
    np.testing.assert_allclose(np.vstack(returns.map(here, dense)), true, atol=1e-12)
    assert "3 jumps" in returns.notes[-1]
    assert returns.rows_dropped == {"no prices": 1}
    with pytest.raises(InputError, match="leave out --returns"):
        log_returns(here, matrix_in_memory(here, true), np.arange(300))


def test_enrichment_is_hypergeometric_and_names_only_what_passes():
    variables = [f"Gene{number}" for number in range(200)]
    loadings = np.column_stack([-np.arange(200.0)[::-1], np.random.default_rng(0).random(200)])
    sets = {"top": [f"GENE{n}" for n in (*range(8), 100, 101, 999)], "far": variables[150:160]}
    table = enrich(loadings, match_sets(sets, variables))
    best = table.to_pylist()[0]
    tail = sum(math.comb(10, n) * math.comb(190, 10 - n) for n in (8, 9, 10)) / math.comb(200, 10)
    assert (best["set"], best["overlap"], best["size"]) == ("top", 8, 10)
    assert (best["p_value"], best["q_value"]) == pytest.approx((tail, 4 * tail), rel=1e-9, abs=0)
    assert factor_names(table, 2) == ["top", None]
    with pytest.raises(InputError, match="--transpose"):
        match_sets(sets, ["a", "b"], samples=["GENE1"])
