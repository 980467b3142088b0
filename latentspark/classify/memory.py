"""The classify job for a graph that fits in memory, with no Spark."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from latentspark.classify.labels import Labels
from latentspark.classify.model import Model
from latentspark.classify.options import ClassifyOptions
from latentspark.classify.pipeline import classify_edges
from latentspark.classify.preparation import as_trained
from latentspark.engine.blocks import Column
from latentspark.engine.graphs import as_ids, edges_in_memory
from latentspark.engine.matrix import matrix_in_memory
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace, read_saved
from latentspark.errors import InputError


def classify_graph(
    src: Column,
    dst: Column,
    weight: Column | None = None,
    *,
    types: Column | None = None,
    labels: Mapping[str, Column] | None = None,
    features: tuple[Any, Any] | None = None,
    model: Mapping[str, np.ndarray] | None = None,
    **options: Any,
) -> tuple[dict[str, pa.Table], dict[str, Any], dict[str, np.ndarray]]:
    """Return the tables and metrics that `classify_nodes` gives, and the model as named arrays.

    Parameters
    ----------
    src, dst, weight, types : (n_edges,)
    labels
        The columns `id`, `label` and perhaps `split`.
    features
        Some ids, and a dense or sparse array with a row for each.
    model
        One that an earlier call returned, to use instead of training.
    """
    given = {"labels": labels, "model": model}
    settings = ClassifyOptions.resolve(options | {k: k for k in given if given[k] is not None})
    saved = None if model is None else Model.from_arrays(model)
    if saved:
        settings = as_trained(settings, saved, features is not None)
    known = None
    if labels is not None:
        splits = as_ids(labels["split"]) if "split" in labels else None
        known = Labels("labels", as_ids(labels["id"]), as_ids(labels["label"]), splits)
        if len(known.ids.unique()) < len(known.ids):
            raise InputError("Some ids have several labels. Keep one row for each.")
    with open_workspace() as work:
        engine = Engine(work, settings.partitions, settings.device)
        matrix = matrix_in_memory(engine, features[1], features[0]) if features else None
        edges = edges_in_memory(work, src, dst, weight, types)
        findings = classify_edges(engine, edges, settings, known, matrix, saved)
        tables = read_saved(findings.files) | findings.tables
    return tables, findings.metrics, findings.model.to_arrays()
