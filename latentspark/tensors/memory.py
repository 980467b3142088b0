"""The tensor job for data that fits in memory, with no Spark."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from latentspark.engine.collection import build_collection, edge_chunk
from latentspark.engine.matrix import matrix_in_memory
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError
from latentspark.tensors.model import Data, Model
from latentspark.tensors.options import TensorOptions
from latentspark.tensors.pipeline import analyze
from latentspark.tensors.tables import small_tables


def find_tensor_factors(
    data: Any,
    labels: Mapping[Any, Any] | None = None,
    *,
    nodes: Any = None,
    sets: Mapping[str, Collection[str]] | None = None,
    model: Model | None = None,
    **options: Any,
) -> tuple[dict[str, pa.Table], dict[str, Any], Model]:
    """Return the tables and the metrics that `learn_tensor_factors` gives, and the model.

    Parameters
    ----------
    data
        An (n, p) array, whose rows are named from 0. Or a pandas or Arrow table of `graph`, `src`,
        `dst` and perhaps `weight`, in which any other column is a further mode.
    labels
        The label of each graph that has one, by its name.
    nodes
        A table of `graph`, `id` and `kind`.
    model
        An earlier call's, which then only predicts.
    options
        `method`, `rank`, `folds`, `target`, `reconstruction`, `directed`, `seed`, `device` and
        `partitions`.
    """
    settings = TensorOptions.resolve(options)
    with open_workspace() as work:
        engine = Engine(work, settings.partitions, settings.device)
        read: Data
        if hasattr(data, "columns"):
            directed, periods = (
                (model.directed, model.period_starts) if model else (settings.directed, None)
            )
            read = collection_in_memory(engine, data, nodes, directed=directed, periods=periods)
        else:
            read = matrix_in_memory(engine, data, range(np.shape(data)[0]))
        texts = None
        if labels is not None:
            named = {
                str(graph): str(label)
                for graph, label in labels.items()
                if label is not None and label == label
            }
            texts = pa.array(map(named.get, read.samples.to_pylist()), pa.string())
        findings = analyze(engine, read, texts, settings, model=model)
        tables = {"contributions": pq.read_table(findings.predicted.files)}
    return (
        tables | small_tables(findings, sets),
        findings.metrics | {"notes": findings.notes},
        findings.model,
    )


def collection_in_memory(
    engine: Engine,
    edges: Any,
    nodes: Any = None,
    *,
    directed: bool = False,
    periods: Mapping[str, list[str]] | None = None,
) -> Data:
    edges = _table(edges)
    modes = [name for name in edges.column_names if name not in ("graph", "src", "dst", "weight")]
    is_weighted = "weight" in edges.column_names
    weights = edges["weight"].cast(pa.float64()) if is_weighted else pa.array(np.ones(len(edges)))
    keys = _as_text(edges.select(["graph", "src", "dst", *modes]))
    if (
        not len(edges)
        or any(column.null_count for column in [*keys.columns, weights])
        or not pc.all(pc.is_finite(weights)).as_py()
    ):
        raise InputError("There must be edges, and none of their values may be missing.")
    return build_collection(
        engine,
        [edge_chunk(engine.work, keys.append_column("weight", weights))],
        modes,
        None if nodes is None else _as_text(_table(nodes)),
        directed=directed,
        weighted=is_weighted,
        periods=periods,
    )


def _table(rows: Any) -> pa.Table:
    return rows if isinstance(rows, pa.Table) else pa.Table.from_pandas(rows, preserve_index=False)


def _as_text(table: pa.Table) -> pa.Table:
    return table.cast(pa.schema(dict.fromkeys(table.column_names, pa.large_string())))
