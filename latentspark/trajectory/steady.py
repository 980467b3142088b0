"""Size factors for the gene tests, from the genes that do not change along the tree.

Where some genes rise, all others fall as a share of the cell's counts. Tested as such shares,
nearly every gene would seem to change.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from latentspark.engine.matrix import Matrix, Values
from latentspark.engine.passes import Engine
from latentspark.trajectory.coordinates import for_few_rows
from latentspark.trajectory.values import Normalizer, sums_by_batch

_N_PERIODS = 8
_LEAST_COUNTS = 10  # in each group, on average; a rarer gene cannot show that it is steady
_FEWEST_GENES = 20
_WEIGHT_OF_OTHERS = 0.001  # a cell with no count of a steady gene still needs a size
_ROUNDS = 10


def steady_normalizer(
    engine: Engine,
    matrix: Matrix,
    normalize: Normalizer,
    rows: np.ndarray,
    times: np.ndarray,
    branches: np.ndarray,
) -> Normalizer:
    """Pool some rows by branch and period, and take sizes from the steadier half of the genes."""
    if normalize.weights is None:
        return normalize
    bounds = np.quantile(times[rows], np.arange(1, _N_PERIODS) / _N_PERIODS)
    keys = branches[rows] * _N_PERIODS + np.searchsorted(bounds, times[rows])
    groups = np.full(len(times), -1, np.int16)
    groups[rows] = np.unique(keys, return_inverse=True)[1]
    pooled = matrix.sum(for_few_rows(engine), partial(_pool, int(groups.max()) + 1), groups)
    totals = pooled.sum(axis=0)
    genes = np.flatnonzero(totals >= _LEAST_COUNTS * len(pooled))
    if len(genes) < _FEWEST_GENES:
        return normalize
    steady = genes[_steadier_half(pooled[:, genes], normalize.weights[genes])]
    weights = normalize.weights * _WEIGHT_OF_OTHERS
    weights[steady] = normalize.weights[steady]
    return replace(normalize, weights=weights * (normalize.weights @ totals) / (weights @ totals))


def _pool(n_groups: int, values: Values, groups: np.ndarray) -> np.ndarray:
    return sums_by_batch(values[groups >= 0], groups[groups >= 0], n_groups)


def _steadier_half(pooled: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the genes that best keep in proportion to each other, by least trimmed squares."""
    shares = pooled / pooled.sum(axis=0)
    sizes = np.median(shares, axis=1)
    for _ in range(_ROUNDS):
        sizes = np.maximum(sizes / max(sizes.sum(), 1e-300), 1e-4)[:, None]
        misfits = (np.square(shares - sizes) / sizes).sum(axis=0).astype(np.float32)
        steady = np.argsort(misfits, kind="stable")[: len(misfits) // 2]
        sizes = pooled[:, steady] @ weights[steady]
    return steady
