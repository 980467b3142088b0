"""The features job as a sequence of passes, the same on Spark and in one process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from latentspark.engine.graphs import Edges, LayeredGraph, build_layers, places_of
from latentspark.engine.passes import Engine
from latentspark.features.attributes import NodeTable
from latentspark.features.options import FeatureOptions
from latentspark.features.projection import SCHEMA, Projection
from latentspark.features.tasks import Describer
from latentspark.graph.draws import stream_keys
from latentspark.graph.layers import BACKWARD, SKELETON, each_way, forward
from latentspark.units import counted

# Given the graph, returns the files of some measures, which are then not taken from its arrays.
Backend = Callable[[LayeredGraph], dict[str, str]]

_BETWEENNESS_READS = 400_000_000  # slots, over all pivots
_FEWEST_PIVOTS = 64


@dataclass(frozen=True)
class Findings:
    """The Parquet work files of the tables, and the structural features as arrays in files."""

    graph: LayeredGraph
    files: dict[str, list[str]]
    columns: dict[str, str]
    metrics: dict[str, Any]
    cut_short: dict[str, int]
    notes: list[str]


def describe_edges(
    engine: Engine,
    edges: Edges,
    options: FeatureOptions,
    nodes: NodeTable | None = None,
    backend: Backend | None = None,
    step: Callable[[str], None] = lambda _: None,
) -> Findings:
    step("Build the graph")
    notes: list[str] = []
    if nodes:
        names, values = nodes.as_numbers(notes)
        edges = edges.with_nodes(engine.work, nodes.ids, nodes.source)
    routes = edges.routes(options.metapath, options.directed)
    plain = [SKELETON, *each_way(options.directed)]
    graph = build_layers(engine, edges, [plain, *routes.values()], routes)
    engine = edges.engine_for(engine)
    describer = Describer(graph, options.directed, options.hops, options.seed)

    step("Measure the graph")
    files = backend(graph) if backend else {}
    used = "graphframes" if files else "arrays"
    wanted = ["community", "pagerank", *["weighted_pagerank"] * edges.is_weighted, "component"]
    wanted += ["core", *(f"walks_{hop}" for hop in range(2, options.hops + 1))]
    wanted = [name for name in wanted if name not in files]
    files |= zip(wanted, engine.map(describer.measure, wanted), strict=True)

    step("Count triangles and shortest paths")
    pivots, is_exact = _pivots(graph, options)
    n_tasks = engine.partitions or engine.cores
    shares = engine.map(partial(describer.share_of_sums, pivots, n_tasks), range(n_tasks))
    ((columns, facts),) = engine.map(partial(describer.finish, shares, len(pivots)), [files])

    step("Gather attributes")
    values_file = None
    if nodes and names:
        by_node = np.full((graph.n_nodes, len(names)), np.nan)
        places = places_of(nodes.ids, graph.ids())
        for index, column in enumerate(values):
            by_node[places, index] = column
        values_file = engine.work.save_array(by_node)
        del by_node
    else:
        names = []
    write = partial(describer.write_nodes, columns, names, values_file)
    written = [part for parts in engine.map(write, graph.shards) for part in parts]
    if n_sampled := sum(count for _, count in written):
        notes.append(
            f"For {counted(n_sampled, 'node')} near hubs, the attributes beyond one hop are those "
            "of a sample."
        )

    if routes:
        step("Project")
    pair_files, n_pairs, n_hubs = [], 0, 0
    for name, route in routes.items():
        backward = name.startswith(BACKWARD) and name not in edges.types
        projected = Projection(graph, name, route, backward).run(engine, options.max_degree)
        pair_files += projected.files
        n_pairs, n_hubs = n_pairs + projected.n_pairs, n_hubs + projected.n_hubs
        if projected.n_hubs:
            notes.append(
                f"The projection along {name} leaves out the paths through "
                f"{counted(projected.n_hubs, 'hub')} of over {projected.max_degree:,} edges. "
                "--max-degree sets that limit."
            )
    pair_files = pair_files or [engine.work.save_table(SCHEMA.empty_table().to_reader())]
    metrics = {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges(forward(options.directed)),
        "features": len(columns) + len(names) * (1 + 2 * options.hops),
        **facts,
        "pivots": len(pivots),
        "betweenness_is_exact": is_exact,
        "projected_pairs": n_pairs,
        "backend": used,
    }
    tables = {"nodes": [file for file, _ in written], "projection": pair_files}
    cut_short = {"sampled_neighborhoods": n_sampled, "hubs_not_projected": n_hubs}
    return Findings(graph, tables, columns, metrics, cut_short, notes)


def _pivots(graph: LayeredGraph, options: FeatureOptions) -> tuple[np.ndarray, bool]:
    """Draw the sources for betweenness, and say whether they are all that have a way out."""
    layer = forward(options.directed)
    sources = np.flatnonzero(graph.degrees(layer))
    count = options.pivots
    if count is None:
        count = max(_BETWEENNESS_READS // graph.n_slots[layer], _FEWEST_PIVOTS)
    return sources[np.argsort(stream_keys(options.seed, sources))[:count]], count >= len(sources)
