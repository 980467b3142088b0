"""The shapes of planted rings."""

from itertools import pairwise, product

import numpy as np

TYPOLOGIES = (
    "fan-out",
    "fan-in",
    "cycle",
    "chain",
    "scatter-gather",
    "gather-scatter",
    "bipartite",
    "stack",
)


def ring_links(typology: str, random: np.random.Generator) -> np.ndarray:
    """Draw a ring as (n_links, 2) payers and payees, numbered from 0 and in time order."""
    many, few, some = (int(random.integers(*limits)) for limits in ((7, 14), (3, 6), (3, 6)))
    widths = {
        "fan-out": [1, many],
        "fan-in": [many, 1],
        "cycle": [1] * (many - 1),
        "chain": [1] * many,
        "scatter-gather": [1, many - 2, 1],
        "gather-scatter": [few + 2, 1, some + 2],
        "bipartite": [few, some],
        "stack": [few, 3, some],
    }[typology]
    layers = [range(*bounds) for bounds in pairwise(np.cumsum([0, *widths]))]
    if typology == "cycle":
        layers.append(layers[0])
    return np.concatenate([random.permutation(list(product(*step))) for step in pairwise(layers)])
