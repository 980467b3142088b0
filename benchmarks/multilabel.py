"""How well vectors tell a node's labels, measured as in the DeepWalk paper."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.preprocessing import scale


def micro_f1(vectors: pd.DataFrame, labels: pd.DataFrame, n_splits: int = 3) -> float:
    """Fit on half the nodes, and give each other node as many labels as it has.

    `vectors` is indexed by id, and `labels` has a row for each `id` and `label`.
    """
    has_label = pd.crosstab(labels["id"].astype(str), labels["label"]) > 0
    inputs, truth = scale(vectors.loc[has_label.index].to_numpy(float)), has_label.to_numpy()
    scores = []
    for seed in range(n_splits):
        known = np.random.default_rng(seed).permutation(len(truth)) < len(truth) // 2
        models = [LogisticRegression(alpha=20).fit(inputs[known], y) for y in truth[known].T]
        odds = np.column_stack([model.decision_function(inputs[~known]) for model in models])
        ranks = (-odds).argsort(axis=1).argsort(axis=1)
        given = ranks < truth[~known].sum(axis=1, keepdims=True)
        scores.append(f1_score(truth[~known], given, average="micro"))
    return float(np.mean(scores))


def vectors_of(embeddings: pd.DataFrame) -> pd.DataFrame:
    """Spread the table `embeddings` over columns."""
    return pd.DataFrame(np.stack(embeddings["vector"]), embeddings["id"])
