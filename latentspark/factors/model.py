"""The Meta Graphical Lasso: a subspace, its axes, and a sparse precision for each group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentspark.errors import InputError
from latentspark.factors.moments import Moments
from latentspark.factors.rotations import N_STARTS, Turning, descend_l1, in_order
from latentspark.factors.subspace import fit_subspace, noise_variances, objective
from latentspark.matrices.tables import leading_signs
from latentspark.networks.glasso import graphical_lasso, partial_correlations, to_correlations

# Returns a Turning's answers on some starts, wherever they are solved.
Restarts = Callable[[Turning, np.ndarray], list[tuple[float, np.ndarray]]]


@dataclass(frozen=True)
class FactorModel:
    """Factors in order of variance, each with its largest loading positive.

    Attributes
    ----------
    loadings : (n_variables, rank)
        Orthonormal columns.
    covariances, precisions : (n_groups, rank, rank)
        The factors' covariance in each group, and the sparse estimate of its inverse.
    noises : (n_groups,)
        The variance in each direction that the factors leave out.
    penalty
        On the covariances for the rotation "l1", and on the correlations for the others.
    """

    loadings: np.ndarray
    covariances: np.ndarray
    precisions: np.ndarray
    noises: np.ndarray
    penalty: float
    objective: float

    @property
    def variances(self) -> np.ndarray:
        return np.diagonal(self.covariances, axis1=1, axis2=2).mean(axis=0)

    @property
    def partial_correlations(self) -> np.ndarray:
        return partial_correlations(self.precisions)


def random_basis(names: Sequence[Any], rank: int, seed: int) -> np.ndarray:
    """Return (n_variables, m) directions to start from, whatever the order of the variables."""
    draws = np.random.default_rng(seed).normal(size=(len(names), min(len(names), 2 * rank + 10)))
    return draws[np.argsort(np.argsort(names))]


def fit_model(
    moments: Moments,
    basis: np.ndarray,
    n_samples: float,
    *,
    rank: int,
    rotation: str,
    penalty: float | None,
    seed: int,
    restarts: Restarts = lambda turning, starts: turning(starts),
) -> FactorModel:
    """Fit the model from a leading basis. `n_samples` is the size of a typical group."""
    loadings, covariances = _arranged(*fit_subspace(moments, basis, rank))
    values = np.linalg.eigvalsh(covariances)
    if (n_directions := int((values > 1e-10 * values[:, -1:]).sum(axis=1).min())) < rank:
        raise InputError(
            f"The samples of a group vary in only {n_directions} of the {rank} factors. Lower "
            "--rank; or look for copied samples, or for variables on scales far above the rest."
        )
    if penalty is None:
        unit = np.median(values) if rotation == "l1" else 1
        penalty = float(unit * np.clip(2 / np.sqrt(n_samples), 0.05, 0.3))
    turning = Turning(rotation, loadings, covariances, n_samples)
    best = in_order(restarts(turning, turning.starts(N_STARTS[rotation], seed)))
    if rotation == "l1":
        turn = in_order([descend_l1(covariances, penalty, start) for start in best[:2]])[0]
        loadings, covariances = _minimize_l1(moments, loadings @ turn, penalty)
    else:
        loadings, covariances = loadings @ best[0], best[0].T @ covariances @ best[0]
    loadings, covariances = _arranged(loadings, covariances)
    precisions, inside = sparse_precisions(covariances, rotation, penalty)
    noises, value = noise_variances(moments, covariances), objective(moments, covariances, inside)
    return FactorModel(loadings, covariances, precisions, noises, penalty, value)


def sparse_precisions(
    covariances: np.ndarray, rotation: str, penalty: float, device: str = "cpu"
) -> tuple[np.ndarray, float]:
    """Return the precisions of (n, k, k) covariances, and the sum of their objectives."""
    if rotation == "l1":
        fit = graphical_lasso(covariances, penalty, device=device)
        return fit.precision, float(fit.objective.sum())
    fit = graphical_lasso(to_correlations(covariances), penalty, device=device)
    scales = np.diagonal(covariances, axis1=1, axis2=2) ** -0.5
    precisions = fit.precision * scales[:, :, None] * scales[:, None, :]
    return precisions, float(fit.objective.sum() - 2 * np.log(scales).sum())


def _minimize_l1(
    moments: Moments, loadings: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Let the penalty move the subspace as well as the axes, by turns."""

    def judge(covariances: np.ndarray, _: np.ndarray) -> tuple[float, np.ndarray]:
        return sparse_precisions(covariances, "l1", penalty)[::-1]

    before = np.inf
    for _ in range(5):
        loadings, covariances = fit_subspace(moments, loadings, loadings, judge, most_rounds=4)
        inside, turn = descend_l1(covariances, penalty, np.eye(loadings.shape[1]))
        loadings, covariances = loadings @ turn, turn.T @ covariances @ turn
        if before - (value := objective(moments, covariances, inside)) < 1e-4 * len(covariances):
            break
        before = value
    return loadings, covariances


def _arranged(loadings: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-np.diagonal(covariances, axis1=1, axis2=2).sum(axis=0), kind="stable")
    turn = np.diag(leading_signs(loadings))[:, order]
    return loadings @ turn, turn.T @ covariances @ turn
