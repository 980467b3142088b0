"""Numbered walks on a sharded graph. A walk depends on its number and the seed, and no more."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latentspark.engine.graphs import Edges, LayeredGraph, build_layers
from latentspark.engine.passes import Engine
from latentspark.graph.draws import stream_keys
from latentspark.graph.layers import Layer, Route, forward
from latentspark.walks.options import WalkOptions
from latentspark.walks.steps import biased_steps, plain_steps, timed_steps


@dataclass(frozen=True)
class Walker:
    """Takes walks. Number w starts at node w % n_nodes, and goes round and round one route."""

    graph: LayeredGraph
    routes: list[Route]
    length: int
    seed: int
    p: float = 1.0
    q: float = 1.0
    timed: bool = False

    def take(self, numbers: np.ndarray) -> np.ndarray:
        """Return the (n_walks, length) int32 nodes of some walks, with -1 after a dead end."""
        rounds, starts = np.divmod(numbers, self.graph.n_nodes)
        keys = stream_keys(self.seed, numbers)
        if len(self.routes[0]) == 1:
            return self.follow(self.routes[0], starts, keys)
        nodes = np.empty((len(numbers), self.length), np.int32)
        choices = self._choose_routes(starts, rounds)
        for index, phase in np.unique(choices, axis=0).tolist():
            chosen = (choices == (index, phase)).all(axis=1)
            route = self.routes[index][phase:] + self.routes[index][:phase]
            nodes[chosen] = self.follow(route, starts[chosen], keys[chosen])
        return nodes

    def follow(self, route: Sequence[Layer], starts: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Return the walks along a route from given starts, with given streams of draws."""
        nodes = np.full((len(starts), self.length), -1, np.int32)
        nodes[:, 0] = starts
        layers = [self.graph.lists(layer, "weights", "cumulative", "times") for layer in route]
        if (self.p, self.q) != (1, 1):
            plain_steps(layers[0], nodes, keys, 1, 2)
            biased_steps(layers[0], nodes, keys, self.p, self.q, route[0].direction != "both")
            return nodes
        clocks = np.full(len(starts), -np.inf)
        n_steps = self.length - 1 if len(route) == 1 else 1
        for place in range(1, self.length, n_steps):
            lists = layers[(place - 1) % len(layers)]
            if self.timed:
                timed_steps(lists, nodes, keys, place, place + n_steps, clocks)
            else:
                plain_steps(lists, nodes, keys, place, place + n_steps)
        return nodes

    def _choose_routes(self, starts: np.ndarray, rounds: np.ndarray) -> np.ndarray:
        """Return each walk's route, and its first step there, as (n_walks, 2).

        A node takes by turns the routes that it lies on, from the first step that it can take and
        could have arrived at. One between two types comes first: undirected, only that tells a
        paper from its author.
        """
        phases = np.empty((len(starts), len(self.routes)), np.int64)
        for index, route in enumerate(self.routes):
            bounds = (self.graph.array(layer, "indptr") for layer in route)
            can_step = np.column_stack([indptr[starts + 1] > indptr[starts] for indptr in bounds])
            # A route comes back the way that it went, so step -i undoes step i - 1.
            undoing = -np.arange(len(route))
            joins_two = np.array([layer != route[-step] for step, layer in enumerate(route)])
            fits = can_step * (1 + can_step[:, undoing] * (1 + joins_two))
            phases[:, index] = np.where(can_step.any(axis=1), fits.argmax(axis=1), -1)
        n_open = np.cumsum(phases >= 0, axis=1)
        chosen = (n_open > (rounds % np.maximum(n_open[:, -1], 1))[:, None]).argmax(axis=1)
        return np.column_stack([chosen, np.maximum(phases[np.arange(len(starts)), chosen], 0)])


def make_walker(engine: Engine, edges: Edges, options: WalkOptions) -> Walker:
    """Build the layers that the options call for, and the walker on them."""
    named = edges.routes(options.metapath, options.directed)
    routes = list(named.values()) or [(forward(options.directed),)]
    graph = build_layers(engine, edges, routes, named)
    timed = options.time is not None
    return Walker(graph, routes, options.length, options.seed, options.p, options.q, timed)
