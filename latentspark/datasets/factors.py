"""Matrices with planted dependencies: among hidden factors, or switching along a modulator."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class PlantedFactors:
    """Samples with their (n_samples,) groups, and the true loadings and precisions."""

    values: np.ndarray
    groups: np.ndarray
    loadings: np.ndarray
    precisions: np.ndarray


def sparse_precision(size: int, random: np.random.Generator) -> np.ndarray:
    """Return a unit diagonal with `size` edges of 0.25 to 0.45, shrunk to be well conditioned."""
    edges = np.zeros((size, size))
    pairs = random.permutation(np.transpose(np.triu_indices(size, 1)))[:size]
    edges[*pairs.T] = random.uniform(0.25, 0.45, len(pairs)) * random.choice([-1, 1], len(pairs))
    edges += edges.T
    return np.eye(size) + edges * min(1, -0.8 / np.linalg.eigvalsh(edges)[0])


def make_factors(
    n_groups: int = 7,
    n_samples: int = 500,
    n_variables: int = 2000,
    rank: int = 10,
    *,
    noise: float = 0.1,
    seed: int = 0,
) -> PlantedFactors:
    """Draw groups of `n_samples` each. Every group has its own network and factor variances."""
    random = np.random.default_rng(seed)
    loadings = np.linalg.qr(random.normal(size=(n_variables, rank)))[0]
    parts, precisions = [], []
    for _ in range(n_groups):
        scales = np.exp(random.uniform(-0.35, 0.35, rank))
        precisions.append(sparse_precision(rank, random) / np.outer(scales, scales))
        root = np.linalg.cholesky(np.linalg.inv(precisions[-1]))
        rest = noise * random.normal(size=(n_samples, n_variables))
        scores = random.normal(size=(n_samples, rank)) @ root.T
        parts.append(rest + (scores - rest @ loadings) @ loadings.T)
    groups = np.repeat(np.arange(n_groups), n_samples)
    return PlantedFactors(np.vstack(parts), groups, loadings, np.array(precisions))


def make_switches(
    n_samples: int = 600, n_regulators: int = 20, *, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return regulators and then as many targets, and a modulator from 0 to 1.

    Target i follows regulator i: where the modulator is high if i is even, and low if it is odd.
    All variables also drift with the modulator, which is no edge.
    """
    random = np.random.default_rng(seed)
    modulator = random.random(n_samples)
    regulators, noise = random.normal(size=(2, n_samples, n_regulators))
    is_on = (modulator[:, None] > 0.5) == (np.arange(n_regulators) % 2 == 0)
    values = np.hstack([regulators, is_on * regulators + 0.5 * noise])
    return values + 3 * modulator[:, None], modulator
