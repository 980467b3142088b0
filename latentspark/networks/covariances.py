"""A group's covariance matrix, of which a task takes the piece that it needs."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from latentspark.engine.matrix import BLOCK_VALUES, RowBlock, Values
from latentspark.engine.partitioned import by_block
from latentspark.engine.passes import Engine, split
from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError
from latentspark.matrices.groups import Study

MOST_SUMMED = 4000  # up to this many variables, one pass sums the whole matrix
MOST_VARIABLES = 100_000


@dataclass(frozen=True)
class Covariance:
    """Read from a file of sums if there is one, or else computed from the blocks when asked.

    Attributes
    ----------
    members : (n_samples,) bool
    means, scales, variances : (n_variables,)
        A variable is centered and multiplied by its scale, and then has that variance.
    """

    work: Workspace
    blocks: list[RowBlock]
    members: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    variances: np.ndarray
    file: str | None = None

    @property
    def n_samples(self) -> int:
        return int(np.count_nonzero(self.members))

    def strips(self) -> list[range]:
        """Cut the variables into ranges whose rows of the matrix are about the size of a block."""
        size = len(self.means)
        return split(size, -(-size * size // (2 * BLOCK_VALUES)))

    def above_diagonal(self, strip: range, least: float) -> tuple[np.ndarray, ...]:
        """Return the rows, columns and values of a strip's entries i < j larger than `least`."""
        values = self.between(slice(strip.start, strip.stop), slice(strip.start, None))
        rows, columns = np.nonzero(np.triu(np.abs(values) > least, 1))
        return rows + strip.start, columns + strip.start, values[rows, columns]

    def between(self, rows: np.ndarray | slice, columns: np.ndarray | slice) -> np.ndarray:
        """Return the covariances of some variables with some others."""
        total: Any
        if self.file:
            sums = self.work.map_array(self.file)
            places: Any = rows, columns
            total = sums[np.ix_(*places) if isinstance(rows, np.ndarray) else places]
        else:
            total = sum(
                _products(self.means, rows, columns, block.open(self.work), members)
                for block, members in by_block(self.blocks, self.members)
            )
        return total * (self.scales[rows, None] / self.n_samples) * self.scales[columns]

    def squares(self, components: np.ndarray) -> np.ndarray:
        """Return the (n, size, size) covariances within (n, size) components."""
        count, size = components.shape
        squares = []
        for some in np.array_split(components, min(count, -(-count * size // 500))):
            variables, places = some.ravel(), np.arange(some.size).reshape(some.shape)
            squares.append(self.between(variables, variables)[places[..., None], places[:, None]])
        return np.concatenate(squares)


def covariances_of(engine: Engine, study: Study, *, unit: bool) -> list[Covariance]:
    """Return each group's covariance; with `unit`, its correlations."""
    matrix = study.matrix
    n_samples, n_variables = matrix.shape
    if n_variables > MOST_VARIABLES:
        raise InputError(
            f"{matrix.source} has {n_variables:,} variables, and the limit is {MOST_VARIABLES:,}. "
            "Keep those that vary most; or give --transpose, if the columns are the samples."
        )
    found = []
    for group, (means, variances) in enumerate(zip(study.means, study.variances, strict=True)):
        varies = variances > 0
        scales = varies / np.sqrt(np.where(varies & unit, variances, 1))
        members = study.group == group
        covariance = Covariance(
            matrix.work, matrix.blocks, members, means, scales, variances * scales**2
        )
        if n_variables <= min(MOST_SUMMED, 10 * n_samples):
            everything = slice(None)
            sums = matrix.sum(engine, partial(_products, means, everything, everything), members)
            covariance = replace(covariance, blocks=[], file=matrix.work.save_array(sums))
        found.append(covariance)
    return found


def _products(
    means: np.ndarray,
    rows: np.ndarray | slice,
    columns: np.ndarray | slice,
    values: Values,
    members: np.ndarray,
) -> np.ndarray:
    """Sum the centered products of some variables with others, over a block's members."""
    values = values if members.all() else values[members]
    if not sparse.issparse(values):
        left = values[:, rows] - means[rows]
        return left.T @ (left if columns is rows else values[:, columns] - means[columns])
    left, right = (values[:, some].astype(np.float64) for some in (rows, columns))
    sums = (left.T @ right).toarray() - np.outer(left.sum(axis=0), means[columns])
    return sums - np.outer(means[rows], right.sum(axis=0) - values.shape[0] * means[columns])
