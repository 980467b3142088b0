"""What the user knows of the cells: which are early, their batches, and a label to show."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.errors import InputError
from latentspark.units import listed

MOST_BATCHES = 500


@dataclass(frozen=True)
class Labels:
    """(n_cells,) arrays. Batches are numbered from 0, in the order of their names."""

    is_early: np.ndarray
    batches: np.ndarray
    shown: dict[str, pa.Array] = field(default_factory=dict)

    def keep(self, kept: np.ndarray) -> "Labels":
        """Return the labels of the cells that are not empty."""
        if kept.all():
            return self
        if self.is_early.any() and not self.is_early[kept].any():
            raise InputError("All the cells that --root names are empty. Name others.")
        batches = np.unique(self.batches[kept], return_inverse=True)[1].astype(self.batches.dtype)
        shown = {name: texts.filter(kept) for name, texts in self.shown.items()}
        return Labels(self.is_early[kept], batches, shown)


def find_early(texts: pa.Array, root: str) -> np.ndarray:
    """Return a mask of the cells that `--root COLUMN=VALUE` names, given that column's texts."""
    column, _, value = root.partition("=")
    is_early = pc.equal(texts, value).fill_null(False).to_numpy(zero_copy_only=False)
    if not is_early.any():
        values = listed(texts.drop_null().unique().sort().to_pylist(), 12) or "it has none"
        raise InputError(
            f"--root {root} matches no cell. Give a value that {column} has: {values}."
        )
    return is_early


def number_batches(texts: pa.Array) -> np.ndarray:
    if texts.null_count:
        raise InputError(
            f"{texts.null_count:,} of the cells have no --batch. Give every cell one, or leave "
            "those cells out."
        )
    names = texts.unique().sort()
    if len(names) > MOST_BATCHES:
        raise InputError(
            f"--batch has {len(names):,} values, and {MOST_BATCHES} is the limit. Give a column "
            "that names groups of cells."
        )
    return pc.index_in(texts, names).to_numpy().astype(np.int16)
