"""What one task does in each pass of the motifs job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.blocks import ID_ARRAYS, Block, unpack_ids
from latentspark.engine.shards import ShardedGraph
from latentspark.graph.adjacency import INWARD, OUTWARD, Adjacency, slot_owners
from latentspark.graph.patches import Layout
from latentspark.graph.walks import walks_from
from latentspark.motifs import reconstruction
from latentspark.motifs.anomaly import EdgeModel
from latentspark.motifs.coding import code_patches
from latentspark.motifs.features import pair_features
from latentspark.motifs.links import propose_links
from latentspark.motifs.model import Motifs
from latentspark.motifs.noise import Kind, draw_examples
from latentspark.motifs.reconstruction import count_above, count_others, mean_weight
from latentspark.motifs.sampling import is_path, sample_walks
from latentspark.motifs.subgraphs import MOST_SUSPECTS, SUSPECT

N_PATCHES = 30_000
N_TRIES = 240_000  # walks drawn in search of that many paths; the reconstruction's come after
_WALKS_AT_ONCE = 200_000
_PAIRS_AT_ONCE = 100_000
_NODE_WALKS = 8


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
    """A shard's Parquet file of edges, and its part of the counts by threshold."""

    file: str
    n_restored: np.ndarray
    n_invented: np.ndarray
    n_unvisited: int
    suspects: Scored


@dataclass(frozen=True)
class Network:
    """A graph's shards. Each method is one pass, and takes its task's share last."""

    graph: ShardedGraph
    directed: bool
    sampler: str
    seed: int

    def _skeleton(self) -> Adjacency:
        return Adjacency(**self.graph.map(["indptr", "neighbors", "arcs"]))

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

    def reconstruct(self, motifs: Motifs, stride: int, walkers: range) -> str:
        """Add up some walks, and save the sums in one piece for each shard."""
        graph, n_shards = self._weighted(), len(self.graph.shards)
        sums = reconstruction.empty_sums(graph)
        for start in walkers[::_WALKS_AT_ONCE]:
            some = range(N_TRIES + start, N_TRIES + min(start + _WALKS_AT_ONCE, walkers.stop))
            walks = sample_walks(graph, some, motifs.layout.k, sampler=self.sampler, seed=self.seed)
            reconstruction.add_walks(sums, graph, walks, motifs, stride)
        others = sums.others[sums.others[:, 0] > 0]
        pieces = {}
        for shard, nodes in enumerate(self.graph.ranges):
            edges = sums.edges[graph.indptr[nodes.start] : graph.indptr[nodes.stop]]
            pieces[f"{shard}/slots"] = slots = np.flatnonzero(edges[:, reconstruction.VISITS])
            pieces[f"{shard}/edges"] = edges[slots]
            pieces[f"{shard}/others"] = others[others[:, 0] % n_shards == shard]
        return self.graph.work.save(pieces)

    def draw_examples(
        self, motifs: Motifs | None, parts: Sequence[tuple[Kind, int]]
    ) -> list[np.ndarray]:
        return [draw_examples(self._skeleton(), motifs, self.seed, *part) for part in parts]

    def _score(
        self, pairs: np.ndarray, motifs: Motifs | None, judge: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        parts = np.array_split(pairs, len(pairs) // _PAIRS_AT_ONCE + 1)
        graph = self._skeleton()
        return np.concatenate([judge(pair_features(graph, p, motifs, self.seed)) for p in parts])

    def list_edges(
        self, sum_files: list[str], motifs: Motifs | None, model: EdgeModel | None, shard: int
    ) -> EdgeSummary:
        """Write a shard's rows of the edges table. An undirected edge points as it was given."""
        work = self.graph.work
        own = work.load(self.graph.files[shard], ["indptr", "neighbors", "arcs"])
        sums, others = np.zeros((len(own["arcs"]), 4), np.int64), []
        for file in sum_files:
            names = (f"{shard}/{name}" for name in ("slots", "edges", "others"))
            slots, edges, table = work.load(file, names).values()
            sums[slots] += edges
            others.append(table)
        node = slot_owners(own["indptr"]) + self.graph.ranges[shard].start
        pairs = np.column_stack([node, own["neighbors"]])
        is_listed = own["arcs"] & OUTWARD > 0 if self.directed else node < own["neighbors"]
        pairs = np.where((own["arcs"] == INWARD)[:, None], pairs[:, ::-1], pairs)[is_listed]
        visits, total, chord_visits, chord_total = sums[is_listed].T
        anomaly = in_block = np.full(len(pairs), np.nan)
        if model:
            anomaly, in_block = self._score(pairs, motifs, model.suspicion).T
        columns = {
            "weight": mean_weight(chord_total, chord_visits),
            "visits": visits,
            "anomaly": anomaly,
            "block_score": in_block,
            "chord_visits": chord_visits,
            "rebuilt": mean_weight(total, visits),
        }
        return EdgeSummary(
            work.save_table(pair_table(self.graph.ids(), pairs, **columns).to_reader()),
            count_above(columns["rebuilt"]),
            count_others(others),
            int(np.count_nonzero(visits == 0)),
            Scored(pairs[in_block > SUSPECT], in_block[in_block > SUSPECT]).best(MOST_SUSPECTS),
        )

    def list_nodes(self, motifs: Motifs, shard: int) -> str:
        """Write a shard's rows of the nodes table: mean codes over walks from each node."""
        graph, layout, nodes = self._weighted(), motifs.layout, self.graph.ranges[shard]
        use = np.empty((len(nodes), motifs.rank), np.float32)
        for start in range(0, len(nodes), 256):
            starts = np.repeat(nodes[start : start + 256], _NODE_WALKS)
            walkers = -1 - starts * _NODE_WALKS - np.arange(len(starts)) % _NODE_WALKS
            walks = walks_from(graph, starts, walkers, layout.k, self.seed)
            codes = code_patches(layout.unpack(layout.pack(graph, walks)), motifs.dictionary).codes
            use[start : start + 256] = codes.reshape(-1, _NODE_WALKS, motifs.rank).mean(axis=1)
        columns = {f"motif_{index + 1}": column for index, column in enumerate(use.T)}
        table = pa.table({"id": self.graph.ids()[nodes.start : nodes.stop], **columns})
        return self.graph.work.save_table(table.to_reader())

    def predict_links(
        self, motifs: Motifs | None, model: EdgeModel, count: int, shard: int
    ) -> Scored:
        nodes = self.graph.ranges[shard]
        n_each = min(3 + 4 * count // self.graph.n_nodes, 1000)
        pairs = propose_links(self._skeleton(), nodes.start, nodes.stop, n_each)
        pairs = np.unique(pairs, axis=0)
        return Scored(pairs, self._score(pairs, motifs, model.link_score)).best(count)

    def score_candidates(
        self, motifs: Motifs | None, model: EdgeModel | None, task: tuple[Block, range]
    ) -> tuple[str, int]:
        """Score some of a block's pairs, and count those that the graph cannot speak of."""
        block, rows = task
        arrays = self.graph.work.load(block.file, [*ID_ARRAYS, "src", "dst"])
        ids = unpack_ids(arrays)
        ends = np.column_stack([arrays["src"], arrays["dst"]])[rows.start : rows.stop]
        places = pc.index_in(self.graph.ids(), ids).fill_null(-1).to_numpy()
        numbers = np.full(len(ids), -1)
        numbers[places[places >= 0]] = np.flatnonzero(places >= 0)
        pairs = numbers[ends]
        is_known = pairs.min(axis=1) >= 0
        scores = np.full(len(pairs), np.nan)
        if model:
            scores[is_known] = self._score(pairs[is_known], motifs, model.link_score)
        table = pair_table(ids, ends, score=scores)
        return self.graph.work.save_table(table.to_reader()), int(np.count_nonzero(~is_known))


def pair_table(ids: pa.Array, pairs: np.ndarray, **columns: np.ndarray) -> pa.Table:
    """Return `src`, `dst` and some columns, in which NaN becomes null."""
    src, dst = (ids.take(end).cast(pa.string()) for end in pairs.T)
    values = {name: pa.array(column, from_pandas=True) for name, column in columns.items()}
    return pa.table({"src": src, "dst": dst, **values})
