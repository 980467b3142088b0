"""The last pass: every graph's coordinates and prediction, and its edges' contributions."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from latentspark.engine.blocks import pack_ids, unpack_ids
from latentspark.engine.collection import Collection
from latentspark.engine.locations import open_location
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import Arrays, Workspace
from latentspark.errors import InputError
from latentspark.graph.adjacency import slot_owners
from latentspark.tensors.encoders import Encoder
from latentspark.tensors.head import Layers, gradients, outputs_of
from latentspark.tensors.model import Data, Model

MOST_CONTRIBUTIONS = 100  # of a graph on shared nodes; DeepTensor gives those of every edge
NO_CONTRIBUTIONS = pa.schema(
    {"graph": pa.string(), "src": pa.string(), "dst": pa.string(), "contribution": pa.float64()}
).empty_table()


@dataclass(frozen=True)
class Predicted:
    """(n_graphs, rank) coordinates, (n_graphs, n_outputs) outputs, and files of contributions."""

    coordinates: np.ndarray
    outputs: np.ndarray
    files: list[str]


@dataclass(frozen=True)
class _Explainer:
    """Saves contributions under the names of their graphs, nodes and further modes."""

    work: Workspace
    graphs: str
    nodes: str
    modes: dict[str, list[str]]
    most: int | None

    def save(self, block: Arrays, rows: np.ndarray, parts: np.ndarray) -> str:
        owners, edges = slot_owners(block["indptr"]), np.arange(len(parts))
        if self.most:
            bounds = zip(block["indptr"], block["indptr"][1:], strict=False)
            edges = np.concatenate([a + _largest(parts[a:b], self.most) for a, b in bounds])
        graphs, nodes = (
            unpack_ids(self.work.load(file)).cast(pa.string()) for file in (self.graphs, self.nodes)
        )
        ends = block["src"][edges], block["dst"][edges]
        src, dst = np.where(block["is_turned"][edges], ends[::-1], ends)
        columns = [graphs.take(rows[owners[edges]]), nodes.take(src), nodes.take(dst), parts[edges]]
        table = pa.table(columns, schema=NO_CONTRIBUTIONS.schema)
        if self.modes:
            places = np.unravel_index(block["layer"][edges], list(map(len, self.modes.values())))
            for (mode, labels), place in zip(self.modes.items(), places, strict=True):
                table = table.append_column(mode, pa.array(labels).take(place))
        return self.work.save_table(table.to_reader())


def _largest(values: np.ndarray, most: int) -> np.ndarray:
    return (
        np.argpartition(-np.abs(values), most)[:most]
        if len(values) > most
        else np.arange(len(values))
    )


def predict(engine: Engine, data: Data, model: Model, encoder: Encoder) -> Predicted:
    work, explainer = engine.work, None
    if isinstance(data, Collection) and model.layers:
        names = [work.save(pack_ids(one)) for one in (data.samples, data.nodes)]
        most = None if model.method == "deeptensor" else MOST_CONTRIBUTIONS
        explainer = _Explainer(work, names[0], names[1], data.modes, most)
    function = partial(_predict, encoder, model.layers, model.usual, model.directions, explainer)
    coordinates, outputs, files = zip(
        *data.map(engine, function, np.arange(len(data.samples))), strict=True
    )
    predicted = Predicted(
        np.concatenate(coordinates),
        np.concatenate(outputs),
        [file for file in files if file] or [work.save_table(NO_CONTRIBUTIONS.to_reader())],
    )
    if not (np.isfinite(predicted.coordinates).all() and np.isfinite(predicted.outputs).all()):
        raise InputError(
            f"The values of {data.source} are too far apart in size to work with. Take their "
            "logarithms, or look for placeholders among them."
        )
    return predicted


def _predict(
    encoder: Encoder,
    layers: Layers,
    usual: np.ndarray,
    directions: np.ndarray,
    explainer: _Explainer | None,
    block: Any,
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, str | None]:
    coordinates, outputs, parts = [], [], []
    for some in np.array_split(np.arange(len(rows)), -(-len(rows) // encoder.rows_at_once)):
        cores = encoder.encode(block, some)
        coordinates.append((cores - usual) @ directions)
        outputs.append(outputs_of(layers, cores) if layers else cores[:, :0])
        if explainer:
            parts.append(encoder.attribute(block, some, gradients(layers, cores, usual)))
    file = explainer and explainer.save(block, rows, np.concatenate(parts))
    return np.concatenate(coordinates), np.concatenate(outputs), file or None


def contributions_of(files: list[str], graphs: list[str]) -> pa.Table:
    """Read the contributions of a few graphs."""
    located = [open_location(file) for file in files]
    paths, system = [path for _, path in located], located[0][0]
    return pq.read_table(
        paths, filesystem=system, filters=pc.field("graph").isin(pa.array(graphs, pa.string()))
    )
