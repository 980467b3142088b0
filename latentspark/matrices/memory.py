"""An array in memory, as the jobs on groups of samples take it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from latentspark.engine.matrix import Matrix, matrix_in_memory
from latentspark.engine.passes import Engine
from latentspark.errors import InputError
from latentspark.matrices.returns import log_returns
from latentspark.options import StudyOptions


def study_in_memory(
    engine: Engine,
    values: Any,
    groups: Sequence[Any] | None,
    variables: Sequence[Any] | None,
    options: StudyOptions,
) -> tuple[Matrix, pa.Array | None]:
    """Return the matrix, as returns if they were asked for, and any labels of its samples."""
    matrix = matrix_in_memory(engine, values, variables=variables)
    if groups is not None and len(groups) != matrix.shape[0]:
        raise InputError(f"There are {len(groups):,} groups for {matrix.shape[0]:,} samples.")
    if options.returns:
        matrix = log_returns(engine, matrix, np.arange(matrix.shape[0]))
    if groups is None:
        return matrix, None
    labels = pa.array(list(groups), from_pandas=True).cast(pa.string())
    return matrix, labels.take(matrix.samples.cast(pa.int64()).to_numpy() - 1)
