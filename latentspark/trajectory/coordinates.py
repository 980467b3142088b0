"""Cells as principal components: of all variable genes, and of those outside each fold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from latentspark.engine.matrix import Matrix, Values
from latentspark.engine.passes import Engine
from latentspark.trajectory.components import Covariance, Projection
from latentspark.trajectory.learning import COMPONENTS, Signal
from latentspark.trajectory.values import Normalizer

N_FOLDS = 5
MOST_SAMPLED = 20_000
_MOST_EARLY = 2000


@dataclass(frozen=True)
class Coordinates:
    """Maps blocks to *views*: the components of all variable genes, and then without each fold.

    Attributes
    ----------
    genes : (n_variable,)
        The variable genes' columns. They are dealt to the folds in turn.
    projections, signals
        One for each view.
    exceeds_noise
        Whether the cells differ by more than noise and sequencing depth would make them.
    depth_loadings : (n_variable,)
        How the variable genes' logged values best show a cell's depth.
    """

    normalize: Normalizer
    genes: np.ndarray
    projections: list[Projection]
    signals: list[Signal]
    exceeds_noise: bool
    depth_loadings: np.ndarray

    @classmethod
    def of(
        cls, normalize: Normalizer, covariance: Covariance, method: str, count: int | None
    ) -> "Coordinates":
        n_signals = count if count and method == "simpleppt" else COMPONENTS["simpleppt"]
        n_components = n_signals + 1 if method == "simpleppt" else count or COMPONENTS[method]
        projections = [covariance.components(n_components)]
        n_genes = len(covariance.genes)
        for fold in range(min(N_FOLDS, n_genes)):
            others = np.flatnonzero(np.arange(n_genes) % N_FOLDS != fold)
            projections.append(covariance.components(n_signals + 1, others))
        signals = [Signal.of(projection.variances, n_signals) for projection in projections]
        exceeds_noise = covariance.exceeds_noise(normalize.has_depth)
        depth_loadings = covariance.depth_loadings()
        return cls(normalize, covariance.genes, projections, signals, exceeds_noise, depth_loadings)

    @property
    def folds(self) -> list[np.ndarray]:
        return [self.genes[fold::N_FOLDS] for fold in range(len(self.projections) - 1)]

    def depths(self, values: Values) -> np.ndarray:
        """Return (n_cells, n_views, n_measures) depths, in all genes and in those of each view.

        There are none unless depth may be all that orders the cells. Along a real trajectory
        depth often changes too, and allowing for it would hide the genes that change.
        """
        if self.exceeds_noise or not self.normalize.has_depth:
            return np.empty((values.shape[0], len(self.projections), 0))
        sets = np.zeros((values.shape[1], len(self.projections)))
        sets[self.genes] = 1
        for view, genes in enumerate(self.folds, 1):
            sets[genes, view] = 0
        loadings = sets[self.genes] * self.depth_loadings[:, None]
        shown = self.normalize(values, self.genes) @ loadings
        return np.dstack([self.normalize.depths(values, sets), shown])

    def variable(self, logged: Values) -> Values:
        return logged if len(self.genes) == logged.shape[1] else logged[:, self.genes]

    def components(self, values: Values, batches: np.ndarray) -> np.ndarray:
        """Return the first view of a block."""
        return self.projections[0](self.normalize(values, self.genes), batches)

    def views(self, variable: Values, batches: np.ndarray) -> list[np.ndarray]:
        """Return every view of the variable genes' logged values, from one product."""
        joined = Projection(
            np.hstack([projection.loadings for projection in self.projections]),
            np.hstack([projection.offsets for projection in self.projections]),
            np.hstack([projection.variances for projection in self.projections]),
        )
        bounds = np.cumsum([len(projection.variances) for projection in self.projections])
        return np.split(joined(variable, batches), bounds[:-1], axis=1)


@dataclass(frozen=True)
class Sample:
    """The cells that the driver holds, in an order that only their ids and the seed decide.

    Attributes
    ----------
    rows : (n_sample,)
        Their rows in the matrix.
    views, depths
        Their components in each view, and their measures of depth.
    early, early_share
        The views of some early cells, if any are known, and the share of all cells that are early.
    """

    rows: np.ndarray
    views: list[np.ndarray]
    depths: np.ndarray
    early: list[np.ndarray]
    early_share: float


def shuffled_rows(matrix: Matrix, seed: int) -> np.ndarray:
    """Return all rows, in a random order that does not depend on the order they came in."""
    by_id = np.empty(len(matrix.ranks), np.int64)
    by_id[matrix.ranks] = np.arange(len(by_id))
    return np.random.default_rng(seed).permutation(by_id)


def draw_sample(
    engine: Engine,
    matrix: Matrix,
    coordinates: Coordinates,
    shuffled: np.ndarray,
    batches: np.ndarray,
    is_early: np.ndarray,
) -> Sample:
    """Fetch the first of the shuffled cells, and the first of the early ones."""
    rows, early = shuffled[:MOST_SAMPLED], shuffled[is_early[shuffled]][:_MOST_EARLY]
    *views, depths = fetch_rows(
        engine, matrix, partial(_describe, coordinates), np.r_[rows, early], batches
    )
    return Sample(
        rows,
        [view[: len(rows)] for view in views],
        depths[: len(rows)],
        [view[len(rows) :] for view in views if len(early)],
        float(is_early.mean()),
    )


def _describe(coordinates: Coordinates, values: Values, batches: np.ndarray) -> list[np.ndarray]:
    variable = coordinates.normalize(values, coordinates.genes)
    return [*coordinates.views(variable, batches), coordinates.depths(values)]


def for_few_rows(engine: Engine) -> Engine:
    """Return the engine for a pass that reads few rows: this process, if the blocks lie here."""
    return engine.here() if engine.work.in_place else engine


def fetch_rows(
    engine: Engine,
    matrix: Matrix,
    function: Callable[..., list[np.ndarray]],
    rows: np.ndarray,
    *by_cell: np.ndarray,
) -> list[np.ndarray]:
    """Return the arrays that `function(values, *by_cell)` gives for some rows, in their order."""
    is_wanted = np.zeros(matrix.shape[0], bool)
    is_wanted[rows] = True
    answers = matrix.map(for_few_rows(engine), partial(_on_rows, function), is_wanted, *by_cell)
    places = np.searchsorted(np.flatnonzero(is_wanted), rows)
    return [np.concatenate(parts)[places] for parts in zip(*answers, strict=True)]


def _on_rows(
    function: Callable[..., list[np.ndarray]],
    values: Values,
    is_wanted: np.ndarray,
    *by_cell: np.ndarray,
) -> list[np.ndarray]:
    return function(*(array[is_wanted] for array in (values, *by_cell)))
