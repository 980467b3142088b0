"""The tables of the factors job, as in docs/factors.md."""

import numpy as np
import pyarrow as pa

from latentspark.factors.pipeline import Findings
from latentspark.matrices.sets import factor_names
from latentspark.matrices.tables import long_table

_SCORED_AT_ONCE = 50_000


def small_tables(findings: Findings) -> dict[str, pa.Table]:
    """Return every table but `scores`."""
    study, model, rank = findings.study, findings.model, findings.metrics["rank"]
    groups = pa.array(study.groups, pa.string())
    first, second = np.triu_indices(rank)
    group, entry = np.nonzero(model.precisions[:, first, second])
    return {
        "loadings": long_table(study.matrix.variables, model.loadings, "variable", "loading"),
        "factors": pa.table(
            {
                "factor": _numbers(np.arange(rank)),
                "name": pa.array(factor_names(findings.enrichment, rank), pa.string()),
                "variance": model.variances,
                "stability": findings.stability,
                "share": findings.shares,
            }
        ),
        "edges": _edges(findings, groups),
        "changes": _changes(findings, groups),
        "enrichment": findings.enrichment,
        "precisions": pa.table(
            {
                "group": groups.take(group),
                "factor_a": _numbers(first[entry]),
                "factor_b": _numbers(second[entry]),
                "precision": model.precisions[group, first[entry], second[entry]],
            }
        ),
        "groups": pa.table({"group": groups, "samples": study.counts, "noise": model.noises}),
    }


def score_batches(findings: Findings) -> pa.RecordBatchReader:
    """Return the table `scores`, a part at a time."""
    samples, scores = findings.study.matrix.samples, findings.scores

    def part(rows: slice) -> pa.Table:
        return long_table(samples[rows], scores[rows], "sample", "score")

    parts = (part(slice(at, at + _SCORED_AT_ONCE)) for at in range(0, len(scores), _SCORED_AT_ONCE))
    batches = (batch for table in parts for batch in table.to_batches())
    return pa.RecordBatchReader.from_batches(part(slice(1)).schema, batches)


def _numbers(places: np.ndarray) -> np.ndarray:
    return (places + 1).astype(np.int32)


def _edges(findings: Findings, groups: pa.Array) -> pa.Table:
    model, evidence = findings.model, findings.evidence
    group, pair = np.nonzero(evidence.signs)
    first, second = (ends[pair] for ends in np.triu_indices(findings.metrics["rank"], 1))
    return pa.table(
        {
            "group": groups.take(group),
            "factor_a": _numbers(first),
            "factor_b": _numbers(second),
            "precision": model.precisions[group, first, second],
            "partial_correlation": model.partial_correlations[group, first, second],
            "stability": findings.edge_stability[group, first, second],
            "q_value": evidence.q_values[group, pair],
        }
    )


def _changes(findings: Findings, groups: pa.Array) -> pa.Table:
    evidence, partials = findings.evidence, findings.model.partial_correlations
    before, after = evidence.signs[evidence.compared.T]
    comparison, pair = places = np.nonzero(before != after)
    first, second = (ends[pair] for ends in np.triu_indices(findings.metrics["rank"], 1))
    one, other = evidence.compared[comparison].T
    kinds = np.select([before[places] == 0, after[places] == 0], ["appear", "vanish"], "flip")
    table = {
        "factor_a": _numbers(first),
        "factor_b": _numbers(second),
        "group_a": groups.take(one),
        "group_b": groups.take(other),
        "kind": pa.array(kinds, pa.string()),
        "q_value": evidence.change_q_values[places],
        "partial_correlation_a": partials[one, first, second],
        "partial_correlation_b": partials[other, first, second],
    }
    return pa.table(table).sort_by("q_value")
