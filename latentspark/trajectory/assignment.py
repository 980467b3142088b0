"""What SimplePPT and DDRTree share: blocks of cells, a start, and soft assignment to nodes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from latentspark.trajectory.tree import in_parts

# Runs `function(block, *by_cell)` on each block of rows, as `partial(matrix.map, engine)` does.
type Blocks = Callable[..., list[Any]]

_LEAST_EXPONENT = -60.0  # a smaller weight adds nothing to a sum, and underflow is slow


def as_blocks(cells: np.ndarray | Blocks) -> Blocks:
    return cells if callable(cells) else partial(_map_rows, np.asarray(cells, np.float64))


def _map_rows(rows: np.ndarray, function: Callable[..., Any], *by_cell: np.ndarray) -> list[Any]:
    return [function(*part) for part in zip(*map(in_parts, (rows, *by_cell)), strict=True)]


def add_up(answers: Sequence[Any]) -> Any:
    """Add up numbers, arrays, or tuples of them."""
    if isinstance(answers[0], tuple):
        return tuple(map(add_up, zip(*answers, strict=True)))
    return sum(answers)


def soft_assign(points: np.ndarray, nodes: np.ndarray, sigma: float) -> tuple[np.ndarray, float]:
    """Return the weights r_ik, proportional to exp(-|z_i - y_k|^2 / sigma), and their cost.

    The weights are (n_nodes, n_points). The cost, sum r_ik (|z_i - y_k|^2 + sigma ln r_ik), is
    the least that any weights give.
    """
    weights = (2 / sigma * nodes) @ points.T
    weights -= np.square(nodes).sum(axis=1)[:, None] / sigma
    peaks = weights.max(axis=0)
    weights -= peaks
    exponentiate(weights)
    totals = weights.sum(axis=0)
    weights /= totals
    return weights, float(np.vdot(points, points) - sigma * (peaks + np.log(totals)).sum())


def exponentiate(exponents: np.ndarray) -> np.ndarray:
    """Take the exponential in place, of numbers whose largest is zero."""
    return np.exp(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), out=exponents)


def k_means(points: np.ndarray, count: int, rounds: int = 10) -> np.ndarray:
    """Return centers by Lloyd's method, begun from evenly spaced rows, as Monocle begins."""
    centers = points[np.linspace(0, len(points) - 1, count).astype(int)]
    for _ in range(rounds):
        nearest = (points @ centers.T - np.square(centers).sum(axis=1) / 2).argmax(axis=1)
        sizes = np.bincount(nearest, minlength=count)[:, None]
        sums = np.column_stack([np.bincount(nearest, column, count) for column in points.T])
        centers = np.where(sizes > 0, sums / np.maximum(sizes, 1), centers)
    return centers


def has_settled(objective: list[float], tolerance: float) -> bool:
    """Say whether the last round changed the objective by less than this share of it."""
    if len(objective) < 2:
        return False
    return abs(objective[-1] - objective[-2]) < tolerance * abs(objective[-2])
