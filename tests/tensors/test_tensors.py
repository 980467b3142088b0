import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.metrics import roc_auc_score

import latentspark
from latentspark.cli import main
from latentspark.datasets import make_motif_graphs, make_shared_graphs, make_spiral
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError
from latentspark.graph.adjacency import adjacency_of
from latentspark.io.models import model_arrays, model_table
from latentspark.tensors import deep, find_tensor_factors
from latentspark.tensors.descriptors import count_cycles
from latentspark.tensors.encoders import GraphEncoder
from latentspark.tensors.memory import collection_in_memory
from latentspark.tensors.model import Model
from latentspark.tensors.sources import GraphSource

SHARED = make_shared_graphs(120, 64, 600)


def edges_of(tensor):
    places = np.nonzero(tensor)
    names = ["graph", "src", "dst", "type"][: tensor.ndim]
    return pd.DataFrame({**dict(zip(names, places, strict=True)), "weight": tensor[places]})


def factor(tables, mode):
    rows = tables["loadings"].to_pandas().query("mode == @mode")
    wide = rows.pivot(index="index", columns="factor", values="loading")
    return wide.set_axis(wide.index.astype(int)).sort_index().to_numpy()


def stored(model):
    return Model.from_arrays(model_arrays(model_table(model.to_arrays())))


@pytest.mark.parametrize("directed", [True, False])
def test_sparse_projection_equals_the_dense_one_with_its_gradients(directed, device):
    random = np.random.default_rng(0)
    tensor = random.normal(size=(7, 6, 6, 3)) * (random.random((7, 6, 6, 3)) < 0.4)
    edges = edges_of(tensor)
    if not directed:
        tensor = (tensor + tensor.swapaxes(1, 2)) / (1 + np.eye(6))[..., None]
    shapes = [(6, 2)] * (1 + directed) + [(3, 2)]
    factors = [torch.tensor(random.normal(size=(4, *s)), device=device).float() for s in shapes]
    left, right, types = (one.requires_grad_() for one in [factors[0]] * (not directed) + factors)
    whole = torch.tensor(tensor, device=device).float()
    expected = torch.einsum("nijt,mia,mjb,mtc->mnabc", whole, left, right, types).flatten(2)
    with open_workspace() as work:
        graphs = collection_in_memory(Engine(work, 2), edges, directed=directed)
        source = GraphSource(graphs.reader(np.arange(7)[::-1]), shapes, directed, 1)
        found = source.cores(np.arange(7), factors).flip(1)
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
        slopes = [torch.autograd.grad(one.sin().sum(), factors) for one in (found, expected)]
        torch.testing.assert_close(*slopes, atol=1e-2, rtol=1e-3)

        first = [one[0].detach().cpu().numpy() for one in (left, right, types)]
        encoder, block = GraphEncoder(*first[:2], first[2:], directed), graphs.blocks[0].open(work)
        cores, slopes = encoder.encode(block, np.arange(3)), random.normal(size=(3, 8))
        np.testing.assert_allclose(cores, expected[0, :3].detach().cpu(), atol=1e-4)
        parts = np.add.reduceat(
            encoder.attribute(block, np.arange(3), slopes), block["indptr"][:-1]
        )
        np.testing.assert_allclose(parts, (cores * slopes).sum(axis=1), atol=1e-4)


def test_trip_finds_a_spiral_that_a_linear_model_cannot(device):
    values, labels, plane = make_spiral(1400, 8)
    taught = dict(enumerate(labels[:400]))
    tables, metrics, model = find_tensor_factors(values, taught, folds=2, device=device)
    loadings = factor(tables, "variable")
    np.testing.assert_allclose(loadings.T @ loadings, np.eye(2), atol=1e-6)
    assert np.linalg.svd(plane.T @ loadings)[1].min() > 0.99
    predicted = tables["predictions"].to_pandas()
    assert np.mean(predicted.predicted[400:].astype(int) == labels[400:]) > 0.95
    assert metrics["baseline_accuracy"] < 0.72
    assert predicted.held_out.notna().sum() == 400
    coordinates = (values - values.mean(axis=0)) @ loadings
    np.testing.assert_allclose(tables["coordinates"]["value"], coordinates.ravel(), atol=1e-9)
    again = find_tensor_factors(sparse.csr_array(values), model=stored(model))[0]["predictions"]
    np.testing.assert_allclose(again["probability"], predicted.probability, atol=1e-9)


def test_trip_regresses_with_more_variables_than_samples_and_admits_noise():
    random = np.random.default_rng(0)
    hidden = random.normal(size=100)
    values = random.normal(size=(100, 300)) + np.outer(hidden, np.arange(300) < 30)
    tables, metrics, _ = find_tensor_factors(values, dict(enumerate(50 + 7 * hidden)), folds=2)
    assert metrics["r_squared"] > 0.75
    assert np.abs(tables["predictions"]["predicted"].to_numpy() - 50 - 7 * hidden).mean() < 2.5
    metrics = find_tensor_factors(values, dict(enumerate(random.integers(2, size=100))), folds=2)[1]
    assert metrics["accuracy"] < 0.65


def test_trip_finds_the_nodes_that_the_label_is_about():
    sets = {"first": list(map(str, range(8))), "last": list(map(str, range(56, 64)))}
    tables, metrics, _ = find_tensor_factors(SHARED.edges, SHARED.labels, sets=sets, folds=2)
    assert (metrics["method"], metrics["accuracy"] > 0.9) == ("trip", True)
    assert np.square(factor(tables, "node")[:8]).sum(axis=0).max() > 0.6
    assert tables["enrichment"].sort_by("q_value")["set"][0].as_py() == "first"
    first = tables["coordinates"].to_pandas().query("factor == 1")
    assert abs(roc_auc_score(first.graph.astype(int) % 2, first.value) - 0.5) > 0.45


@pytest.mark.parametrize("method", ["cp", "tucker"])
def test_a_planted_decomposition_is_rebuilt(method):
    random = np.random.default_rng(0)
    truth = [random.normal(size=(size, 3)) for size in (20, 40, 40, 4)]
    tensor = np.einsum("nr,ir,jr,tr->nijt", *truth)
    tables, metrics, _ = find_tensor_factors(edges_of(tensor), method=method, rank=3, directed=True)
    assert metrics["explained"] == pytest.approx(1, abs=1e-4)
    assert len(tables["predictions"]) == 0
    found = [factor(tables, mode) for mode in ("src", "dst", "type")]
    for planted, loadings in zip(truth[1:], found, strict=True):
        assert np.abs(loadings @ np.linalg.lstsq(loadings, planted)[0] - planted).max() < 0.02
    if method == "cp":
        rows = tables["coordinates"].to_pandas().astype({"graph": int})
        weights = rows.pivot(index="graph", columns="factor", values="value").to_numpy()
        np.testing.assert_allclose(
            np.einsum("nr,ir,jr,tr->nijt", weights, *found), tensor, atol=0.1
        )


def test_cycles_are_counted_as_by_hand():
    src, dst = np.triu_indices(6, 1)
    graph = adjacency_of(np.r_[src, 0], np.r_[dst, 6], 7)
    counts = count_cycles(graph.indptr, graph.neighbors, np.array([6, 6, 6, 6, 6, 4, 6]))
    np.testing.assert_array_equal(counts[4:], [[10, 30, 60, 60], [10, 30, 0, 0], [0, 0, 0, 0]])


def test_deeptensor_finds_a_motif_whatever_the_nodes_are_called(device, monkeypatch):
    monkeypatch.setattr(deep, "_FEWEST_STEPS", 200)
    data = make_motif_graphs(300, "clique", n_nodes=14)
    edges, nodes = data.edges.to_pandas(), data.nodes.to_pandas()
    taught = {graph: label for graph, label in data.labels.items() if graph < 200}
    tables, metrics, model = find_tensor_factors(edges, taught, nodes=nodes, folds=0, device=device)
    predicted = tables["predictions"].to_pandas()
    new = predicted[predicted.label.isna()]
    assert metrics["method"] == "deeptensor"
    assert np.mean(new.predicted.astype(int) == new.graph.astype(int) % 2) > 0.9
    parts = (
        edges.astype(str).assign(planted=data.planted).merge(tables["contributions"].to_pandas())
    )
    assert len(parts) == len(edges)
    parts = parts[parts.graph.astype(int) % 2 == 1]
    assert roc_auc_score(parts.planted, parts.contribution) > 0.9

    names = np.random.default_rng(0).permutation(len(nodes))
    edges = edges.assign(src=names[edges.dst], dst=names[edges.src])[::-1]
    nodes = pd.concat([nodes.assign(id=names), pd.DataFrame({"graph": [999], "id": 0, "kind": 1})])
    again = find_tensor_factors(edges, nodes=nodes, model=stored(model), partitions=3)[0]
    np.testing.assert_allclose(
        again["predictions"]["probability"][:-1], predicted.probability, atol=1e-4
    )
    assert 0.5 <= again["predictions"]["probability"][-1].as_py() <= 1  # the graph with no edges


def test_many_times_are_cut_into_periods():
    edges = SHARED.edges.to_pandas().assign(time=np.arange(len(SHARED.edges)) % 160)
    model = find_tensor_factors(edges, method="tucker")[2]
    assert model.period_starts == {"time": [str(start) for start in range(0, 160, 10)]}
    late = edges.assign(time=edges.time // 10 * 10 + 3)
    found, expected = (
        find_tensor_factors(one, model=model)[0]["coordinates"] for one in (late, edges)
    )
    assert found.equals(expected)


@pytest.mark.parametrize(
    ("data", "labels", "options", "message"),
    [
        (SHARED.edges, dict.fromkeys(range(120), "a"), {}, "Every graph has the label 'a'"),
        (SHARED.edges, {0: "a", 1: "b"}, {}, "labels for 2 graphs"),
        (SHARED.edges, {n: f"x{n}" for n in range(120)}, {}, "too many"),
        (np.eye(20)[:, :3], SHARED.labels, {"rank": 4}, "above the 3 variables"),
        (np.eye(20), SHARED.labels, {"method": "deeptensor"}, "use trip"),
        (make_motif_graphs(10).edges, SHARED.labels, {"method": "trip"}, "--method deeptensor"),
        (SHARED.edges, None, {"method": "trip"}, "needs --labels"),
    ],
)
def test_what_cannot_be_learned_is_named(data, labels, options, message):
    with pytest.raises(InputError, match=message):
        find_tensor_factors(data, labels, **options)


def test_files_to_a_saved_model_and_back(spark, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    edges = SHARED.edges.to_pandas().astype(str).assign(weight=2, sign=-1)
    edges[["src", "dst"]] = "<n" + edges[["src", "dst"]]
    edges.rename(columns={"graph": "Day"}).to_csv("edges.csv", sep=";", index=False)
    labels = pd.DataFrame({"graph": range(122), "label": ["no", "yes"] * 61, "split": "train"})
    labels.loc[100:, "split"] = "test"
    labels.to_csv("labels.csv", index=False)
    main("tensor edges.csv --graph day --labels labels.csv --folds 2 --out out".split())  # noqa: SIM905
    result = latentspark.load("out")
    assert "A linear model" in capsys.readouterr().out
    assert result.metrics["labelled"] == 100
    assert result.metrics["test_accuracy"] >= 0.85
    assert result.run["rows_dropped"] == {"label of no graph": 2}
    assert "by construction" in result.report
    assert "&lt;n" in result.report
    assert "<n1" not in result.report

    again = latentspark.learn_tensor_factors(
        spark.createDataFrame(edges), model="out", partitions=2
    )
    first, second = (
        one.predictions.toPandas()[["graph", "probability"]] for one in (result, again)
    )
    pd.testing.assert_frame_equal(first, second, atol=1e-6)
    assert again.contributions.count() == 100 * 120
    with pytest.raises(InputError, match="trained on graphs"):
        latentspark.learn_tensor_factors(np.eye(3), model="out")
