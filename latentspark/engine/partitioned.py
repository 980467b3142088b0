"""Samples in saved blocks of rows: passes over them all, and reads of a few."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from latentspark.engine.passes import Engine
from latentspark.engine.workspace import Workspace
from latentspark.graph.adjacency import offsets

MOST_VALUES_HERE = 32_000_000  # a pass over fewer takes less time than a Spark round


@dataclass(frozen=True)
class Reader:
    """Finds any of some `rows` in the blocks, each of which is mapped when it is first needed."""

    work: Workspace
    blocks: list[Any]
    rows: np.ndarray

    @cached_property
    def _opened(self) -> dict[int, Any]:
        return {}

    def find(self, chosen: np.ndarray) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
        """Yield the blocks of `rows[chosen]`, with their own rows and those places in `chosen`."""
        rows, bounds = self.rows[chosen], offsets(np.array([one.shape[0] for one in self.blocks]))
        owners = np.searchsorted(bounds, rows, side="right") - 1
        for owner in np.unique(owners).tolist():
            if owner not in self._opened:
                self._opened[owner] = self.blocks[owner].open(self.work)
            places = np.flatnonzero(owners == owner)
            yield self._opened[owner], rows[places] - bounds[owner], places


@dataclass(frozen=True)
class Partitioned:
    """Blocks that have a `shape`, whose first axis is the samples, `n_stored` and `open`.

    A pass calls `function(opened, *by_sample)` on each, and must not write to it. Each of the
    (n_samples, ...) arrays `by_sample` is cut to the block's rows. Small data is passed over in
    this process, unless a number of partitions was asked for. `cost` is what a pass spends on a
    stored item, beside what it would on a number in a matrix.
    """

    work: Workspace
    blocks: list[Any]
    cost: int = field(default=1, kw_only=True)

    @property
    def n_stored(self) -> int:
        return sum(block.n_stored for block in self.blocks)

    def reader(self, rows: np.ndarray) -> Reader:
        return Reader(self.work, self.blocks, rows)

    def map[Answer](
        self, engine: Engine, function: Callable[..., Answer], *by_sample: np.ndarray
    ) -> list[Answer]:
        """Return the function's answer on each block, in order."""
        return [one for some in self._run(engine, list, function, by_sample) for one in some]

    def sum(self, engine: Engine, function: Callable[..., Any], *by_sample: np.ndarray) -> Any:
        """Add up the function's answers: numbers, arrays, or tuples of them."""
        is_far = self.engine_for(engine).cores > 1
        totals = self._run(
            engine, partial(_sent, self.work) if is_far else _total, function, by_sample
        )
        return _total(_received(self.work, total) for total in totals)

    def engine_for(self, engine: Engine) -> Engine:
        """Return the engine on which a pass over these blocks is quickest."""
        return engine_for(engine, self.cost * self.n_stored)

    def _run[Answer](
        self,
        engine: Engine,
        combine: Callable[[Iterator[Any]], Answer],
        function: Callable[..., Any],
        by_sample: Sequence[np.ndarray],
    ) -> list[Answer]:
        engine = self.engine_for(engine)
        bounds = offsets(np.array([block.shape[0] for block in self.blocks]))
        pieces = [
            (block, [array[start:stop] for array in by_sample])
            for block, start, stop in zip(self.blocks, bounds, bounds[1:], strict=False)
        ]
        tasks = [pieces[share.start : share.stop] for share in engine.shares(len(pieces))]
        return engine.map(partial(_pass, self.work, combine, function), tasks)


def by_block(blocks: Sequence[Any], by_sample: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """Pair each block with its rows of an (n_samples, ...) array."""
    cuts = np.cumsum([block.shape[0] for block in blocks])[:-1]
    return zip(blocks, np.split(by_sample, cuts), strict=True)


def engine_for(engine: Engine, n_values: int) -> Engine:
    """Return the engine on which a pass over this many values is quickest."""
    return engine.for_work(is_small=n_values <= MOST_VALUES_HERE)


def _pass[Answer](
    work: Workspace,
    combine: Callable[[Iterator[Any]], Answer],
    function: Callable[..., Any],
    pieces: list[tuple[Any, list[np.ndarray]]],
) -> Answer:
    return combine(function(block.open(work), *arrays) for block, arrays in pieces)


def _total(answers: Iterable[Any]) -> Any:
    return reduce(_plus, answers)


def _sent(work: Workspace, answers: Iterable[Any]) -> Any:
    """Add up a task's answers. Large arrays go by file: Spark limits the sum of all answers."""

    def pack(total: Any) -> Any:
        if isinstance(total, tuple):
            return tuple(map(pack, total))
        is_large = isinstance(total, np.ndarray) and total.nbytes > 2**21
        return work.save({"total": total}) if is_large else total

    return pack(_total(answers))


def _received(work: Workspace, total: Any) -> Any:
    if isinstance(total, tuple):
        return tuple(_received(work, part) for part in total)
    return work.load(total)["total"] if isinstance(total, str) else total


def _plus(one: Any, other: Any) -> Any:
    return tuple(map(_plus, one, other)) if isinstance(one, tuple) else one + other
