"""The links job as a sequence of passes, the same on Spark and in one process."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.blocks import Block
from latentspark.engine.graphs import Edges, as_ids
from latentspark.engine.matrix import Matrix
from latentspark.engine.passes import Engine
from latentspark.engine.shards import ShardedGraph, shard_graph
from latentspark.features.encoding import Attributes, attach, fit_encoder, unit_rows
from latentspark.graph.layers import SIDE_MARKS
from latentspark.links.holdout import reduce_with_holdout
from latentspark.links.options import LEARNED, LinkOptions
from latentspark.links.tasks import Linker
from latentspark.links.view import Model
from latentspark.motifs.anomaly import FEWEST_EXAMPLES, fit_ratio
from latentspark.motifs.pairs import candidate_shares, top_rows
from latentspark.units import counted

DEFAULT_TOP = 10
HELD_SHARE, MOST_HELD = 0.1, 20_000
FEWEST_EDGES = 50  # to hold any out, or to learn from
FALLBACK = "resource-allocation"
_WIDTH = 64  # of the attributes
_MOST_PAIRS_HERE = 200_000
_PAIRS_A_LINK = 6  # that are scored, for each one recommended


@dataclass(frozen=True)
class Findings:
    """The work files of the table `links`, and its best rows."""

    files: dict[str, list[str]]
    best: pa.Table
    metrics: dict[str, Any]
    notes: list[str]


def link_edges(
    engine: Engine,
    edges: Edges,
    options: LinkOptions,
    matrix: Matrix | None = None,
    candidates: Sequence[Block] = (),
    step: Callable[[str], None] = lambda _: None,
) -> Findings:
    """Score the candidates, or else recommend. If `options.bipartite`, ids have SIDE_MARKS."""
    step("Build the graph")
    if matrix:
        matrix = _with_sides(engine, edges, matrix) if options.bipartite else matrix
        edges = edges.with_nodes(engine.work, matrix.samples, matrix.source)
    light = edges.engine_for(engine)
    n_edges, share = edges.n_rows, -1.0
    while _held_share(n_edges) > 1.5 * share:  # once more, if many rows turn out to be repeats
        share = _held_share(n_edges)
        reduce = partial(reduce_with_holdout, options.directed, share, options.seed)
        graph, tallies = shard_graph(light, edges.blocks, reduce)
        n_edges = sum(tally.n_edges for tally in tallies)
    held = np.vstack([tally.held for tally in tallies])
    bipartite = not any(tally.n_on_both_sides for tally in tallies)
    row_files = None
    if matrix:
        attributes = attach(graph, matrix, fit_encoder(engine, matrix, _WIDTH))
        row_files = light.map(partial(_save_rows, graph, attributes), graph.shards)
    linker = Linker(graph, options.directed, bipartite, options.bipartite, row_files, options.seed)

    step("Learn, and test on held-out edges")
    method, model, notes = options.method, None, list(matrix.notes if matrix else ())
    if method == LEARNED:
        model = _fit(engine, light, linker) if n_edges >= FEWEST_EDGES else None
        if model is None:
            method = FALLBACK
            notes.append(f"The graph is too small or too complete to learn from. Used {method}.")
    (verdicts,) = light.map(partial(linker.judge, model), [held]) if n_edges > len(held) else [{}]

    step("Score the links")
    top = options.top or DEFAULT_TOP
    n_pairs = sum(block.n_edges for block in candidates) or graph.n_nodes * top * _PAIRS_A_LINK
    engine = light if n_pairs <= _MOST_PAIRS_HERE else engine
    written: list[Any]
    if candidates:
        tasks = candidate_shares(engine, candidates)
        written = engine.map(partial(linker.score_candidates, method, model), tasks)
        if n_unknown := sum(part[3] for part in written):
            notes.append(f"Scored {counted(n_unknown, 'candidate')} 0, for an unknown node.")
    else:
        n_tasks = engine.n_shards(n_pairs)
        shares = [(task, n_tasks) for task in range(n_tasks)]
        written = engine.map(partial(linker.recommend, method, model, top), shares)
    metrics = {
        "nodes": graph.n_nodes,
        "edges": n_edges,
        "bipartite": bipartite,
        "method": method,
        "links": sum(part[1] for part in written),
        "held_out_edges": len(held),
        **verdicts.get(method, {}),
        "held_out": verdicts,
    }
    best = top_rows(pa.concat_tables(part[2] for part in written), "score")
    return Findings({"links": [part[0] for part in written]}, best, metrics, notes)


def _held_share(n_edges: int) -> float:
    return min(HELD_SHARE, MOST_HELD / n_edges) if n_edges >= FEWEST_EDGES else 0.0


def marked(ids: pa.Array, end: str) -> pa.Array:
    """Put the mark of a side before each id."""
    return pc.utf8_replace_slice(as_ids(ids), 0, 0, SIDE_MARKS[end])


def _with_sides(engine: Engine, edges: Edges, matrix: Matrix) -> Matrix:
    """Take a row of features to describe a dst, unless its id is only that of a src."""
    as_src, as_dst = (marked(matrix.samples, end) for end in SIDE_MARKS)
    is_src = edges.has_ids(engine.work, as_src) & ~edges.has_ids(engine.work, as_dst)
    return replace(matrix, samples=pc.if_else(is_src, as_src, as_dst))


def _save_rows(graph: ShardedGraph, attributes: Attributes, shard: int) -> str:
    return graph.work.save({"rows": unit_rows(attributes.of_shard(graph, shard))})


def _fit(engine: Engine, light: Engine, linker: Linker) -> Model | None:
    kinds: list[Literal["missing", "edges"]] = ["missing", "edges"]
    missing, present = light.map(linker.draw_examples, kinds)
    if len(missing) < FEWEST_EXAMPLES:
        return None
    solving = engine.for_solving(is_small=light is not engine)
    return solving.solve(partial(_fit_model, linker.seed), [(missing, present)])[0]


def _fit_model(seed: int, examples: tuple[np.ndarray, np.ndarray], device: str) -> Model:
    return Model(fit_ratio(*examples, seed, device), len(examples[0]))
