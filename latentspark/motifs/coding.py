"""Coding: each patch as a non-negative mix of motifs, and what that leaves unexplained."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from latentspark.graph.kernels import kernel
from latentspark.graph.patches import Layout
from latentspark.motifs.dictionary import Dictionary

_SWEEPS = 20
_TOLERANCE = 1e-3


class Coded(NamedTuple):
    """Patches and their reconstructions.

    Attributes
    ----------
    patches, rebuilt : (n_patches, n_entries) float32
    codes : (n_patches, rank) float32
    """

    patches: np.ndarray
    codes: np.ndarray
    rebuilt: np.ndarray

    def squared_error(self, entries: np.ndarray | None = None) -> np.ndarray:
        """Return each patch's squared error, over the marked entries or all."""
        entries = np.ones(self.patches.shape[1], bool) if entries is None else entries
        return row_sums(np.square(self.patches - self.rebuilt), entries)

    def relative_error(self) -> float:
        """Return |X - WH| / |X| in the Frobenius norm."""
        return float(np.sqrt(self.squared_error().sum() / max(np.square(self.patches).sum(), 1)))


@kernel
def row_sums(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Sum each row's marked columns in order. numpy's order would depend on the number of rows."""
    chosen = np.flatnonzero(columns)
    sums = np.zeros(len(values), values.dtype)
    for row in range(len(values)):
        for column in chosen:
            sums[row] += values[row, column]
    return sums


def code_patches(patches: np.ndarray, dictionary: Dictionary) -> Coded:
    """Solve the non-negative lasso of each of (n_patches, n_entries) patches."""
    patches = np.ascontiguousarray(patches, np.float32)
    motifs = np.ascontiguousarray(dictionary.motifs, np.float32)
    sparsity = np.float32(dictionary.sparsity)
    return Coded(patches, *_descend(patches, motifs, motifs @ motifs.T, sparsity))


def code_packed(
    packed: np.ndarray, layout: Layout, dictionary: Dictionary
) -> tuple[Coded, np.ndarray]:
    """Code each distinct packed patch once; return them, and which of them every row is."""
    rows = pa.FixedSizeBinaryArray.from_buffers(
        pa.binary(packed.shape[1]), len(packed), [None, pa.py_buffer(packed)]
    )
    which = rows.dictionary_encode().indices.to_numpy()
    examples = np.empty(which.max(initial=-1) + 1, np.int64)
    examples[which] = np.arange(len(which))
    return code_patches(layout.unpack(packed[examples]), dictionary), which


@kernel
def _descend(
    patches: np.ndarray, motifs: np.ndarray, gram: np.ndarray, sparsity: np.float32
) -> tuple[np.ndarray, np.ndarray]:
    """Run coordinate descent on the Gram matrix; return the codes and the reconstructions.

    Plain loops, not BLAS, whose rounding would make a patch's code depend on its batch.
    """
    rank, n_entries = motifs.shape
    by_entry = motifs.T.copy()
    steps = np.float32(1) / np.maximum(np.diag(gram), np.float32(1e-6))
    codes = np.zeros((len(patches), rank), np.float32)
    rebuilt = np.zeros_like(patches)
    slope = np.empty(rank, np.float32)
    for patch in range(len(patches)):
        code = codes[patch]
        slope[:] = -sparsity
        for entry in range(n_entries):
            value = patches[patch, entry]
            if value:
                for motif in range(rank):
                    slope[motif] += value * by_entry[entry, motif]
        for _ in range(_SWEEPS):
            moved = np.float32(0)
            for motif in range(rank):
                change = max(slope[motif] * steps[motif], -code[motif])
                if change:
                    code[motif] += change
                    moved = max(moved, abs(change))
                    for other in range(rank):
                        slope[other] -= change * gram[motif, other]
            if moved < _TOLERANCE:
                break
        for motif in range(rank):
            value = code[motif]
            if value:
                for entry in range(n_entries):
                    rebuilt[patch, entry] += value * motifs[motif, entry]
    return codes, rebuilt
