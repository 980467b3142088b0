"""What TRIP tries, and for how long."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from latentspark.tensors.head import Layers
from latentspark.tensors.sources import GraphSource, RowSource
from latentspark.tensors.targets import Targets

_BUDGET = 400_000_000  # values or edges that training reads


class Try(NamedTuple):
    """Where the projection starts, and the weight on the variance that it keeps."""

    start: Literal["random", "supervised", "principal"]
    weight: float


@dataclass(frozen=True)
class Fit:
    """The best try of a fold: each mode's factor, the network, and its held-out outputs."""

    factors: list[np.ndarray]
    layers: Layers
    attempt: Try
    held_out: np.ndarray


@dataclass(frozen=True)
class Plan:
    """A solver for the device stage: given some folds, it returns their fits."""

    source: RowSource | GraphSource
    targets: Targets
    weight: float | None
    seed: int

    @property
    def is_whitened(self) -> bool:
        return isinstance(self.source, RowSource) and self.source.axes is not None

    def shares(self) -> list[range]:
        """Cut the folds into the batches that train together, whatever the number of tasks."""
        folds = range(self.targets.n_folds + 1)
        if not self.is_whitened:  # on graphs, a batch's tries must fit in the lanes
            return [folds[start : start + 3] for start in folds[::3]]
        return [folds[:-1][start : start + 5] for start in folds[:-1:5]] + [folds[-1:]]

    def tries(self, folds: Sequence[int]) -> list[Try]:
        """A pattern with no linear trace is found from random starts, given samples to spare.

        The final fit gets most of them, so the folds' score errs on the low side.
        """
        n_random = (20 if self.targets.n_folds in folds else 4) if self.is_whitened else 1
        tries = [Try("random", 0.0)] * n_random
        tries += [Try("supervised", 0.0), Try("principal", 0.3), Try("principal", 3.0)]
        return tries if self.weight is None else [one._replace(weight=self.weight) for one in tries]

    @property
    def batch_size(self) -> int:
        most = int(
            np.clip(400_000 / self.source.values_per_sample, 32, 160 if self.is_whitened else 64)
        )
        return min(most, 2 * len(self.targets.rows))

    @property
    def sample_size(self) -> int:
        """The graphs on which starts and scales are worked out."""
        return int(np.clip(_BUDGET / 16 / self.source.values_per_sample, 64, 4000))

    @property
    def n_steps(self) -> int:
        """Such a pattern shows after a long plateau, which many steps cross and restarts do not."""
        count = len(self.targets.rows)
        wanted = np.clip(6 * count, 400, 12_000) if self.is_whitened else np.clip(count, 300, 2000)
        return int(min(wanted, max(200, _BUDGET / self.batch_size / self.source.values_per_sample)))

    def __call__(self, folds: Sequence[int], device: str) -> list[Fit]:
        from latentspark.tensors.trip import train

        return train(self, folds, device)
