"""DeepTensor's decomposition: each graph gets the factors that bring its core nearest a target.

A graph is X[i, j, kind of i, kind of j, layer]. Its own factor C, of (n_nodes, rank), serves both
node modes, and takes steps towards the maximum of <V, core> + <S, C> over orthonormal C. The target
V is learned. So is the anchor S, a small network of what describes each node, and the start.
Nothing here sees a node's number.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from latentspark.engine.workspace import Arrays
from latentspark.graph.adjacency import offsets, slot_owners, take_lists

_TILE = 16  # each graph's nodes are padded to whole tiles, so that sums over them are products
_N_SWEEPS = 2
_N_ROOT_STEPS = 6


class Graphs(NamedTuple):
    """A batch. Edges are listed once; `kinds` is -1 for none, and -2 for padding."""

    sizes: Tensor
    tile_owners: Tensor
    kinds: Tensor
    descriptors: Tensor
    first: Tensor
    second: Tensor
    layer: Tensor
    weight: Tensor


def gather(pieces: Iterable[tuple[Arrays, np.ndarray]], device: str) -> Graphs:
    """Put some rows of some blocks end to end."""
    parts: list[list[np.ndarray]] = []
    for block, rows in pieces:
        (node_bounds, nodes), (bounds, edges) = (
            take_lists(block[name], rows) for name in ("node_indptr", "indptr")
        )
        of_nodes = [block[name][nodes] for name in ("kinds", "descriptors")]
        of_edges = [block[name][edges] for name in ("first", "second", "layer", "weight")]
        parts.append([np.diff(node_bounds), np.diff(bounds), *of_nodes, *of_edges])
    sizes, n_edges, kinds, descriptors, first, second, layer, weight = map(
        np.concatenate, zip(*parts, strict=True)
    )
    tiles = offsets(-(-sizes // _TILE))
    places = np.arange(len(kinds)) + np.repeat(_TILE * tiles[:-1] - offsets(sizes)[:-1], sizes)
    padded_kinds = np.full(_TILE * tiles[-1], -2)
    padded = np.zeros((len(padded_kinds), descriptors.shape[1]), np.float32)
    padded_kinds[places], padded[places] = kinds, descriptors
    shifts = np.repeat(_TILE * tiles[:-1], n_edges)
    arrays = (sizes.astype(np.float32), slot_owners(tiles), padded_kinds, padded)
    ends = (first + shifts, second + shifts, layer.astype(np.int64), weight)
    return Graphs(*(torch.as_tensor(array, device=device) for array in (*arrays, *ends)))


def _products(graphs: Graphs, left: Tensor, right: Tensor) -> Tensor:
    """Return each graph's L' R, from the rows of its nodes."""
    tiles = left.unflatten(0, (-1, _TILE)).mT @ right.unflatten(0, (-1, _TILE))
    return tiles.new_zeros(len(graphs.sizes), *tiles.shape[1:]).index_add(
        0, graphs.tile_owners, tiles
    )


def _polar(graphs: Graphs, rows: Tensor) -> Tensor:
    """Orthonormalize each graph's rows, to a mean square of 1 in each column.

    Newton and Schulz's steps with a ridge keep the gradient finite where a small or regular graph
    lacks rank, and leave a column that says nothing near zero.
    """
    gram = _products(graphs, rows, rows) / graphs.sizes.clamp(min=1)[:, None, None]
    trace = gram.diagonal(dim1=1, dim2=2).sum(1)[:, None, None] + 1e-6
    identity = torch.eye(rows.shape[1], device=rows.device).expand_as(gram)
    square, root = gram / trace + 0.02 * identity, identity
    for _ in range(_N_ROOT_STEPS):
        step = torch.baddbmm(identity, root, square, beta=1.5, alpha=-0.5)
        square, root = square @ step, step @ root
    return (rows.unflatten(0, (-1, _TILE)) @ (root * trace.rsqrt())[graphs.tile_owners]).flatten(
        0, 1
    )


def _spread(graphs: Graphs, mixes: Tensor, rows: Tensor) -> Tensor:
    """Return (n_nodes, n_mixed, width) sums over neighbors, given (2 n_edges, n_mixed) weights."""
    near, far = torch.cat([graphs.first, graphs.second]), torch.cat([graphs.second, graphs.first])
    messages = (mixes[:, :, None] * rows.index_select(0, far)[:, None]).flatten(1)
    sums = messages.new_zeros(len(rows), messages.shape[1]).index_add(0, near, messages)
    return sums.unflatten(1, (mixes.shape[1], rows.shape[1]))


def edge_mixes(weights: Mapping[str, Tensor], graphs: Graphs) -> Tensor:
    """Return the edges' weights on the layers' factors: from the first end, then the second."""
    return (weights["layers"][:, graphs.layer] * graphs.weight[:, None]).flatten(0, 1)


def align(weights: Mapping[str, Tensor], graphs: Graphs) -> Tensor:
    """Return each node's row of its graph's factors, for the node and kind modes together."""
    is_node = (graphs.kinds > -2)[:, None]
    kinds = weights["kinds"].index_select(0, graphs.kinds % len(weights["kinds"])) * is_node
    mixes = edge_mixes(weights, graphs)
    around = _spread(graphs, mixes, kinds).flatten(1)
    facts = torch.cat(
        [(graphs.descriptors - weights["usual"]) / weights["spread"], kinds, around.asinh()], 1
    )
    bends = torch.addmm(weights["bend_bias"], facts, weights["bend"]).relu()
    anchor = (
        torch.addmm(weights["anchor_bias"], torch.cat([facts, bends], 1), weights["anchor"])
        * is_node
    )
    factors, scale = _polar(graphs, anchor), weights["target"].shape[0] ** -0.5
    for _ in range(_N_SWEEPS):
        rows = (kinds[:, :, None] * factors[:, None]).flatten(1)
        pulls = (_spread(graphs, mixes, rows).flatten(1) @ weights["target"]).view(
            *kinds.shape, factors.shape[1]
        )
        factors = _polar(graphs, anchor + 0.3 * scale * (kinds[:, :, None] * pulls).sum(1))
    return (kinds[:, :, None] * factors[:, None]).flatten(1)


def cores(graphs: Graphs, rows: Tensor, mixes: Tensor, own: Tensor | None = None) -> Tensor:
    """Return the flattened, compressed cores: of the edges, and of the nodes by themselves."""
    alone = rows if own is None else rows * own[:, None]
    right = torch.cat([alone, _spread(graphs, mixes, rows).flatten(1)], 1)
    return (_products(graphs, rows, right).flatten(1) / 10).asinh()
