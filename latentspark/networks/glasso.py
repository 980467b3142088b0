"""The graphical lasso: min tr(S T) - logdet T + penalty * sum_{i != j} |T_ij|."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from latentspark.engine.devices import library_of, on_host
from latentspark.errors import InputError
from latentspark.networks.descent import descend

Array = Any  # numpy's, or for the ascent a tensor, so that the checks also run on the GPU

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
    data = np.asarray(covariance, np.float64)
    if data.ndim not in (2, 3) or data.shape[-1] != data.shape[-2] or not data.size:
        raise InputError(f"A covariance must be square, and this has the shape {data.shape}.")
    if not np.all(np.isfinite(penalty) & (np.asarray(penalty) >= 0)):
        raise InputError(f"The penalty must be a number from 0 up, not {penalty}.")
    on = device if solver == "ascent" or (solver is None and device != "cpu") else None
    batch = _checked(_placed(data.reshape(-1, *data.shape[-2:]), on))
    penalties = np.full(len(batch), penalty, np.float64)
    earlier = (start.covariance, start.precision) if start else ()
    warm = [_placed(matrix.reshape(batch.shape), on) for matrix in earlier]
    fields: list[Any]
    if blocks := _independent_blocks(batch, penalties[0]):
        precision, inverse, parts = np.zeros(batch.shape), np.zeros(batch.shape), []
        for block in blocks:
            some = _placed(penalties.repeat(len(block[1])), on)
            parts.append(_solve(batch[block], some, tolerance, [one[block] for one in warm]))
            precision[block], inverse[block] = parts[-1][:2]
        objectives, gaps, converged = (
            np.concatenate([part[field] for part in parts])[None] for field in (2, 3, 4)
        )
        fields = [precision, inverse, objectives.sum(1), gaps.sum(1), converged.all(1)]
    else:
        fields = _solve(batch, _placed(penalties, on), tolerance, warm)
    fields.insert(2, penalties)
    if data.ndim == 3:
        return Precision(*fields)
    return Precision(fields[0][0], fields[1][0], *(field[0].item() for field in fields[2:]))


def _placed(array: np.ndarray, device: str | None) -> Array:
    if device is None:
        return array
    import torch

    return torch.tensor(array if min(array.strides) >= 0 else array.copy(), device=device)


def _checked(batch: Array) -> Array:
    xp = library_of(batch)
    if not xp.isfinite(batch).all():
        raise InputError("The covariance holds NaN or infinite values. Fill the gaps in the data.")
    variances = batch.diagonal(0, 1, 2)
    if (variances <= 0).any():
        place = int(xp.argwhere(variances <= 0)[0, -1])
        raise InputError(f"Variable {place} is constant: it has no variance. Leave it out.")
    symmetric = (batch + batch.mT) / 2
    if abs(batch - symmetric).max() > 1e-5 * variances.max():
        raise InputError("A covariance must be symmetric, and this is not.")
    return symmetric


def components(edges: sparse.sparray) -> list[np.ndarray]:
    """Return a graph's components, as one (n_components, size) array of nodes for each size."""
    _, labels = connected_components(edges, directed=False)
    sizes = np.bincount(labels)[labels]
    order = np.lexsort((labels, sizes))
    return [order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes)]


def _independent_blocks(batch: Array, penalty: float) -> list[Any]:
    """Return indexes that cut one large problem into batches of smaller ones, if it can be cut.

    Variables that no covariance above the penalty connects are independent in the solution.
    """
    if len(batch) > 1 or batch.shape[1] <= _SMALL:
        return []
    parts = components(sparse.csr_array(on_host(abs(batch[0]) > penalty)))
    if parts[-1].shape[1] == batch.shape[1]:
        return []
    return [(0, members[:, :, None], members[:, None, :]) for members in parts]


def _solve(batch: Array, penalties: Array, tolerance: float, warm: list[Array]) -> list[np.ndarray]:
    """Solve on the scale of correlations, so that units play no part in when to stop.

    Returns the fields of `Precision` but for the penalty.
    """
    xp, diagonal = library_of(batch), np.arange(batch.shape[1])
    deviations = xp.sqrt(batch.diagonal(0, 1, 2))
    scales = deviations[:, :, None] * deviations[:, None, :]
    data, limits = batch / scales, penalties[:, None, None] / scales
    data[:, diagonal, diagonal], limits[:, diagonal, diagonal] = 1, 0
    units = (penalties / xp.amax(deviations, axis=1) ** 2).clip(1e-7, 0.1)

    if warm:
        guesses, precisions = warm[0] / scales, warm[1] * scales
    else:
        guesses = precisions = xp.zeros_like(data)
        guesses[:, diagonal, diagonal] = 1
    duals = _feasible(data, limits, guesses)
    if not xp.isfinite(_logdets(duals)[0]).all():
        raise InputError(
            "The covariance is not positive semidefinite, or is singular with a penalty of nearly "
            "0. Compute it from complete rows, or raise the penalty."
        )
    thresholds = tolerance * units
    if not penalties.any():
        precisions = xp.linalg.inv(duals)
    elif xp is np:
        descend(data, limits, duals, precisions, units, thresholds / 4)
    else:
        from latentspark.networks.ascent import ascend

        duals, precisions = ascend(data, limits, duals, thresholds / 2)
    for attempt in range(_MOST_TIGHTENINGS + 1):
        estimates = (precisions + precisions.mT) / 2 * ((precisions != 0) & (precisions.mT != 0))
        inverses, objectives, gaps, errors = _certify(data, limits, duals, estimates)
        if not (left := ~(errors <= thresholds)).any() or attempt == _MOST_TIGHTENINGS:
            break
        tighter = (thresholds / 4 ** (attempt + 2)).clip(min=1e-15)
        some = [
            np.ascontiguousarray(on_host(array[left]))
            for array in (data, limits, duals, precisions, units, tighter)
        ]
        descend(*some)
        duals[left], precisions[left] = (xp.asarray(one, device=data.device) for one in some[2:4])
    objectives += 2 * xp.log(deviations).sum(axis=1)
    return [*map(on_host, (estimates / scales, inverses * scales, objectives, gaps, ~left))]


def _feasible(data: Array, limits: Array, guesses: Array) -> Array:
    """Go from the data towards positive definite guesses, as far as the limits allow."""
    way = (guesses - data) * (limits > 0)
    excess = library_of(data).amax(abs(way) / limits.clip(min=1e-300), axis=(1, 2), keepdims=True)
    return data + way / excess.clip(min=1)


def _certify(data: Array, limits: Array, duals: Array, estimates: Array) -> tuple[Array, ...]:
    """Return the estimates' inverses, objectives, duality gaps and errors in optimality."""
    xp = library_of(data)
    logdets, inverses = _logdets(estimates, invert=True)
    is_edge, pushes = estimates != 0, limits * xp.sign(estimates)
    objectives = xp.einsum("ijk,ijk->i", data + pushes, estimates) - logdets

    def allowed(covariances: Array) -> Array:
        """The nearest matrices that meet the optimality conditions for these signs."""
        return data + xp.where(is_edge, pushes, (covariances - data).clip(-limits, limits))

    gaps = (objectives - _logdets(allowed(duals))[0] - data.shape[1]).clip(min=0)
    errors = xp.amax(abs(inverses - allowed(inverses)), axis=(1, 2))
    return inverses, objectives, gaps, xp.where(xp.isfinite(gaps), errors, np.inf)


def _logdets(matrices: Array, *, invert: bool = False) -> tuple[Array, Array]:
    """Return log determinants, -inf where a matrix is not positive definite, and any inverses."""
    if not isinstance(matrices, np.ndarray):
        from latentspark.networks import ascent

        return ascent.invert(matrices)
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
