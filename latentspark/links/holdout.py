"""A graph's shards twice over: whole, and without the edges that are held out for the test."""

from typing import NamedTuple

import numpy as np

from latentspark.graph.adjacency import INWARD, OUTWARD, HalfEdges, merge_pairs, offsets
from latentspark.graph.draws import stream_keys

WHOLE, KEPT = "", "kept_"


class Tally(NamedTuple):
    """A shard's edges, its (n, 2) held-out ones, and its nodes that are both a src and a dst."""

    n_edges: int
    held: np.ndarray
    n_on_both_sides: int


def reduce_with_holdout(
    directed: bool, share: float, seed: int, edges: HalfEdges
) -> tuple[dict[str, np.ndarray], Tally]:
    """Return each graph's Adjacency with its (n_nodes, 2) `sent_received` counts of edges."""
    starts, whole = merge_pairs(edges)
    node, neighbor = edges.node[starts].astype(np.int64), whole["neighbors"].astype(np.int64)

    def is_held(src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        return stream_keys(seed, src << 32 | dst) < np.uint64(share * 2.0**64)

    if directed:
        taken = is_held(node, neighbor) * OUTWARD + is_held(neighbor, node) * INWARD
        is_listed = whole["arcs"] & OUTWARD > 0
    else:
        taken = is_held(np.minimum(node, neighbor), np.maximum(node, neighbor)) * (OUTWARD | INWARD)
        is_listed = (whole["arcs"] == OUTWARD) | (whole["arcs"] != INWARD) & (node < neighbor)
    arrays = {}
    for prefix, arcs in ((WHOLE, whole["arcs"]), (KEPT, whole["arcs"] & ~taken.astype(np.uint8))):
        sent, received, listed = (
            np.bincount(node[arcs & bits > 0] - edges.nodes.start, minlength=len(edges.nodes))
            for bits in (OUTWARD, INWARD, OUTWARD | INWARD)
        )
        arrays[f"{prefix}indptr"] = offsets(listed)
        arrays[f"{prefix}neighbors"] = whole["neighbors"][arcs > 0]
        arrays[f"{prefix}arcs"] = arcs[arcs > 0]
        arrays[f"{prefix}sent_received"] = np.column_stack([sent, received])
    held = np.column_stack([node, neighbor])[is_listed & (taken & OUTWARD > 0)]
    n_on_both_sides = np.count_nonzero(arrays["sent_received"].min(axis=1))
    return arrays, Tally(int(is_listed.sum()), held, int(n_on_both_sides))
