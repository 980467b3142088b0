"""A graph's motifs, and the forms in which they are used."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from latentspark.graph.patches import Layout
from latentspark.motifs.dictionary import Dictionary, learn_dictionary

SPARSITY = 0.5  # the penalty on codes, for whole k x k patches and motifs of norm 1


@dataclass(frozen=True)
class Motifs:
    """A dictionary, and the layout of the patches that it rebuilds."""

    layout: Layout
    dictionary: Dictionary

    @property
    def rank(self) -> int:
        return len(self.dictionary.motifs)

    @cached_property
    def both_ways(self) -> Dictionary:
        """The motifs and then their reversals, since a walk may meet a pattern from either end."""
        motifs = self.dictionary.motifs
        return replace(self.dictionary, motifs=np.vstack([motifs, self.layout.reverse(motifs)]))

    @cached_property
    def chords_only(self) -> Dictionary:
        """`both_ways` with the chain masked, which would otherwise vouch for every edge walked."""
        return replace(self.both_ways, motifs=self.both_ways.motifs * self.layout.chords)

    def to_table(self) -> pa.Table:
        """Return `motif`, `dominance` and `pattern`: a k x k matrix of norm 1, row by row."""
        patterns = self.layout.matrices(self.dictionary.motifs * _scale(self.layout))
        return pa.table(
            {
                "motif": np.arange(1, self.rank + 1, dtype=np.int32),
                "dominance": self.dictionary.dominance,
                "pattern": [pattern.ravel() for pattern in patterns],
            }
        )

    @classmethod
    def from_table(cls, table: pa.Table, directed: bool) -> "Motifs":
        """Invert `to_table`."""
        patterns = pattern_matrices(table := table.sort_by("motif"))
        layout = Layout(patterns.shape[1], directed)
        motifs = patterns[:, *layout.entries] / _scale(layout)
        dominance = table["dominance"].to_numpy()
        return cls(layout, Dictionary(motifs, dominance, SPARSITY * _scale(layout)))


def pattern_matrices(table: pa.Table) -> np.ndarray:
    """Return a table's patterns as (rank, k, k) float32."""
    patterns = np.array(table["pattern"].to_pylist(), np.float32)
    k = round(patterns.shape[1] ** 0.5)
    return patterns.reshape(-1, k, k)


def _scale(layout: Layout) -> float:
    """An undirected entry stands for two, which shrinks a motif's entries and the penalty."""
    return 1.0 if layout.directed else 0.5**0.5


def fit_motifs(layout: Layout, rank: int, seed: int, packed: np.ndarray, device: str) -> Motifs:
    """Learn motifs from packed patches. Larger patches get more rounds."""
    dictionary = learn_dictionary(
        layout.unpack(packed),
        rank=rank,
        sparsity=SPARSITY * _scale(layout),
        n_rounds=10 * min(layout.k, 24),
        seed=seed,
        device=device,
    )
    return Motifs(layout, dictionary)
