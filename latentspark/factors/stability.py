"""How well the factors and their edges survive refitting on resampled data."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

from latentspark.engine.matrix import Values, dense
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import Workspace
from latentspark.factors.model import FactorModel, sparse_precisions
from latentspark.factors.moments import Moments
from latentspark.factors.options import FactorOptions
from latentspark.factors.rotations import N_STARTS, Turning, descend_l1, in_order
from latentspark.factors.subspace import fit_subspace, leading_basis, orthonormal, polar
from latentspark.matrices.groups import Study

MOST_SAMPLES = 50_000  # in all groups together
_MOST_VALUES = 12_000_000


def resampling_weights(random: np.random.Generator, shape: int | tuple[int, ...]) -> np.ndarray:
    """Draw "double or nothing" weights, which vary as much as a bootstrap's counts do.

    They stop short of nothing, so that a small group's covariance keeps its rank.
    """
    return np.where(random.random(shape) < 0.5, 0.02, 1.98)


@dataclass(frozen=True)
class Resampling:
    """The reduced problem.

    Attributes
    ----------
    file
        An array of centered, scaled rows: along `basis` if there is one, or else as they are.
    group : (n_rows,)
    outside : (n_groups,)
        The variance that the basis leaves out.
    """

    work: Workspace
    file: str
    group: np.ndarray
    basis: np.ndarray | None
    outside: np.ndarray
    model: FactorModel
    rotation: str
    seed: int

    def scores(self) -> list[np.ndarray]:
        """Return each group's (n, k) scores on the model's factors."""
        scores = self.work.map_array(self.file) @ self._fitted()
        return [scores[self.group == one] for one in range(len(self.outside))]

    def _fitted(self) -> np.ndarray:
        return self.model.loadings if self.basis is None else self.basis.T @ self.model.loadings

    def signs(self, covariances: np.ndarray, device: str) -> np.ndarray:
        """Return the signs of the precisions of all refits' (n, n_groups, k, k) covariances."""
        batch = covariances.reshape(-1, *covariances.shape[2:])
        precisions, _ = sparse_precisions(batch, self.rotation, self.model.penalty, device)
        return np.sign(precisions).astype(np.int8).reshape(covariances.shape)

    def refit(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the cosines with the model's factors, and the covariances along their matches."""
        values, fitted = self.work.map_array(self.file), self.model.loadings
        random, rank = np.random.default_rng([self.seed, number]), fitted.shape[1]
        weights = resampling_weights(random, len(values))
        moments = Moments.of_rows(values, self.group, weights, self.outside, len(fitted))
        start = self._fitted()
        extra = random.normal(size=(len(start), min(len(start) - rank, 10)))
        basis = leading_basis(moments, np.hstack([start, extra]))
        loadings, covariances = fit_subspace(moments, basis, rank, most_rounds=2, tolerance=1e-3)
        loadings = loadings if self.basis is None else self.basis @ loadings
        n_samples = float(np.median(np.bincount(self.group)))
        turning = Turning(self.rotation, loadings, covariances, n_samples, n_hops=20)
        # The model's own axes are one start among others, and must win on the criterion.
        starts = turning.starts(N_STARTS[self.rotation] // 4, [self.seed, number])
        starts[0] = polar(loadings.T @ fitted)
        turn = in_order(turning(starts))[0]
        if self.rotation == "l1":
            turn = descend_l1(covariances, self.model.penalty, turn)[1]
        cosines = fitted.T @ loadings @ turn
        rows, matches = linear_sum_assignment(np.abs(cosines), maximize=True)
        turn = turn[:, matches] * np.where(cosines[rows, matches] < 0, -1, 1)
        return np.abs(cosines[rows, matches]), turn.T @ covariances @ turn


def reduce_for_resampling(
    engine: Engine,
    study: Study,
    moments: Moments,
    basis: np.ndarray,
    model: FactorModel,
    options: FactorOptions,
) -> Resampling:
    """Make a problem that fits one task: some samples, and if need be only the leading basis."""
    matrix, n_groups = study.matrix, len(study.groups)
    is_kept = study.subsample(max(MOST_SAMPLES // n_groups, 4 * model.loadings.shape[1]))
    group = study.group[is_kept]
    span, outside = None, np.zeros(n_groups)
    if len(group) * matrix.shape[1] <= _MOST_VALUES:
        rows = np.concatenate(matrix.map(engine, partial(_rows, None), is_kept))
        rows = (rows - study.means[group]) * moments.scales
    else:
        span = orthonormal(model.loadings, basis)
        directions = span * moments.scales[:, None]
        rows = np.concatenate(matrix.map(engine, partial(_rows, directions), is_kept))
        rows -= (study.means @ directions)[group]
        outside = moments.traces - np.trace(moments.project(span), axis1=1, axis2=2)
    order = np.argsort(matrix.ranks[is_kept])  # so that the draws follow the ids
    file = engine.work.save_array(rows[order])
    return Resampling(
        engine.work, file, group[order], span, outside, model, options.rotation, options.seed
    )


def _rows(directions: np.ndarray | None, values: Values, is_kept: np.ndarray) -> np.ndarray:
    return dense(values[is_kept]) if directions is None else values[is_kept] @ directions
