"""Skip-gram across tasks. Each takes its own walks as it trains, so no corpus is ever stored.

In a round, every task improves a copy of the model. The changes d to each row are then merged as

    sum(d) * min(1, sum(|d|^2) / |sum(d)|^2)

which averages changes that agree, where a sum would overshoot, and adds those that are orthogonal,
where a mean would waste them.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from latentspark.embeddings.skipgram import noise_table, train_walks
from latentspark.engine.passes import Engine, split
from latentspark.errors import InputError
from latentspark.features.encoding import unit_rows
from latentspark.graph.draws import stream_keys
from latentspark.graph.kernels import kernel
from latentspark.graph.lanes import aligned_zeros
from latentspark.walks.walker import Walker

MOST_VALUES = 256_000_000  # nodes times dimensions; a task holds 8 bytes for each
MOST_TOKENS_HERE = 12_000_000  # one task is through these before several have merged their rounds
MOST_TASKS = 16
_MOST_MERGED_HERE = 64_000_000
_TOKENS_AT_ONCE = 1_000_000
_PILOT_TOKENS = 1_000_000
_LAST_RATE = 1e-4


def check_size(n_nodes: int, dim: int) -> None:
    if n_nodes * dim > MOST_VALUES:
        raise InputError(
            f"Skip-gram keeps its whole model in each task, which allows {MOST_VALUES // dim:,} "
            f"nodes at --dim {dim}, and this graph has at least {n_nodes:,}. Use --method fastrp, "
            "which has no such limit, or a smaller --dim."
        )


@dataclass(frozen=True)
class Trainer:
    """What a task does. A model is the nodes' vectors and then their contexts, saved in pieces."""

    walker: Walker
    n_walks: int
    dim: int
    window: int
    n_pieces: int

    @property
    def pieces(self) -> list[range]:
        return split(2 * self.walker.graph.n_nodes, self.n_pieces)

    def start(self, turns: range) -> tuple[list[str], str]:
        """Make a model and train it on the first walks. Also save the table of negatives."""
        n_nodes = self.walker.graph.n_nodes
        counts = np.full(n_nodes, 0.1)
        n_pilots = min(max(n_nodes, _PILOT_TOKENS // self.walker.length), self.n_walks)
        for walks in map(self._walks, self._batches(range(n_pilots))):
            moving = walks[walks[:, 1] >= 0]
            counts += np.bincount(moving[moving >= 0], minlength=n_nodes)
        noise = noise_table(counts)
        model = aligned_zeros(2 * n_nodes, self.dim)
        random = np.random.default_rng(self.walker.seed)
        for rows in np.array_split(model[:n_nodes, : self.dim], n_nodes // 100_000 + 1):
            rows[:] = random.uniform(-1, 1, rows.shape) / self.dim
        return self._train(model, noise, turns), self.walker.graph.work.save_array(noise)

    def resume(self, files: list[str], noise_file: str, turns: range) -> list[str]:
        work = self.walker.graph.work
        model = aligned_zeros(2 * self.walker.graph.n_nodes, self.dim)
        for file, rows in zip(files, self.pieces, strict=True):
            model[rows.start : rows.stop] = work.map_array(file)
        return self._train(model, work.map_array(noise_file), turns)

    def merge(self, files: tuple[str, ...]) -> str:
        """Merge one piece, given its file before the round and then those of the tasks."""
        work = self.walker.graph.work
        before = work.map_array(files[0])
        changes, squares = np.zeros_like(before), np.zeros(len(before), np.float32)
        for file in files[1:]:
            _add_changes(before, work.map_array(file), changes, squares)
        agreement = np.einsum("ij,ij->i", changes, changes)
        changes *= (squares / np.maximum(np.maximum(agreement, squares), 1e-30))[:, None]
        changes += before
        return work.save_array(changes)

    def vectors(self, files: list[str], shard: int) -> np.ndarray:
        """Return a shard's vectors plus their contexts, which is less noisy than either."""
        n_nodes, nodes = self.walker.graph.n_nodes, self.walker.graph.ranges[shard]
        contexts = range(n_nodes + nodes.start, n_nodes + nodes.stop)
        return unit_rows(self._rows(files, nodes) + self._rows(files, contexts))

    def _rows(self, files: list[str], nodes: range) -> np.ndarray:
        parts = [
            self.walker.graph.work.map_array(file)[
                max(nodes.start - rows.start, 0) : nodes.stop - rows.start, : self.dim
            ]
            for file, rows in zip(files, self.pieces, strict=True)
            if rows.start < nodes.stop and nodes.start < rows.stop
        ]
        return np.concatenate(parts)

    def _train(self, model: np.ndarray, noise: np.ndarray, turns: range) -> list[str]:
        vectors, contexts = np.split(model, 2)
        first_rate = min(0.08, 0.18 / math.sqrt(self.window))  # a wider window takes more steps
        for batch in self._batches(turns):
            rates = _LAST_RATE + first_rate * (1 - batch / self.n_walks)
            keys = stream_keys(self.walker.seed, -1 - batch)
            train_walks(vectors, contexts, self._walks(batch), keys, rates, noise, self.window)
        save = self.walker.graph.work.save_array
        return [save(model[rows.start : rows.stop]) for rows in self.pieces]

    def _batches(self, turns: range) -> Iterator[np.ndarray]:
        size = max(_TOKENS_AT_ONCE // self.walker.length, 1)
        parts = (turns[start : start + size] for start in range(0, len(turns), size))
        return (np.arange(part.start, part.stop, part.step) for part in parts)

    def _walks(self, turns: np.ndarray) -> np.ndarray:
        """Take the walks whose turn it is. Starts are scattered, as close ids are often alike."""
        n_nodes = self.walker.graph.n_nodes
        stride = next(k for k in count(int(0.618 * n_nodes)) if math.gcd(k, n_nodes) == 1)
        rounds, places = np.divmod(turns, n_nodes)
        return self.walker.take(rounds * n_nodes + places * stride % n_nodes)


def train_skipgram(
    engine: Engine, walker: Walker, walks_each: int, dim: int, window: int
) -> tuple[Callable[[int], np.ndarray], dict[str, int]]:
    """Return a function from a shard to its nodes' vectors, and how the work was split."""
    n_nodes = walker.graph.n_nodes
    check_size(n_nodes, dim)
    n_walks = n_nodes * walks_each
    is_small = n_walks * walker.length <= MOST_TOKENS_HERE and n_nodes * dim <= _MOST_MERGED_HERE
    engine = engine.for_work(is_small=is_small)
    n_tasks = engine.partitions or min(engine.cores, MOST_TASKS)
    n_pieces = math.ceil(2 * n_nodes * dim * n_tasks / _MOST_MERGED_HERE)
    trainer = Trainer(walker, n_walks, dim, window, min(n_pieces, n_nodes))
    n_rounds = 0 if n_tasks == 1 else round(3 + 3 * math.log2(n_tasks))
    # One task goes first, or each would invent its own axes.
    n_warm = int(min(0.02 * n_tasks, 0.1) * n_walks) if n_rounds else n_walks
    ((files, noise_file),) = engine.map(trainer.start, [range(n_warm)])
    for part in split(n_walks - n_warm, n_rounds):
        turns = range(n_warm + part.start, n_warm + part.stop)
        shares = [turns[task::n_tasks] for task in range(n_tasks)]
        trained = engine.map(partial(trainer.resume, files, noise_file), shares)
        by_piece = list(zip(files, *trained, strict=True))
        files = (engine.here() if n_pieces == 1 else engine).map(trainer.merge, by_piece)
        engine.discard([file for piece in by_piece for file in piece])
    facts = {"walks": n_walks, "tasks": n_tasks, "rounds": n_rounds}
    return partial(trainer.vectors, files), facts


@kernel
def _add_changes(
    before: np.ndarray, after: np.ndarray, changes: np.ndarray, squares: np.ndarray
) -> None:
    for row in range(len(before)):
        square = np.float32(0)
        for column in range(before.shape[1]):
            change = after[row, column] - before[row, column]
            changes[row, column] += change
            square += change * change
        squares[row] += square
