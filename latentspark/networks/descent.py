"""The graphical lasso by block coordinate descent on its dual (Friedman, Hastie and Tibshirani)."""

import numpy as np

from latentspark.graph.kernels import kernel
from latentspark.networks.lasso import make_room, solve_lasso

_MOST_SWEEPS = 500


@kernel
def descend(
    correlations: np.ndarray,
    limits: np.ndarray,
    covariances: np.ndarray,
    precisions: np.ndarray,
    units: np.ndarray,
    tolerances: np.ndarray,
) -> None:
    """Improve a batch of problems in place, until a sweep moves no entry by its tolerance.

    Parameters
    ----------
    correlations, limits : (n_problems, p, p)
        The data, with unit diagonals, and the penalty on each entry.
    covariances : (n_problems, p, p)
        Positive definite, and within the limits of the correlations.
    precisions : (n_problems, p, p)
        Sparse guesses at their inverses. They are not left symmetric.
    units, tolerances : (n_problems,)
        A change that is large beside the penalties, and the change at which to stop.
    """
    size = correlations.shape[1]
    room, product = make_room(size), np.empty(size)
    coefficients, penalties = np.empty(size), np.empty(size)
    for problem in range(len(correlations)):
        covariance, precision = covariances[problem], precisions[problem]
        change = units[problem]
        for _ in range(_MOST_SWEEPS):
            # Early lassos need not be exact, but a gross error could cost positive definiteness.
            accuracy = 0.05 * max(min(change, units[problem]), tolerances[problem])
            change = 0.0
            for column in range(size):
                scale = -1 / precision[column, column]
                for row in range(size):
                    coefficients[row] = scale * precision[column, row]
                    penalties[row] = limits[problem, column, row]
                coefficients[column], penalties[column] = 0.0, np.inf
                target = correlations[problem, column]
                solve_lasso(covariance, target, penalties, coefficients, product, room, accuracy)
                residual, product[column] = 1.0, 1.0
                for row in range(size):
                    if coefficients[row] != 0:
                        residual -= coefficients[row] * product[row]
                    if abs(product[row] - covariance[column, row]) > change:
                        change = abs(product[row] - covariance[column, row])
                if residual > 0:
                    coefficients[column] = -1.0
                    for row in range(size):
                        covariance[column, row] = covariance[row, column] = product[row]
                        precision[column, row] = coefficients[row] * (-1 / residual)
            if max(change, accuracy) <= tolerances[problem]:
                break
