"""The whole motifs job in one process."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

from benchmarks import denoising
from latentspark.datasets import make_communities
from latentspark.errors import InputError
from latentspark.motifs import find_motifs

EDGES = make_communities(1000, seed=5)
SMALL = {"k": 9, "rank": 8, "samples": 20_000}


def frame(table):
    return table.to_pandas().sort_values(table.column_names[:2], ignore_index=True)


def pairs_of(table):
    return {
        tuple(sorted(pair)) for pair in table.to_pandas()[["src", "dst"]].to_numpy(int).tolist()
    }


@pytest.fixture(scope="module")
def found():
    return find_motifs(*EDGES.T, **SMALL)


def assert_beats_the_heuristics(edges, kind, **options):
    auc = denoising.measure(edges, kind, 7, **options)
    best = max(auc[name] for name in ("jaccard", "adamic_adar", "attachment"))
    assert auc["ours"] >= (1 - 0.7 * (1 - best) if kind == "+WS" else best - 0.005)


def test_the_graph_is_rebuilt_and_every_step_is_counted(found):
    tables, metrics = found
    edges = tables["edges"].to_pandas()
    assert len(edges) == metrics["edges"] == len(EDGES)
    assert pairs_of(tables["edges"]) == set(map(tuple, EDGES.tolist()))
    assert (edges.visits - edges.chord_visits).sum() == 20_000 * 8
    assert metrics["patch_error"] < 0.8 * metrics["random_patch_error"]
    assert 0.85 < metrics["jaccard"] <= (edges.rebuilt > metrics["threshold"]).mean()
    assert list(edges.weight.isna()) == list(edges.chord_visits == 0)
    assert len(tables["nodes"]) == 1000


def test_partitions_order_and_repeats_change_nothing(found):
    random = np.random.default_rng(0)
    messy = random.permutation(np.vstack([EDGES, EDGES[:500], [(3, 3)]]))
    tables, metrics = find_motifs(*messy.T, partitions=7, **SMALL)
    assert metrics == found[1] | {"partitions": 7}
    for name in tables.keys() - {"motifs"}:
        pd.testing.assert_frame_equal(frame(tables[name]), frame(found[0][name]), check_exact=True)
    both_ways = find_motifs(*np.vstack([EDGES, EDGES[:, ::-1]]).T, **SMALL)[1]
    assert (both_ways["edges"], both_ways["jaccard"]) == (len(EDGES), metrics["jaccard"])


def test_an_edges_anomaly_does_not_depend_on_its_being_visited(found):
    tables, _ = find_motifs(*EDGES.T, **SMALL | {"samples": 5})
    edges = frame(tables["edges"])
    assert (edges.visits == 0).mean() > 0.9
    assert edges.weight[edges.visits == 0].isna().all()
    assert list(edges.anomaly) == list(frame(found[0]["edges"]).anomaly)


@pytest.mark.parametrize("kind", denoising.KINDS)
def test_noise_of_any_kind_is_found_with_the_same_settings(kind):
    assert_beats_the_heuristics(denoising.largest_component(EDGES), kind, **SMALL)


def test_a_planted_block_is_the_first_subgraph():
    observed, _, is_true = denoising.corrupt(EDGES, "+WS", np.random.default_rng(0))
    subgraphs = find_motifs(*observed.T, **SMALL)[0]["subgraphs"]
    first = pairs_of(subgraphs.filter(subgraphs["subgraph"].to_numpy() == 1))
    planted = {tuple(sorted(pair)) for pair in observed[~is_true].tolist()}
    assert len(first & planted) > 0.7 * len(first | planted)


def test_the_top_links_are_mostly_edges_that_were_hidden():
    observed, pairs, is_true = denoising.corrupt(EDGES, "-ER", np.random.default_rng(0))
    links = pairs_of(find_motifs(*observed.T, predict_links=200, **SMALL)[0]["links"])
    assert len(links) == 200
    assert not links & set(map(tuple, observed.tolist()))
    assert len(links & set(map(tuple, pairs[is_true].tolist()))) > 100


def test_a_graph_is_rebuilt_best_by_its_own_motifs(found):
    ring = np.array([(node, (node + 1) % 300) for node in range(300)])
    foreign = find_motifs(*ring.T, **SMALL)[0]["motifs"]
    errors = [
        find_motifs(*EDGES.T, dictionary=motifs, samples=100)[1]["patch_error"]
        for motifs in (found[0]["motifs"], foreign)
    ]
    assert errors[0] == pytest.approx(found[1]["patch_error"], abs=1e-4)
    assert errors[1] > errors[0] + 0.05


def test_directions_are_kept_and_weights_steer_the_walks():
    arcs = np.vstack([EDGES, EDGES[::10, ::-1]])
    weight = np.where(np.arange(len(arcs)) % 10 == 5, 20.0, 1.0)
    tables, metrics = find_motifs(*arcs.T, weight, directed=True, **SMALL)
    edges = tables["edges"].to_pandas().astype({"src": int, "dst": int})
    edges = pd.DataFrame(arcs, columns=["src", "dst"]).assign(given=weight).merge(edges)
    assert len(edges) == len(tables["edges"]) == metrics["edges"] == len(arcs)
    steps = (edges.visits - edges.chord_visits).groupby(edges.given).median()
    assert steps[20] > 8 * steps[1]
    pattern = np.reshape(tables["motifs"]["pattern"][0].as_py(), (9, 9))
    assert not np.allclose(pattern, pattern.T)
    with pytest.raises(InputError, match="negative"):
        find_motifs(*arcs.T, -weight)


AWKWARD = {
    "one edge": [(0, 1)],
    "star": [(0, leaf) for leaf in range(1, 50_000)],
    "tree": [(node, (node - 1) // 3) for node in range(1, 400)],
    "small components": [
        (3 * at + a, 3 * at + b) for at in range(100) for a, b in [(0, 1), (1, 2)]
    ],
    "bipartite": list(product(range(3), range(3, 300))),
    "complete": list(combinations(range(25), 2)),
}


@pytest.mark.parametrize(
    ("name", "sampler"),
    [*product(AWKWARD, ["uniform-start"]), ("star", "glauber"), ("small components", "uniform")],
)
def test_awkward_graphs_give_sound_results(name, sampler):
    edges = np.array(AWKWARD[name])
    tables, metrics = find_motifs(*edges.T, sampler=sampler, rank=4, samples=20_000)
    anomaly = tables["edges"].to_pandas().anomaly
    assert len(anomaly) == len(edges)
    assert anomaly.isna().all() if name in ("one edge", "complete") else anomaly.between(0, 1).all()
    assert metrics["jaccard"] > 0.9
    assert metrics["patch_error"] < 0.6
    assert metrics["subgraphs"] == 0


@pytest.mark.parametrize(
    ("name", "least"),
    [("caltech", 0.98), ("facebook", 0.85), ("arxiv", 0.85), ("coronavirus_ppi", 0.95)],
)
def test_public_graphs_are_rebuilt(graphs, name, least):
    edges = denoising.read_graph(graphs, name)
    _, metrics = find_motifs(*edges.T, predict_links=0, motif_features=False)
    assert metrics["jaccard"] >= least
    assert metrics["patch_error"] <= 0.65 < metrics["random_patch_error"]


@pytest.mark.parametrize("kind", denoising.KINDS)
@pytest.mark.parametrize("name", ["caltech", "coronavirus_ppi"])
def test_public_graphs_are_denoised(graphs, name, kind):
    edges = denoising.largest_component(denoising.read_graph(graphs, name))
    assert_beats_the_heuristics(edges, kind, samples=1000)
