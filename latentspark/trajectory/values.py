"""From the values as given to logged expression, one block at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from latentspark.engine.matrix import Matrix, Values, with_numbers
from latentspark.engine.passes import Engine
from latentspark.errors import InputError
from latentspark.trajectory.assignment import add_up

LARGEST_LOG = 50  # above any log of a count, and any cycle number of qPCR
_LEAST_ZEROS = 0.01  # logged values with this share of zeros come from counts
_VALUES_AT_ONCE = 500_000
_FEWEST_ROWS = 1000


@dataclass(frozen=True)
class Normalizer:
    """Turns a block into logged expression.

    Attributes
    ----------
    weights : (n_genes,) or None
        A cell's size factor is its counts times these. None if the values are logged already.
    has_depth
        Whether the values come from counting, so that they depend on how deeply a cell was read.
    """

    weights: np.ndarray | None
    has_depth: bool

    @property
    def kind(self) -> str:
        return "logged" if self.weights is None else "counts"

    def __call__(self, values: Values, genes: np.ndarray | None = None) -> Values:
        """Return log2(1 + count / size factor) of some genes, in float64. Zeros stay sparse."""
        sizes = None if self.weights is None else values @ self.weights
        if genes is not None and len(genes) < values.shape[1]:
            values = values[:, genes]
        if sizes is None:
            return values.astype(np.float64)
        # Single precision is ample for a count, and its logarithm is several times as fast.
        logged = np.multiply(_stored(values), _by_value(values, 1 / sizes), dtype=np.float32)
        logged += 1
        np.log(logged, out=logged)
        return with_numbers(values, np.multiply(logged, 1 / np.log(2), dtype=np.float64))

    def depths(self, values: Values, sets: np.ndarray) -> np.ndarray:
        """Measure how deeply each cell was read, as a whole and in each of some sets of genes.

        `sets` is (n_genes, n_sets), of zeros and ones; the answer is (n_cells, n_sets, n_measures).
        Given its total and a set's share of it, a cell's Poisson counts within the set say nothing
        of those outside.
        """
        if self.weights is not None:
            measures = _total_and_shares(values, sets, self.weights)
        else:
            # The counts are gone. But a cell's least value stands for a count of one.
            numbers = _stored(values)
            unlogged = with_numbers(values, np.expm1(np.minimum(numbers, LARGEST_LOG)))
            measures = [
                *_total_and_shares(unlogged, sets, np.ones(len(sets))),
                np.log(_least_positive(values))[:, None],
                with_numbers(values, np.sign(numbers)) @ sets,
            ]
        return np.stack(np.broadcast_arrays(*measures), axis=2)


def _total_and_shares(values: Values, sets: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    sums = values @ np.column_stack([weights, sets * weights[:, None]])
    return [np.log(sums[:, :1]), sums[:, 1:] / sums[:, :1]]


def _least_positive(values: Values) -> np.ndarray:
    """Return each row's least value above zero. Every row has one."""
    numbers = _stored(values)
    numbers = np.where(numbers > 0, numbers, np.inf)
    if isinstance(values, np.ndarray):
        return numbers.min(axis=1, initial=np.inf)
    return np.minimum.reduceat(numbers, values.indptr[:-1])


class _Survey(NamedTuple):
    """What a block holds. `shares` and `squares` sum each gene's share of a cell's total."""

    totals: np.ndarray
    is_empty: np.ndarray
    least: float
    most: float
    is_whole: bool
    n_nonzero: int
    shares: np.ndarray
    squares: np.ndarray


def survey_values(engine: Engine, matrix: Matrix, kind: str) -> tuple[Normalizer, np.ndarray]:
    """Tell counts from logged values. Return their normalizer, and a mask of the empty cells."""
    if matrix.n_missing:
        raise InputError(
            f"{matrix.source} lacks {matrix.n_missing:,} of its values. Fill them in, with 0 "
            "where a gene was not detected."
        )
    blocks = matrix.map(engine, _survey)
    least, most = min(block.least for block in blocks), max(block.most for block in blocks)
    is_whole = all(block.is_whole for block in blocks)
    is_empty = np.concatenate([block.is_empty for block in blocks])
    if kind == "auto":
        kind = "counts" if is_whole or (least >= 0 and most > LARGEST_LOG) else "logged"
    if kind == "counts" and least < 0:
        raise InputError(
            f"Counts cannot be negative, and {matrix.source} holds {least:g}. Mend the counts, or "
            "give --values logged if these are logged or scaled values."
        )
    if is_empty.all():
        raise InputError(f"Every value in {matrix.source} is zero. Check the input.")
    if kind == "logged":
        n_values = np.count_nonzero(~is_empty) * matrix.shape[1]
        zeros = 1 - sum(block.n_nonzero for block in blocks) / n_values
        return Normalizer(None, bool(least >= 0 and zeros >= _LEAST_ZEROS)), is_empty
    totals = np.concatenate([block.totals for block in blocks])[~is_empty]
    shares, squares = np.divide(add_up([(b.shares, b.squares) for b in blocks]), len(totals))
    return Normalizer(_size_weights(totals, shares, squares - shares**2), True), is_empty


def _size_weights(totals: np.ndarray, shares: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Weigh each gene by its Poisson variance over its whole variance.

    That is the negative binomial's estimate of a cell's size. A plain total follows a few large
    and variable genes, whose changes all other genes would then seem to share.
    """
    poisson = shares * np.mean(1 / totals)
    weights = np.divide(poisson, variances, out=np.ones_like(shares), where=variances > poisson)
    return weights / (weights @ shares * np.exp(np.log(totals).mean()))


def _survey(values: Values) -> _Survey:
    numbers = _stored(values)
    totals = _row_sums(values)
    detected = (values != 0).sum(axis=1)
    scale = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)
    return _Survey(
        totals,
        detected == 0,
        float(numbers.min(initial=0)),
        float(numbers.max(initial=0)),
        bool((numbers == np.rint(numbers)).all()),
        int(detected.sum()),
        *column_moments(with_numbers(values, numbers * _by_value(values, scale))),
    )


def sum_in_slices(function: Callable[..., Any], values: Values, *by_cell: np.ndarray) -> Any:
    """Add up a function's tuples over slices of a dense block, small enough to stay in cache."""
    if sparse.issparse(values):
        return function(values, *by_cell)
    step = max(_FEWEST_ROWS, _VALUES_AT_ONCE // values.shape[1])
    slices = (
        (array[start : start + step] for array in (values, *by_cell))
        for start in range(0, values.shape[0], step)
    )
    return add_up([function(*arrays) for arrays in slices])


def _row_sums(values: Values) -> np.ndarray:
    if sparse.issparse(values):
        return values @ np.ones(values.shape[1])
    return values.sum(axis=1, dtype=np.float64)


def column_moments(values: Values) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's sum and its sum of squares."""
    ones = np.ones(values.shape[0])
    if sparse.issparse(values):
        return ones @ values, ones @ squared(values)
    return ones @ values, np.einsum("ij,ij->j", values, values)


def squared(values: Values) -> Values:
    return with_numbers(values, np.square(_stored(values)))


def sums_by_batch(
    values: Values, batches: np.ndarray, n_batches: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return (n_batches, n_columns) sums of rows."""
    weights = np.ones(len(batches)) if weights is None else weights
    if n_batches == 1:
        return (weights @ values)[None]
    shape = n_batches, len(batches)
    sums = sparse.csr_array((weights, (batches, np.arange(len(batches)))), shape) @ values
    return sums.toarray() if sparse.issparse(sums) else sums


def _stored(values: Values) -> np.ndarray:
    return values.data if sparse.issparse(values) else values  # type: ignore[return-value]


def _by_value(values: Values, by_row: np.ndarray) -> np.ndarray:
    """Spread a number for each row over that row's stored values."""
    if isinstance(values, np.ndarray):
        return by_row[:, None]
    return np.repeat(by_row, np.diff(values.indptr))
