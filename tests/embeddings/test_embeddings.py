"""Embeddings against planted classes, and their kernels against NumPy."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from latentspark.datasets.networks import make_planted_graph
from latentspark.embeddings import embed_graph, training
from latentspark.embeddings.options import EmbedOptions
from latentspark.embeddings.pipeline import embed_edges
from latentspark.embeddings.skipgram import train_walks
from latentspark.engine.graphs import build_layers, edges_in_memory
from latentspark.engine.passes import Engine
from latentspark.engine.propagation import NodeRows
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError
from latentspark.graph.lanes import aligned_zeros
from latentspark.graph.layers import Layer

PLANTED = make_planted_graph(400, 4000, exponent=3)


def embed(*columns, **options):
    table = embed_graph(*columns, **options)[0]["embeddings"].to_pandas()
    return pd.DataFrame(np.stack(table.vector), table.id)


def nearest_agree(vectors, classes):
    """Return the share of nodes whose nearest other is of their class."""
    cosines = vectors.to_numpy() @ vectors.to_numpy().T
    np.fill_diagonal(cosines, -2)
    classes = classes[vectors.index.astype(int)]
    return np.mean(classes[cosines.argmax(axis=1)] == classes)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"directed": True},
        {"method": "deepwalk", "dim": 24},
        {"method": "node2vec", "dim": 32, "q": 2, "partitions": 16},
    ],
)
def test_planted_classes_lie_together(options):
    vectors = embed(PLANTED.src, PLANTED.dst, **options)
    assert vectors.shape == (400, options.get("dim", 128))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert nearest_agree(vectors, PLANTED.classes) > 0.9


def test_vectors_repeat():
    ends, turned = (PLANTED.src, PLANTED.dst), (PLANTED.dst[::-1], PLANTED.src[::-1])
    pd.testing.assert_frame_equal(embed(*ends), embed(*turned, partitions=5), atol=1e-6)
    options = {"method": "deepwalk", "dim": 8, "walks": 2, "partitions": 2}
    assert embed(*ends, **options).equals(embed(*turned, **options))


@pytest.mark.parametrize("method", ["fastrp", "deepwalk"])
def test_machines_that_copy_the_work_files_find_the_same(method, tmp_path, monkeypatch):
    def vectors(on_one_machine):
        with open_workspace(str(tmp_path / "shared"), on_one_machine=on_one_machine) as work:
            edges = edges_in_memory(work, PLANTED.src, PLANTED.dst)
            return embed_edges(Engine(work, 2), edges, EmbedOptions(method=method, walks=1)).vectors

    monkeypatch.setenv("SPARK_LOCAL_DIRS", str(tmp_path))
    assert np.array_equal(vectors(False), vectors(True))


def test_fastrp_vectors_survive_the_growth_of_the_graph():
    before = embed(PLANTED.src, PLANTED.dst)
    after = embed(np.r_[PLANTED.src, -1], np.r_[PLANTED.dst, 7])
    assert (before * after.loc[before.index]).sum(axis=1).median() > 0.99


def test_attributes_show_classes_that_the_edges_do_not():
    noise = make_planted_graph(400, 2000, within=0)
    features = range(401), np.eye(4)[np.r_[noise.classes, 0]]
    vectors = embed(noise.src, noise.dst, features=features)
    assert nearest_agree(vectors.drop("400"), noise.classes) > 0.55
    assert nearest_agree(embed(noise.src, noise.dst), noise.classes) < 0.35


@pytest.mark.parametrize("method", ["fastrp", "deepwalk"])
def test_dead_ends_and_lone_nodes_get_vectors(method):
    vectors = embed(list("abcx"), list("bcdx"), [1, 1, 0, 1], directed=True, method=method)
    assert list(vectors.index) == list("abcdx")
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("method", ["fastrp", "deepwalk"])
@pytest.mark.parametrize("window", [5, 40])
def test_hubs_keep_their_leaves_apart(method, window):
    leaves = np.arange(10, 1000)
    vectors = embed(leaves % 10, leaves, method=method, window=window, walks=3)
    assert nearest_agree(vectors, np.arange(1000) % 10) == 1


def test_a_meta_path_sees_only_its_own_edges():
    noise = make_planted_graph(400, 20_000, within=0)
    src, dst = np.r_[PLANTED.src, noise.src], np.r_[PLANTED.dst, noise.dst]
    vectors = embed(src, dst, types=["real"] * 4000 + ["noise"] * 20_000, metapath="real")
    assert nearest_agree(vectors, PLANTED.classes) > 0.9


@pytest.mark.parametrize("with_self", [False, True])
def test_averaging_is_a_matrix_product(with_self):
    random = np.random.default_rng(0)
    (src, dst), weight = random.integers(10, 40, (2, 70)), random.random(70)
    nodes, ends = np.unique([src, dst], return_inverse=True)
    matrix, rows = np.zeros((len(nodes),) * 2), random.random((len(nodes), 5))
    np.add.at(matrix, tuple(ends), weight * (src != dst))
    degrees = np.count_nonzero(matrix, axis=1)
    matrix += np.diag(with_self * matrix.sum(axis=1) / np.maximum(degrees, 1) + (degrees == 0))
    with open_workspace() as work:
        engine = Engine(work, 3)
        graph = build_layers(engine, edges_in_memory(work, src, dst, weight), [[Layer("out")]], {})
        start = NodeRows.make(engine, graph, lambda shard: rows[graph.ranges[shard]])
        found = start.averaged(engine, Layer("out"), with_self=with_self).take(ends[0])
    expected = matrix @ rows / matrix.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found, expected[ends[0]], rtol=1e-5)


def test_the_skipgram_kernel_takes_the_gradient_step():
    vectors, contexts = aligned_zeros(3, 40), aligned_zeros(3, 40)
    vectors[:], contexts[:] = np.random.default_rng(0).normal(0, 0.2, (2, *vectors.shape))
    expected, others = vectors.astype(float), contexts.astype(float)
    for center, near in ((0, 1), (1, 0)):
        targets = [center, 2]
        steps = 0.1 * (np.eye(2)[0] - expit(others[targets] @ expected[near]))
        change = steps @ others[targets]
        np.add.at(others, targets, np.outer(steps, expected[near]))
        expected[near] += change
    walks, noise = np.int32([[0, 1, -1]]), np.int32([2])
    train_walks(vectors, contexts, walks, np.uint64([1]), np.array([0.1]), noise, 1)
    np.testing.assert_allclose([vectors, contexts], [expected, others], atol=1e-3)


def test_skipgram_refuses_a_model_that_does_not_fit(monkeypatch):
    monkeypatch.setattr(training, "MOST_VALUES", 128 * 399)
    with pytest.raises(InputError, match=r"allows 399 nodes.*--method fastrp"):
        embed(PLANTED.src, PLANTED.dst, method="node2vec")


@pytest.mark.parametrize("options", [{"q": 2}, {"method": "deepwalk", "p": 2}, {"times": [1]}])
def test_options_that_a_method_would_ignore_are_refused(options):
    with pytest.raises(InputError, match="Give --method"):
        embed(["a"], ["b"], **options)
