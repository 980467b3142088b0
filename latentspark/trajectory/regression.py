"""One linear model for every gene, tested from sums over blocks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from latentspark.engine.matrix import Values
from latentspark.trajectory.values import sums_by_batch

_LEAST_EIGENVALUE = 1e-9  # relative; below it, a column only repeats others


class Design(NamedTuple):
    """Some cells' rows of a model, less its intercept for each batch.

    Attributes
    ----------
    used : (n_cells,)
        1 for the cells that the test takes, else 0.
    depths, shared, tested : (n_cells, ...)
        The columns for sequencing depth, the others that both models have, and those under test.
    """

    used: np.ndarray
    depths: np.ndarray
    shared: np.ndarray
    tested: np.ndarray

    @property
    def columns(self) -> np.ndarray:
        return np.column_stack([self.depths, self.shared, self.tested])


class Sums(NamedTuple):
    """B'WB, B'WX and each gene's x'Wx, for columns B that begin with the batches."""

    gram: np.ndarray
    cross: np.ndarray
    squares: np.ndarray


@dataclass(frozen=True)
class Regression:
    """The shape of a test, and how to weigh cells by their leverage on it.

    `whitening` maps a row, with a 1 before it, to the tested columns' orthonormal residuals.
    """

    n_batches: int
    n_depths: int
    n_tested: int
    whitening: np.ndarray

    @classmethod
    def of(cls, sample: Design, n_batches: int) -> "Regression":
        rows = np.column_stack([sample.used, sample.columns * sample.used[:, None]])
        n_tested = sample.tested.shape[1]
        whitening = _residual_axes(rows.T @ rows, n_tested)
        return cls(n_batches, sample.depths.shape[1], n_tested, whitening)

    def sums(
        self, design: Design, batches: np.ndarray, logged: Values, squared: Values
    ) -> tuple[np.ndarray, ...]:
        """Return the plain `Sums` and then the smaller model's by leverage, as one tuple."""
        columns = design.columns
        leverage = np.square(self.whitening[0] + columns @ self.whitening[1:]).sum(axis=1)
        weights = design.used, design.used * leverage
        models = columns, columns[:, : -self.n_tested]
        sums: list[np.ndarray] = []
        for weight, model in zip(weights, models, strict=True):
            weighted = model * weight[:, None]
            sizes = np.diag(np.bincount(batches, weight, self.n_batches))
            mixed = sums_by_batch(model, batches, self.n_batches, weight)
            by_batch = sums_by_batch(logged, batches, self.n_batches, weight)
            gram = np.block([[sizes, mixed], [mixed.T, weighted.T @ model]])
            sums += gram, np.vstack([by_batch, weighted.T @ logged]), weight @ squared
        return tuple(sums)

    def p_values(self, sums: tuple[np.ndarray, ...], *, given_depth: bool) -> np.ndarray:
        """Return each gene's F test of the tested columns. It is 1 where nothing can be tested.

        The variance is the larger of the usual one and the mean squared residual of the smaller
        model, weighted by leverage. The cells at the ends of an ordering are often the noisiest,
        and a rare gene may have all of its counts there.
        """
        plain, weighted = (self._columns(Sums(*part), given_depth) for part in (sums[:3], sums[3:]))
        n_cells = plain.gram.diagonal()[: self.n_batches].sum()
        axes = _residual_axes(plain.gram, self.n_tested)
        inverse, rank = _inverse(plain.gram[: -self.n_tested, : -self.n_tested])
        freedom = axes.shape[1], n_cells - rank - axes.shape[1]
        total_weight = weighted.gram.diagonal()[: self.n_batches].sum()
        if min(freedom) < 1 or not total_weight:
            return np.ones(len(plain.squares))
        slopes = inverse @ plain.cross[: -self.n_tested]
        left = plain.squares - (slopes * plain.cross[: -self.n_tested]).sum(axis=0)
        explained = np.square(axes.T @ plain.cross).sum(axis=0)
        by_leverage = weighted.squares + (
            slopes * (weighted.gram @ slopes - 2 * weighted.cross)
        ).sum(axis=0)
        variances = np.maximum(
            (left - explained) / freedom[1], by_leverage / total_weight * n_cells / (n_cells - rank)
        )
        varies = (left > 1e-9 * plain.squares) & (variances > 0)
        ratios = np.divide(explained / freedom[0], variances, np.zeros_like(left), where=varies)
        return special.fdtrc(*freedom, ratios)

    def slopes(self, sums: tuple[np.ndarray, ...]) -> np.ndarray:
        """Return the (n_tested, n_genes) coefficients of the tested columns, ignoring depth."""
        gram, cross, _ = self._columns(Sums(*sums[:3]), given_depth=False)
        axes = _residual_axes(gram, self.n_tested)
        return axes[-self.n_tested :] @ (axes.T @ cross)

    def _columns(self, sums: Sums, given_depth: bool) -> Sums:
        kept = np.ones(len(sums.gram), bool)
        kept[self.n_batches : self.n_batches + self.n_depths] = given_depth
        return Sums(sums.gram[np.ix_(kept, kept)], sums.cross[kept], sums.squares)


def _inverse(gram: np.ndarray) -> tuple[np.ndarray, int]:
    return linalg.pinvh(gram, rtol=_LEAST_EIGENVALUE, return_rank=True)


def _residual_axes(gram: np.ndarray, n_tested: int) -> np.ndarray:
    """Return orthonormal combinations of all columns that span what the last ones add."""
    slopes = _inverse(gram[:-n_tested, :-n_tested])[0] @ gram[:-n_tested, -n_tested:]
    residuals = np.vstack([-slopes, np.eye(n_tested)])
    sizes, axes = np.linalg.eigh(residuals.T @ gram @ residuals)
    is_new = sizes > _LEAST_EIGENVALUE * gram.diagonal().max()
    return residuals @ axes[:, is_new] / np.sqrt(sizes[is_new])


def natural_spline(times: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return (n, 3) columns of the natural cubic spline with four knots, flat beyond the ends.

    Where knots coincide, as when all times are one, columns repeat others or are zero.
    """
    span = max(knots[-1] - knots[0], 1e-300)
    scaled = (times.clip(knots[0], knots[-1]) - knots[0]) / span
    inner = (knots[:-1] - knots[0]) / span
    beyond = np.maximum(scaled[:, None] - inner, 0)
    cubes = beyond * beyond * beyond / np.maximum(1 - inner, 1e-9)
    return np.column_stack([scaled, cubes[:, :2] - cubes[:, 2:]])
