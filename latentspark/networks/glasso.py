"""The graphical lasso: min tr(S T) - logdet T + penalty * sum_{i != j} |T_ij|."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from latentspark.errors import InputError
from latentspark.networks.descent import descend

_MOST_TIGHTENINGS = 8
_SMALL = 48  # up to this size, screening and LAPACK's own calls cost more than they save


@dataclass(frozen=True)
class Precision:
    """A solved graphical lasso. For a batch, each field has the batch's axis first.

    Attributes
    ----------
    precision, covariance : (p, p)
        The sparse estimate, and its inverse.
    duality_gap
        A proven bound on how far `objective` is above the least possible.
    converged
        Whether the optimality conditions hold to the tolerance.
    """

    precision: np.ndarray
    covariance: np.ndarray
    penalty: Any
    objective: Any
    duality_gap: Any
    converged: Any

    @property
    def partial_correlation(self) -> np.ndarray:
        return partial_correlations(self.precision)


def to_correlations(covariances: np.ndarray) -> np.ndarray:
    """Scale (..., p, p) matrices to a unit diagonal."""
    scales = np.diagonal(covariances, axis1=-2, axis2=-1) ** -0.5
    return covariances * scales[..., :, None] * scales[..., None, :]


def partial_correlations(precisions: np.ndarray) -> np.ndarray:
    """Return the correlation of each pair given all the others, with zeros on the diagonal."""
    return 0.0 - to_correlations(precisions) * (1 - np.eye(precisions.shape[-1]))


def graphical_lasso(
    covariance: np.ndarray,
    penalty: float | np.ndarray = 0.1,
    *,
    tolerance: float = 1e-4,
    start: Precision | None = None,
    device: str = "cpu",
    solver: Literal["descent", "ascent"] | None = None,
) -> Precision:
    """Estimate a sparse precision matrix. Its diagonal is not penalized.

    Parameters
    ----------
    covariance : (p, p), or (n_problems, p, p) for a batch
        Positive semidefinite, with a positive diagonal. It may be singular.
    penalty
        In the covariance's units. A batch may have one for each problem.
    tolerance
        How far the optimality conditions may be off, as a share of the penalty.
    start
        The solution for the same covariance at another penalty.
    device, solver
        By default "descent" on the CPU, and PyTorch's "ascent" on a GPU. What the ascent leaves
        uncertified, the descent finishes.

    Examples
    --------
    >>> chain = np.array([[1, 0.5, 0.25], [0.5, 1, 0.5], [0.25, 0.5, 1]])
    >>> graphical_lasso(chain, penalty=0.1).partial_correlation.round(2)[0]
    array([0.  , 0.37, 0.  ])
    """
    data = _checked(covariance, penalty)
    batch = data.reshape(-1, *data.shape[-2:])
    penalties = np.broadcast_to(np.asarray(penalty, np.float64), len(batch))
    precisions, covariances = np.zeros_like(batch), np.zeros_like(batch)
    objectives, gaps, converged = np.zeros(len(batch)), np.zeros(len(batch)), True
    on = device if solver == "ascent" or (solver is None and device != "cpu") else None
    for block in _independent_blocks(batch, penalties):
        earlier = (start.covariance, start.precision) if start else ()
        warm = [matrix.reshape(batch.shape)[block] for matrix in earlier]
        problems = batch[block]

        part = _solve(problems, np.broadcast_to(penalties, len(problems)), tolerance, warm, on)
        precisions[block], covariances[block] = part.precision, part.covariance
        objectives += part.objective.reshape(len(batch), -1).sum(axis=1)
        gaps += part.duality_gap.reshape(len(batch), -1).sum(axis=1)
        converged &= part.converged.reshape(len(batch), -1).all(axis=1)
    fields = (precisions, covariances, penalties, objectives, gaps, np.asarray(converged))
    if data.ndim == 3:
        return Precision(*fields)
    return Precision(precisions[0], covariances[0], *(field[0].item() for field in fields[2:]))


def _checked(covariance: np.ndarray, penalty: float | np.ndarray) -> np.ndarray:
    data = np.asarray(covariance, np.float64)
    if data.ndim not in (2, 3) or data.shape[-1] != data.shape[-2] or not data.size:
        raise InputError(f"A covariance must be square, and this has the shape {data.shape}.")
    if not np.isfinite(data).all():
        raise InputError("The covariance holds NaN or infinite values. Fill the gaps in the data.")
    if not np.all(np.isfinite(penalty) & (np.asarray(penalty) >= 0)):
        raise InputError(f"The penalty must be a number from 0 up, not {penalty}.")
    variances = np.diagonal(data, axis1=-2, axis2=-1)
    if (variances <= 0).any():
        place = np.argwhere(variances <= 0)[0, -1]
        raise InputError(f"Variable {place} is constant: it has no variance. Leave it out.")
    symmetric = (data + data.mT) / 2
    if np.abs(data - symmetric).max() > 1e-5 * variances.max():
        raise InputError("A covariance must be symmetric, and this is not.")
    return symmetric


def components(edges: sparse.sparray) -> list[np.ndarray]:
    """Return a graph's components, as one (n_components, size) array of nodes for each size."""
    _, labels = connected_components(edges, directed=False)
    sizes = np.bincount(labels)[labels]
    order = np.lexsort((labels, sizes))
    return [order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes)]


def _independent_blocks(batch: np.ndarray, penalties: np.ndarray) -> list[Any]:
    """Return indexes that cut one large problem into batches of smaller ones.

    Variables that no covariance above the penalty connects are independent in the solution.
    """
    if len(batch) > 1 or batch.shape[1] <= _SMALL:
        return [...]
    parts = components(sparse.csr_array(np.abs(batch[0]) > penalties[0]))
    if parts[-1].shape[1] == batch.shape[1]:
        return [...]
    return [(0, members[:, :, None], members[:, None, :]) for members in parts]


def _solve(
    batch: np.ndarray,
    penalties: np.ndarray,
    tolerance: float,
    warm: list[np.ndarray],
    device: str | None,
) -> Precision:
    """Solve on the scale of correlations, so that units play no part in when to stop."""
    identity = np.eye(batch.shape[1])
    deviations = np.sqrt(np.diagonal(batch, axis1=1, axis2=2))
    scales = deviations[:, :, None] * deviations[:, None, :]
    data, limits = batch / scales, penalties[:, None, None] / scales
    np.einsum("ijj->ij", data)[:], np.einsum("ijj->ij", limits)[:] = 1, 0
    units = np.clip(penalties / deviations.max(axis=1) ** 2, 1e-7, 0.1)

    guesses = np.broadcast_to(identity, batch.shape)
    guesses, precisions = (
        (warm[0] / scales, warm[1] * scales) if warm else (guesses, guesses.copy())
    )
    duals = _feasible(data, limits, guesses)
    if not np.isfinite(_logdets(duals)[0]).all():
        raise InputError(
            "The covariance is not positive semidefinite, or is singular with a penalty of nearly "
            "0. Compute it from complete rows, or raise the penalty."
        )
    thresholds = tolerance * units
    if not penalties.any():
        precisions = np.linalg.inv(duals)
    elif device:
        from latentspark.networks.ascent import ascend

        duals, precisions = ascend(data, limits, duals, thresholds / 2, device)
    else:
        descend(data, limits, duals, precisions, units, thresholds / 4)
    for attempt in range(_MOST_TIGHTENINGS + 1):
        estimates = (precisions + precisions.mT) / 2 * ((precisions != 0) & (precisions.mT != 0))
        inverses, objectives, gaps, errors = _certify(data, limits, duals, estimates)
        if not len(left := np.flatnonzero(~(errors <= thresholds))) or attempt == _MOST_TIGHTENINGS:
            break
        tighter = np.maximum(thresholds[left] / 4 ** (attempt + 2), 1e-15)
        some = duals[left], precisions[left]
        descend(data[left], limits[left], *some, units[left], tighter)
        duals[left], precisions[left] = some
    objectives += 2 * np.log(deviations).sum(axis=1)
    return Precision(
        estimates / scales, inverses * scales, penalties, objectives, gaps, errors <= thresholds
    )


def _feasible(data: np.ndarray, limits: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """Go from the data towards positive definite guesses, as far as the limits allow."""
    way = (guesses - data) * (limits > 0)
    excess = (np.abs(way) / np.maximum(limits, 1e-300)).max(axis=(1, 2), keepdims=True)
    return data + way / np.maximum(excess, 1)


def _certify(
    data: np.ndarray, limits: np.ndarray, duals: np.ndarray, estimates: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the estimates' inverses, objectives, duality gaps and errors in optimality."""
    logdets, inverses = _logdets(estimates, invert=True)
    is_edge, pushes = estimates != 0, limits * np.sign(estimates)
    objectives = np.einsum("ijk,ijk->i", data + pushes, estimates) - logdets

    def allowed(covariances: np.ndarray) -> np.ndarray:
        """The nearest matrices that meet the optimality conditions for these signs."""
        return data + np.where(is_edge, pushes, np.clip(covariances - data, -limits, limits))

    gaps = np.maximum(objectives - _logdets(allowed(duals))[0] - data.shape[1], 0)
    errors = np.abs(inverses - allowed(inverses)).max(axis=(1, 2))
    return inverses, objectives, gaps, np.where(np.isfinite(gaps), errors, np.inf)


def _logdets(matrices: np.ndarray, *, invert: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return log determinants, -inf where a matrix is not positive definite, and any inverses."""
    if matrices.shape[1] <= _SMALL:
        try:
            roots = np.diagonal(np.linalg.cholesky(matrices), axis1=1, axis2=2)
            return 2 * np.log(roots).sum(axis=1), np.linalg.inv(matrices) if invert else matrices
        except np.linalg.LinAlgError:
            pass
    logdets, inverses = np.full(len(matrices), -np.inf), np.zeros_like(matrices)
    for index, matrix in enumerate(matrices):
        factor, failure = lapack.dpotrf(matrix.T, lower=True)
        if not failure:
            logdets[index] = 2 * np.log(factor.diagonal()).sum()
            if invert:
                half = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
                inverses[index] = half + half.T
                np.fill_diagonal(inverses[index], half.diagonal())
    return logdets, inverses
