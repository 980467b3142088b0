"""The small network that reads a graph's core."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

Layers = Sequence[tuple[Any, ...]]  # weights and biases: arrays, or tensors with a model axis first

_N_STOPS = 6


def random_layers(sizes: Sequence[int], random: np.random.Generator) -> Layers:
    """Draw He's weights. The first biases are spread out, so that the first kinks are too."""
    return [
        (
            random.normal(0, (2 / n_in) ** 0.5, (n_in, n_out)) * (0.1 if n_out == sizes[-1] else 1),
            random.normal(0, 0.5 * (place == 0), (1, n_out)),
        )
        for place, (n_in, n_out) in enumerate(pairwise(sizes))
    ]


def outputs_of(layers: Layers, values: Any) -> Any:
    for place, (weights, bias) in enumerate(layers):
        values = (values.clip(min=0) if place else values) @ weights + bias
    return values


def with_input(layers: Layers, shift: np.ndarray | float, scale: np.ndarray | float) -> Layers:
    """Return layers that do to values what these do to (values - shift) * scale."""
    (weights, bias), *rest = layers
    weights = weights * np.reshape(scale, (-1, 1))
    return [(weights, bias - np.broadcast_to(shift, len(weights)) @ weights), *rest]


def gradients(layers: Layers, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Return how each row's prediction follows its values, on average on the way from `usual`.

    For classes, that is the predicted one's logit less the mean of the others'.
    """
    outputs = outputs_of(layers, values)
    n_outputs, wanted = outputs.shape[1], np.ones_like(outputs)
    if n_outputs > 1:
        wanted = (n_outputs * np.eye(n_outputs)[outputs.argmax(axis=1)] - 1) / (n_outputs - 1)
    start, end = (outputs_of(layers[:1], one) for one in (usual, values))
    total = np.zeros_like(end)
    for share in (np.arange(_N_STOPS) + 0.5) / _N_STOPS:
        inner, slopes = start + share * (end - start), wanted
        for depth in range(len(layers) - 1, 0, -1):
            before = outputs_of(layers[1:depth], inner.clip(min=0)) if depth > 1 else inner
            slopes = slopes @ layers[depth][0].T * (before > 0)
        total += slopes
    return total @ layers[0][0].T / _N_STOPS
