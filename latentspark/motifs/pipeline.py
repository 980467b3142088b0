"""The motifs job as a sequence of passes, the same on Spark and in one process."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from latentspark.engine.blocks import Block
from latentspark.engine.passes import Engine, split
from latentspark.engine.shards import shard_graph
from latentspark.graph.adjacency import reduce_to_adjacency
from latentspark.graph.patches import Layout
from latentspark.motifs.anomaly import EdgeModel, fit_edge_model
from latentspark.motifs.coding import code_patches
from latentspark.motifs.dictionary import random_like
from latentspark.motifs.effort import FULL, choose_effort
from latentspark.motifs.model import Motifs, fit_motifs
from latentspark.motifs.noise import N_PARTS, Kind
from latentspark.motifs.options import MotifOptions
from latentspark.motifs.pairs import candidate_shares, pair_table, top_rows
from latentspark.motifs.reconstruction import THRESHOLDS, sampling_stride
from latentspark.motifs.subgraphs import MOST_SUSPECTS, assemble
from latentspark.motifs.tasks import (
    N_PATCHES,
    N_TRIES,
    Network,
    Scored,
    best_of,
)
from latentspark.units import counted

FEWEST_PATHS = 6000
FEWEST_EDGES = 30  # for an edge model
_MOST_HERE = 20_000  # rows, which one process gets through sooner than Spark runs ten stages
_HELD_OUT = 4  # one patch in this many


@dataclass(frozen=True)
class Findings:
    """The result of the job.

    Attributes
    ----------
    motifs, subgraphs
        As in docs/motifs.md.
    files
        The Parquet work files of the tables `edges`, `nodes` and `links`.
    top_edges, top_links
        The first rows of those two tables, by anomaly and by score.
    jaccard : (len(THRESHOLDS),) float64
        The reconstruction's Jaccard index at each threshold.
    """

    motifs: pa.Table
    subgraphs: pa.Table
    files: dict[str, list[str]]
    top_edges: pa.Table
    top_links: pa.Table
    jaccard: np.ndarray
    metrics: dict[str, Any]
    cut_short: dict[str, int]
    notes: list[str]


def analyze_blocks(
    engine: Engine,
    blocks: Sequence[Block],
    options: MotifOptions,
    *,
    motifs: Motifs | None = None,
    candidates: Sequence[Block] = (),
    motif_features: bool = True,
    step: Callable[[str], None] = lambda _: None,
) -> Findings:
    """Analyze blocks of `src`, `dst` and perhaps a positive `weight`, with no self-loops.

    `motifs` are used instead of learning any. Without `motif_features`, the edge model has only
    its heuristics.
    """
    step("Build the graph")
    is_small = sum(block.n_edges for block in (*blocks, *candidates)) <= _MOST_HERE
    solving = engine.for_solving(is_small=is_small)
    engine = engine.for_work(is_small=is_small and (options.samples or 0) <= 10 * _MOST_HERE)
    graph, counts = shard_graph(engine, blocks, reduce_to_adjacency)
    n_slots, n_arcs = np.sum(counts, axis=0).tolist()
    n_pairs = n_slots // 2
    n_edges = n_arcs if options.directed else n_pairs
    effort = choose_effort(options.effort, n_pairs)
    network = Network(graph, options.directed, options.sampler, options.seed, effort)
    notes: list[str] = []

    step("Learn the motifs")
    motifs, fit = _learn(engine, solving, network, options, motifs, notes)
    node_files = engine.map(partial(network.list_nodes, motifs), graph.shards)

    step("Rebuild the graph")
    n_walks = options.samples or effort.n_samples(n_edges)
    stride = sampling_stride(graph.n_nodes, n_walks, motifs)
    shares = split(n_walks, engine.n_shards(n_walks))
    rebuilt = engine.map(partial(network.reconstruct, motifs, stride), shares)

    step("Score the edges")
    described_by = motifs if motif_features else None
    model = _fit_edge_model(engine, solving, network, described_by, n_pairs)
    if model is None:
        notes.append(
            "The graph is too small or too complete to say which edges or links stand out."
        )
    listed = engine.map(partial(network.list_edges, rebuilt, described_by, model), graph.shards)
    restored = np.sum([part.n_restored for part in listed], axis=0)
    jaccard = restored / (n_edges + stride * np.sum([part.n_invented for part in listed], axis=0))
    best = np.flatnonzero(jaccard == jaccard.max())
    suspects = Scored(np.empty((0, 2), np.int64), np.empty(0))
    for part in listed:
        suspects = best_of([suspects, Scored(**graph.work.load(part.suspects_file))], MOST_SUSPECTS)
    numbers, scores = assemble(*suspects)
    subgraphs = pair_table(
        graph.ids(), suspects.pairs, subgraph=numbers, score=scores, block_score=suspects.scores
    ).filter(numbers > 0)

    step("Predict links")
    n_links = 100 * (not candidates) if options.predict_links is None else options.predict_links
    link_files, top_links = _links(engine, network, described_by, model, n_links, candidates, notes)
    return Findings(
        motifs=motifs.to_table(),
        subgraphs=subgraphs.select(["subgraph", "score", "src", "dst", "block_score"]).sort_by(
            "subgraph"
        ),
        files={"edges": [part.file for part in listed], "nodes": node_files, "links": link_files},
        top_edges=top_rows(pa.concat_tables(part.top for part in listed), "anomaly"),
        top_links=top_links,
        jaccard=jaccard,
        metrics={
            "nodes": graph.n_nodes,
            "edges": n_edges,
            "k": motifs.layout.k,
            "rank": motifs.rank,
            **fit,
            "effort": "full" if effort == FULL else "light",
            "patches": n_walks,
            "jaccard": float(jaccard.max()),
            "threshold": round(float(THRESHOLDS[best[len(best) // 2]]), 3),
            "random_edge_share": model.random_share if model else None,
            "subgraphs": int(numbers.max(initial=0)),
            "partitions": len(graph.shards),
        },
        cut_short={
            "edges_never_visited": sum(part.n_unvisited for part in listed),
            "suspect_edges_at_limit": int(len(suspects.scores) == MOST_SUSPECTS),
        },
        notes=notes,
    )


def _learn(
    engine: Engine,
    solving: Engine,
    network: Network,
    options: MotifOptions,
    given: Motifs | None,
    notes: list[str],
) -> tuple[Motifs, dict[str, float]]:
    """Return the motifs, and how they and random ones fit patches that were not learned from."""
    layout = given.layout if given else Layout(options.k, options.directed)
    shares = split(N_TRIES, len(network.graph.shards))
    paths, walks, counts = zip(
        *engine.map(partial(network.sample_patches, layout), shares), strict=True
    )
    if sum(counts) < FEWEST_PATHS:
        paths = walks
        notes.append(
            f"Only {sum(counts) / N_TRIES:.1%} of the walks of {layout.k} nodes are paths, so the "
            "motifs are those of walks that may repeat a node. A smaller --k finds more paths."
        )
    packed = np.concatenate(paths)[:N_PATCHES]
    held_out, rest = np.split(packed, [len(packed) // _HELD_OUT])
    fit = partial(fit_motifs, layout, options.rank, options.seed)
    motifs = given or solving.solve(fit, [rest])[0]
    patches = layout.unpack(held_out)
    chance = random_like(motifs.dictionary, options.seed)
    return motifs, {
        "path_share": sum(counts) / N_TRIES,
        "patch_error": code_patches(patches, motifs.dictionary).relative_error(),
        "random_patch_error": code_patches(patches, chance).relative_error(),
    }


def _fit_edge_model(
    engine: Engine, solving: Engine, network: Network, motifs: Motifs | None, n_pairs: int
) -> EdgeModel | None:
    if n_pairs < FEWEST_EDGES:
        return None
    parts = [(kind, part) for part, kind in product(range(N_PARTS), get_args(Kind))]
    n_tasks = min(max(engine.cores, len(network.graph.shards)), len(parts))
    shares = [parts[share.start : share.stop] for share in split(len(parts), n_tasks)]
    drawn = [
        one for some in engine.map(partial(network.draw_examples, motifs), shares) for one in some
    ]
    kinds = get_args(Kind)
    examples = {kind: np.vstack(drawn[index :: len(kinds)]) for index, kind in enumerate(kinds)}
    n_nodes = network.graph.n_nodes
    n_missing = n_nodes * (n_nodes - 1) // 2 - n_pairs
    return solving.solve(partial(fit_edge_model, n_nodes, n_missing, network.seed), [examples])[0]


def _links(
    engine: Engine,
    network: Network,
    motifs: Motifs | None,
    model: EdgeModel | None,
    n_links: int,
    candidates: Sequence[Block],
    notes: list[str],
) -> tuple[list[str], pa.Table]:
    """Return the files of the predicted links and of the scored candidates, and the top rows."""
    graph = network.graph
    pairs, scores = np.empty((0, 2), np.int64), np.empty(0)
    if model and n_links:
        least = 0.0
        if most := network.effort.most_proposals:
            (least,) = engine.map(partial(network.least_allocation, n_links), [most + 10 * n_links])
        predict = partial(network.predict_links, motifs, model, n_links, least)
        pairs, scores = best_of(engine.map(predict, graph.shards), n_links)
        if len(pairs) < n_links:
            notes.append(f"Found only {counted(len(pairs), 'link')} to predict, among near nodes.")
    predicted = pair_table(graph.ids(), pairs, score=scores)
    files, tops = [graph.work.save_table(predicted.to_reader())], [predicted]
    if candidates:
        tasks = candidate_shares(engine, candidates)
        scored = engine.map(partial(network.score_candidates, motifs, model), tasks)
        files += [file for file, _, _ in scored]
        tops += [top for _, _, top in scored]
        if n_unknown := sum(count for _, count, _ in scored):
            notes.append(
                f"No score for {counted(n_unknown, 'candidate')} with a node not in the graph."
            )
    return files, top_rows(pa.concat_tables(tops), "score")
