"""The motifs job for a graph that fits in memory, with no Spark."""

from typing import Any

import numpy as np
import pyarrow as pa

from latentspark.engine.blocks import Column, blocks_in_memory
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace, read_saved
from latentspark.errors import InputError
from latentspark.motifs.model import Motifs
from latentspark.motifs.options import MotifOptions
from latentspark.motifs.pipeline import analyze_blocks


def find_motifs(
    src: Column,
    dst: Column,
    weight: Column | None = None,
    *,
    candidates: tuple[Column, Column] | None = None,
    dictionary: pa.Table | None = None,
    motif_features: bool = True,
    **options: Any,
) -> tuple[dict[str, pa.Table], dict[str, Any]]:
    """Return the tables and the metrics that `learn_motifs` gives for these edges.

    Parameters
    ----------
    src, dst, weight : (n_edges,)
    candidates
        The `src` and `dst` of pairs to score as links.
    dictionary
        The `motifs` table of an earlier result, which is as directed as this graph.
    motif_features
        Whether the edge model sees the motifs, beside its heuristics.
    options
        `k`, `rank`, `samples`, `effort`, `sampler`, `directed`, `predict_links`, `seed`, `device`
        and `partitions`, as for `learn_motifs`.
    """
    settings = MotifOptions.resolve(options)
    values = {} if weight is None else {"weight": np.asarray(weight, np.float64)}
    if values and not np.all((values["weight"] > 0) & (values["weight"] < 1e27)):
        raise InputError("Some weights are missing, zero, negative or over 1e27. Mend them first.")
    with open_workspace() as work:
        findings = analyze_blocks(
            Engine(work, settings.partitions or 1, settings.device),
            blocks_in_memory(work, src, dst, **values),
            settings,
            motifs=None if dictionary is None else Motifs.from_table(dictionary, settings.directed),
            candidates=() if candidates is None else blocks_in_memory(work, *candidates),
            motif_features=motif_features,
        )
        tables = read_saved(findings.files)
    return tables | {"motifs": findings.motifs, "subgraphs": findings.subgraphs}, findings.metrics
