"""The graphical lasso by projected gradient ascent on its dual, for whole batches on a GPU."""

import torch
from torch import Tensor

_MOST_STEPS = 3000
_CHECK_EVERY = 5  # each look at the batch makes the processor wait for the GPU


def invert(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Return log determinants, -inf where a matrix is not positive definite, and inverses."""
    identity = torch.eye(matrices.shape[1], dtype=matrices.dtype, device=matrices.device)
    factors, failures = torch.linalg.cholesky_ex(matrices)
    factors = torch.where(failures[:, None, None] > 0, identity, factors)
    logdets = 2 * factors.diagonal(dim1=1, dim2=2).log().sum(1)
    inverses = torch.linalg.solve_triangular(factors, identity, upper=False)
    return torch.where(failures > 0, -torch.inf, logdets), inverses.mT @ inverses


def ascend(data: Tensor, limits: Tensor, current: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
    """Maximize logdet V over |V - S| <= limits; return V, and its inverse made sparse.

    The arguments are those of `descent.descend`. Each problem has its own Barzilai-Borwein step.
    One whose trial is not positive definite, or is too much worse, stays put and shortens it.
    """
    low, high = data - limits, data + limits

    def sparse_inverse() -> Tensor:
        is_held = ((current >= high) & (inverse > 0)) | ((current <= low) & (inverse < 0))
        return inverse * is_held

    value, inverse = invert(current)
    floor, steps = value.clone(), 1 / inverse.abs().sum(2).amax(1) ** 2
    for count in range(_MOST_STEPS):
        trial = torch.clamp(current + steps[:, None, None] * inverse, low, high)
        trial_value, trial_inverse = invert(trial)
        move, turn = trial - current, inverse - trial_inverse
        is_taken = trial_value >= floor - 1e-12 * floor.abs()
        curvature = (move * turn).sum((1, 2))
        spectral = torch.where(curvature > 0, move.square().sum((1, 2)) / curvature, steps)
        steps = torch.where(is_taken, spectral, steps / 4)
        current = torch.where(is_taken[:, None, None], trial, current)
        inverse = torch.where(is_taken[:, None, None], trial_inverse, inverse)
        value = torch.where(is_taken, trial_value, value)
        floor += 0.15 * (value - floor)  # a running mean, so that a step may lose a little
        if count % _CHECK_EVERY == _CHECK_EVERY - 1:
            errors = current @ (inverse - sparse_inverse()) @ current
            if bool((errors.abs().amax((1, 2)) <= allowed).all()):
                break
    return current, sparse_inverse()
