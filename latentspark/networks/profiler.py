"""Regressions whose coefficients change along a modulator (Shimamura et al.'s NetworkProfiler)."""

import numpy as np
from scipy.special import ndtri

from latentspark.graph.kernels import kernel
from latentspark.networks.lasso import make_room, solve_lasso

N_POINTS = 21
_RIDGE = 0.005  # shares an effect between regulators that are copies of each other
_N_REWEIGHTINGS = 4


def default_bandwidth(n_samples: int) -> float:
    return 0.4 * n_samples**-0.2


def profile(
    regulators: np.ndarray,
    targets: np.ndarray,
    itself: np.ndarray,
    positions: np.ndarray,
    bandwidth: float,
    penalty: float | None = None,
) -> np.ndarray:
    """Return (N_POINTS, n_targets, n_regulators) coefficients, at even steps from 0 to 1.

    Parameters
    ----------
    regulators, targets : (n_samples, n_regulators), (n_samples, n_targets)
    itself : (n_targets,)
        Each target's place among the regulators, or -1.
    positions : (n_samples,)
        Each sample's rank along the modulator, from 0 to 1.
    penalty
        On locally standardized variables. By default, what chance passes for one target in twenty.
    """
    shape = (targets.shape[1], regulators.shape[1])
    found, coefficients = np.empty((N_POINTS, *shape), np.float32), np.zeros(shape)
    for point, focus in enumerate(np.linspace(0, 1, N_POINTS)):
        weights = kernel_weights(positions, focus, bandwidth)
        near = np.flatnonzero(weights)
        (left, left_sizes), (right, right_sizes) = (
            _standardized(values[near], positions[near], weights[near])
            for values in (regulators, targets)
        )
        gram = (1 - _RIDGE) * (left.T @ left)
        np.fill_diagonal(gram, 1)
        chance = -ndtri(0.025 / shape[1]) * np.linalg.norm(weights)
        level = chance if penalty is None else penalty
        _regress(gram, right.T @ left, itself, level, penalty is None, coefficients)
        found[point] = coefficients * right_sizes[:, None] / left_sizes
    return found


def kernel_weights(positions: np.ndarray, focus: float, bandwidth: float) -> np.ndarray:
    """Return Gaussian weights that sum to one. If ties leave a gap, the nearest samples count."""
    distances = np.abs(positions - focus)
    distances = (distances - distances.min()) / bandwidth
    weights = np.exp(-(distances**2) / 2) * (distances < 3.5)
    return weights / weights.sum()


def _standardized(
    values: np.ndarray, positions: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return weighted columns of norm 1, and their norms before.

    The local trend is taken out, or any two genes that rise with the modulator would be linked.
    """
    roots, offsets = np.sqrt(weights), positions - weights @ positions
    trend = roots * offsets
    length = np.linalg.norm(trend)
    basis = np.column_stack([roots, trend / length if length > 1e-9 else 0 * trend])
    weighted = values * roots[:, None]
    floor = 1e-9 * np.sqrt(np.einsum("ij,ij->j", weighted, weighted))
    weighted -= basis @ (basis.T @ weighted)
    sizes = np.sqrt(np.einsum("ij,ij->j", weighted, weighted))
    varies = sizes > floor
    sizes[~varies] = 1
    weighted *= varies / sizes
    return weighted, sizes


@kernel
def _regress(
    gram: np.ndarray,
    products: np.ndarray,
    itself: np.ndarray,
    level: float,
    follows_noise: bool,
    coefficients: np.ndarray,
) -> None:
    """Improve each row of (n_targets, n_regulators) coefficients by reweighted lassos.

    The first lasso is plain. In the later ones a large coefficient is penalized less, and the
    level, if it `follows_noise`, shrinks with what the fit leaves unexplained.
    """
    size = len(gram)
    room, fitted, penalties = make_room(size), np.empty(size), np.empty(size)
    for target in range(len(products)):
        values, limit = coefficients[target], level
        for stage in range(_N_REWEIGHTINGS):
            for index in range(size):
                penalties[index] = limit / (
                    1 + (stage > 0) * 2 * abs(values[index]) / (limit + 1e-300)
                )
            if itself[target] >= 0:
                penalties[itself[target]] = np.inf
            solve_lasso(gram, products[target], penalties, values, fitted, room, 1e-5)
            unexplained = 1.0
            for index in range(size):
                unexplained += values[index] * (fitted[index] - 2 * products[target, index])
            if follows_noise:
                limit = level * np.sqrt(max(unexplained, 0.01))
