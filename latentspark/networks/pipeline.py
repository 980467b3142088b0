"""The network job as a sequence of passes, the same on Spark and in one process."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.matrix import Matrix
from latentspark.engine.passes import Engine
from latentspark.errors import InputError
from latentspark.matrices.groups import EVERYONE, Study, prepare
from latentspark.matrices.sets import match_sets
from latentspark.networks.conditional import conditional_networks
from latentspark.networks.covariances import covariances_of
from latentspark.networks.edges import Found
from latentspark.networks.marginal import marginal_networks
from latentspark.networks.options import NetworkOptions
from latentspark.networks.specific import set_scores, specific_networks
from latentspark.units import counted, listed

FEWEST_SAMPLES = 4
FEWEST_PROFILED = 20


def analyze_groups(
    engine: Engine,
    matrix: Matrix,
    labels: pa.Array | None,
    options: NetworkOptions,
    step: Callable[[str], None] = lambda _: None,
) -> tuple[Study, Found]:
    """Infer a network for each group, by the graphical lasso or from correlations."""
    step("Sum the covariances")
    study = prepare(engine, matrix, labels, FEWEST_SAMPLES)
    is_marginal = options.method == "correlation"
    covariances = covariances_of(engine, study, unit=is_marginal or options.scale == "unit")
    step("Find the edges")
    if is_marginal:
        return study, marginal_networks(engine, study, covariances, options.penalty, options.top)
    return study, conditional_networks(engine, study, covariances, options.penalty)


def analyze_along(
    engine: Engine,
    matrix: Matrix,
    modulator: np.ndarray | Collection[str],
    regulators: Collection[str] | None,
    options: NetworkOptions,
    step: Callable[[str], None] = lambda _: None,
) -> tuple[Study, Found]:
    """Infer a network for each sample, along its value or its score on a set of variables."""
    step("Fit the regressions")
    if isinstance(modulator, np.ndarray):
        is_known = np.isfinite(modulator)
        if is_known.sum() < FEWEST_PROFILED:
            raise InputError(
                f"--modulator has a number for {counted(int(is_known.sum()), 'sample')}, and "
                f"{FEWEST_PROFILED} are needed."
            )
        dropped = matrix.rows_dropped | {"no modulator": int(np.sum(~is_known))}
        known = replace(matrix.keep_samples(engine, is_known), rows_dropped=dropped)
        study = prepare(engine, known, None, FEWEST_PROFILED)
        values = modulator[pc.index_in(study.matrix.samples, matrix.samples).to_numpy()]
    else:
        study = prepare(engine, matrix, None, FEWEST_PROFILED)
        members = match_sets({EVERYONE: modulator}, study.matrix.symbols, _some_ids(matrix))
        values = set_scores(engine, study, members.mask(0))
    found = specific_networks(
        engine,
        study,
        values,
        None if regulators is None else _places(regulators, study.matrix),
        unit=options.scale == "unit",
        bandwidth=options.bandwidth,
        penalty=options.penalty,
    )
    return study, found


def _some_ids(matrix: Matrix) -> list[str]:
    return matrix.samples[:100_000].to_pylist()


def _places(regulators: Collection[str], matrix: Matrix) -> np.ndarray:
    wanted = {name.casefold() for name in regulators}
    places = np.flatnonzero([symbol.casefold() in wanted for symbol in matrix.symbols])
    if not len(places):
        raise InputError(
            f"None of --regulators ({listed(list(regulators), 3)}) is a variable "
            f"({listed(matrix.symbols, 3)}). Use the same kind of name in both."
        )
    return places


def describe(study: Study, found: Found) -> dict[str, object]:
    """Return the metrics that all methods have, and the method's own."""
    sizes = {"samples": int(study.counts.sum()), "variables": study.matrix.shape[1]}
    return sizes | {"groups": len(study.groups)} | found.metrics
