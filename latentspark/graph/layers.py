"""Layers: a graph's edges of one type and direction, and the routes that meta-paths take."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from latentspark.errors import InputError
from latentspark.graph.adjacency import INWARD, OUTWARD, HalfEdges, run_starts, running_sums

ANY_TYPE = -1
UNTYPED = "edge"  # the type of every edge of a graph that has no types
BACKWARD = "~"
SIDE_MARKS = {"src": "<", "dst": ">"}  # put before the ids of a graph whose sides reuse them


class Layer(NamedTuple):
    """The edges of a type, given by its place among the graph's types, followed one way."""

    direction: Literal["out", "in", "both"] = "both"
    type: int = ANY_TYPE

    def key(self, array: str) -> str:
        """Name one of the layer's arrays in a shard."""
        return f"{self.direction}{self.type}_{array}"

    def reversed(self) -> "Layer":
        if self.direction == "both":
            return self
        return Layer("in" if self.direction == "out" else "out", self.type)


type Route = tuple[Layer, ...]
SKELETON = Layer()


def forward(directed: bool) -> Layer:
    """Return the layer of all edges, followed as they may be."""
    return Layer("out") if directed else SKELETON


def each_way(directed: bool) -> list[Layer]:
    """Return the layers that between them show each node all its edges."""
    return [Layer("out"), Layer("in")] if directed else [SKELETON]


def route_of(metapath: str, types: Sequence[str], directed: bool) -> Route:
    """Return the layers that a meta-path follows: out along each of its types, and then back."""
    out = []
    for name in [metapath] if metapath in types else map(str.strip, metapath.split(",")):
        is_backward = name not in types and name.startswith(BACKWARD)
        if (name := name[is_backward:]) not in types:
            known = f"Its types are: {', '.join(known[:60] for known in types[:30])}."
            if list(types) == [UNTYPED]:
                known = (
                    f"It has no column of types: name one with --type, or give --metapath "
                    f"{UNTYPED} to follow every edge."
                )
            raise InputError(
                f"--metapath {metapath}: the graph has no edges of type {name!r}. {known}"
            )
        layer = Layer(forward(directed).direction, types.index(name))
        out.append(layer.reversed() if is_backward else layer)
    return (*out, *(layer.reversed() for layer in reversed(out)))


def reduce_to_layers(
    layers: Sequence[Layer], edges: HalfEdges
) -> tuple[dict[str, np.ndarray], list[int]]:
    """Return a shard's part of each layer, and count each layer's slots.

    A layer has the arrays of Lists, and two with a value for each node: `strength`, the sum of
    its weights; and `roles`, which is OUTWARD if it is some edge's src, plus INWARD if a dst.
    """
    arrays: dict[str, np.ndarray] = {}
    for layer in layers:
        chosen = edges
        if layer.type != ANY_TYPE and "type" in edges.values:
            chosen = chosen.take(chosen.values["type"] == layer.type)
        if layer.direction != "both":
            chosen = chosen.take(chosen.outward == (layer.direction == "out"))
        arrays |= {layer.key(name): array for name, array in _merge(chosen).items()}
    return arrays, [len(arrays[layer.key("neighbors")]) for layer in layers]


def _merge(edges: HalfEdges) -> dict[str, np.ndarray]:
    """Make one slot of the edges between two nodes, or if there are times, of those at a time."""
    times = []
    if "order" in edges.values:
        edges = edges.take(np.lexsort((edges.values["order"], edges.node)))
        times = [edges.values["order"]]
    starts = run_starts(edges.node, edges.neighbor, *times)
    indptr = edges.bounds(starts)
    strength = np.diff(indptr).astype(np.float64)
    weights = cumulative = np.empty(0)
    if "weight" in edges.values:
        weights = np.add.reduceat(edges.values["weight"], starts)
        cumulative = running_sums(indptr, weights)
        strength[strength > 0] = cumulative[indptr[1:][strength > 0] - 1]
    roles = np.zeros(len(edges.nodes), np.uint8)
    roles[edges.node[edges.outward] - edges.nodes.start] = OUTWARD
    roles[edges.node[~edges.outward] - edges.nodes.start] |= INWARD
    return {
        "indptr": indptr,
        "neighbors": edges.neighbor[starts],
        "weights": weights,
        "cumulative": cumulative,
        "times": times[0][starts] if times else np.empty(0),
        "strength": strength,
        "roles": roles,
    }
