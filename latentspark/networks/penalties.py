"""Paths of penalties, and the choice of one by the Bayesian information criterion (BIC)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from latentspark.networks.glasso import Precision, graphical_lasso, to_correlations

_N_PENALTIES = 10
_CLEAR_RISE = 0.005  # of the criterion; a smaller one may be a bump
_RIDGE = 1e-8  # for neighbors that are copies of each other


def chance_correlation(n_samples: float, n_variables: int) -> float:
    """Return the correlation that one variable in ten has with some other by chance alone."""
    return float(np.tanh(-ndtri(0.05 / max(n_variables, 5)) / np.sqrt(max(n_samples - 3, 1))))


def penalty_grid(largest: float, smallest: float) -> np.ndarray:
    """Return falling penalties, from the one that leaves no edge to the one that chance passes."""
    if largest <= smallest:
        return np.array([smallest])
    return np.geomspace(largest, smallest, _N_PENALTIES)


def neighborhood_bic(covariance: np.ndarray, precision: np.ndarray, n_samples: int) -> float:
    """Sum the BICs of regressing each variable on its neighbors, less those of having none.

    The regressions are not penalized. The estimate's own likelihood would be no guide: shrinkage
    costs it so much on strongly correlated data that no edges at all would come out best.
    """
    correlations, total = to_correlations(covariance), 0.0
    is_edge = (precision != 0) & ~np.eye(len(precision), dtype=bool)
    for variable in np.flatnonzero(is_edge.any(axis=1)):
        neighbors = np.flatnonzero(is_edge[variable])
        if (n_spare := n_samples - len(neighbors) - 2) <= 0:
            return np.inf
        among = correlations[np.ix_(neighbors, neighbors)] + _RIDGE * np.eye(len(neighbors))
        shared = correlations[variable, neighbors]
        unexplained = max(1 - shared @ np.linalg.solve(among, shared), 100 * _RIDGE)
        price = np.log(n_samples) * n_samples / n_spare  # raised for small samples, as in AICc
        total += n_samples * np.log(unexplained) + price * len(neighbors)
    return float(total)


def follow_path[Fit](
    penalties: Iterable[float], fit: Callable[[float], Fit], criterion: Callable[[Fit], float]
) -> tuple[list[Fit], int]:
    """Fit falling penalties until the criterion has turned up; return the fits and the best."""
    fits, scores = [], []
    for penalty in penalties:
        fits.append(fit(penalty))
        scores.append(criterion(fits[-1]))
        if min(scores) < 0 and scores[-1] > (1 - _CLEAR_RISE) * min(scores):
            break
    return fits, int(np.argmin(scores))


@dataclass(frozen=True)
class PenaltyPath:
    """Solutions at falling penalties, each with its criterion, of which the least is the best."""

    fits: list[Precision]
    criteria: list[float]

    @property
    def best(self) -> Precision:
        return self.fits[int(np.argmin(self.criteria))]


def graphical_lasso_path(
    covariance: np.ndarray,
    n_samples: int,
    penalties: Iterable[float] | None = None,
    *,
    device: str = "cpu",
) -> PenaltyPath:
    """Solve a (p, p) covariance at each of some penalties, each from the solution before it.

    By default the penalties are those that `infer_network` tries.
    """
    covariance = np.asarray(covariance, np.float64)
    fits: list[Precision] = []

    def fit(penalty: float) -> Precision:
        start = fits[-1] if fits else None
        fits.append(graphical_lasso(covariance, penalty, start=start, device=device))
        return fits[-1]

    def criterion(solved: Precision) -> float:
        return neighborhood_bic(covariance, solved.precision, n_samples)

    if penalties is None:
        chance = chance_correlation(n_samples, len(covariance)) * np.median(covariance.diagonal())
        follow_path(penalty_grid(np.abs(np.triu(covariance, 1)).max(), chance), fit, criterion)
    for penalty in sorted(() if penalties is None else penalties, reverse=True):
        fit(penalty)
    return PenaltyPath(fits, list(map(criterion, fits)))
