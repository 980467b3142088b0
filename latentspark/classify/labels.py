"""Which nodes are trained on, which choose the checkpoint, and which are kept for the test."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.blocks import pack_ids
from latentspark.engine.graphs import as_ids, places_of
from latentspark.errors import InputError
from latentspark.graph.draws import text_keys
from latentspark.units import counted, natural_order

SPLITS = ("train", "val", "test")
TRAIN, VAL, TEST, UNUSED = 0, 1, 2, -1
MOST_CLASSES = 1000
_HELD_SHARE = 0.15
_SPELLINGS = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST}
_SPELLINGS |= dict.fromkeys(("val", "valid", "validation", "dev"), VAL)


class Examples(NamedTuple):
    """Nodes in a hashed order, and the places of their classes; -1 for one never trained on."""

    nodes: np.ndarray
    truth: np.ndarray

    def at_most(self, count: int) -> "Examples":
        """Thin out the commonest classes, until about this many examples are left."""
        sizes = np.sort(np.bincount(self.truth + 1))
        caps = (count - np.cumsum(sizes) + sizes) / np.arange(len(sizes), 0, -1)
        kept = _rank_in_class(self.truth) < caps.max()
        return Examples(self.nodes[kept], self.truth[kept])


@dataclass(frozen=True)
class Labels:
    """Distinct ids, and text that is null where it is blank. `splits` is None if not given."""

    source: str
    ids: pa.Array
    labels: pa.Array
    splits: pa.Array | None

    def divide(
        self, node_ids: pa.Array, seed: int, classes: list[str] | None, notes: list[str]
    ) -> tuple[list[str], dict[str, Examples]]:
        """Return the classes and each split. With a saved model's `classes`, none is drawn."""
        keys = text_keys(seed, *pack_ids(pa.concat_arrays([as_ids(self.ids)])).values())
        order = np.argsort(keys)
        order = order[self.labels.is_valid().to_numpy(zero_copy_only=False)[order]]
        labels = self.labels.take(order)
        splits = np.full(len(order), TRAIN if classes is None else TEST)
        if self.splits is not None:
            spelled = places_of(pc.utf8_lower(self.splits.take(order)), pa.array(_SPELLINGS))
            splits = np.array([*_SPELLINGS.values(), UNUSED])[spelled]
            if n_unused := int(np.sum(splits == UNUSED)):
                notes.append(f"Left aside {counted(n_unused, 'label')} not in train, val or test.")
        is_new = classes is None
        if classes is None:
            classes = self._classes(labels.filter(splits == TRAIN))
        truth = places_of(labels, pa.array(classes))
        if is_new and not np.any(splits == VAL):
            _hold_out(splits, truth, [VAL] if self.splits is not None else [VAL, TEST])
        nodes = places_of(self.ids.take(order), node_ids)
        chosen = {name: splits == split for split, name in enumerate(SPLITS)}
        return classes, {name: Examples(nodes[mask], truth[mask]) for name, mask in chosen.items()}

    def _classes(self, labels: pa.Array) -> list[str]:
        classes = sorted(labels.unique().to_pylist(), key=natural_order)
        if len(classes) < 2:
            which = "whose split is train " * (self.splits is not None)
            count = counted(len(classes), "class", "classes")
            raise InputError(
                f"The labels {which}in {self.source} have {count}, and a classifier needs two. "
                "Label some nodes of each kind, the ordinary one too."
            )
        if len(classes) > MOST_CLASSES:
            raise InputError(
                f"{self.source} has {len(classes):,} different labels, and the limit is "
                f"{MOST_CLASSES:,}. Call the column of classes `label`, and group any numbers."
            )
        return classes


def _rank_in_class(truth: np.ndarray) -> np.ndarray:
    order = np.argsort(truth, kind="stable")
    return np.argsort(order) - np.searchsorted(truth[order], truth)


def _hold_out(splits: np.ndarray, truth: np.ndarray, targets: list[int]) -> None:
    """Move a share of each class from training to other splits. A tiny class stays whole."""
    rows = np.flatnonzero(splits == TRAIN)
    ranks, sizes = _rank_in_class(truth[rows]), np.bincount(truth[rows])[truth[rows]]
    n_each = np.floor(_HELD_SHARE * sizes + 0.25)
    for index, target in enumerate(targets):
        splits[rows[(index * n_each <= ranks) & (ranks < (index + 1) * n_each)]] = target
