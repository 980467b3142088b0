import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import latentspark
from latentspark.datasets import make_switches
from latentspark.engine import matrix
from latentspark.errors import InputError
from latentspark.networks import conditional, covariances, find_network, graphical_lasso

RANDOM = np.random.default_rng(0)
SECTORS = np.repeat(RANDOM.normal(size=(240, 12)), 5, axis=1) + RANDOM.normal(size=(240, 60))


def signed(edges, size):
    edges, found = edges.to_pandas(), np.zeros((size, size))
    found[edges.src.astype(int) - 1, edges.dst.astype(int) - 1] = edges.weight * edges.sign
    return found


@pytest.fixture(params=["summed", "by strips"])
def passes(request, monkeypatch):
    if request.param == "by strips":
        monkeypatch.setattr(covariances, "MOST_SUMMED", 0)
        monkeypatch.setattr(covariances, "BLOCK_VALUES", 400)
        monkeypatch.setattr(matrix, "BLOCK_VALUES", 4000)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_screened_components_give_the_whole_solution(passes, form):
    values = np.maximum(SECTORS, 0) * np.geomspace(1, 2, 60)
    tables, metrics = find_network(form(values), penalty=0.3, scale="none", partitions=3)
    whole = graphical_lasso(np.cov(values.T, bias=True)[None].repeat(2, axis=0), 0.3)
    assert 1 < metrics["largest_component"] < 60
    assert metrics["objective"] == pytest.approx(whole.objective[0], abs=1e-6)
    expected = np.triu(whole.partial_correlation[0])
    np.testing.assert_allclose(signed(tables["edges"], 60), expected, atol=1e-4)
    np.testing.assert_allclose(tables["nodes"]["precision"], whole.precision[0].diagonal(), 1e-3)


def test_top_correlations_are_numpys(passes):
    tables, _ = find_network(SECTORS, method="correlation", top=150, partitions=2)
    correlations = np.triu(np.corrcoef(SECTORS.T), 1)
    correlations[np.abs(correlations) < np.sort(np.abs(correlations).ravel())[-150]] = 0
    np.testing.assert_allclose(signed(tables["edges"], 60), correlations, atol=1e-12)


def test_the_default_penalty_finds_the_sectors_and_little_in_noise():
    found = signed(find_network(SECTORS)[0]["edges"], 60) != 0
    true = np.triu(np.kron(np.eye(12), np.ones((5, 5))), 1) > 0
    assert 2 * np.sum(found & true) / (found.sum() + true.sum()) > 0.9
    for method in ("glasso", "correlation"):
        assert find_network(RANDOM.normal(size=(240, 60)), method=method)[1]["edges"] <= 8


def test_each_group_has_its_own_graph_even_where_a_variable_is_constant():
    values, groups = SECTORS.copy(), np.repeat(["a", "b"], 120)
    values[120:, 0] = 7
    edges = find_network(values, groups, penalty=0.3)[0]["edges"].to_pandas()
    alone = find_network(values[:120], penalty=0.3)[0]["edges"].to_pandas()
    keys = ["src", "dst"]
    first = edges[edges.graph == "a"].sort_values(keys)
    np.testing.assert_allclose(first.weight, alone.sort_values(keys).weight, atol=1e-4)
    assert "1" not in set(edges[edges.graph == "b"].src)


def test_a_component_past_the_limit_is_refused_with_a_penalty_that_works(monkeypatch):
    monkeypatch.setattr(conditional, "MOST_CONNECTED", 10)
    with pytest.raises(InputError, match="limit is 10") as refusal:
        find_network(SECTORS, penalty=0.01)
    enough = float(str(refusal.value).split("Give ")[1].split()[0])
    assert find_network(SECTORS, penalty=enough)[1]["largest_component"] <= 10
    assert find_network(SECTORS)[1]["largest_component"] <= 10


def test_the_profiler_recovers_edges_that_switch():
    values, modulator = make_switches()
    regulators = [str(number) for number in range(1, 21)]
    tables, _ = find_network(values, modulator=modulator, regulators=regulators, method="profiler")
    edges = tables["edges"].to_pandas().astype({"src": int, "dst": int, "graph": int})
    level = modulator[edges.graph - 1]
    for is_high, clear in ((True, level > 0.8), (False, level < 0.2)):
        some = edges[clear]
        is_true = (some.dst == some.src + 20) & ((some.src % 2 == 1) == is_high)
        assert is_true.sum() == 10 * some.graph.nunique()
        assert is_true.mean() > 0.8
        assert some.weight[~is_true].max() < 0.2 < some.weight[is_true].min()
    top = tables["switches"].slice(0, 20).to_pandas()
    assert (top.dst.astype(int) == top.src.astype(int) + 20).all()


def test_the_job_on_spark_equals_the_passes_in_memory(spark, tmp_path):
    names = [f"<g{number}>" for number in range(60)]
    frame = pd.DataFrame(SECTORS, [f"s{row}" for row in range(240)], names)
    result = latentspark.infer_network(frame, penalty=0.2, partitions=2, out=tmp_path / "out")
    tables, metrics = find_network(SECTORS, variables=names, penalty=0.2)
    assert result.metrics["objective"] == pytest.approx(metrics["objective"], abs=1e-8)
    assert latentspark.load(tmp_path / "out").edges.count() == len(tables["edges"])
    assert "&lt;g" in result.report
    assert "<g1" not in result.report

    sets = pd.DataFrame({"gene": names[:5], "set": "first"})
    result = latentspark.infer_network(frame, method="profiler", modulator="First", sets=sets)
    labels = result.graphs.toPandas().set_index("graph").label[frame.index]
    scores = (SECTORS - SECTORS.mean(axis=0)) / SECTORS.std(axis=0)
    np.testing.assert_allclose(labels, scores[:, :5].mean(axis=1), atol=1e-12)
    assert "by construction" in result.report
