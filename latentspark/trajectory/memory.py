"""The trajectory job for a matrix that fits in memory, with no Spark."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from latentspark.engine.matrix import matrix_in_memory
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError
from latentspark.trajectory.labels import Labels, number_batches
from latentspark.trajectory.options import TrajectoryOptions
from latentspark.trajectory.pipeline import analyze_matrix


def find_trajectory(
    expression: Any,
    *,
    cell_ids: Sequence[Any] | None = None,
    gene_names: Sequence[Any] | None = None,
    early: Any = None,
    batches: Sequence[Any] | None = None,
    **options: Any,
) -> tuple[dict[str, pa.Table], dict[str, Any]]:
    """Return the tables and the metrics that `learn_trajectory` gives for these cells.

    Parameters
    ----------
    expression : (n_cells, n_genes)
        An array or a SciPy sparse matrix.
    cell_ids, gene_names
        By default 1, 2, ...
    early : (n_cells,)
        A mask of the earliest cells, in place of `root`.
    batches : (n_cells,)
        Each cell's batch, in place of `batch`.
    options
        `method`, `values`, `compare`, `genes`, `components`, `tree_nodes`, `prune`, `fit_cells`,
        `seed` and `partitions`, as for `learn_trajectory`.
    """
    settings = TrajectoryOptions.resolve(options)
    if any(getattr(settings, name) is not None for name in ("cells", "root", "batch")):
        raise InputError("Arrays have no columns to name. Give early= and batches= instead.")
    with open_workspace() as work:
        engine = Engine(work, settings.partitions)
        matrix = matrix_in_memory(engine, expression, cell_ids, gene_names)
        n_cells = matrix.shape[0]
        is_early = np.zeros(n_cells, bool) if early is None else np.asarray(early)
        if is_early.shape != (n_cells,) or is_early.dtype != bool:
            raise InputError("early must hold True or False for each cell.")
        if early is not None and not is_early.any():
            raise InputError("early marks no cell. Mark some, or leave it out.")
        numbers = np.zeros(n_cells, np.int16)
        if batches is not None:
            numbers = number_batches(pa.array(np.asarray(batches), from_pandas=True))
        if len(numbers) != n_cells:
            raise InputError("batches must hold a value for each cell.")
        findings = analyze_matrix(engine, matrix, Labels(is_early, numbers), settings)
    return findings.tables, findings.metrics
