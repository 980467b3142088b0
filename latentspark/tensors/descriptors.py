"""What can be said of a node with no regard to its number: its kind, degree and cycles."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from latentspark.engine.collection import GraphBlock
from latentspark.engine.workspace import Workspace
from latentspark.graph.adjacency import adjacency_of, offsets, slot_owners
from latentspark.graph.kernels import kernel

LONGEST_CYCLE = 6
DESCRIPTORS = ["degree", "neighbors' degree", "their neighbors' degree"]
DESCRIPTORS += [f"cycles of {length}" for length in range(3, LONGEST_CYCLE + 1)]
# Cycles of a length are counted where the walks that might close them are no more than this.
_MOST_WALKS = (200_000, 8000, 8000, 8000)


def describe_nodes(work: Workspace, kind_of_node: np.ndarray, block: GraphBlock) -> GraphBlock:
    """Add each graph's own nodes to a block.

    `node_indptr` bounds them, they have `kinds` and `descriptors`, and an edge's ends are
    `first` and `second` among its graph's.
    """
    arrays, n_ids = block.open(work), len(kind_of_node)
    owners, n_edges = slot_owners(arrays["indptr"]), block.n_stored
    keys = [owners * n_ids + arrays[end] for end in ("src", "dst")]
    keys.append(slot_owners(arrays["listed_indptr"]) * n_ids + arrays["listed"])
    nodes, places = np.unique(np.concatenate(keys), return_inverse=True)
    first, second, listed = np.split(places, [n_edges, 2 * n_edges])
    kinds = kind_of_node[nodes % n_ids]
    np.maximum.at(kinds, listed, arrays["listed_kinds"])
    bounds = offsets(np.bincount(nodes // n_ids, minlength=block.shape[0]))
    more = {
        "node_indptr": bounds,
        "kinds": kinds,
        "descriptors": _descriptors(first, second, len(nodes)),
        "first": (first - bounds[owners]).astype(np.int32),
        "second": (second - bounds[owners]).astype(np.int32),
    }
    files = {name: work.save_array(array) for name, array in more.items()}
    return replace(block, files=block.files | files)


def _descriptors(first: np.ndarray, second: np.ndarray, n_nodes: int) -> np.ndarray:
    indptr, neighbors, *_ = adjacency_of(first, second, n_nodes)
    graph = sparse.csr_array((np.ones(len(neighbors)), neighbors, indptr), (n_nodes, n_nodes))
    walks = degrees = np.diff(indptr).astype(float)
    columns = [np.log1p(degrees)]
    for _ in range(2):
        columns.append(graph @ columns[-1] / np.maximum(degrees, 1))
    longest = np.full(n_nodes, 2)
    for length, most in enumerate(_MOST_WALKS, 3):
        walks = graph @ walks
        longest += (longest == length - 1) & (walks <= most)
    return np.column_stack([*columns, np.log1p(count_cycles(indptr, neighbors, longest))]).astype(
        np.float32
    )


@kernel
def count_cycles(indptr: np.ndarray, neighbors: np.ndarray, longest: np.ndarray) -> np.ndarray:
    """Count the simple cycles through each node, by length from 3 up to that node's `longest`."""
    counts = np.zeros((len(longest), LONGEST_CYCLE - 2))
    is_on_path, closes = np.zeros(len(longest), np.bool_), np.zeros(len(longest), np.bool_)
    path, slots = np.empty(LONGEST_CYCLE, np.int64), np.empty(LONGEST_CYCLE, np.int64)
    for node in range(len(longest)):
        for slot in range(indptr[node], indptr[node + 1]):
            closes[neighbors[slot]] = True
        depth, path[0], slots[0], is_on_path[node] = 0, node, indptr[node], True
        while depth >= 0:
            if slots[depth] == indptr[path[depth] + 1]:
                is_on_path[path[depth]] = False
                depth -= 1
                continue
            other = neighbors[slots[depth]]
            slots[depth] += 1
            if not is_on_path[other]:
                if depth and closes[other]:
                    counts[node, depth - 1] += 0.5  # it is met in both directions
                if depth + 2 < longest[node]:
                    depth += 1
                    path[depth], slots[depth], is_on_path[other] = other, indptr[other], True
        for slot in range(indptr[node], indptr[node + 1]):
            closes[neighbors[slot]] = False
    return counts
