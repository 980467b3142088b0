"""One task's view of a graph: which pairs are missing, what describes them, and their scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latentspark.graph.adjacency import INWARD, OUTWARD, Adjacency
from latentspark.graph.walks import walks_from
from latentspark.links import paths
from latentspark.links.options import HEURISTICS, LEARNED
from latentspark.motifs.anomaly import Ratio
from latentspark.motifs.features import pair_features

N_DRAWS = 12_000  # of random pairs, and of walks of each length
_MOST_COMPARED = 50_000  # targets, among which those with like attributes are sought


@dataclass(frozen=True)
class Model:
    """A classifier of missing pairs against edges, and how many of those pairs it was shown."""

    missing: Ratio
    n_examples: int


@dataclass(frozen=True)
class View:
    """A graph whose links go from `sources` to `targets`.

    Attributes
    ----------
    sent_received : (n_nodes, 2)
    rows : (n_nodes, width) float32
        The attributes, as unit rows.
    """

    graph: Adjacency
    sent_received: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    directed: bool
    bipartite: bool
    rows: np.ndarray | None

    @cached_property
    def _is_target(self) -> np.ndarray:
        return np.bincount(self.targets, minlength=len(self.sent_received)) > 0

    @cached_property
    def _popular(self) -> np.ndarray:
        counts = self.sent_received[:, 1] if self.directed else np.diff(self.graph.indptr)
        return self.targets[np.argsort(-counts[self.targets], kind="stable")]

    @property
    def near_steps(self) -> tuple[int, ...]:
        return (3,) if self.bipartite else (1, 2, 3) if self.directed else (2, 3)

    def missing(self, pairs: np.ndarray) -> np.ndarray:
        """Keep those of (n, 2) pairs that could be links, and are no edges."""
        pairs = pairs[(pairs[:, 1] >= 0) & (pairs[:, 0] != pairs[:, 1])]
        bits = OUTWARD if self.directed else OUTWARD | INWARD
        return pairs[paths.arcs_between(self.graph, pairs) & bits == 0]

    def random_pairs(self, count: int, random: np.random.Generator) -> np.ndarray:
        ends = [random.choice(nodes, count) for nodes in (self.sources, self.targets)]
        return self.missing(np.column_stack(ends))

    def draw_edges(self, random: np.random.Generator) -> np.ndarray:
        slots = random.integers(len(self.graph.neighbors), size=4 * N_DRAWS)
        if self.directed or self.bipartite:
            slots = slots[self.graph.arcs[slots] & OUTWARD > 0]
        slots = slots[: 2 * N_DRAWS]
        owners = np.searchsorted(self.graph.indptr, slots, side="right") - 1
        return np.column_stack([owners, self.graph.neighbors[slots]])

    def draw_missing(self, random: np.random.Generator) -> np.ndarray:
        """Draw random pairs, and the ends of short walks, which are like the likeliest links."""
        pairs = [self.random_pairs(N_DRAWS, random)]
        for n_steps in self.near_steps:
            starts, seed = random.choice(self.sources, N_DRAWS), int(random.integers(2**62))
            walks = walks_from(self.graph, starts, np.arange(N_DRAWS), n_steps + 1, seed)
            pairs.append(self.missing(walks.nodes[:, ::n_steps].astype(np.int64)))
        return np.vstack(pairs)

    def propose(self, sources: np.ndarray, top: int) -> np.ndarray:
        """Return distinct missing pairs, sorted: at least `top` for a source, if there are any."""
        n_each = max(2 * top, 20)
        pairs = paths.propose(
            self.graph, sources, self._is_target, self._popular, n_each, self.directed
        )
        if self.rows is not None and not self.bipartite:
            compared = self._popular[:_MOST_COMPARED]
            n_alike = min(n_each, len(compared))
            cosines = self.rows[sources] @ self.rows[compared].T
            alike = compared[np.argpartition(-cosines, n_alike - 1, axis=1)[:, :n_alike]]
            pairs = np.vstack([pairs, np.column_stack([sources.repeat(n_alike), alike.ravel()])])
        keys = np.unique(pairs[:, 0] << 32 | pairs[:, 1])
        return self.missing(np.column_stack([keys >> 32, keys & 0xFFFFFFFF]))

    def describe(self, pairs: np.ndarray) -> "Described":
        return Described(self, pairs)


@dataclass(frozen=True)
class Described:
    """(n, 2) pairs, described as if there were no edge from the first node to the second."""

    view: View
    pairs: np.ndarray

    @cached_property
    def _arcs(self) -> np.ndarray:
        return paths.arcs_between(self.view.graph, self.pairs)

    @cached_property
    def _degrees(self) -> np.ndarray:
        indptr = self.view.graph.indptr
        return indptr[self.pairs + 1] - indptr[self.pairs] - (self._arcs > 0)[:, None]

    @cached_property
    def _larger_first(self) -> np.ndarray:
        ranks = self._degrees << 32 | self.pairs
        return np.column_stack([ranks.max(axis=1), ranks.min(axis=1)]) & 0xFFFFFFFF

    def _path_sums(self, with_three: bool) -> np.ndarray:
        order = np.argsort(self._larger_first[:, 0], kind="stable")
        sums = np.empty((len(order), 2, 3))
        sums[order] = paths.path_sums(self.view.graph, self._larger_first[order], with_three)
        return sums

    @cached_property
    def _sums(self) -> np.ndarray:
        return self._path_sums(True)

    def heuristics(self) -> dict[str, np.ndarray]:
        """Return the HEURISTICS. In a bipartite graph they count paths of three steps, not two."""
        product = self._degrees.prod(axis=1).astype(float)
        if self.view.bipartite:
            count, by_log, by_degree = self._sums[:, 1].T
            possible = product
        else:
            count, by_log, by_degree = self._path_sums(False)[:, 0].T
            possible = self._degrees.sum(axis=1) - count
        scores = count, by_log, by_degree, count / np.maximum(possible, 1), product
        return dict(zip(HEURISTICS, scores, strict=True))

    def features(self) -> np.ndarray:
        """Return those of `motifs`, and then more, scaled to suit the floor under their logs."""
        view = self.view
        columns = [pair_features(view.graph, self.pairs, None, 0), self._sums[:, 1] * (1, 1, 1000)]
        if view.bipartite:
            columns.append(self._degrees)
        elif view.directed:
            own = np.column_stack([self._arcs & OUTWARD > 0, self._arcs & INWARD > 0])
            columns.append(view.sent_received[self.pairs[:, 0]] - own)
            columns += [view.sent_received[self.pairs[:, 1]] - own[:, ::-1], own[:, 1]]
        if view.rows is not None:
            is_ordered = view.directed or view.bipartite
            ends = self.pairs if is_ordered else self._larger_first
            columns.append(np.exp(3 + 3 * paths.likeness(view.graph, view.rows, ends)))
        return np.column_stack(columns).astype(np.float32)

    def scores(self, method: str, model: Model | None) -> np.ndarray:
        """Return a heuristic, or the log of how much more like an edge than a random pair each is.

        The model's missing pairs were partly drawn by walks, and that bias is taken out here.
        """
        if method != LEARNED or model is None:
            return self.heuristics()[method]
        by_steps = {1: self._arcs & INWARD > 0, 2: self._sums[:, 0, 2], 3: self._sums[:, 1, 2]}
        chances = sum(by_steps[n_steps] for n_steps in self.view.near_steps)
        first_step = 1 / np.maximum(self._degrees, 1)
        is_ordered = self.view.directed or self.view.bipartite
        chances = chances * (first_step[:, 0] if is_ordered else first_step.mean(axis=1))
        density = N_DRAWS / model.n_examples * (1 + len(self.view.targets) * chances)
        return np.log(density) - model.missing(self.features())


def best_by_source(pairs: np.ndarray, scores: np.ndarray, top: int) -> np.ndarray:
    """Return the places of each source's best pairs, in order."""
    order = np.lexsort((pairs[:, 1], -scores, pairs[:, 0]))
    sources = pairs[order, 0]
    return order[np.arange(len(order)) - np.searchsorted(sources, sources) < top]
