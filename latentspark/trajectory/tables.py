"""The tables of cells, of the tree and of its branches."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from latentspark.trajectory.ordering import Ordering


class Placed(NamedTuple):
    """Each cell's distance from the root, its branch, and its first two coordinates."""

    times: np.ndarray
    branches: np.ndarray
    x: np.ndarray
    y: np.ndarray


def make_tables(ids: pa.Array, placed: Placed, ordering: Ordering) -> dict[str, pa.Table]:
    """Return all tables but `genes`. Pseudotime is counted from the earliest cell."""
    origin, tree = placed.times.min(), ordering.tree
    node_times = ordering.node_times - origin
    numbers = np.arange(1, len(ordering.segments) + 1, dtype=np.int32)
    lineages = [ordering.lineage(branch) for branch in numbers.tolist()]
    ends = [segment[-1] for segment in ordering.segments]
    times = placed.times - origin
    by_branch = [times[placed.branches == branch] for branch in numbers]
    sources, targets = ordering.directed_edges.T.astype(np.int32) + 1
    columns = {
        "cells": {
            "cell": ids,
            "pseudotime": times,
            "branch": placed.branches,
            "x": placed.x,
            "y": placed.y,
        },
        "tree_nodes": {
            "node": np.arange(1, len(tree.nodes) + 1, dtype=np.int32),
            "pseudotime": node_times,
            "branch": ordering.node_branches,
            "x": tree.nodes[:, 0],
            "y": tree.nodes[:, 1],
            "is_root": np.arange(len(tree.nodes)) == ordering.root,
        },
        "tree_edges": {
            "src": sources,
            "dst": targets,
            "length": tree.lengths,
            "branch": ordering.edge_branches,
        },
        "branches": {
            "branch": numbers,
            "parent": pa.array([[None, *lineage][-2] for lineage in lineages], pa.int32()),
            "lineage": pa.array(lineages, pa.list_(pa.int32())),
            "is_tip": tree.degrees[ends] == 1,
            "n_cells": list(map(len, by_branch)),
            "first_time": [some.min() if len(some) else None for some in by_branch],
            "last_time": [some.max() if len(some) else None for some in by_branch],
        },
    }
    return {name: pa.table(table) for name, table in columns.items()}
