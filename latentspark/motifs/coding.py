"""Coding: each patch as a non-negative mix of motifs, and what that leaves unexplained."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from latentspark.graph.kernels import kernel
from latentspark.graph.patches import unpack_patches
from latentspark.motifs.dictionary import Dictionary

_SWEEPS = 30
_TOLERANCE = 1e-4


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

    def squared_error(self, entries: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return each patch's squared error, over some of its entries or all."""
        return np.square(self.patches[:, entries] - self.rebuilt[:, entries]).sum(axis=1)

    def relative_error(self) -> float:
        """Return |X - WH| / |X| in the Frobenius norm."""
        return float(np.sqrt(self.squared_error().sum() / max(np.square(self.patches).sum(), 1)))


def code_patches(patches: np.ndarray, dictionary: Dictionary) -> Coded:
    """Solve the non-negative lasso of each of (n_patches, n_entries) patches."""
    patches = np.ascontiguousarray(patches, np.float32)
    return Coded(patches, *_descend(patches, dictionary.motifs, np.float32(dictionary.sparsity)))


def code_packed(packed: np.ndarray, k: int, dictionary: Dictionary) -> tuple[Coded, np.ndarray]:
    """Code each distinct packed patch once; return them, and which of them every row is."""
    rows = pa.FixedSizeBinaryArray.from_buffers(
        pa.binary(packed.shape[1]), len(packed), [None, pa.py_buffer(packed)]
    )
    which = rows.dictionary_encode().indices.to_numpy()
    examples = np.empty(which.max(initial=-1) + 1, np.int64)
    examples[which] = np.arange(len(which))
    return code_patches(unpack_patches(packed[examples], k), dictionary), which


@kernel
def _descend(
    patches: np.ndarray, motifs: np.ndarray, sparsity: np.float32
) -> tuple[np.ndarray, np.ndarray]:
    """Run coordinate descent on the Gram matrix; return the codes and the reconstructions.

    Plain loops, not BLAS, whose rounding would make a patch's code depend on its batch.
    """
    rank, n_entries = motifs.shape
    gram = np.zeros((rank, rank), np.float32)
    for one in range(rank):
        for other in range(rank):
            for entry in range(n_entries):
                gram[one, other] += motifs[one, entry] * motifs[other, entry]
    codes = np.zeros((len(patches), rank), np.float32)
    rebuilt = np.zeros_like(patches)
    slope = np.empty(rank, np.float32)
    for patch in range(len(patches)):
        slope[:] = -sparsity
        for entry in range(n_entries):
            if patches[patch, entry]:
                for motif in range(rank):
                    slope[motif] += patches[patch, entry] * motifs[motif, entry]
        for _ in range(_SWEEPS):
            moved = 0.0
            for motif in range(rank):
                if gram[motif, motif] == 0:
                    continue
                change = max(slope[motif] / gram[motif, motif], -codes[patch, motif])
                if change:
                    codes[patch, motif] += change
                    moved += abs(change)
                    for other in range(rank):
                        slope[other] -= change * gram[motif, other]
            if moved < _TOLERANCE:
                break
        for motif in range(rank):
            if codes[patch, motif]:
                for entry in range(n_entries):
                    rebuilt[patch, entry] += codes[patch, motif] * motifs[motif, entry]
    return codes, rebuilt
