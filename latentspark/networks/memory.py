"""The network job for a matrix that fits in memory, with no Spark."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError
from latentspark.matrices.memory import study_in_memory
from latentspark.networks.options import NetworkOptions
from latentspark.networks.pipeline import analyze_along, analyze_groups, describe


def find_network(
    values: Any,
    groups: Sequence[Any] | None = None,
    *,
    variables: Sequence[Any] | None = None,
    modulator: Sequence[float] | None = None,
    regulators: Collection[str] | None = None,
    **options: Any,
) -> tuple[dict[str, pa.Table], dict[str, Any]]:
    """Return the tables and the metrics that `infer_network` gives for a matrix.

    Parameters
    ----------
    values : (n_samples, n_variables)
        An array or a SciPy sparse matrix. Samples, and by default variables, are named from 1.
    groups, modulator : (n_samples,)
    options
        `method`, `penalty`, `top`, `bandwidth`, `scale`, `returns`, `device` and `partitions`.
    """
    settings = NetworkOptions.resolve(options)
    with open_workspace() as work:
        engine = Engine(work, settings.partitions, settings.device)
        matrix, labels = study_in_memory(engine, values, groups, variables, settings)
        if settings.method != "profiler":
            study, found = analyze_groups(engine, matrix, labels, settings)
        elif modulator is None or len(modulator) != np.shape(values)[0]:
            raise InputError("The profiler needs a modulator, with a number for each sample.")
        else:
            along = np.asarray(modulator, float)[matrix.samples.cast(pa.int64()).to_numpy() - 1]
            study, found = analyze_along(engine, matrix, along, regulators, settings)
        edges = pq.read_table([part.file for part in found.edges])
    notes = [*study.matrix.notes, *found.notes]
    return {"edges": edges, **found.tables}, describe(study, found) | {"notes": notes}
