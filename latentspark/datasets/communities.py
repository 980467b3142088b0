"""A social network: tight circles of friends, within looser communities."""

import numpy as np


def make_communities(n_nodes: int = 1000, *, seed: int = 0) -> np.ndarray:
    """Return (n_edges, 2) distinct undirected edges, about 13 for each node.

    Circles have 5 to 40 members and communities 200. Some nodes are far more sociable than others.
    """
    random = np.random.default_rng(seed)
    bounds = np.minimum(np.r_[0, np.cumsum(random.integers(5, 41, n_nodes))], n_nodes)
    src = np.repeat(np.arange(n_nodes), random.poisson(21 * random.lognormal(-0.18, 0.6, n_nodes)))
    circle = np.searchsorted(bounds, src, side="right")
    in_circle = random.integers(bounds[circle - 1], bounds[circle])
    in_community = (src // 200 * 200 + random.integers(200, size=len(src))) % n_nodes
    anywhere = random.choice(src, len(src))
    dst = np.choose(
        random.choice(3, len(src), p=[0.75, 0.23, 0.02]), [in_circle, in_community, anywhere]
    )
    return np.unique(np.sort(np.column_stack([src, dst])[src != dst], axis=1), axis=0)
