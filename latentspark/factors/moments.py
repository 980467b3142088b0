"""The groups' covariances S_g, known only through their products with a few directions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from latentspark.engine.matrix import Values
from latentspark.engine.passes import Engine
from latentspark.matrices.groups import Study


@dataclass(frozen=True)
class Moments:
    """Each method is one pass over the samples. No p x p matrix is ever formed.

    Attributes
    ----------
    total
        Sums `function(values, *by_sample)` over the blocks of rows.
    group, weights : (n_samples,)
        Each sample's group, and its share of that group. A sample in none has no weight.
    means : (n_groups, width)
    scales : (width,)
        What each centered column is multiplied by.
    traces : (n_groups,)
        The total variance, in all `n_variables` directions, of which the columns may span a part.
    """

    total: Callable[..., Any]
    group: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    traces: np.ndarray
    n_variables: int

    @classmethod
    def of_study(cls, engine: Engine, study: Study, scales: np.ndarray) -> "Moments":
        weights = np.append(1 / study.counts, 0)[study.group]
        traces = study.variances @ scales**2
        total = partial(study.matrix.sum, engine)
        return cls(total, study.group, weights, study.means, scales, traces, len(scales))

    @classmethod
    def of_rows(
        cls,
        values: np.ndarray,
        group: np.ndarray,
        weights: np.ndarray,
        outside: np.ndarray | float = 0.0,
        n_variables: int | None = None,
    ) -> "Moments":
        """Take nearly centered rows in memory. `outside` is the variance that they leave out."""
        weights = weights / np.bincount(group, weights)[group]
        means = ((np.arange(group.max() + 1)[:, None] == group) * weights) @ values
        squares = np.bincount(group, weights * np.einsum("ij,ij->i", values, values))
        traces = squares - np.square(means).sum(axis=1) + outside

        def total(function: Callable[..., Any], *by_sample: np.ndarray) -> Any:
            return function(values, *by_sample)

        width = values.shape[1]
        return cls(total, group, weights, means, np.ones(width), traces, n_variables or width)

    def project(self, basis: np.ndarray) -> np.ndarray:
        """Return the (n_groups, m, m) matrices Q' S_g Q, for Q of (width, m)."""
        directions = basis * self.scales[:, None]
        function = partial(_project, directions, self.means @ directions)
        return self.total(function, self.group, self.weights)

    def multiply(self, basis: np.ndarray, mixers: np.ndarray) -> np.ndarray:
        """Return the (width, m) sum of S_g Q B_g, for B of (n_groups, m, m)."""
        directions = basis * self.scales[:, None]
        function = partial(_multiply, directions, self.means @ directions, mixers)
        return self.total(function, self.group, self.weights) * self.scales[:, None]


def _by_group(group: np.ndarray, n_groups: int) -> list[tuple[int, np.ndarray]]:
    return [(one, np.flatnonzero(group == one)) for one in np.unique(group) if one < n_groups]


def _project(
    directions: np.ndarray,
    centers: np.ndarray,
    values: Values,
    group: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    scores, width = values @ directions, directions.shape[1]
    squares = np.zeros((len(centers), width, width))
    for one, rows in _by_group(group, len(centers)):
        centered = (scores[rows] - centers[one]) * np.sqrt(weights[rows, None])
        squares[one] = centered.T @ centered
    return squares


def _multiply(
    directions: np.ndarray,
    centers: np.ndarray,
    mixers: np.ndarray,
    values: Values,
    group: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """A group's centered scores sum to zero, so its values need no centering, and stay sparse."""
    values = values.astype(np.float64, copy=False)
    scores = values @ directions
    mixed = np.zeros_like(scores)
    for one, rows in _by_group(group, len(centers)):
        mixed[rows] = ((scores[rows] - centers[one]) * weights[rows, None]) @ mixers[one]
    return (mixed.T @ values).T
