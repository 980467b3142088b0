"""The edge model: how much likelier a pair's features are under noise than among the edges.

If the edges are a mixture of true ones and a share p of noise, p times that ratio is the chance
that an edge is noise. So a classifier between the graph's own edges and made-up noise ranks the
edges without any labels, and the same ratio, inverted, ranks missing links.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.special import expit

from latentspark.engine.devices import one_torch_thread
from latentspark.graph.kernels import kernel
from latentspark.motifs.features import ALLOCATION, HEURISTICS, LARGER, SMALLER
from latentspark.motifs.noise import BLOCK_KINDS, N_DRAWS, N_PARTS, Kind

FEWEST_EXAMPLES = 200
_WIDTH = 48
_STEPS = 500
_BATCH = 512
# The data pin down the share of block noise only loosely.
_BLOCK_SHARES = {"webs": (0.004, 0.02), "cliques": (0.002, 0.005)}


@dataclass(frozen=True)
class Ratio:
    """A small network whose output is the log of a ratio of two densities."""

    center: np.ndarray
    spread: np.ndarray
    layers: list[tuple[np.ndarray, np.ndarray]]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        values = (_inputs(features) - self.center) / self.spread
        for weights, bias in self.layers[:-1]:
            values = _affine(values, weights, bias)
            values *= expit(values)
        return _affine(values, *self.layers[-1])[:, 0].astype(np.float64)


@kernel
def _affine(values: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Return values @ weights + bias, rounded alike whatever rows stand beside each."""
    result = np.empty((len(values), len(bias)), np.float32)
    for row in range(len(values)):
        for column in range(len(bias)):
            result[row, column] = bias[column]
        for inner in range(len(weights)):
            value = values[row, inner]
            for column in range(len(bias)):
                result[row, column] += value * weights[inner, column]
    return result


@dataclass(frozen=True)
class EdgeModel:
    """Scores pairs from their features.

    Attributes
    ----------
    missing
        Random and near pairs together, against the edges. Near pairs are there to resolve the
        likeliest links, which random pairs hardly ever resemble.
    mixture
        (a, b) such that the examples of `missing` are a + b * nearness times as dense as random
        pairs, which takes the near ones out again.
    blocks
        For each kind of block: its edges against the graph's, and its estimated share of them.
    random_share
        The estimated share of the edges that are random pairs.
    """

    missing: Ratio
    mixture: tuple[float, float]
    blocks: list[tuple[Ratio, float]]
    random_share: float = 1.0

    def link_score(self, features: np.ndarray) -> np.ndarray:
        """Return the log of how much more like an edge than like a random pair each pair is."""
        larger, smaller, allocation = features[:, [LARGER, SMALLER, ALLOCATION]].astype(float).T
        nearness = allocation * (1 / np.maximum(larger, 1) + 1 / np.maximum(smaller, 1))
        return np.log(self.mixture[0] + self.mixture[1] * nearness) - self.missing(features)

    def suspicion(self, features: np.ndarray) -> np.ndarray:
        """Return, as (n_edges, 2), each edge's anomaly and its score as part of a block.

        The anomaly is s / (1 + s), where s estimates the chance that the edge is noise.
        """
        log_chance = np.log(self.random_share) - self.link_score(features)
        in_block = np.full(len(features), -np.inf)
        for ratio, share in self.blocks:
            log_ratio = ratio(features)
            log_chance = np.logaddexp(log_chance, np.log(share) + _capped(log_ratio, 2))
            in_block = np.maximum(in_block, _capped(log_ratio, 6))
        return np.column_stack([expit(log_chance), in_block])


def _capped(values: np.ndarray, top: float) -> np.ndarray:
    """Bend values to stay under a limit, keeping their order."""
    return top - np.logaddexp(0, top - values)


def fit_edge_model(
    n_nodes: int, n_missing: int, seed: int, examples: Mapping[Kind, np.ndarray], device: str
) -> EdgeModel | None:
    """Fit the model, or return None if too few pairs are missing to compare the edges with."""
    edges, random, near = examples["edges"], examples["random"], examples["near"]
    if len(random) < FEWEST_EXAMPLES:
        return None
    # A walk of two steps joins a given pair with a chance of its nearness over n_nodes.
    n_all = len(random) + len(near)
    mixture = len(random) / n_all, N_PARTS * N_DRAWS / n_all * n_missing / n_nodes
    missing = fit_ratio(np.vstack([random, near]), edges, seed, device)
    blocks = []
    for kind in BLOCK_KINDS:
        if len(planted := examples[kind]):
            ratio = fit_ratio(planted, edges, seed, device, forgiving=True)
            share = np.clip(_share(ratio(edges), ratio(planted)), *_BLOCK_SHARES[kind])
            blocks.append((ratio, float(share)))
    model = EdgeModel(missing, mixture, blocks)
    return replace(model, random_share=_share(-model.link_score(edges), -model.link_score(random)))


def _share(of_edges: np.ndarray, of_noise: np.ndarray) -> float:
    """Estimate a kind of noise's share: true edges seldom look like its most typical fifth."""
    cut = np.quantile(of_noise, 0.8)
    return float(np.clip(np.mean(of_edges >= cut) / np.mean(of_noise >= cut), 0.001, 1))


def _inputs(features: np.ndarray) -> np.ndarray:
    """Return the logs of the features, and of the ratios among them that matter."""
    column = dict(zip(HEURISTICS, features.T, strict=False))
    common = column["common_neighbors"]
    larger, smaller = column["larger_degree"] - common, column["smaller_degree"] - common
    ratios = [
        (common, larger + smaller + common),
        (common, smaller + common),
        (column["common_cohesion"], common - 1),
        (10 * column["bridges"], larger * smaller),
        (column["bridge_ends"], smaller),
    ]
    floors = [*HEURISTICS.values(), *[0.3] * (features.shape[1] - len(HEURISTICS))]
    shares = [above / np.maximum(below, 1) + 0.01 for above, below in ratios]
    return np.log(np.column_stack([features + floors, *shares])).astype(np.float32)


@one_torch_thread()
def fit_ratio(
    above: np.ndarray, below: np.ndarray, seed: int, device: str, *, forgiving: bool = False
) -> Ratio:
    """Train a classifier on equal batches of two kinds, so that its logit is their log ratio.

    A forgiving one has a bounded loss on `below`. It would otherwise learn to recognize a large
    block that is really among the edges, and to call it ordinary. Its logits overshoot.
    """
    import torch
    from torch.nn.functional import silu, softplus

    inputs = _inputs(np.vstack([above, below]))
    center, spread = inputs.mean(axis=0), inputs.std(axis=0) + 0.01
    data = torch.as_tensor((inputs - center) / spread, device=device)
    random = np.random.default_rng(seed)
    low, high = np.repeat([[0, len(above)], [len(above), len(inputs)]], _BATCH, axis=0).T
    batches = torch.as_tensor(random.integers(low, high, (_STEPS, 2 * _BATCH)), device=device)
    signs = data.new_tensor([-1.0, 1.0]).repeat_interleave(_BATCH)
    layers = [
        tuple(
            data.new_tensor(random.uniform(-1, 1, shape) / n_in**0.5, requires_grad=True)
            for shape in ((n_in, n_out), n_out)
        )
        for n_in, n_out in pairwise([inputs.shape[1], _WIDTH, _WIDTH, 1])
    ]
    decay = 0.01 if forgiving else 2.0  # or a small graph's edges would be learned by heart
    parts = [part for layer in layers for part in layer]
    optimizer = torch.optim.AdamW(parts, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=_STEPS)
    for rows in batches:
        values = data[rows]
        for index, (weights, bias) in enumerate(layers):
            values = torch.addmm(bias, silu(values) if index else values, weights)
        optimizer.zero_grad()
        of_above, of_below = softplus(signs * values[:, 0]).split(_BATCH)
        (of_above + (1 - torch.exp(-of_below) if forgiving else of_below)).mean().backward()
        optimizer.step()
        schedule.step()
    arrays = [(w.detach().cpu().numpy(), b.detach().cpu().numpy()) for w, b in layers]
    return Ratio(center, spread, arrays)
