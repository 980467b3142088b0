"""What one task does in each pass of the motifs job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from latentspark.engine.shards import ShardedGraph
from latentspark.graph.adjacency import INWARD, OUTWARD, Adjacency, pairs_at_larger_ends
from latentspark.graph.patches import Layout
from latentspark.graph.walks import walks_from
from latentspark.motifs import reconstruction
from latentspark.motifs.anomaly import EdgeModel
from latentspark.motifs.coding import code_patches
from latentspark.motifs.effort import Effort
from latentspark.motifs.features import pair_features
from latentspark.motifs.links import propose_links
from latentspark.motifs.model import Motifs
from latentspark.motifs.noise import Kind, draw_examples
from latentspark.motifs.pairs import Share, load_candidates, pair_table, top_rows
from latentspark.motifs.reconstruction import PairSums, count_above, count_others, mean_weight
from latentspark.motifs.sampling import is_path, sample_walks
from latentspark.motifs.subgraphs import MOST_SUSPECTS, SUSPECT

N_PATCHES = 30_000
N_TRIES = 240_000  # walks drawn in search of that many paths; the reconstruction's come after
_WALKS_AT_ONCE = 200_000
_PAIRS_AT_ONCE = 100_000
_MOST_LOGGED = 8_000_000  # tallies, of 16 bytes, that a task holds before it saves them
_PILOT_NODES = 50_000

# The files of one task: those of its edges' tallies, and that of its other pairs.
type Reconstruction = tuple[list[str], str]


class Scored(NamedTuple):
    """(n, 2) pairs of node numbers, and their scores."""

    pairs: np.ndarray
    scores: np.ndarray

    def best(self, count: int) -> "Scored":
        """Keep the best distinct pairs, in an order that does not depend on the given one."""
        keys, first = np.unique(self.pairs @ [1 << 32, 1], return_index=True)
        order = first[np.lexsort((keys, -self.scores[first]))[:count]]
        return Scored(self.pairs[order], self.scores[order])


def best_of(parts: Sequence[Scored], count: int) -> Scored:
    return Scored(*map(np.concatenate, zip(*parts, strict=True))).best(count)


class EdgeSummary(NamedTuple):
    """A shard's Parquet file of edges, its counts by threshold, and its most suspect edges."""

    file: str
    n_restored: np.ndarray
    n_invented: np.ndarray
    n_unvisited: int
    suspects_file: str
    top: pa.Table


@dataclass(frozen=True)
class Network:
    """A graph's shards. Each method is one pass, and takes its task's share last."""

    graph: ShardedGraph
    directed: bool
    sampler: str
    seed: int
    effort: Effort

    def _skeleton(self) -> Adjacency:
        return Adjacency(**self.graph.map(["indptr", "neighbors", "arcs", "sieve"]))

    def _weighted(self) -> Adjacency:
        return self._skeleton()._replace(**self.graph.map(["cumulative"]))

    def sample_patches(self, layout: Layout, walkers: range) -> tuple[np.ndarray, np.ndarray, int]:
        """Return the patches of the first paths and of the first walks, and count the paths."""
        graph = self._weighted()
        walks = sample_walks(graph, walkers, layout.k, sampler=self.sampler, seed=self.seed)
        paths = np.flatnonzero(is_path(walks))
        first = walks.take(slice(max(N_PATCHES - walkers.start, 0)))
        of_paths = layout.pack(graph, walks.take(paths[:N_PATCHES]))
        return of_paths, layout.pack(graph, first), len(paths)

    def reconstruct(self, motifs: Motifs, stride: int, walkers: range) -> Reconstruction:
        """Add up some walks, and save the sums in one piece for each shard."""
        graph, work, shards = self._weighted(), self.graph.work, self.graph.shards
        stops = np.array([nodes.stop for nodes in self.graph.ranges])
        sums, edge_files = PairSums(), []
        for start in walkers[::_WALKS_AT_ONCE]:
            stop = min(start + _WALKS_AT_ONCE, walkers.stop)
            some = range(N_TRIES + start, N_TRIES + stop)
            walks = sample_walks(graph, some, motifs.layout.k, sampler=self.sampler, seed=self.seed)
            sums.add_walks(graph, walks, motifs, stride)
            if sums.n_logged > _MOST_LOGGED or stop == walkers.stop:
                tallies, bounds = reconstruction.by_shard(sums.take_edges(), stops)
                pieces = np.split(tallies, bounds[1:-1])
                edge_files.append(work.save({str(shard): pieces[shard] for shard in shards}))
        others = sums.others[sums.others[:, 0] > 0]
        homes = others[:, 0] % len(shards)
        return edge_files, work.save({str(shard): others[homes == shard] for shard in shards})

    def draw_examples(
        self, motifs: Motifs | None, parts: Sequence[tuple[Kind, int]]
    ) -> list[np.ndarray]:
        describe = partial(pair_features, motifs=motifs, seed=self.seed, effort=self.effort)
        return [draw_examples(self._skeleton(), describe, self.seed, *part) for part in parts]

    def _score(
        self, pairs: np.ndarray, motifs: Motifs | None, judge: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        parts = np.array_split(pairs, len(pairs) // _PAIRS_AT_ONCE + 1)
        graph, seed, effort = self._skeleton(), self.seed, self.effort
        return np.concatenate([judge(pair_features(graph, p, motifs, seed, effort)) for p in parts])

    def list_edges(
        self,
        rebuilt: list[Reconstruction],
        motifs: Motifs | None,
        model: EdgeModel | None,
        shard: int,
    ) -> EdgeSummary:
        """Write the edges whose larger end is in a shard, so that a hub's list is read once.

        An undirected edge points as it was given.
        """
        work, graph, nodes = self.graph.work, self._skeleton(), self.graph.ranges[shard]
        first, end = graph.indptr[[nodes.start, nodes.stop]]
        sums = np.zeros((end - first, 1 + self.directed, 4), np.int64)
        others: list[np.ndarray] = []
        for edge_files, others_file in rebuilt:
            others += work.load(others_file, [str(shard)]).values()
            for file in edge_files:
                (tallies,) = work.load(file, [str(shard)]).values()
                reconstruction.add_tallies(sums, graph, first, tallies)
        slots, pairs = pairs_at_larger_ends(graph, nodes.start, nodes.stop)
        scores = np.full((len(pairs), 2), np.nan)
        if model:
            scores = self._score(pairs, motifs, model.suspicion)
        arcs = graph.arcs[slots]
        if self.directed:
            rows, ways = np.nonzero(arcs[:, None] & [OUTWARD, INWARD])
            is_inward = ways == 1
        else:
            rows, ways = np.arange(len(slots)), np.zeros(len(slots), int)
            is_inward = (arcs == INWARD) | (arcs != OUTWARD) & (pairs[:, 0] > pairs[:, 1])
        pairs = np.where(is_inward[:, None], pairs[rows, ::-1], pairs[rows])
        visits, total, chord_visits, chord_total = sums[slots[rows] - first, ways].T
        anomaly, in_block = scores[rows].T
        columns = {
            "weight": mean_weight(chord_total, chord_visits),
            "visits": visits,
            "anomaly": anomaly,
            "block_score": in_block,
            "chord_visits": chord_visits,
            "rebuilt": mean_weight(total, visits),
        }
        table = pair_table(self.graph.ids(), pairs, **columns)
        suspects = Scored(pairs[in_block > SUSPECT], in_block[in_block > SUSPECT])
        return EdgeSummary(
            work.save_table(table.to_reader(), use_dictionary=["visits", "chord_visits"]),
            count_above(columns["rebuilt"]),
            count_others(others),
            int(np.count_nonzero(visits == 0)),
            work.save(suspects.best(MOST_SUSPECTS)._asdict()),
            top_rows(table, "anomaly"),
        )

    def list_nodes(self, motifs: Motifs, shard: int) -> str:
        """Write a shard's rows of the nodes table: mean codes over walks from each node."""
        graph, layout, nodes = self._weighted(), motifs.layout, self.graph.ranges[shard]
        n_walks = self.effort.node_walks
        use = np.empty((len(nodes), motifs.rank), np.float32)
        for start in range(0, len(nodes), 256):
            starts = np.repeat(nodes[start : start + 256], n_walks)
            walkers = -1 - starts * n_walks - np.arange(len(starts)) % n_walks
            walks = walks_from(graph, starts, walkers, layout.k, self.seed)
            codes = code_patches(layout.unpack(layout.pack(graph, walks)), motifs.dictionary).codes
            use[start : start + 256] = codes.reshape(-1, n_walks, motifs.rank).mean(axis=1)
        columns = {f"motif_{index + 1}": column for index, column in enumerate(use.T)}
        table = pa.table({"id": self.graph.ids()[nodes.start : nodes.stop], **columns})
        return self.graph.work.save_table(table.to_reader())

    def _propose(self, count: int, nodes: range) -> tuple[np.ndarray, np.ndarray]:
        n_each = min(3 + 4 * count // self.graph.n_nodes, 1000)
        numbers = np.arange(nodes.start, nodes.stop, nodes.step)
        return propose_links(self._skeleton(), numbers, n_each, self.effort.most_read // 2)

    def least_allocation(self, count: int, n_wanted: int) -> float:
        """Estimate, from a sample of the nodes, the allocation that so many proposals reach."""
        step = max(self.graph.n_nodes // _PILOT_NODES, 1)
        shares = np.sort(self._propose(count, range(0, self.graph.n_nodes, step))[1])
        return float(shares[-n_wanted // step]) if len(shares) * step > n_wanted + step else 0.0

    def predict_links(
        self, motifs: Motifs | None, model: EdgeModel, count: int, least: float, shard: int
    ) -> Scored:
        pairs, shares = self._propose(count, self.graph.ranges[shard])
        keys = np.unique(pairs[shares >= least] @ [1 << 32, 1])
        pairs = np.column_stack([keys >> 32, keys & 0xFFFFFFFF])
        return Scored(pairs, self._score(pairs, motifs, model.link_score)).best(count)

    def score_candidates(
        self, motifs: Motifs | None, model: EdgeModel | None, share: Share
    ) -> tuple[str, int, pa.Table]:
        """Score some of a block's pairs, and count those that the graph cannot speak of."""
        ids, ends, pairs = load_candidates(self.graph, share)
        is_known = pairs.min(axis=1) >= 0
        scores = np.full(len(pairs), np.nan)
        if model:
            scores[is_known] = self._score(pairs[is_known], motifs, model.link_score)
        table = pair_table(ids, ends, score=scores)
        file = self.graph.work.save_table(table.to_reader())
        return file, int(np.count_nonzero(~is_known)), top_rows(table, "score")
