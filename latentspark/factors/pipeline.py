"""The factors job as a sequence of passes, the same on Spark and in one process."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from latentspark.engine.matrix import Matrix
from latentspark.engine.passes import Engine, one_thread
from latentspark.errors import InputError
from latentspark.factors.evidence import CHANGE_Q, Evidence, weigh_evidence
from latentspark.factors.model import FactorModel, fit_model, random_basis
from latentspark.factors.moments import Moments
from latentspark.factors.options import FactorOptions
from latentspark.factors.rotations import Turning
from latentspark.factors.stability import reduce_for_resampling
from latentspark.factors.subspace import leading_basis
from latentspark.matrices.groups import Study, prepare
from latentspark.matrices.returns import steadied
from latentspark.matrices.sets import enrich, match_sets, no_enrichment

RANK = 10
SPARE_SAMPLES = 3  # that a group needs beyond the rank
STABLE = 0.8
_MOST_HERE = 1_000_000_000  # values times factors times resamples


@dataclass(frozen=True)
class Findings:
    """The result of the job.

    Attributes
    ----------
    scores : (n_samples, rank)
    shares, stability : (rank,)
        Each factor's share of the variance, and its mean cosine with its match in the resamples.
    edge_stability : (n_groups, rank, rank)
        The share of the resamples in which a pair has the sign that it has in the model.
    """

    study: Study
    model: FactorModel
    scores: np.ndarray
    shares: np.ndarray
    stability: np.ndarray
    edge_stability: np.ndarray
    evidence: Evidence
    enrichment: pa.Table
    metrics: dict[str, Any]
    notes: list[str]


def analyze(
    engine: Engine,
    matrix: Matrix,
    labels: pa.Array | None,
    sets: Mapping[str, Collection[str]] | None,
    options: FactorOptions,
    step: Callable[[str], None] = lambda _: None,
) -> Findings:
    """Analyze a matrix whose samples have (n_samples,) labels, or are all one group."""
    step("Sum the moments")
    if sets:  # before the work, in case they match nothing
        match_sets(sets, matrix.symbols, matrix.samples[:100_000].to_pylist())
    rank = options.rank or _default_rank(matrix, labels)
    given = prepare(engine, matrix, labels, rank + SPARE_SAMPLES)
    matrix, n_variables = given.matrix, given.matrix.shape[1]
    rank = options.rank or min(rank, n_variables // 2)
    _check(given, rank, options)
    is_unit = options.scale == "unit"
    study = steadied(engine, given) if options.returns and is_unit else given
    moments = Moments.of_study(engine, study, study.scales(is_unit))

    step("Solve for the factors")
    basis = leading_basis(moments, random_basis(matrix.variables, rank, options.seed))
    model = fit_model(
        moments,
        basis,
        float(np.median(study.counts)),
        rank=rank,
        rotation=options.rotation,
        penalty=options.penalty,
        seed=options.seed,
        restarts=partial(_restart, engine.for_work(is_small=rank <= 30)),
    )
    directions = model.loadings * given.scales(is_unit)[:, None]
    scores = matrix.times(engine, directions)
    scores -= given.grand_means @ directions

    step("Resample")
    resampling = reduce_for_resampling(engine, study, moments, basis, model, options)
    evidence = weigh_evidence(resampling.scores(), model.partial_correlations, options.seed)
    cost = len(resampling.group) * n_variables * options.resamples * rank
    refitting = engine.for_work(is_small=cost <= _MOST_HERE)
    with one_thread():
        refits = refitting.map_in_shares(resampling.refit, range(options.resamples))
    cosines, covariances = map(np.array, zip(*refits, strict=True))
    (signs,) = engine.for_solving(is_small=True).solve(resampling.signs, [covariances])

    stability = cosines.mean(axis=0)
    shares = np.mean(
        np.diagonal(model.covariances, axis1=1, axis2=2) / moments.traces[:, None], axis=0
    )
    cautions = _cautions(options.rotation, len(study.groups), stability, evidence)
    is_changed = np.not_equal(*evidence.signs[evidence.compared.T])
    return Findings(
        given,
        model,
        scores,
        shares,
        stability,
        np.mean(signs == np.sign(model.precisions), axis=0),
        evidence,
        enrich(model.loadings, match_sets(sets, matrix.symbols)) if sets else no_enrichment(rank),
        metrics={
            "samples": int(study.counts.sum()),
            "variables": n_variables,
            "groups": len(study.groups),
            "rank": rank,
            "penalty": model.penalty,
            "objective": model.objective,
            "explained": float(shares.sum()),
            "stability": float(stability.mean()),
            "identified": not cautions,
            "edges": int(np.count_nonzero(evidence.signs)),
            "changes": int(np.sum(is_changed & (evidence.change_q_values < CHANGE_Q))),
        },
        notes=[*matrix.notes, *cautions],
    )


def _default_rank(matrix: Matrix, labels: pa.Array | None) -> int:
    """Take ten factors, or as many as a typical group and the variables can bear."""
    counts = labels.drop_null().value_counts().field("counts") if labels else [matrix.shape[0]]
    typical = int(np.median(counts)) if len(counts) else 0
    rank = max(1, min(RANK, matrix.shape[1] // 2, typical // 2))
    limits = np.array(counts) - SPARE_SAMPLES  # a little less is better than to lose a group
    return int(min(rank, limits[limits > rank / 2].min(initial=rank)))


def _check(study: Study, rank: int, options: FactorOptions) -> None:
    if rank >= (n_variables := study.matrix.shape[1]):
        raise InputError(
            f"--rank {rank} is not below the {n_variables} variables that vary. Lower it; or use "
            "`network` for the dependencies among the variables themselves."
        )
    if len(study.groups) == 1 and options.rotation != "varimax":
        raise InputError(
            f"--rotation {options.rotation} finds the axes from how groups differ, and there is "
            "one group: it would report no dependencies, whatever the data. Give groups with "
            f"--groups, --group-by or --period, or use varimax. {' '.join(study.matrix.notes)}"
        )


def _restart(
    engine: Engine, turning: Turning, starts: np.ndarray
) -> list[tuple[float, np.ndarray]]:
    shares = [starts[share.start : share.stop] for share in engine.shares(len(starts))]
    with one_thread():
        return [one for some in engine.map(turning, shares) for one in some]


def _cautions(rotation: str, n_groups: int, stability: np.ndarray, evidence: Evidence) -> list[str]:
    """Say why the axes cannot be relied on, if they cannot."""
    reasons = []
    if rotation != "varimax" and not evidence.n_differences:
        reasons.append(
            f"the groups' dependencies do not differ, and --rotation {rotation} turns away "
            "whatever edges all groups share"
        )
    elif rotation != "varimax" and n_groups < 4:
        reasons.append(f"{n_groups} groups are too few for --rotation {rotation} to fix them")
    if n_unstable := int(np.sum(stability < STABLE)):
        reasons.append(
            f"{n_unstable} of the {len(stability)} factors change when the samples are redrawn "
            f"(stability under {STABLE}), which more samples or a lower --rank may mend"
        )
    caution = f"These data do not identify all the axes: {'; and '.join(reasons)}."
    return [f"{caution} A missing edge is no evidence of independence."] * bool(reasons)
