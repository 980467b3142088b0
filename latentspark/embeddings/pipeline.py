"""The embed job as a sequence of passes, the same on Spark and in one process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from latentspark.embeddings.fastrp import fastrp
from latentspark.embeddings.options import EmbedOptions
from latentspark.embeddings.training import check_size, train_skipgram
from latentspark.engine.graphs import Edges, LayeredGraph, build_layers
from latentspark.engine.matrix import Matrix
from latentspark.engine.passes import Engine
from latentspark.features.encoding import attach, fit_encoder
from latentspark.graph.draws import stream_keys
from latentspark.graph.layers import each_way
from latentspark.units import counted
from latentspark.walks.walker import make_walker

N_SHOWN = 3000


@dataclass(frozen=True)
class Findings:
    """The work files of the table `embeddings`, and a sample of the nodes that have edges."""

    files: dict[str, list[str]]
    ids: list[str]
    vectors: np.ndarray
    degrees: np.ndarray
    metrics: dict[str, Any]
    notes: list[str]


def embed_edges(
    engine: Engine,
    edges: Edges,
    options: EmbedOptions,
    matrix: Matrix | None = None,
    step: Callable[[str], None] = lambda _: None,
) -> Findings:
    step("Build the graph")
    if matrix:
        edges = edges.with_nodes(engine.work, matrix.samples, matrix.source)
    light = edges.engine_for(engine)
    facts: dict[str, int] = {}
    if options.method == "fastrp":
        named = edges.routes(options.metapath, options.directed)
        routes = list(named.values()) or [(layer,) for layer in each_way(options.directed)]
        graph = build_layers(engine, edges, routes, named)
        step("Average over neighbors")
        attributes = None
        if matrix:
            attributes = attach(graph, matrix, fit_encoder(engine, matrix, options.dim // 2))
        vectors = fastrp(light, graph, routes, options.dim, options.seed, attributes)
    else:
        check_size(max(block.n_ids for block in edges.blocks), options.dim)
        walker = make_walker(engine, edges, options)
        graph = walker.graph
        step("Walk and train")
        vectors, facts = train_skipgram(engine, walker, options.walks, options.dim, options.window)

    step("Save the vectors")
    degrees = np.zeros(graph.n_nodes, np.int64)
    for layer in graph.n_slots:
        degrees += graph.degrees(layer)
    linked = np.flatnonzero(degrees)
    shown = np.sort(linked[np.argsort(stream_keys(0, linked))[:N_SHOWN]])
    saved = light.map(partial(_save, graph, vectors, shown), graph.shards)
    notes = list(matrix.notes if matrix else ())
    if n_alone := graph.n_nodes - len(linked):
        notes.append(f"{counted(n_alone, 'node')} had no edge to follow.")
    return Findings(
        files={"embeddings": [file for file, _ in saved]},
        ids=graph.ids().take(shown).to_pylist(),
        vectors=np.vstack([rows for _, rows in saved]),
        degrees=degrees[shown],
        metrics={**graph.describe(), "method": options.method, "dim": options.dim, **facts},
        notes=notes,
    )


def _save(
    graph: LayeredGraph, vectors: Callable[[int], np.ndarray], shown: np.ndarray, shard: int
) -> tuple[str, np.ndarray]:
    rows, nodes = vectors(shard), graph.ranges[shard]
    own = shown[(shown >= nodes.start) & (shown < nodes.stop)]
    return graph.save_nodes(nodes, {"vector": rows}), rows[own - nodes.start]
