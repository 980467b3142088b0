"""How the mix of motifs drifts from night to night.

Each night learns motifs of its own, so mixes cannot be compared as they stand. The history keeps
a sample of each night's patches instead, and all are coded with tonight's motifs.
"""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from latentspark.motifs.coding import code_packed
from latentspark.motifs.model import Motifs
from latentspark.scan.history import Row
from latentspark.scan.unusual import LAYOUT

MOST_NIGHTS = 30


class Drift(NamedTuple):
    """The (n_nights, n_motifs) shares of the motifs on some nights, ending tonight."""

    nights: list[int]
    mixes: np.ndarray

    def moved(self, night: int) -> float:
        """Return the share of the mix that has gone to other motifs since one of the nights."""
        return float(np.abs(self.mixes[-1] - self.mixes[night]).sum() / 2)


def store_patches(packed: np.ndarray) -> bytes:
    return zlib.compress(packed[np.lexsort(packed.T)].tobytes())


def measure_drift(motifs: pa.Table, past: Sequence[Row], night: Row) -> Drift | None:
    """Return the mixes up to this night, or None if it is the first."""
    stored = {
        r["as_of"]: r["patches"] for r in past if r["patches"] and r["as_of"] < night["as_of"]
    }
    if not stored:
        return None
    stored[night["as_of"]] = night["patches"]
    nights, dictionary = sorted(stored)[-MOST_NIGHTS:], Motifs.from_table(motifs, True).dictionary
    mixes = []
    for as_of in nights:
        flat = np.frombuffer(zlib.decompress(stored[as_of]), np.uint8)
        packed = flat.reshape(-1, (len(LAYOUT.chords) + 7) // 8)
        coded, which = code_packed(packed, LAYOUT, dictionary)
        use = np.bincount(which) @ coded.codes
        mixes.append(use / max(use.sum(), 1e-12))
    return Drift(nights, np.array(mixes))
