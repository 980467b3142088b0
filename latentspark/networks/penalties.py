"""Paths of penalties, and the choice of one by the extended Bayesian information criterion."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.special import ndtri

from latentspark.networks.glasso import Precision, graphical_lasso

Fit = TypeVar("Fit")

_N_PENALTIES = 10


def chance_correlation(n_samples: float, n_variables: int) -> float:
    """Return the correlation that one variable in ten has with some other by chance alone."""
    return float(np.tanh(-ndtri(0.05 / max(n_variables, 5)) / np.sqrt(max(n_samples - 3, 1))))


def penalty_grid(largest: float, smallest: float) -> np.ndarray:
    """Return falling penalties, from the one that leaves no edge to the one that chance passes."""
    if largest <= smallest:
        return np.array([smallest])
    return np.geomspace(largest, smallest, _N_PENALTIES)


def extended_bic(misfit: float, n_edges: int, n_samples: int, n_variables: int) -> float:
    """Return Foygel and Drton's criterion with gamma 1/2. `misfit` is tr(S T) - logdet T."""
    return n_samples * misfit + n_edges * float(np.log(n_samples) + 2 * np.log(n_variables))


def misfit_and_edges(fit: Precision) -> tuple[float, int]:
    """Return the objective without its penalty, and the edges; for a batch, their sums."""
    upper = np.triu(fit.precision, 1)
    penalty = 2 * np.sum(fit.penalty * np.abs(upper).sum(axis=(-2, -1)))
    return float(np.sum(fit.objective) - penalty), int(np.count_nonzero(upper))


def follow_path(
    penalties: Iterable[float], fit: Callable[[float], Fit], criterion: Callable[[Fit], float]
) -> tuple[list[Fit], int]:
    """Fit falling penalties until the criterion has turned up; return the fits and the best."""
    fits, scores = [], []
    for penalty in penalties:
        fits.append(fit(penalty))
        scores.append(criterion(fits[-1]))
        # The first edges are shrunk too much to pay for themselves, so an early rise says little.
        if min(scores) < min(scores[0], scores[-1]) and scores[-1] > scores[-2]:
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
        return extended_bic(*misfit_and_edges(solved), n_samples, len(covariance))

    if penalties is None:
        chance = chance_correlation(n_samples, len(covariance)) * np.median(covariance.diagonal())
        follow_path(penalty_grid(np.abs(np.triu(covariance, 1)).max(), chance), fit, criterion)
    for penalty in sorted(() if penalties is None else penalties, reverse=True):
        fit(penalty)
    return PenaltyPath(fits, list(map(criterion, fits)))
