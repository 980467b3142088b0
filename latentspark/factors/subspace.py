"""The subspace that the groups share, by the likelihood of the Meta Graphical Lasso.

With W of (p, k) orthonormal and C_g = W' S_g W, group g has the precision L_g within the subspace
and the variance s_g in each direction outside it. The objective is

    sum_g  tr(L_g C_g) - logdet L_g + penalty(L_g) + (p - k) (1 + log s_g)

For fixed L and s it falls as sum_g tr(B_g C_g) rises, where B_g = I / s_g - L_g.
"""

from collections.abc import Callable

import numpy as np

from latentspark.factors.moments import Moments

# From (n_groups, k, k) C and (n_groups,) s: the L's part of the objective, and the L.
Judge = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]

_N_POWERS = 3
_STEPS_BETWEEN_JUDGINGS = 10


def polar(matrix: np.ndarray) -> np.ndarray:
    """Return the nearest matrix with orthonormal columns."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def orthonormal(*parts: np.ndarray) -> np.ndarray:
    return np.linalg.qr(np.hstack(parts))[0]


def _floored(matrices: np.ndarray, floors: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return symmetric matrices' eigenvalues, those raised to a floor each, and the vectors."""
    values, vectors = np.linalg.eigh(matrices)
    return values, np.maximum(values, floors[:, None]), vectors


def unpenalized(covariances: np.ndarray, noises: np.ndarray) -> tuple[float, np.ndarray]:
    """Judge with no penalty. No factor is weaker than the noise, which bounds the likelihood."""
    values, variances, vectors = _floored(covariances, noises)
    value = np.sum(values / variances + np.log(variances))
    return float(value), (vectors / variances[:, None]) @ vectors.mT


def noise_variances(moments: Moments, covariances: np.ndarray) -> np.ndarray:
    left = moments.traces - np.trace(covariances, axis1=1, axis2=2)
    return np.maximum(left, 1e-12 * moments.traces) / (moments.n_variables - covariances.shape[1])


def objective(moments: Moments, covariances: np.ndarray, inside: float) -> float:
    """Add the part outside the subspace to what a judge gave."""
    n_outside = moments.n_variables - covariances.shape[1]
    return inside + n_outside * float(np.sum(1 + np.log(noise_variances(moments, covariances))))


def leading_basis(moments: Moments, start: np.ndarray) -> np.ndarray:
    """Turn (width, m) directions towards those of most variance, with groups counting equally."""
    basis = orthonormal(start)
    mixers = np.eye(basis.shape[1]) / moments.traces[:, None, None]
    for _ in range(_N_POWERS if basis.shape[1] < len(basis) else 0):
        basis = orthonormal(moments.multiply(basis, mixers))
    return basis


def fit_subspace(
    moments: Moments,
    basis: np.ndarray,
    start: np.ndarray | int,
    judge: Judge = unpenalized,
    *,
    tolerance: float = 1e-4,
    most_rounds: int = 25,
) -> tuple[np.ndarray, np.ndarray]:
    """Return W and the C_g, from a basis and a W within it, or a rank for its principal axes.

    A round solves the problem within a small basis, and then spends two passes on the next one:
    W, the way that it came, and the gradient.
    """
    projected, before = moments.project(basis), np.inf
    if isinstance(start, int):
        pooled = np.sum(projected / moments.traces[:, None, None], axis=0)
        axes = np.linalg.eigh(pooled)[1][:, ::-1]
        loadings, previous = basis @ axes[:, :start], basis @ axes[:, start:]
    else:
        loadings = previous = start
    for count in range(most_rounds + 1):
        inner, value, mixers = _solve_within(
            moments, projected, basis.T @ loadings, judge, tolerance
        )
        previous, loadings = loadings if count else previous, basis @ inner
        is_settled = before - value < tolerance * len(projected)
        if is_settled or count == most_rounds or basis.shape[1] == len(basis):
            break
        parts = [loadings, moments.multiply(loadings, mixers)]
        basis = orthonormal(*parts, *[previous] * (previous is not start))
        projected, before = moments.project(basis), value
    return loadings, inner.T @ projected @ inner


def _solve_within(
    moments: Moments, projected: np.ndarray, inner: np.ndarray, judge: Judge, tolerance: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """Improve (m, k) directions within a basis; return them, the objective and the B_g."""
    before = np.inf
    for _ in range(30):
        covariances = inner.T @ projected @ inner
        noises = noise_variances(moments, covariances)
        inside, precisions = judge(covariances, noises)
        value = objective(moments, covariances, inside)
        # With every B_g positive definite, a polar step cannot raise the objective.
        _, sizes, vectors = _floored(
            np.eye(inner.shape[1]) / noises[:, None, None] - precisions, 1e-3 / noises
        )
        mixers = (vectors * sizes[:, None]) @ vectors.mT
        if before - value < tolerance / 10:
            break
        before = value
        for _ in range(_STEPS_BETWEEN_JUDGINGS):
            inner = polar(np.sum(projected @ inner @ mixers, axis=0))
    return inner, value, mixers
