"""The graphical lasso by projected gradient ascent on its dual, for whole batches on a GPU."""

import numpy as np
import torch

_MOST_STEPS = 3000
_CHECK_EVERY = 10  # each look at the batch makes the processor wait for the GPU


def ascend(
    correlations: np.ndarray,
    limits: np.ndarray,
    covariances: np.ndarray,
    tolerances: np.ndarray,
    device: str,
) -> tuple[np.ndarray, np.ndarray]:
    """Maximize logdet V over |V - S| <= limits; return V, and its inverse made sparse.

    The arguments are those of `descent.descend`. Each problem has its own Barzilai-Borwein step.
    One whose trial is not positive definite, or is too much worse, stays put and shortens it.
    """
    data, bounds, current, allowed = (
        torch.as_tensor(array, device=device)
        for array in (correlations, limits, covariances, tolerances)
    )
    low, high = data - bounds, data + bounds
    identity = torch.eye(data.shape[1], dtype=data.dtype, device=device)

    def evaluate(matrices: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        factors, failures = torch.linalg.cholesky_ex(matrices)
        factors = torch.where(failures[:, None, None] > 0, identity, factors)
        logdets = 2 * factors.diagonal(dim1=1, dim2=2).log().sum(1)
        inverses = torch.linalg.solve_triangular(factors, identity, upper=False)
        return torch.where(failures > 0, -torch.inf, logdets), inverses.mT @ inverses

    def sparse_inverse() -> torch.Tensor:
        is_held = ((current >= high) & (inverse > 0)) | ((current <= low) & (inverse < 0))
        return inverse * is_held

    value, inverse = evaluate(current)
    floor, steps = value.clone(), 1 / inverse.abs().sum(2).amax(1) ** 2
    for count in range(_MOST_STEPS):
        trial = torch.clamp(current + steps[:, None, None] * inverse, low, high)
        trial_value, trial_inverse = evaluate(trial)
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
    return current.cpu().numpy(), sparse_inverse().cpu().numpy()
