"""Every PyTorch solver on a GPU beside the CPU: `python -m benchmarks.gpu [SOLVER...]`.

It needs neither Java nor pyspark. Each solver is run once on a small problem to warm up, and then
timed once on each device. The CPU is one core, as in a task.
"""

import sys
import time
from collections.abc import Callable

import numpy as np

from latentspark.classify import classify_graph
from latentspark.datasets import make_communities, make_motif_graphs, make_spiral
from latentspark.datasets.networks import make_planted_graph
from latentspark.engine.passes import one_thread
from latentspark.graph.adjacency import adjacency_of
from latentspark.graph.patches import Layout
from latentspark.motifs import code_patches, sample_walks
from latentspark.motifs.anomaly import fit_ratio
from latentspark.motifs.features import pair_features
from latentspark.motifs.model import fit_motifs
from latentspark.networks import graphical_lasso
from latentspark.tensors import find_tensor_factors

# Given a device, it solves a problem and returns figures on which all devices should agree.
Solve = Callable[[str], np.ndarray]


def dictionary(is_small: bool, k: int = 21, rank: int = 25) -> Solve:
    """The error on the patches. Rounding may change which motif is swapped, but not the fit."""
    layout, edges = Layout(9 if is_small else k, False), make_communities()
    graph = adjacency_of(edges[:, 0], edges[:, 1], 1000)
    packed = layout.pack(graph, sample_walks(graph, range(3000 if is_small else 22_500), layout.k))

    some = layout.unpack(packed[:500])

    def solve(device: str) -> np.ndarray:
        motifs = fit_motifs(layout, 8 if is_small else rank, 0, packed, device)
        return np.array(code_patches(some, motifs.dictionary).relative_error())

    return solve


def large_dictionary(is_small: bool) -> Solve:
    return dictionary(is_small, 51, 100)


def edge_model(_: bool) -> Solve:
    edges = make_communities()
    graph = adjacency_of(edges[:, 0], edges[:, 1], 1000)
    others = np.random.default_rng(0).permuted(edges, axis=0)
    pairs = others[others[:, 0] != others[:, 1]], edges
    above, below = (pair_features(graph, some, None, 0) for some in pairs)
    return lambda device: 1 / (1 + np.exp(-fit_ratio(above, below, 0, device)(below)))


def precisions(is_small: bool, count: int = 10_000, size: int = 20) -> Solve:
    random = np.random.default_rng(0)
    values = random.normal(size=(min(count, 50), 100, 60) if is_small else (count, 5 * size, size))
    values += 0.5 * np.roll(values, 1, axis=2)
    covariances = values.mT @ values / values.shape[1]
    return lambda device: graphical_lasso(covariances, 0.1, device=device).precision


def wide_precisions(is_small: bool) -> Solve:
    return precisions(is_small, 10_000, 50)


def one_precision(is_small: bool) -> Solve:
    return precisions(is_small, 1, 2000)


def trip_restarts(is_small: bool) -> Solve:
    values, labels, _ = make_spiral(600, 6) if is_small else make_spiral()
    known = dict(enumerate(labels))

    def solve(device: str) -> np.ndarray:
        tables = find_tensor_factors(values, known, rank=2, folds=0, device=device)[0]
        predictions = tables["predictions"].to_pandas()
        truth = labels[predictions.graph.astype(int)]
        return np.array(np.mean(predictions.predicted.astype(int) == truth))

    return solve


def deep_tensor(is_small: bool) -> Solve:
    graphs = make_motif_graphs(120 if is_small else 400, "clique")
    settings = {"nodes": graphs.nodes, "method": "deeptensor", "folds": 0}

    def solve(device: str) -> np.ndarray:
        tables = find_tensor_factors(graphs.edges, graphs.labels, device=device, **settings)[0]
        rows = tables["predictions"].to_pylist()
        are_right = [graphs.labels[int(row["graph"])] == int(row["predicted"]) for row in rows]
        return np.array(np.mean(are_right))

    return solve


def node_classifiers(is_small: bool) -> Solve:
    n_nodes = 400 if is_small else 20_000
    graph, ids = make_planted_graph(n_nodes, 8 * n_nodes), np.arange(n_nodes)
    given = {"labels": {"id": ids, "label": graph.classes}, "features": (ids, graph.features)}

    def solve(device: str) -> np.ndarray:
        runs = (
            classify_graph(graph.src, graph.dst, method=method, device=device, **given)  # type: ignore[arg-type]
            for method in ("gcn", "sign")
        )
        return np.array([metrics["test_accuracy"] for _, metrics, _ in runs])

    return solve


SOLVERS = (
    dictionary,
    large_dictionary,
    precisions,
    wide_precisions,
    one_precision,
    trip_restarts,
    edge_model,
    deep_tensor,
    node_classifiers,
)


def main() -> None:
    import torch

    if not torch.cuda.is_available():
        print("There is no GPU, so nothing was timed.")
        return
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    for solver in [globals()[name] for name in sys.argv[1:]] or SOLVERS:
        solve, seconds, figures = solver(False), [], []
        for device in ("cpu", "cuda"):
            solver(True)(device)
            began = time.perf_counter()
            with one_thread():
                figures.append(solve(device))
            seconds.append(time.perf_counter() - began)
        print(
            f"{solver.__name__}: CPU {seconds[0]:.2f} s, GPU {seconds[1]:.2f} s, "
            f"{seconds[0] / seconds[1]:.1f} times; they differ by "
            f"{np.abs(figures[0] - figures[1]).mean():.1g} on average",
            flush=True,
        )


if __name__ == "__main__":
    main()
