"""Genes that change along pseudotime, or that differ between two branches.

An ordering that was learned from a gene fits that gene's noise, so the usual test finds half of
the genes in pure noise. Here the variable genes are dealt into folds, and each fold is tested along
a tree that was learned, from scratch, without it. The other genes never shaped the reported tree,
and are tested along that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from latentspark.engine.matrix import Matrix, Values
from latentspark.engine.passes import Engine
from latentspark.errors import InputError
from latentspark.matrices.sets import q_values
from latentspark.trajectory.coordinates import Coordinates, Sample
from latentspark.trajectory.learning import SEARCH_CELLS, Signal, default_nodes, learn_simpleppt
from latentspark.trajectory.options import TrajectoryOptions
from latentspark.trajectory.ordering import Ordering, choose_root
from latentspark.trajectory.regression import Design, Regression, natural_spline
from latentspark.trajectory.values import Normalizer, squared, sum_in_slices

_STARTS_PER_FOLD = 3
_ENDS = (0.005, 0.995)  # the quantiles of time past which a curve is flat
_GRID = np.linspace(0, 1, 51)


class Places(NamedTuple):
    """Cells on one tree: their pseudotime, and their arm, which is 1, 2, or 0 for neither."""

    times: np.ndarray
    arms: np.ndarray


@dataclass(frozen=True)
class AlongTime:
    """A curve of pseudotime, against a constant."""

    knots: np.ndarray
    name = "pseudotime"

    @classmethod
    def of(cls, sample: Places) -> "AlongTime":
        return cls(np.quantile(sample.times, [_ENDS[0], 1 / 3, 2 / 3, _ENDS[1]]))

    def design(self, places: Places, depths: np.ndarray) -> Design:
        spline = natural_spline(places.times, self.knots)
        return Design(np.ones(len(spline)), depths, spline[:, :0], spline)

    def effects(self, slopes: np.ndarray) -> np.ndarray:
        """Return each curve's range, negative if its peak comes before its trough."""
        times = self.knots[0] + _GRID * (self.knots[-1] - self.knots[0])
        curves = natural_spline(times, self.knots) @ slopes
        return np.ptp(curves, axis=0) * np.sign(curves.argmax(axis=0) - curves.argmin(axis=0))


@dataclass(frozen=True)
class BetweenArms:
    """A curve for each arm, against one for both. Each arm is stretched to run from 0 to 1."""

    ends: np.ndarray
    name = "branch"

    @classmethod
    def of(cls, sample: Places) -> "BetweenArms":
        arms = [sample.times[sample.arms == arm] for arm in range(3)]
        return cls(np.array([np.quantile(arm, _ENDS) if len(arm) else (0, 0) for arm in arms]))

    def design(self, places: Places, depths: np.ndarray) -> Design:
        start, end = self.ends[places.arms].T
        curve = self._curve((places.times - start) / np.where(end > start, end - start, np.inf))
        tested = curve * (places.arms == 1)[:, None]
        return Design((places.arms > 0).astype(np.float64), depths, curve[:, 1:], tested)

    def effects(self, slopes: np.ndarray) -> np.ndarray:
        """Return the first arm's curve less the second's, where they are farthest apart."""
        gaps = self._curve(_GRID) @ slopes
        return gaps[np.abs(gaps).argmax(axis=0), np.arange(gaps.shape[1])]

    @staticmethod
    def _curve(progress: np.ndarray) -> np.ndarray:
        spline = natural_spline(progress, np.linspace(0, 1, 4))
        return np.column_stack([np.ones(len(spline)), spline])


def arms_of_branches(ordering: Ordering, compare: str | None) -> np.ndarray:
    """Return each branch's arm, by number. An arm leads from where the two lineages part."""
    arms = np.zeros(len(ordering.segments) + 1, np.int8)
    if compare:
        branches = [int(name) for name in compare.split(",")]
        if not all(1 <= branch < len(arms) for branch in branches):
            has = "only one branch" if len(arms) == 2 else f"the branches 1 to {len(arms) - 1}"
            raise InputError(
                f"--compare names {compare}, but the tree has {has}. Run without --compare, and "
                "choose two from the report."
            )
        one, other = (set(ordering.lineage(branch)) for branch in branches)
        arms[list(one - other) or branches[0]] = 1
        arms[list(other - one) or branches[1]] = 2
    return arms


@dataclass(frozen=True)
class _Fold:
    """An ordering that owes nothing to one fold's genes."""

    signal: Signal
    ordering: Ordering
    edge_arms: np.ndarray

    def place(self, components: np.ndarray) -> Places:
        feet = self.ordering.tree.project(self.signal.embed(components))
        return Places(self.ordering.times(feet), self.edge_arms[feet.edge])


def _learn_fold(
    signal: Signal, sample: Sample, view: int, reported: Places, options: TrajectoryOptions
) -> _Fold:
    """Learn a fold's tree. The reported one only names its ends and its arms."""
    components = sample.views[view]
    some = components[:SEARCH_CELLS]
    # With fewer nodes than were asked for, it could lack the very branches to be compared.
    n_nodes = max(default_nodes("simpleppt", len(some)), min(options.tree_nodes or 0, len(some)))
    tree = learn_simpleppt(signal, some, n_nodes, options.prune, _STARTS_PER_FOLD).tree
    points = signal.embed(components)
    if sample.early:
        root = choose_root(tree, points, signal.embed(sample.early[view]), sample.early_share)
    else:
        first = tree.nearest_nodes(points[reported.times <= np.quantile(reported.times, 0.05)])
        root = int(tree.leaves[tree.distances[tree.leaves][:, first].mean(axis=1).argmin()])
    votes = np.zeros((len(tree.edges), 3))
    np.add.at(votes, (tree.project(points).edge, reported.arms), 1)
    return _Fold(signal, Ordering(tree, root), votes.argmax(axis=1))


_Test = tuple[AlongTime | BetweenArms, Regression]


def screen_genes(
    engine: Engine,
    matrix: Matrix,
    coordinates: Coordinates,
    normalize: Normalizer,
    sample: Sample,
    places: Places,
    batches: np.ndarray,
    options: TrajectoryOptions,
) -> pa.Table:
    """Test every gene in one pass, and return the table `genes`.

    A gene's p-value is the larger of two: along the reported tree, and along a tree that owes it
    nothing, given any measures of depth. Its effect is that along the reported tree.
    """
    reported = Places(*(array[sample.rows] for array in places))
    folds = [
        _learn_fold(signal, sample, view, reported, options)
        for view, signal in enumerate(coordinates.signals[1:], 1)
    ]
    kinds = (AlongTime, BetweenArms) if places.arms.any() else (AlongTime,)
    limits = np.quantile(sample.depths, _ENDS, axis=0)
    depths, n_batches = _depth_columns(sample.depths, limits), int(batches.max()) + 1
    tests = [
        [
            (test, Regression.of(test.design(where, depths[:, view]), n_batches))
            for test in (kind.of(where) for kind in kinds)
        ]
        for view, where in enumerate([reported, *map(_Fold.place, folds, sample.views[1:])])
    ]
    summed = partial(_sums, coordinates, normalize, folds, tests, limits)
    sums = matrix.sum(engine, partial(sum_in_slices, summed), batches, *places)
    tables = []
    for index, (test, regression) in enumerate(tests[0]):
        p_values = regression.p_values(sums[0][index], given_depth=True)
        for view, genes in enumerate(coordinates.folds, 1):
            p_values[genes] = tests[view][index][1].p_values(sums[view][index], given_depth=True)
        p_values = np.maximum(p_values, regression.p_values(sums[0][index], given_depth=False))
        effects = test.effects(regression.slopes(sums[0][index]))
        tables.append(_table(matrix.variables, test.name, effects, p_values))
    return pa.concat_tables(tables)


def _depth_columns(depths: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Return a cubic of each measure of depth. The mean of a logged count depends on it."""
    low, high = limits
    span = np.where(high - low > 1e-6, high - low, np.inf)
    scaled = (2 * depths.clip(low, high) - low - high) / span
    return np.concatenate([scaled, scaled * scaled, scaled * scaled * scaled], axis=2)


def _sums(
    coordinates: Coordinates,
    normalize: Normalizer,
    folds: list[_Fold],
    tests: list[list[_Test]],
    limits: np.ndarray,
    values: Values,
    batches: np.ndarray,
    *reported: np.ndarray,
) -> tuple[tuple[tuple[np.ndarray, ...], ...], ...]:
    """Return a block's sums, by tree and then by test."""
    logged = normalize(values)
    depths = _depth_columns(coordinates.depths(values), limits)
    variable = coordinates.variable(logged)
    views = coordinates.views(coordinates.normalize(values, coordinates.genes), batches)
    places = [Places(*reported), *map(_Fold.place, folds, views[1:])]
    parts = [logged, *(variable[:, fold :: len(folds)].copy() for fold in range(len(folds)))]
    sums = []
    for view, part in enumerate(parts):
        designs = [(fit, test.design(places[view], depths[:, view])) for test, fit in tests[view]]
        squares = squared(part)
        sums.append(tuple(fit.sums(design, batches, part, squares) for fit, design in designs))
    return tuple(sums)


def _table(genes: Sequence[str], test: str, effects: np.ndarray, p_values: np.ndarray) -> pa.Table:
    order = np.lexsort([-np.abs(effects), p_values])
    adjusted, is_tested = np.ones(len(order)), p_values < 1  # the others do not count
    adjusted[is_tested] = q_values(p_values[is_tested])
    return pa.table(
        {
            "gene": pa.array(genes, pa.string()).take(order),
            "test": pa.repeat(test, len(order)),
            "effect": effects[order],
            "p_value": p_values[order],
            "q_value": adjusted[order],
        }
    )
