"""Linear models on plain counts, to show what the method adds; and the head of CP and Tucker."""

import warnings
from functools import partial

import numpy as np
from scipy import sparse

from latentspark.engine.collection import Collection
from latentspark.engine.matrix import Values, dense
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import Arrays
from latentspark.tensors.head import Layers, outputs_of, with_input
from latentspark.tensors.model import Data
from latentspark.tensors.targets import Scale, Targets

_MOST_VALUES = 10_000_000
_MOST_ROWS = 20_000


def fit_linear(features: np.ndarray, truth: np.ndarray, scale: Scale) -> Layers:
    """Fit a logistic or ridge regression on standardized features, as a network of one layer."""
    from sklearn.linear_model import LogisticRegression, RidgeCV

    mean, deviation = features.mean(axis=0), features.std(axis=0)
    inverse = 1 / np.where(deviation > 1e-9 * np.abs(mean), deviation, np.inf)
    standard = (features - mean) * inverse
    weights, bias = np.zeros((len(mean), scale.n_outputs)), np.full((1, scale.n_outputs), -30.0)
    if not scale.classes:
        ridge = RidgeCV(np.geomspace(0.1, 1e5, 13)).fit(standard, truth)
        weights[:, 0], bias[:] = ridge.coef_, ridge.intercept_
    elif len(seen := np.unique(truth).astype(int)) == 1:
        bias[0, seen] = 0
    else:
        with warnings.catch_warnings(action="ignore"):  # near enough to converged, for a baseline
            logistic = LogisticRegression(alpha=max(1, len(mean) / 100)).fit(standard, truth)
        bias[0, seen[0]], seen = 0, seen[-len(logistic.coef_) :]  # two classes have one column
        weights[:, seen], bias[0, seen] = logistic.coef_.T, logistic.intercept_
    return with_input([(weights, bias)], mean, inverse)


def cross_validate(features: np.ndarray, targets: Targets) -> list[np.ndarray]:
    """Return each fold's held-out outputs, given features of the first so many labelled graphs."""
    outputs = []
    for fold in range(targets.n_folds):
        training, held_out = (
            rows[rows < len(features)] for rows in (targets.training(fold), targets.held_out(fold))
        )
        layers = fit_linear(features[training], targets.truth[training], targets.scale)
        outputs.append(outputs_of(layers, features[held_out]))
    return outputs


def plain_features(
    engine: Engine, data: Data, targets: Targets, *, by_kind: bool
) -> tuple[str, np.ndarray]:
    """Return a description and the features of as many labelled graphs as are quick to fit."""
    if not isinstance(data, Collection):
        about, width, count = "the variables", data.shape[1], partial(_values)
    elif by_kind:
        width = len(data.kinds) + 2
        about, count = "counts of kinds and edges", partial(_kind_counts, width)
    else:
        width = len(data.nodes)
        about, count = "the nodes' weighted degrees", partial(_strengths, width)
    rows = targets.rows[: int(np.clip(_MOST_VALUES // width, 50, _MOST_ROWS))]
    is_chosen = np.isin(np.arange(len(data.samples)), rows)
    features = np.concatenate(data.map(engine, count, is_chosen))
    return about, features[np.searchsorted(np.flatnonzero(is_chosen), rows)]


def _values(block: Values, is_chosen: np.ndarray) -> np.ndarray:
    return dense(block[is_chosen])


def _sums(indptr: np.ndarray, columns: np.ndarray, values: np.ndarray, width: int) -> Values:
    return sparse.csr_array((values, columns, indptr), (len(indptr) - 1, width))


def _kind_counts(width: int, block: Arrays, is_chosen: np.ndarray) -> np.ndarray:
    kinds = block["kinds"] % (width - 1)
    counts = dense(_sums(block["node_indptr"], kinds, np.ones(len(kinds)), width)[is_chosen])
    counts[:, -1] = np.diff(block["indptr"])[is_chosen]
    return counts


def _strengths(width: int, block: Arrays, is_chosen: np.ndarray) -> np.ndarray:
    ends = [_sums(block["indptr"], block[end], block["weight"], width) for end in ("src", "dst")]
    return dense(ends[0][is_chosen]) + dense(ends[1][is_chosen])
