"""How much work each edge gets. A large graph gets less, or it would take hours on a few cores."""

from typing import NamedTuple

MOST_FULL_EDGES = 4_000_000
_FEWEST_SAMPLES = 100_000


class Effort(NamedTuple):
    """The sizes of the samples that describe a pair or a node.

    Attributes
    ----------
    pair_walks, node_walks
        Walks through each pair, by which the motifs describe it, and from each node.
    most_read
        Of a node's neighbors. A longer list is sampled at even steps.
    most_followed
        Of those of a pair's smaller end, whose own neighbors are read in turn.
    edges_a_sample
        Edges for each walk of the reconstruction.
    most_proposals
        Of the links proposed, beyond a few for each that is wanted, which the model scores; or 0.
    """

    pair_walks: int
    node_walks: int
    most_read: int
    most_followed: int
    edges_a_sample: int
    most_proposals: int

    def n_samples(self, n_edges: int) -> int:
        return max(n_edges // self.edges_a_sample, min(n_edges, MOST_FULL_EDGES), _FEWEST_SAMPLES)


FULL = Effort(4, 8, 256, 48, 1, 0)
LIGHT = Effort(0, 4, 48, 12, 5, 1_000_000)


def choose_effort(name: str, n_edges: int) -> Effort:
    return FULL if name == "full" or (name == "auto" and n_edges <= MOST_FULL_EDGES) else LIGHT
