"""The classifiers against planted classes."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn import metrics as peer

from benchmarks.classify_quality import read_graph
from latentspark.classify import classify_graph, networks, preparation, scores, training
from latentspark.classify.labels import Examples
from latentspark.datasets.networks import make_planted_graph
from latentspark.errors import InputError

N = 400
PLANTED = make_planted_graph(N, 3000)
LABELS = pd.DataFrame({"id": range(N), "label": [f"class {c}" for c in PLANTED.classes]})
FEATURES = range(N), PLANTED.features
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU")


def classify(planted=PLANTED, **options):
    options = {"labels": LABELS, "features": FEATURES} | options
    tables, metrics, model = classify_graph(planted.src, planted.dst, **options)
    return tables["predictions"].to_pandas().set_index("id"), metrics, model, tables


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])
@pytest.mark.parametrize("method", ["gcn", "sign"])
def test_the_graph_helps_and_a_saved_model_predicts_the_same(method, device):
    first, metrics, model, _ = classify(method=method, device=device)
    assert metrics["test_accuracy"] > 0.85 > metrics["no_graph_test_accuracy"] + 0.15
    again, *_ = classify(labels=None, model=model, partitions=3, device=device)
    assert again.predicted.equals(first.predicted)
    np.testing.assert_allclose(again.probability, first.probability, atol=1e-4)
    with pytest.raises(InputError, match="lacks '16'"):
        classify(model=model, features=(range(N), PLANTED.features[:, :15]))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])
def test_han_attends_to_the_meta_path_that_matters(device):
    random = np.random.default_rng(0)
    papers = np.arange(N).repeat(2)
    authors = [f"a{c}-{random.integers(12)}" for c in PLANTED.classes[papers]]
    graph = PLANTED._replace(
        src=np.r_[papers, range(N)], dst=authors + [f"s{s}" for s in random.integers(3, size=N)]
    )
    options = {"types": ["author"] * 2 * N + ["subject"] * N, "device": device}
    first, metrics, model, _ = classify(graph, method="han", **options)
    assert metrics["test_accuracy"] > 0.9
    assert metrics["attention"]["author"] > 0.7
    again, *_ = classify(graph, model=model, partitions=4, **options)
    np.testing.assert_allclose(again.probability, first.probability, atol=1e-4)


@pytest.mark.parametrize("method", ["sign", "han"])
def test_batches_that_are_too_large_to_hold_train_the_same_model(method, monkeypatch):
    options = {"method": method, "types": ["cites"] * len(PLANTED.src)}
    held, *_ = classify(**options)
    monkeypatch.setattr(training, "_MOST_HELD", 0)
    assert classify(**options)[0].equals(held)


def test_han_gives_the_same_whether_it_projects_or_gathers_first():
    random = torch.Generator().manual_seed(0)
    places = torch.randint(30, (3, 5, 8), generator=random)
    few = {
        "features": torch.randn(30, 6, generator=random),
        "places": places,
        "absent": places > 40,
    }
    many = few | {"features": few["features"].repeat(2, 1)}  # more rows than a path has places
    shapes = networks.shapes("han", few, 2)
    weights = {name: torch.randn(shape, generator=random) for name, shape in shapes.items()}
    logits = [networks.han(weights, batch, networks.Dropout()) for batch in (few, many)]
    torch.testing.assert_close(*logits, atol=1e-4, rtol=1e-4)


def test_test_labels_and_unsplit_ones_change_nothing():
    labels = LABELS.assign(split=np.resize(["train", "Val", "test", "none"], N))
    first, *_ = classify(labels=labels)
    labels.loc[labels.split.isin(["test", "none"]), "label"] = "other"
    again, metrics, *_ = classify(labels=labels[::-1])
    assert again.equals(first)
    assert metrics["test_accuracy"] == 0


def test_a_rare_class_is_found():
    rare = make_planted_graph(3000, 24_000, shares=(0.97, 0.03), seed=1)
    labels = {"id": range(3000), "label": rare.classes}
    *_, tables = classify(rare, labels=labels, features=(range(3000), rare.features), method="sign")
    found = tables["classes"].to_pylist()[1]
    assert min(found["precision"], found["recall"]) > 0.5
    assert found["average_precision"] > found["no_graph_average_precision"]


def test_every_node_is_predicted_whatever_it_lacks():
    values = PLANTED.features.astype(float) * 1e9
    values[::7, 3], values[:, 5] = np.nan, 1
    labels = pd.concat(
        [
            LABELS[:300].astype(str),
            pd.DataFrame([["only a label", "class 0"]], columns=LABELS.columns),
        ]
    )
    features = ["only features", *range(1, N)], values
    found, metrics, *_ = classify(labels=labels, features=features)
    assert len(found) == N + 2
    assert found.probability.between(0.25, 1).all()
    assert metrics["test_accuracy"] > 0.8


def test_two_labels_and_no_features_are_enough():
    halves = make_planted_graph(N, 4000, shares=(0.5, 0.5), within=0.9)
    ids = [halves.classes.argmin(), halves.classes.argmax()]
    found, *_ = classify(halves, labels={"id": ids, "label": [0, 1]}, features=None)
    assert np.mean(found.predicted.astype(int) == halves.classes[found.index.astype(int)]) > 0.9


def test_gcn_is_refused_past_its_limit_where_the_default_is_sign(monkeypatch):
    monkeypatch.setitem(preparation.GCN_LIMITS, "edges", 1000)
    with pytest.raises(InputError, match=r"allows 1,000 edges.*--method sign"):
        classify(method="gcn")
    assert classify()[1]["method"] == "sign"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": None}, "nothing to learn from"),
        ({"labels": LABELS.assign(label="one")}, "have 1 class"),
        ({"labels": LABELS.assign(split="test")}, "whose split is train"),
        ({"labels": LABELS.assign(id=LABELS.id + 0.5)}, "No id in labels"),
        ({"method": "han"}, "Give --metapath"),
        ({"metapath": "author"}, "no edges of type 'author'"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        classify(**options)


def test_the_sparse_product_has_the_dense_gradient():
    matrix = sparse.random_array((9, 7), density=0.2, format="csr", dtype=np.float32, rng=0)
    other = torch.rand(7, 3, requires_grad=True)
    products = networks.SparseMatrix(matrix, "cpu") @ other, torch.tensor(matrix.toarray()) @ other
    torch.testing.assert_close(*(torch.autograd.grad(p.square().sum(), other) for p in products))


def test_scores_match_scikit_learn():
    random = np.random.default_rng(0)
    truth, chances = random.integers(3, size=200), random.random((200, 3)).round(1)
    found = scores.by_class(truth, chances)
    expected = peer.precision_recall_fscore_support(truth, chances.argmax(axis=1), average=None)
    for name, values in zip(("precision", "recall", "f1", "support"), expected, strict=True):
        np.testing.assert_allclose(found[name], values)
    expected = peer.average_precision_score(np.eye(3)[truth], chances, average=None)
    np.testing.assert_allclose(found["average_precision"], expected)


def test_thinning_spares_rare_classes():
    truth = np.repeat([0, 1, 2], [1000, 10, 500])
    assert np.bincount(Examples(truth, truth).at_most(210).truth).tolist() == [100, 10, 100]


@pytest.mark.parametrize(
    ("name", "method", "least"),
    [("cora", None, 0.81), ("citeseer", None, 0.7), ("acm", "han", 0.9)],
)
def test_accuracy_on_public_graphs(graphs, name, method, least):
    _, metrics, _ = classify_graph(**read_graph(graphs / name), method=method)
    assert metrics["test_accuracy"] >= least
