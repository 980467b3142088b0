"""Which edges are more than chance, and which of them differ between groups."""

from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from scipy.special import ndtr

from latentspark.factors.stability import resampling_weights
from latentspark.matrices.sets import q_values
from latentspark.networks.glasso import partial_correlations

EDGE_Q = 0.05
CHANGE_Q = 0.1
MOST_COMPARED = 30  # with more groups than this, each is compared with the next alone
_N_RESAMPLES = 200


@dataclass(frozen=True)
class Evidence:
    """Tests of the pairs of factors a < b, in the order of `np.triu_indices`.

    Attributes
    ----------
    signs, q_values : (n_groups, n_pairs)
        The sign of each edge's partial correlation, or 0 where there is no edge; and its q-value.
    compared : (n_comparisons, 2)
        Pairs of groups.
    change_q_values : (n_comparisons, n_pairs)
        Meaningful where the two groups' signs differ.
    n_differences
        The pairs of groups and factors whose partial correlations differ, in sign or only in size.
    """

    signs: np.ndarray
    q_values: np.ndarray
    compared: np.ndarray
    change_q_values: np.ndarray
    n_differences: int


def weigh_evidence(scores: list[np.ndarray], sparse: np.ndarray, seed: int) -> Evidence:
    """Test each group's (n, k) scores, given the (n_groups, k, k) sparse partial correlations."""
    random = np.random.default_rng(seed)
    estimates, errors = map(
        np.array, zip(*(_bootstrap(one, random) for one in scores), strict=True)
    )
    p_values = 2 * ndtr(-np.abs(estimates) / errors)
    edge_q = q_values(p_values)
    signs = np.sign(sparse[:, *np.triu_indices(sparse.shape[1], 1)]).astype(int)
    signs *= (edge_q < EDGE_Q) & (signs == np.sign(estimates))

    groups = range(len(scores))
    pairs = combinations(groups, 2) if len(groups) <= MOST_COMPARED else pairwise(groups)
    compared = np.array(list(pairs), int).reshape(-1, 2)
    first, second = compared.T
    gaps = np.abs(estimates[first] - estimates[second]) / np.hypot(errors[first], errors[second])
    differences = 2 * ndtr(-gaps)
    # A change claims both that the groups differ and that each edge is there, so it is as
    # doubtful as the most doubtful of those. One odd group is in many of the comparisons.
    claims = np.where(signs != 0, p_values, 0)
    changes = np.maximum.reduce([differences, claims[first], claims[second]])
    change_q = q_values(np.where(signs[first] != signs[second], changes, 1), dependent=True)
    return Evidence(
        signs, edge_q, compared, change_q, int(np.sum(q_values(differences, dependent=True) < 0.01))
    )


def _bootstrap(scores: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the Fisher transforms of the partial correlations, and their standard errors.

    Heavy tails widen the bootstrap's error. It is never taken to be less than normal data's.
    """
    (n_samples, rank), upper = scores.shape, np.triu_indices(scores.shape[1], 1)
    scores = scores - scores.mean(axis=0)
    squares = [scores.T @ scores]
    for _ in range(_N_RESAMPLES):
        weights = resampling_weights(random, n_samples)
        weighted = (scores - weights @ scores / weights.sum()) * np.sqrt(weights[:, None])
        squares.append(weighted.T @ weighted)
    correlations = partial_correlations(np.linalg.inv(squares))[:, *upper]
    transforms = np.arctanh(correlations.clip(-1 + 1e-12, 1 - 1e-12))
    return transforms[0], np.maximum(transforms[1:].std(axis=0), (n_samples - rank - 1) ** -0.5)
