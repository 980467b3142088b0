"""The axes within the subspace. The likelihood is the same for all, so a criterion picks them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from latentspark.factors.givens import sweep
from latentspark.factors.subspace import polar
from latentspark.networks.glasso import graphical_lasso

N_STARTS = {"varimax": 8, "l1": 8, "saturating": 12}
_MOST_LOADINGS = 20_000  # rows that varimax looks at; the smallest play no part in it


@dataclass(frozen=True)
class Turning:
    """A choice of axes, for (p, k) loadings and the (n_groups, k, k) covariances along them."""

    rotation: str
    loadings: np.ndarray
    covariances: np.ndarray
    n_samples: float
    n_hops: int = 100

    def starts(self, count: int, seed: int | Sequence[int]) -> np.ndarray:
        """Return (count, k, k) rotations: none, and then random ones."""
        rank = self.covariances.shape[1]
        starts = polar(np.random.default_rng(seed).normal(size=(count, rank, rank)))
        starts[0] = np.eye(rank)
        return starts

    def __call__(self, starts: np.ndarray) -> list[tuple[float, np.ndarray]]:
        """Return the criterion (less is better) and the rotation reached from each start."""
        if self.rotation == "varimax":
            rows = np.argsort(-np.square(self.loadings).sum(axis=1))[:_MOST_LOADINGS]
            return [varimax(self.loadings[rows], start, len(self.loadings)) for start in starts]
        if len(starts[0]) == 1:
            return [(0.0, start) for start in starts]
        if self.rotation == "l1":
            return [self._swept(start, [0.0]) for start in starts]
        return [self._hop(start) for start in starts]

    def _swept(self, start: np.ndarray, softnesses: Sequence[float]) -> tuple[float, np.ndarray]:
        rotation = start.copy()
        precisions = (start.T @ np.linalg.inv(self.covariances) @ start).transpose(1, 2, 0).copy()
        return [sweep(precisions, rotation, softness) for softness in softnesses][-1], rotation

    def _hop(self, start: np.ndarray) -> tuple[float, np.ndarray]:
        """Minimize the saturating criterion, again and again with a few of the axes scrambled.

        A small softness has many local optima, so it is reached by way of a larger one. At a
        rank near 10 that still ends in the wrong optimum from most starts, hence the hops.
        """
        random, (n_groups, rank, _) = np.random.default_rng(0), self.covariances.shape
        last = float(np.clip(3 / np.sqrt(self.n_samples), 0.1, 0.3))
        best = current = self._swept(start, [0.4, 0.25, last])
        for _ in range(round(self.n_hops * min(1, 7000 / (n_groups * rank**3)))):
            trial, axes = current[1].copy(), random.permutation(rank)[:5]
            trial[:, axes] = trial[:, axes] @ polar(random.normal(size=(len(axes),) * 2))
            reached = self._swept(trial, [1.6 * last, last])
            if reached[0] < current[0] + random.exponential(0.5):
                current = reached
            best = reached if reached[0] < best[0] - 1e-6 else best
        return best


def in_order(found: list[tuple[float, np.ndarray]]) -> list[np.ndarray]:
    """Return rotations from the best on. Those that only rounding tells apart keep their order."""
    return [rotation for _, rotation in sorted(found, key=lambda one: float(f"{one[0]:.8g}"))]


def varimax(
    loadings: np.ndarray, rotation: np.ndarray, n_variables: int
) -> tuple[float, np.ndarray]:
    """Maximize the fourth powers of orthonormal loadings, which is then Kaiser's criterion."""
    for _ in range(300):
        turned = loadings @ rotation
        cubes = turned * turned * turned
        before, rotation = rotation, polar(loadings.T @ cubes - rotation / n_variables)
        if np.abs(rotation - before).max() < 1e-5:
            break
    return -float(np.sum(cubes * turned)), rotation


def descend_l1(
    covariances: np.ndarray, penalty: float, start: np.ndarray
) -> tuple[float, np.ndarray]:
    """Minimize the groups' graphical lasso objectives over rotations, in Cayley coordinates."""
    identity, upper = np.eye(len(start)), np.triu_indices(len(start), 1)
    covariances = start.T @ covariances @ start

    def rotation_at(angles: np.ndarray) -> np.ndarray:
        skew = np.zeros_like(identity)
        skew[upper] = angles
        return 2 * np.linalg.inv(identity - skew + skew.T) - identity

    def value_and_gradient(angles: np.ndarray) -> tuple[float, np.ndarray]:
        rotation = rotation_at(angles)
        fit = graphical_lasso(rotation.T @ covariances @ rotation, penalty, tolerance=1e-3)
        by_rotation = 2 * np.sum(covariances @ rotation @ fit.precision, axis=0)
        by_skew = (rotation + identity).T @ by_rotation @ (rotation + identity).T / 2
        return fit.objective.sum(), (by_skew - by_skew.T)[upper]

    if len(start) == 1:
        return 0.0, start
    settings = {"maxiter": 150, "gtol": 1e-3, "ftol": 1e-9}
    best = minimize(
        value_and_gradient, np.zeros(len(upper[0])), jac=True, method="L-BFGS-B", options=settings
    )
    return float(best.fun), start @ rotation_at(best.x)
