"""The trajectory job's steps, on any engine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.matrix import Matrix, Values, dense
from latentspark.engine.passes import Engine
from latentspark.errors import InputError
from latentspark.trajectory.assignment import Blocks
from latentspark.trajectory.components import measure_covariance
from latentspark.trajectory.coordinates import (
    Coordinates,
    Sample,
    draw_sample,
    fetch_rows,
    shuffled_rows,
)
from latentspark.trajectory.genes import Places, arms_of_branches, screen_genes
from latentspark.trajectory.labels import Labels
from latentspark.trajectory.learning import (
    Model,
    Signal,
    default_nodes,
    learn_ddrtree,
    learn_simpleppt,
)
from latentspark.trajectory.options import TrajectoryOptions
from latentspark.trajectory.ordering import Ordering, choose_root
from latentspark.trajectory.steady import steady_normalizer
from latentspark.trajectory.tables import Placed, make_tables
from latentspark.trajectory.values import Normalizer, survey_values

FEWEST_CELLS = 10
MOST_DRAWN_CELLS = 3000
MOST_DRAWN_GENES = 8  # for each test


@dataclass(frozen=True)
class Findings:
    """The tables and figures of a run, and what its report draws.

    Attributes
    ----------
    drawn
        Some rows of `cells`.
    labels, expression
        Those cells' label, if there is one, and their logged values of the leading genes, by name.
    """

    tables: dict[str, pa.Table]
    metrics: dict[str, Any]
    rows_dropped: dict[str, int]
    notes: list[str]
    drawn: pa.Table
    labels: dict[str, list[str | None]]
    expression: dict[str, np.ndarray]


def analyze_matrix(
    engine: Engine,
    matrix: Matrix,
    labels: Labels,
    options: TrajectoryOptions,
    step: Callable[[str], object] = lambda name: None,
) -> Findings:
    """Learn the tree, place every cell on it, and test every gene."""
    step("Find the variable genes and components")
    normalize, is_empty = survey_values(engine, matrix, options.values)
    matrix, labels = matrix.keep_samples(engine, ~is_empty), labels.keep(~is_empty)
    n_cells = matrix.shape[0]
    if n_cells < FEWEST_CELLS:
        raise InputError(
            f"A trajectory needs {FEWEST_CELLS} cells that are not empty, and {matrix.source} has "
            f"{n_cells}. If its genes are in rows, give --transpose."
        )
    batches = labels.batches
    covariance = measure_covariance(engine, matrix, normalize, batches, options.genes)
    coordinates = Coordinates.of(normalize, covariance, options.method, options.components)

    step("Learn the tree")
    shuffled = shuffled_rows(matrix, options.seed)
    sample = draw_sample(engine, matrix, coordinates, shuffled, batches, labels.is_early)
    fitted = shuffled[: options.fit_cells]
    notes = [*matrix.notes, *_cautions(coordinates, sample, n_cells, options)]
    model = _learn(engine, matrix, coordinates, sample, fitted, batches, options)
    ordering = Ordering(model.tree, _root(model, sample))
    branch_arms = arms_of_branches(ordering, options.compare)

    step("Place the cells")
    answers = matrix.map(engine, partial(_place, coordinates, model, ordering), batches)
    placed = Placed(*map(np.concatenate, zip(*answers, strict=True)))
    tables = make_tables(matrix.samples, placed, ordering)

    step("Test the genes")
    places = Places(placed.times, branch_arms[placed.branches])
    if options.compare and not {1, 2} <= set(np.unique(places.arms)):
        raise InputError(f"One of the branches {options.compare} holds no cell. Compare others.")
    if coordinates.exceeds_noise:
        normalize = steady_normalizer(
            engine, matrix, normalize, sample.rows, placed.times, placed.branches
        )
    genes = screen_genes(engine, matrix, coordinates, normalize, sample, places, batches, options)

    rows = shuffled[:MOST_DRAWN_CELLS]
    drawn = tables["cells"].take(rows)
    shown = {name: texts.take(rows).to_pylist() for name, texts in labels.shown.items()}
    metrics = {
        "cells": n_cells,
        "genes": matrix.shape[1],
        "variable_genes": len(covariance.genes),
        "values": normalize.kind,
        "batches": len(covariance.means),
        "fitted_cells": len(fitted),
        "tree_nodes": len(model.tree.nodes),
        "branches": len(ordering.segments),
        "lineages": pc.sum(tables["branches"]["is_tip"]).as_py(),
        "tips_pruned": model.tips_pruned,
        "objective": model.objective[-1],
        "direction_known": bool(sample.early),
        "changing_genes": {
            test: len(some.filter(pc.field("q_value") < 0.05)) for test, some in by_test(genes)
        },
    }
    dropped = matrix.rows_dropped | ({"empty cell": int(is_empty.sum())} if is_empty.any() else {})
    expression = _leading_expression(engine, matrix, normalize, genes, rows)
    return Findings(tables | {"genes": genes}, metrics, dropped, notes, drawn, shown, expression)


def by_test(genes: pa.Table) -> list[tuple[str, pa.Table]]:
    tests = genes["test"].unique().to_pylist()
    return [(test, genes.filter(pc.field("test") == test)) for test in tests]


def _cautions(
    coordinates: Coordinates, sample: Sample, n_cells: int, options: TrajectoryOptions
) -> list[str]:
    notes = []
    if not sample.early:
        notes.append(
            "The direction is unknown: pseudotime starts at one end of the longest path. "
            "Name the earliest cells with --root COLUMN=VALUE."
        )
    if not coordinates.exceeds_noise:
        notes.append(
            "The cells differ hardly more than noise and sequencing depth would make them, so the "
            "tree may mean nothing."
        )
    if (options.tree_nodes or 0) > (most := min(n_cells, options.fit_cells)):
        notes.append(f"--tree-nodes was lowered to {most:,}, the number of cells in the fit.")
    return notes


def _learn(
    engine: Engine,
    matrix: Matrix,
    coordinates: Coordinates,
    sample: Sample,
    fitted: np.ndarray,
    batches: np.ndarray,
    options: TrajectoryOptions,
) -> Model:
    """Fit the tree to the given rows: in this process if the sample holds them all."""
    signal, components = coordinates.signals[0], sample.views[0][: len(fitted)]
    n_nodes = min(options.tree_nodes or default_nodes(options.method, len(fitted)), len(fitted))
    is_ddrtree = options.method == "ddrtree"
    blocks: Blocks | None = None
    if len(fitted) > len(components):
        is_fitted = np.zeros(matrix.shape[0], bool)
        is_fitted[fitted] = True
        reduce = partial(_reduce, coordinates, None if is_ddrtree else signal)
        reduced = matrix.transform(engine, reduce, batches).keep_samples(engine, is_fitted)
        blocks = partial(reduced.map, engine)
    if is_ddrtree:
        return learn_ddrtree(signal, components, n_nodes, options.prune, blocks)
    return learn_simpleppt(signal, components, n_nodes, options.prune, blocks=blocks)


def _reduce(
    coordinates: Coordinates, signal: Signal | None, values: Values, batches: np.ndarray
) -> np.ndarray:
    components = coordinates.components(values, batches)
    return signal.embed(components) if signal else components


def _root(model: Model, sample: Sample) -> int:
    if not sample.early:
        return model.tree.longest_path()[0]
    points, early = map(model.space.embed, (sample.views[0], sample.early[0]))
    return choose_root(model.tree, points, early, sample.early_share)


def _place(
    coordinates: Coordinates, model: Model, ordering: Ordering, values: Values, batches: np.ndarray
) -> Placed:
    points = model.space.embed(coordinates.components(values, batches))
    feet = model.tree.project(points)
    times = (
        ordering.expected_times(points, model.bandwidth)
        if model.bandwidth
        else ordering.times(feet)
    )
    return Placed(times, ordering.edge_branches[feet.edge], points[:, 0], points[:, 1])


def _leading_expression(
    engine: Engine, matrix: Matrix, normalize: Normalizer, genes: pa.Table, rows: np.ndarray
) -> dict[str, np.ndarray]:
    leading = [some["gene"][:MOST_DRAWN_GENES].to_pylist() for _, some in by_test(genes)]
    columns = np.unique([matrix.variables.index(name) for names in leading for name in names])
    (logged,) = fetch_rows(engine, matrix, partial(_logged, normalize, columns), rows)
    return dict(zip([matrix.variables[column] for column in columns], logged.T, strict=True))


def _logged(normalize: Normalizer, genes: np.ndarray, values: Values) -> list[np.ndarray]:
    return [dense(normalize(values, genes))]
