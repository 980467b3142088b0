"""Graphs with planted classes, at any size."""

from typing import NamedTuple

import numpy as np


class Planted(NamedTuple):
    """(n_edges,) ends, which may repeat or be equal; (n_nodes,) classes; and features."""

    src: np.ndarray
    dst: np.ndarray
    classes: np.ndarray
    features: np.ndarray


def make_planted_graph(
    n_nodes: int,
    n_edges: int,
    *,
    shares: tuple[float, ...] = (0.25, 0.25, 0.25, 0.25),
    within: float = 0.8,
    exponent: float | None = None,
    n_features: int = 16,
    seed: int = 0,
) -> Planted:
    """Return a graph whose classes have the given shares of the nodes.

    An edge stays inside its class with the chance `within`, and otherwise ends anywhere. With an
    `exponent` above 2, the degrees follow that power law. The features are mostly noise, so a
    node's own say little about its class.
    """
    random = np.random.default_rng(seed)
    classes = random.choice(len(shares), n_nodes, p=shares)
    pull = random.permutation(n_nodes) + 1.0
    pull **= -1 / (exponent - 1) if exponent else 0
    by_class = np.argsort(classes, kind="stable")
    bounds = np.r_[0, np.cumsum(pull[by_class])]
    starts = bounds[np.searchsorted(classes[by_class], np.arange(len(shares) + 1))]

    def draw(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return by_class[np.searchsorted(bounds, random.uniform(low, high), side="right") - 1]

    src = draw(np.zeros(n_edges), np.full(n_edges, bounds[-1]))
    stays = random.random(n_edges) < within
    dst = draw(starts[classes[src]] * stays, np.where(stays, starts[classes[src] + 1], bounds[-1]))
    centers = random.standard_normal((len(shares), n_features)) / max(n_features, 1) ** 0.5
    features = random.standard_normal((n_nodes, n_features), np.float32)
    features += centers.astype(np.float32)[classes]
    return Planted(src, dst, classes, features)
