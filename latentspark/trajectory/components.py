"""Variable genes, batch means and principal components, from sums over blocks."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import linalg, ndimage, sparse

from latentspark.engine.matrix import BLOCK_VALUES, Matrix, Values, dense
from latentspark.engine.passes import Engine
from latentspark.errors import InputError
from latentspark.trajectory.values import Normalizer, column_moments, sum_in_slices, sums_by_batch

FEWEST_DETECTIONS = 3
LEAST_DETECTED_SHARE = 0.002  # once scaled, a rarer gene is a few huge outliers
_MOST_SPARSE_DENSITY = 0.05  # above it, a dense product is the faster
_NOISE_MARGIN = 1.3  # counts have heavy tails, and their noise passes the limit a little
_FEW_CELLS_PER_GENE = 20
_LEAST_SHARE_LEFT = 0.15
_TREND_SHARE = 0.05  # of the genes, those nearest in mean, give a gene's expected variance


@dataclass(frozen=True)
class Projection:
    """A linear map from the variable genes' logged values, with each batch's mean removed.

    Attributes
    ----------
    loadings : (n_variable, n_components)
    offsets : (n_batches, n_components)
    variances : (n_components,)
    """

    loadings: np.ndarray
    offsets: np.ndarray
    variances: np.ndarray

    def __call__(self, logged: Values, batches: np.ndarray) -> np.ndarray:
        return logged @ self.loadings - self.offsets[batches]


@dataclass(frozen=True)
class Covariance:
    """The variable genes' covariance within batches.

    Attributes
    ----------
    genes : (n_variable,)
        Their columns in the matrix, in order.
    means : (n_batches, n_variable)
    matrix : (n_variable, n_variable)
    noise_limit
        The most variance that a component of their z-scores would have, were they independent.
    """

    genes: np.ndarray
    means: np.ndarray
    matrix: np.ndarray
    noise_limit: float

    def components(self, count: int, used: np.ndarray | None = None) -> Projection:
        """Return the leading principal components of the z-scores of some of the genes."""
        used = np.arange(len(self.genes)) if used is None else used
        correlation = self._correlation[np.ix_(used, used)]
        axes = leading_axes(correlation, min(count, len(used)))
        loadings = np.zeros((len(self.genes), axes.shape[1]))
        loadings[used] = axes / self._deviations[used, None]
        variances = np.maximum((axes * (correlation @ axes)).sum(axis=0), 0)
        return Projection(loadings, self.means @ loadings, variances)

    def exceeds_noise(self, has_depth: bool) -> bool:
        """Say whether the genes vary together in some way that sequencing depth cannot explain.

        With the patterns of depth taken out, the largest variance must pass the limit for noise, by
        a good part of what it did before.
        """
        patterns, n_genes = self._depth_patterns * has_depth, len(self.genes)
        rest = self._correlation - patterns @ (patterns.T @ self._correlation)
        rest -= rest @ patterns @ patterns.T
        before, after = (
            linalg.eigvalsh(square, subset_by_index=[n_genes - 1] * 2)[0]
            for square in (self._correlation, rest)
        )
        excess = max(0, _LEAST_SHARE_LEFT * (before - self.noise_limit))
        return bool(after > self.noise_limit + excess)

    def depth_loadings(self) -> np.ndarray:
        """Return the (n_variable,) loadings of the strongest pattern that depth could make."""
        patterns = self._depth_patterns
        axis = leading_axes(patterns.T @ self._correlation @ patterns, 1)[:, 0]
        return patterns @ axis / self._deviations

    @cached_property
    def _depth_patterns(self) -> np.ndarray:
        """Orthonormal cubics of the genes' rank by mean: depth moves genes of a like mean alike."""
        ranks = np.argsort(np.argsort(self.means.mean(axis=0).astype(np.float32), kind="stable"))
        return np.linalg.qr(np.vander(ranks / len(ranks), min(4, len(ranks) // 2)))[0]

    @cached_property
    def _deviations(self) -> np.ndarray:
        return np.sqrt(self.matrix.diagonal())

    @cached_property
    def _correlation(self) -> np.ndarray:
        return self.matrix / np.outer(self._deviations, self._deviations)


def leading_axes(symmetric: np.ndarray, count: int) -> np.ndarray:
    """Return the leading eigenvectors as columns, with signs that rounding does not decide."""
    size = len(symmetric)
    axes = linalg.eigh(symmetric, subset_by_index=(size - count, size - 1))[1][:, ::-1]
    largest = np.abs(axes).round(9).argmax(axis=0)
    return axes * np.sign(axes[largest, np.arange(count)])


def measure_covariance(
    engine: Engine, matrix: Matrix, normalize: Normalizer, batches: np.ndarray, most_genes: int
) -> Covariance:
    """Choose the variable genes in one pass, and sum their products in another."""
    sizes = np.bincount(batches)[:, None]
    n_cells = len(batches)
    sums, squares, detections = matrix.sum(
        engine, partial(sum_in_slices, partial(_gene_sums, normalize, len(sizes))), batches
    )
    means = sums / sizes
    scatter = squares - (sums * means).sum(axis=0)
    fewest = max(FEWEST_DETECTIONS, LEAST_DETECTED_SHARE * n_cells)
    genes = np.flatnonzero((scatter > 1e-10 * squares) & (detections >= fewest))
    if len(genes) < 2:
        raise InputError(
            f"Fewer than two genes of {matrix.source} vary{' within batches' * (len(sizes) > 1)}. "
            "Check the input; if its genes are in rows, give --transpose."
        )
    genes = genes[_most_variable(sums.sum(axis=0)[genes], scatter[genes], most_genes)]
    products = matrix.sum(engine, partial(sum_in_slices, partial(_products, normalize, genes)))
    within = products - sums[:, genes].T @ means[:, genes]
    covariance, means = within / (n_cells - 1), means[:, genes]
    # Marchenko and Pastur's limit. Among few cells the noisiest ones raise it, as more genes would.
    limit = _NOISE_MARGIN * (1 + np.sqrt(len(genes) / n_cells)) ** 2
    if n_cells < _FEW_CELLS_PER_GENE * len(genes):
        farthest = partial(_farthest, normalize, genes, means, covariance.diagonal())
        limit = max(limit, (1 + np.sqrt(max(matrix.map(engine, farthest, batches)) / n_cells)) ** 2)
    return Covariance(genes, means, covariance, limit)


def _farthest(
    normalize: Normalizer,
    genes: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    values: Values,
    batches: np.ndarray,
) -> float:
    """Return the largest sum of a cell's squared z-scores."""
    residuals = dense(normalize(values, genes)) - means[batches]
    return float((np.square(residuals, out=residuals) @ (1 / variances)).max())


def _most_variable(levels: np.ndarray, variances: np.ndarray, count: int) -> np.ndarray:
    """Return the genes whose variance most exceeds that of genes with a like mean."""
    if len(levels) <= count:
        return np.arange(len(levels))
    # Rounded, so that the order in which blocks were summed breaks no tie.
    levels, variances = levels.astype(np.float32), variances.astype(np.float32)
    order = np.argsort(levels, kind="stable")
    window = 2 * max(10, round(_TREND_SHARE * len(order) / 2)) + 1
    excess = variances[order] - ndimage.median_filter(variances[order], window, mode="reflect")
    return np.sort(order[np.argsort(-excess, kind="stable")[:count]])


def _gene_sums(
    normalize: Normalizer, n_batches: int, values: Values, batches: np.ndarray
) -> tuple[np.ndarray, ...]:
    logged = normalize(values)
    detections = (values != 0).sum(axis=0)
    return sums_by_batch(logged, batches, n_batches), column_moments(logged)[1], detections


def _products(normalize: Normalizer, genes: np.ndarray, values: Values) -> np.ndarray:
    logged = normalize(values, genes)
    if not sparse.issparse(logged):
        return logged.T @ logged
    if logged.size < _MOST_SPARSE_DENSITY * np.prod(logged.shape):
        return (logged.T @ logged).toarray()
    products = np.zeros((len(genes), len(genes)))
    step = BLOCK_VALUES // len(genes)
    for start in range(0, logged.shape[0], step):
        rows = logged[start : start + step].toarray()  # type: ignore[union-attr]
        products += rows.T @ rows
    return products
