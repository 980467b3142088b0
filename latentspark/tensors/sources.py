"""What TRIP trains on: the cores of any batch of labelled samples, for several models at once.

Batches are read from the mapped blocks, so a collection need not fit in the task's memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from latentspark.engine.matrix import dense
from latentspark.engine.partitioned import Reader
from latentspark.tensors.projection import Edges

if TYPE_CHECKING:
    from torch import Tensor

_MOST_HELD = 50_000_000  # values that are kept on the device
_MOST_GATHERED = 8_000_000


@dataclass(frozen=True)
class RowSource:
    """Rows of a matrix, centered, and turned to their principal `axes` if those are known.

    `deviations` are those along the axes, or else of the variables.
    """

    reader: Reader
    center: np.ndarray
    axes: np.ndarray | None
    deviations: np.ndarray
    rank: int
    is_centered = True

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(len(self.deviations), self.rank)]

    @property
    def n_features(self) -> int:
        return self.rank

    @property
    def values_per_sample(self) -> float:
        return len(self.center)

    @cached_property
    def _held(self) -> dict[Any, "Tensor"]:
        return {}

    def _rows(self, chosen: np.ndarray, device: Any) -> "Tensor":
        import torch

        values = np.empty((len(chosen), len(self.center)))
        for block, rows, places in self.reader.find(chosen):
            values[places] = dense(block[rows])
        values -= self.center
        values = values if self.axes is None else values @ self.axes
        return torch.as_tensor(values / self.deviations.max(), dtype=torch.float32, device=device)

    def cores(self, chosen: np.ndarray, factors: Sequence["Tensor"]) -> "Tensor":
        """Return (n_models, len(chosen), rank), from factors of (n_models, p, rank)."""
        import torch

        (factor,), width = factors, len(self.center)

        def gathered(some: np.ndarray) -> list["Tensor"]:
            parts = np.array_split(some, len(some) * width // _MOST_GATHERED + 1)
            return [self._rows(part, factor.device) for part in parts]

        if len(self.reader.rows) * width > _MOST_HELD:
            values = torch.cat(gathered(chosen))
        else:
            if factor.device not in self._held:
                self._held[factor.device] = torch.cat(gathered(np.arange(len(self.reader.rows))))
            values = self._held[factor.device][chosen]
        side_by_side = factor.mT.reshape(-1, factor.shape[1])
        return (side_by_side @ values.T).view(len(factor), self.rank, -1).mT


@dataclass(frozen=True)
class GraphSource:
    """Graphs on shared nodes. `shapes` has one factor for the nodes, or two if directed."""

    reader: Reader
    shapes: list[tuple[int, int]]
    directed: bool
    values_per_sample: float
    is_centered = False

    @property
    def n_features(self) -> int:
        return int(np.prod([rank for _, rank in self.shapes])) * (
            1 if self.directed else self.shapes[0][1]
        )

    def cores(self, chosen: np.ndarray, factors: Sequence["Tensor"]) -> "Tensor":
        """Return (n_models, len(chosen), n_features). The edges are always walked on the CPU."""
        import torch

        from latentspark.tensors.differentiable import Projection

        left, right, *further = factors if self.directed else [factors[0], *factors]
        layers = left.new_ones(len(left), 1, 1)
        for factor in further:
            layers = torch.einsum("mia,mjb->mijab", layers, factor).flatten(3).flatten(1, 2)
        pieces = [
            (Edges.of(block), rows, places) for block, rows, places in self.reader.find(chosen)
        ]

        cores = Projection.apply(
            torch.stack([left, right]).permute(0, 2, 3, 1), pieces, layers.shape[1]
        )
        cores = cores if self.directed else cores + cores.transpose(2, 3)
        if not further:
            return cores.flatten(1, 3).permute(2, 0, 1).contiguous()
        return torch.einsum("nlabm,mlr->mnabr", cores, layers).flatten(2)
