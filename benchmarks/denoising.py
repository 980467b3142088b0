"""The three corruptions of the latent-motif paper, and the heuristics to beat."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from sklearn.metrics import roc_auc_score

from latentspark.motifs import find_motifs

KINDS = ("+ER", "+WS", "-ER")


def read_graph(folder: Path, name: str) -> np.ndarray:
    """Return a public graph's (n_edges, 2) distinct edges, with nodes numbered from 0."""
    file = folder / f"{name}.csv.gz"
    table = (
        pd.read_csv(file, header=None)
        if file.exists()
        else pd.read_csv(folder / name / "edges.csv.gz")
    )
    return _numbered(table.iloc[:, :2].to_numpy())


def _numbered(edges: np.ndarray) -> np.ndarray:
    edges = np.unique(np.sort(edges[edges[:, 0] != edges[:, 1]], axis=1), axis=0)
    return np.unique(edges, return_inverse=True)[1].reshape(-1, 2)


def _matrix(edges: np.ndarray, values: np.ndarray | None = None) -> csr_array:
    values = np.ones(len(edges)) if values is None else values
    return coo_array((values, tuple(edges.T)), (edges.max() + 1,) * 2).tocsr()


def largest_component(edges: np.ndarray) -> np.ndarray:
    labels = connected_components(_matrix(edges), directed=False)[1]
    return _numbered(edges[labels[edges[:, 0]] == np.bincount(labels).argmax()])


def _keys(pairs: np.ndarray) -> np.ndarray:
    return np.sort(pairs, axis=1) @ np.array([1 << 32, 1])


def _new_pairs(pairs: np.ndarray, edges: np.ndarray) -> np.ndarray:
    keys = pd.Series(_keys(pairs))
    return pairs[(pairs[:, 0] != pairs[:, 1]) & ~keys.duplicated() & ~keys.isin(_keys(edges))]


def _watts_strogatz(nodes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Join each node to 20 around a ring, then move 30% of the edges' far ends."""
    size = len(nodes)
    ring = [(one, (one + gap) % size) for gap in range(1, 11) for one in range(size)]
    edges = {frozenset(edge) for edge in ring}
    for one, other in ring:
        if random.random() < 0.3:
            free = [end for end in range(size) if end != one and {one, end} not in edges]
            edges ^= {frozenset((one, other)), frozenset((one, int(random.choice(free))))}
    return nodes[np.array(sorted(map(sorted, edges)))]


def corrupt(
    edges: np.ndarray, kind: str, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the observed edges, the pairs to judge, and which of those are true edges.

    +ER adds half as many random pairs again, and +WS a small-world graph on 100 random nodes.
    -ER deletes half of the edges outside a spanning tree, to be told from as many random pairs.
    """
    n_nodes = edges.max() + 1
    strangers = _new_pairs(random.integers(n_nodes, size=(2 * len(edges), 2)), edges)
    if kind == "-ER":
        tree = minimum_spanning_tree(_matrix(edges, 1 + random.random(len(edges)))).nonzero()
        spare = np.flatnonzero(~np.isin(_keys(edges), _keys(np.column_stack(tree))))
        gone = random.choice(spare, len(spare) // 2, replace=False)
        pairs = np.vstack([edges[gone], strangers[: len(gone)]])
        return np.delete(edges, gone, axis=0), pairs, np.arange(len(pairs)) < len(gone)
    if kind == "+ER":
        noise = strangers[: len(edges) // 2]
    else:
        noise = _new_pairs(_watts_strogatz(random.choice(n_nodes, 100, False), random), edges)
    observed = np.vstack([edges, noise])
    return observed, observed, np.arange(len(observed)) < len(edges)


def heuristics(observed: np.ndarray, pairs: np.ndarray) -> dict[str, np.ndarray]:
    matrix = _matrix(np.vstack([observed, observed[:, ::-1]]))
    degrees = matrix.sum(axis=1)
    rarity = np.column_stack([np.ones(len(degrees)), 1 / np.log(np.maximum(degrees, 2))])
    parts = np.array_split(pairs, len(pairs) // 20_000 + 1)
    common, adamic_adar = np.vstack([(matrix[p[:, 0]] * matrix[p[:, 1]]) @ rarity for p in parts]).T
    return {
        "jaccard": common / (degrees[pairs].sum(axis=1) - common),
        "adamic_adar": adamic_adar,
        "attachment": degrees[pairs].prod(axis=1),
    }


def measure(edges: np.ndarray, kind: str, seed: int, **options: object) -> dict[str, float]:
    """Return the plain AUC of the job's score, of its motif weight, and of each heuristic."""
    observed, pairs, is_true = corrupt(edges, kind, np.random.default_rng(seed))
    candidates = tuple(pairs.T) if kind == "-ER" else None
    tables, _ = find_motifs(*observed.T, candidates=candidates, predict_links=0, **options)  # type: ignore[arg-type]
    table = tables["links" if candidates else "edges"].to_pandas()
    table = table.set_index(_keys(table[["src", "dst"]].to_numpy(int))).loc[_keys(pairs)]
    ours = (
        {"ours": table.score}
        if candidates
        else {"ours": -table.anomaly, "weight": table.weight.fillna(0)}
    )
    scores = ours | heuristics(observed, pairs)
    return {name: roc_auc_score(is_true, score) for name, score in scores.items()}
