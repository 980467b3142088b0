"""The factors job as a sequence of passes, the same on Spark and in one process."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from latentspark.engine.matrix import Matrix, Values, dense
from latentspark.engine.passes import Engine
from latentspark.errors import InputError
from latentspark.factors.evidence import CHANGE_Q, Evidence, weigh_evidence
from latentspark.factors.model import FactorModel, fit_model, random_basis
from latentspark.factors.moments import Moments
from latentspark.factors.options import FactorOptions
from latentspark.factors.rotations import Turning
from latentspark.factors.stability import Resampling
from latentspark.factors.subspace import leading_basis, orthonormal
from latentspark.matrices.groups import Study, prepare
from latentspark.matrices.sets import enrich, match_sets, no_enrichment

RANK = 10
SPARE_SAMPLES = 3  # that a group needs beyond the rank
STABLE = 0.8
MOST_RESAMPLED = 50_000  # samples, in all groups together
_MOST_RESAMPLED_VALUES = 12_000_000
_MOST_HERE = 200_000_000  # values times resamples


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
    study = prepare(engine, matrix, labels, rank + SPARE_SAMPLES)
    matrix, n_variables = study.matrix, study.matrix.shape[1]
    rank = options.rank or min(rank, n_variables // 2)
    _check(study, rank, options)
    scales = study.pooled_variances ** (-0.5 if options.scale == "unit" else 0.0)
    moments = Moments.of_study(engine, study, scales)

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
        restarts=partial(_restart, engine.for_solving(is_small=rank <= 30)),
    )

    step("Resample")
    directions = model.loadings * scales[:, None]
    scores = np.concatenate(matrix.map(engine, partial(_scores, directions)))
    scores -= study.grand_means @ directions
    is_kept = study.subsample(max(MOST_RESAMPLED // len(study.groups), 10 * rank))
    order = np.argsort(matrix.ranks[is_kept])  # so that the draws follow the ids
    group = study.group[is_kept][order]
    kept = scores[is_kept][order]
    by_group = [kept[group == one] for one in range(len(study.groups))]
    evidence = weigh_evidence(by_group, model.partial_correlations, options.seed)
    span = None
    if len(group) * n_variables > _MOST_RESAMPLED_VALUES:
        span = orthonormal(model.loadings, basis)
    rows = _reduced_rows(engine, study, scales, span, is_kept)[order]
    outside = np.zeros(len(by_group))
    if span is not None:
        outside = moments.traces - np.trace(moments.project(span), axis1=1, axis2=2)
    file = engine.work.save_array(rows)
    resampling = Resampling(
        engine.work, file, group, span, outside, model, options.rotation, options.seed
    )
    solving = engine.for_solving(is_small=rows.size * options.resamples * rank <= _MOST_HERE)
    refits = solving.solve(resampling, solving.shares(options.resamples))
    cosines, signs = map(np.concatenate, zip(*refits, strict=True))

    stability = cosines.mean(axis=0)
    shares = np.mean(
        np.diagonal(model.covariances, axis1=1, axis2=2) / moments.traces[:, None], axis=0
    )
    cautions = _cautions(options.rotation, len(by_group), stability, evidence)
    is_changed = np.not_equal(*evidence.signs[evidence.compared.T])
    return Findings(
        study,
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
            "groups": len(by_group),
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
    return max(1, min(RANK, matrix.shape[1] // 2, typical // 2))


def _check(study: Study, rank: int, options: FactorOptions) -> None:
    if rank >= (n_variables := study.matrix.shape[1]):
        raise InputError(
            f"--rank {rank} is not below the {n_variables} variables that vary. Lower it; or use "
            "`network` for the dependencies among the variables themselves."
        )
    for name, variances in zip(study.groups, study.variances, strict=True):
        if not variances.any():
            raise InputError(f"No variable varies in the group {name!r}. Leave that group out.")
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
    return [one for some in engine.solve(turning, shares) for one in some]


def _scores(directions: np.ndarray, values: Values, rows: Any = slice(None)) -> np.ndarray:
    return values[rows] @ directions


def _rows(values: Values, rows: np.ndarray) -> np.ndarray:
    return dense(values[rows])


def _reduced_rows(
    engine: Engine, study: Study, scales: np.ndarray, span: np.ndarray | None, is_kept: np.ndarray
) -> np.ndarray:
    """Return some rows, centered and scaled: along a basis, or else as they are."""
    means = study.means[study.group[is_kept]] if span is None else study.means
    if span is None:
        return (np.concatenate(study.matrix.map(engine, _rows, is_kept)) - means) * scales
    directions = span * scales[:, None]
    rows = np.concatenate(study.matrix.map(engine, partial(_scores, directions), is_kept))
    return rows - (means @ directions)[study.group[is_kept]]


def _cautions(rotation: str, n_groups: int, stability: np.ndarray, evidence: Evidence) -> list[str]:
    """Say why the axes cannot be relied on, if they cannot."""
    reasons = []
    if rotation != "varimax" and not evidence.n_differences:
        reasons.append(
            f"the groups' dependencies do not differ, and --rotation {rotation} turns away whatever "
            "edges all groups share"
        )
    elif rotation != "varimax" and n_groups < 4:
        reasons.append(f"{n_groups} groups are too few for --rotation {rotation} to fix them")
    if n_unstable := int(np.sum(stability < STABLE)):
        reasons.append(
            f"{n_unstable} of the {len(stability)} factors change when the samples are redrawn "
            f"(stability under {STABLE}); more samples or a lower --rank may help"
        )
    return [
        f"These data do not identify {'the' if rotation != 'varimax' else 'all the'} axes: {reason}. "
        "A missing edge is therefore no evidence of independence."
        for reason in reasons
    ]
