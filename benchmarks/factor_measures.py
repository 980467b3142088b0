"""How close fitted factors are to a truth."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from scipy.optimize import linear_sum_assignment


def loading_matrix(loadings: pa.Table) -> np.ndarray:
    """Return the table `loadings`, in its own order, as (n_variables, rank)."""
    return loadings["loading"].to_numpy().reshape(-1, max(loadings["factor"].to_pylist()))


def match_factors(truth: np.ndarray, found: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the mean cosine of the best matching, and the true factor of each one found."""
    cosines = np.abs(found.T @ truth) / np.linalg.norm(truth, axis=0)
    rows, matches = linear_sum_assignment(cosines, maximize=True)
    return float(cosines[rows, matches].mean()), matches


def edge_f1(precisions: np.ndarray, edges: pa.Table, matches: np.ndarray) -> float:
    """Score the table `edges` as it stands against true (n_groups, k, k) precisions."""
    true = set(map(tuple, np.argwhere(np.triu(precisions, 1)).tolist()))
    found = {
        (int(row["group"]), *sorted(matches[[row["factor_a"] - 1, row["factor_b"] - 1]].tolist()))
        for row in edges.to_pylist()
    }
    return 2 * len(true & found) / (len(true) + len(found))


def purity(loadings: np.ndarray, variables: list[str], sectors: Mapping[str, str]) -> float:
    """Return the mean share of a factor's 20 largest loadings that lie in one sector."""
    tops = np.argsort(-np.abs(loadings), axis=0)[:20].T
    counts = [Counter(sectors.get(variables[row], str(row)) for row in top) for top in tops]
    return float(np.mean([max(count.values()) / 20 for count in counts]))
