"""The quality of `tensor`, with no Spark: `python -m benchmarks.tensor_quality DATA`."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from latentspark.datasets import make_motif_graphs, make_spiral
from latentspark.datasets.tensors import MOTIFS
from latentspark.tensors import find_tensor_factors


def spiral(seed: int) -> None:
    values, labels, _ = make_spiral(4000, seed=seed)
    taught = dict(enumerate(labels[:2000]))
    model = find_tensor_factors(values[:2000], taught, rank=2, folds=0)[2]
    ours = find_tensor_factors(values[2000:], dict(enumerate(labels[2000:])), model=model)[1]
    peers = [
        LinearDiscriminantAnalysis(),
        make_pipeline(PCA(2), MLPClassifier((32, 32), random_state=0)),
    ]
    with warnings.catch_warnings(action="ignore"):
        lda, mlp = (
            p.fit(values[:2000], labels[:2000]).score(values[2000:], labels[2000:]) for p in peers
        )
    print(
        f"spiral {seed}: TRIP {ours['test_accuracy']:.3f}, LDA {lda:.3f}, PCA + MLP {mlp:.3f}",
        flush=True,
    )


def motif(name: str, n_extra: int = 2) -> None:
    """Score new graphs: the accuracy, and how the contributions rank the motif's edges."""
    taught, new = (make_motif_graphs(400, name, n_extra=n_extra, seed=seed) for seed in (11, 12))
    model = find_tensor_factors(taught.edges, taught.labels, nodes=taught.nodes, folds=0)[2]
    tables, metrics, _ = find_tensor_factors(new.edges, new.labels, nodes=new.nodes, model=model)
    edges = new.edges.to_pandas().astype(str).assign(planted=new.planted)
    edges = edges.merge(tables["contributions"].to_pandas())
    with_motif = [rows for _, rows in edges.groupby("graph") if rows.planted.any()]
    auc = np.mean([roc_auc_score(rows.planted, rows.contribution) for rows in with_motif])
    print(
        f"{name}: accuracy {metrics['test_accuracy']:.3f}, AUC of the motif's edges {auc:.3f}",
        flush=True,
    )


def weisfeiler_lehman(edges: pd.DataFrame, nodes: pd.DataFrame, labels: pd.Series) -> float:
    """Return the 10-fold accuracy of a subtree kernel of depth 3, with C tuned in inner folds."""
    place = pd.MultiIndex.from_frame(nodes[["graph", "id"]])
    src, dst = (
        place.get_indexer(pd.MultiIndex.from_frame(edges[["graph", end]])) for end in ("src", "dst")
    )
    graph = sparse.csr_array((np.ones(len(src)), (src, dst)), (len(nodes),) * 2)
    graph = ((graph + graph.T) > 0).astype(np.int64)
    owners, colors = labels.index.get_indexer(nodes["graph"]), pd.factorize(nodes["kind"])[0]
    counts, random = [], np.random.default_rng(0)
    for _ in range(4):
        counts.append(sparse.csr_array((np.ones(len(nodes)), (owners, colors))))
        own, others = random.integers(2**40, size=(2, colors.max() + 1))
        colors = pd.factorize(own[colors] + graph @ others[colors])[0]
    features = normalize(sparse.hstack(counts))
    kernel = (features @ features.T).toarray()
    tuned = GridSearchCV(SVC(kernel="precomputed"), {"C": [0.1, 1, 10, 100]}, cv=3)
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    return float(cross_val_score(tuned, kernel, labels, cv=folds).mean())


def collection(folder: Path, seeds: range = range(3)) -> None:
    edges, nodes = (pd.read_csv(folder / f"{name}.csv.gz") for name in ("edges", "nodes"))
    labels = pd.read_csv(folder / "labels.csv", index_col=0)["label"]
    runs = [
        find_tensor_factors(edges, labels.to_dict(), nodes=nodes, folds=10, seed=seed)[1]
        for seed in seeds
    ]
    ours, counts = (
        np.mean([run[key] for run in runs]) for key in ("accuracy", "baseline_accuracy")
    )
    peer = weisfeiler_lehman(edges, nodes, labels)
    print(f"{folder.name}: DeepTensor {ours:.3f}, WL {peer:.3f}, counts {counts:.3f}", flush=True)


def main(data: Path) -> None:
    for seed in range(100, 110):
        spiral(seed)
    for name in MOTIFS:
        motif(name)
    for name in ("mutag", "proteins", "nci1"):
        collection(data / "graphs" / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
