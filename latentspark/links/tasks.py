"""What one task does in each pass of the links job."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.shards import ShardedGraph
from latentspark.graph.adjacency import Adjacency
from latentspark.graph.layers import SIDE_MARKS
from latentspark.links.holdout import KEPT, WHOLE
from latentspark.links.options import LEARNED
from latentspark.links.view import Model, View, best_by_source
from latentspark.motifs.pairs import Share, load_candidates, pair_table, top_rows

RECALL_AT = 10
_MOST_JUDGED_SOURCES = 1000
_PAIRS_AT_ONCE = 100_000
_ONE_SIDED = -50.0  # for two nodes on one side of a bipartite graph, which no model has seen linked
_SCHEMA = pa.schema({"src": pa.string(), "dst": pa.string(), "score": pa.float64()})


@dataclass(frozen=True)
class Linker:
    """A graph's shards. `is_marked` says that its ids begin with the marks of their sides."""

    graph: ShardedGraph
    directed: bool
    bipartite: bool
    is_marked: bool
    row_files: list[str] | None
    seed: int

    def view(self, prefix: str) -> View:
        *lists, counts = self.graph.map(
            prefix + name for name in ("indptr", "neighbors", "arcs", "sent_received")
        ).values()
        sources = targets = np.arange(self.graph.n_nodes)
        if self.is_marked:
            is_source = pc.starts_with(self.graph.ids(), SIDE_MARKS["src"]).to_numpy(False)
            sources, targets = np.flatnonzero(is_source), np.flatnonzero(~is_source)
        elif self.bipartite:
            sources, targets = map(
                np.flatnonzero, self.graph.map(["sent_received"])["sent_received"].T
            )
        rows = self.graph.work.map(self.row_files, ["rows"])["rows"] if self.row_files else None
        return View(
            Adjacency(*lists), counts, sources, targets, self.directed, self.bipartite, rows
        )

    def draw_examples(self, kind: Literal["missing", "edges"]) -> np.ndarray:
        view, random = self.view(KEPT), np.random.default_rng([self.seed, *kind.encode()])
        pairs = view.draw_edges(random) if kind == "edges" else view.draw_missing(random)
        return view.describe(pairs).features()

    def judge(self, model: Model | None, held: np.ndarray) -> dict[str, dict[str, float]]:
        """Score each method on the held-out edges, in the graph that lacks them."""
        view, random = self.view(KEPT), np.random.default_rng(self.seed)
        strangers = self.view(WHOLE).random_pairs(max(len(held), 1000), random)
        if not (len(held) and len(strangers)):
            return {}
        wanted = held if self.directed or self.bipartite else np.vstack([held, held[:, ::-1]])
        sources = np.sort(random.permutation(np.unique(wanted[:, 0]))[:_MOST_JUDGED_SOURCES])
        wanted = wanted[np.isin(wanted[:, 0], sources)] @ [1 << 32, 1]
        proposed = view.propose(sources, RECALL_AT)
        described = view.describe(np.vstack([held, strangers, proposed]))
        learned = {LEARNED: described.scores(LEARNED, model)} if model else {}
        verdicts = {}
        for method, scores in (learned | described.heuristics()).items():
            of_held, of_strangers, others = np.split(scores, np.cumsum([len(held), len(strangers)]))
            offered = proposed[best_by_source(proposed, others, RECALL_AT)] @ [1 << 32, 1]
            verdicts[method] = {
                "auc": area_under_curve(of_held, of_strangers),
                f"recall_at_{RECALL_AT}": float(np.isin(wanted, offered).mean()),
            }
        return verdicts

    def recommend(
        self, method: str, model: Model | None, top: int, share: tuple[int, int]
    ) -> tuple[str, int, pa.Table]:
        """Write the best links of every nth source."""
        view, ids = self.view(WHOLE), self.graph.ids()
        sources, size = (
            view.sources[share[0] :: share[1]],
            max(_PAIRS_AT_ONCE // (10 * top + 100), 1),
        )

        def tables() -> Iterator[pa.Table]:
            for start in range(0, len(sources), size):
                pairs = view.propose(sources[start : start + size].copy(), top)
                scores = view.describe(pairs).scores(method, model)
                best = best_by_source(pairs, scores, top)
                yield pair_table(ids, pairs[best], score=scores[best])

        return self._write(tables())

    def score_candidates(
        self, method: str, model: Model | None, share: Share
    ) -> tuple[str, int, pa.Table, int]:
        """Write some of a block's pairs, and count those with a node that the graph lacks."""
        view, (ids, ends, pairs) = self.view(WHOLE), load_candidates(self.graph, share)
        known = np.flatnonzero(pairs.min(axis=1) >= 0)
        scores, is_barred = np.zeros(len(pairs)), np.zeros(len(pairs), bool)
        if self.bipartite:  # a pair may be written either way round
            sides = np.isin(pairs, view.targets).astype(int) - np.isin(pairs, view.sources)
            pairs = np.where((sides[:, 0] > sides[:, 1])[:, None], pairs[:, ::-1], pairs)
            is_barred = sides.prod(axis=1) > 0
        for some in np.array_split(known, len(known) // _PAIRS_AT_ONCE + 1):
            scores[some] = view.describe(pairs[some]).scores(method, model)
        scores[is_barred] = _ONE_SIDED if model else 0
        return *self._write(iter([pair_table(ids, ends, score=scores)])), len(pairs) - len(known)

    def _write(self, tables: Iterator[pa.Table]) -> tuple[str, int, pa.Table]:
        """Return the file of some links, their number, and the best of them."""
        best, sizes = [_SCHEMA.empty_table()], []

        def batches() -> Iterator[pa.RecordBatch]:
            for table in tables:
                if self.is_marked:
                    ends = (pc.utf8_slice_codeunits(table[end], 1) for end in SIDE_MARKS)
                    table = pa.table([*ends, table["score"]], schema=_SCHEMA)
                best[0] = top_rows(pa.concat_tables([best[0], table]), "score")
                sizes.append(len(table))
                yield from table.to_batches()

        file = self.graph.work.save_table(pa.RecordBatchReader.from_batches(_SCHEMA, batches()))
        return file, sum(sizes), best[0]


def area_under_curve(of_true: np.ndarray, of_false: np.ndarray) -> float:
    """Return the chance that a true pair scores above a false one. A tie counts as half."""
    ascending = np.sort(of_false)
    below = np.searchsorted(ascending, of_true) + np.searchsorted(ascending, of_true, "right")
    return float(below.mean() / 2 / len(ascending))
