"""The factors job for a matrix that fits in memory, with no Spark."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from latentspark.engine.passes import Engine, one_thread
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError
from latentspark.factors.model import FactorModel, fit_model, random_basis
from latentspark.factors.moments import Moments
from latentspark.factors.options import FactorOptions
from latentspark.factors.pipeline import RANK, analyze
from latentspark.factors.subspace import leading_basis
from latentspark.factors.tables import score_batches, small_tables
from latentspark.matrices.memory import study_in_memory


def find_factors(
    values: Any,
    groups: Sequence[Any] | None = None,
    *,
    variables: Sequence[Any] | None = None,
    sets: Mapping[str, Collection[str]] | None = None,
    **options: Any,
) -> tuple[dict[str, pa.Table], dict[str, Any]]:
    """Return the tables and the metrics that `learn_factors` gives for a matrix.

    Parameters
    ----------
    values : (n_samples, n_variables)
        An array or a SciPy sparse matrix. Samples, and by default variables, are named from 1.
    groups : (n_samples,)
    sets
        The variables in each named set.
    options
        `rank`, `rotation`, `penalty`, `resamples`, `scale`, `returns`, `seed`, `device` and
        `partitions`.
    """
    settings = FactorOptions.resolve(options)
    with open_workspace() as work, one_thread():
        engine = Engine(work, settings.partitions, settings.device)
        matrix, labels = study_in_memory(engine, values, groups, variables, settings)
        findings = analyze(engine, matrix, labels, sets, settings)
    tables = small_tables(findings) | {"scores": score_batches(findings).read_all()}
    return tables, findings.metrics | {"notes": findings.notes}


def meta_graphical_lasso(
    groups: Sequence[np.ndarray],
    *,
    rank: int = RANK,
    rotation: str = "varimax",
    penalty: float | None = None,
    seed: int = 0,
) -> FactorModel:
    """Fit the model alone to each group's (n_samples, n_variables) values, with no scaling."""
    FactorOptions.resolve({"rank": rank, "rotation": rotation, "penalty": penalty, "seed": seed})
    counts = [len(one) for one in groups]
    values = np.vstack([one - np.mean(one, axis=0, dtype=np.float64) for one in groups])
    if not np.isfinite(values).all() or rank >= min(values.shape[1], *counts):
        raise InputError("The values must be finite, with more variables and samples than `rank`.")
    if len(groups) == 1 and rotation != "varimax":
        raise InputError(f"The rotation {rotation} needs several groups. Use varimax for one.")
    group = np.repeat(np.arange(len(counts)), counts)
    moments = Moments.of_rows(values, group, np.ones(len(values)))
    basis = leading_basis(moments, random_basis(range(values.shape[1]), rank, seed))
    settings: dict[str, Any] = {
        "rank": rank,
        "rotation": rotation,
        "penalty": penalty,
        "seed": seed,
    }
    with one_thread():
        return fit_model(moments, basis, float(np.median(counts)), **settings)
