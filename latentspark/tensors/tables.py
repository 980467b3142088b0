"""The tables of the tensor job, as in docs/tensor.md."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from latentspark.matrices.sets import enrich, match_sets, no_enrichment
from latentspark.matrices.tables import long_table
from latentspark.tensors.descriptors import DESCRIPTORS
from latentspark.tensors.model import KIND, Model
from latentspark.tensors.pipeline import Findings


def mode_loadings(model: Model) -> dict[str, tuple[list[str], np.ndarray]]:
    """Return the labels and the loadings of each mode.

    DeepTensor's nodes have factors of their own in each graph. What the graphs share is the
    factors of the kinds, and what draws a node to each of its factors.
    """
    if model.method != "deeptensor":
        return {mode: (model.labels(mode), model.factor(mode)) for mode in model.modes}
    modes = {"descriptor": (DESCRIPTORS, model.arrays["anchor"][: len(DESCRIPTORS)])}
    return modes | (
        {KIND: (model.names[KIND], model.arrays["kinds"][:-1])} if model.names[KIND] else {}
    )


def enrichment_table(model: Model, sets: Mapping[str, Collection[str]] | None) -> pa.Table:
    """Test the factors of the variables or nodes, among those that take part in them."""
    parts = [no_enrichment(1).add_column(0, "mode", pa.array([], pa.string()))]
    for mode in [mode for mode in model.modes if mode not in model.further] if sets else ():
        rows = np.flatnonzero(np.abs(model.factor(mode)).max(axis=1) > 1e-12)
        names = [model.labels(mode)[row] for row in rows]
        everyone = {name.casefold() for members in (sets or {}).values() for name in members}
        if sets and any(name.casefold() in everyone for name in names):
            table = enrich(model.factor(mode)[rows], match_sets(sets, names))
            parts.append(table.add_column(0, "mode", pa.repeat(mode, len(table))))
    return pa.concat_tables(parts)


def small_tables(
    findings: Findings, sets: Mapping[str, Collection[str]] | None
) -> dict[str, pa.Table]:
    """Return every table but `contributions` and `model`."""
    loadings = [
        (table := long_table(names, values, "index", "loading")).add_column(
            0, "mode", pa.repeat(mode, len(table))
        )
        for mode, (names, values) in mode_loadings(findings.model).items()
    ]
    return {
        "loadings": pa.concat_tables(loadings),
        "coordinates": long_table(
            findings.data.samples, findings.predicted.coordinates, "graph", "value"
        ),
        "predictions": _predictions(findings),
        "enrichment": enrichment_table(findings.model, sets),
    }


def _predictions(findings: Findings) -> pa.Table:
    scale, outputs = findings.model.scale, findings.predicted.outputs
    graphs, labels = findings.data.samples.cast(pa.string()), findings.labels.cast(pa.string())
    chances = pa.nulls(len(graphs), pa.float64())
    table = {"graph": graphs, "predicted": labels, "probability": chances, "label": labels}
    if scale is None:
        return pa.table(table | {"held_out": labels}).slice(0, 0)
    if scale.classes:
        table["probability"] = softmax(outputs, axis=1).max(axis=1)
    decoded = {"predicted": scale.decode(outputs), "held_out": scale.decode(findings.held_out)}
    return pa.table(table | decoded)
