"""Skip-gram with negative sampling (Mikolov et al. 2013), on walks in memory.

All nodes in a window are scored against one center and the same five negatives. The step is then
two small matrix products, which run in vector registers.
"""

import numpy as np

from latentspark.graph.draws import draw
from latentspark.graph.kernels import inner_kernel, kernel
from latentspark.graph.lanes import LANES, load, prefetch, repeated, store, total

N_TARGETS = 6  # the center and its negatives
_STEEPEST = 8.0
_N_LEVELS = 1024
_MOST_MOVED = np.float32(0.25)  # the sum of the steps of one target, over a window
_SIGMOID = (1 / (1 + np.exp(-np.linspace(-_STEEPEST, _STEEPEST, _N_LEVELS + 1)))).astype(np.float32)


def noise_table(counts: np.ndarray) -> np.ndarray:
    """List nodes about as often as the 3/4 power of their counts, to draw negatives from."""
    size = max(2**16, 4 * len(counts))
    bounds = np.cumsum(counts**0.75)
    return np.searchsorted(bounds, (np.arange(size) + 0.5) / size * bounds[-1]).astype(np.int32)


@kernel
def train_walks(
    vectors: np.ndarray,
    contexts: np.ndarray,
    walks: np.ndarray,
    keys: np.ndarray,
    rates: np.ndarray,
    noise: np.ndarray,
    window: int,
) -> None:
    """Improve two (n_nodes, width) float32 models in place. The width is a multiple of LANES.

    `walks` is (n_walks, length) with -1 after a dead end, and each has a key and a learning rate.
    """
    targets = np.empty((walks.shape[1] + 1, N_TARGETS), np.int32)
    near = np.empty(2 * window, np.int32)
    steps = np.empty((2 * window, N_TARGETS), np.float32)
    for walk in range(len(walks)):
        nodes, key, length = walks[walk], keys[walk], 0
        while length < len(nodes) and nodes[length] >= 0:
            targets[length, 0] = nodes[length]
            for target in range(1, N_TARGETS):
                chance = draw(key, length * N_TARGETS + target)
                targets[length, target] = noise[int(chance * len(noise))]
            length += 1
        for place in range(length if length > 1 else 0):
            coming = min(place + 1, length - 1)
            for column in range(0, vectors.shape[1], LANES):
                prefetch(vectors, nodes[min(place + window, length - 1)], column)
                for target in range(N_TARGETS):
                    prefetch(contexts, targets[coming, target], column)
            radius = 1 + int(draw(key, place * N_TARGETS) * window)
            count = 0
            for other in range(max(place - radius, 0), min(place + radius + 1, length)):
                if other != place:
                    near[count] = nodes[other]
                    count += 1
            _score(vectors, contexts, near[:count], targets[place], steps)
            _to_steps(steps[:count], targets[place], rates[walk])
            _update(vectors, contexts, near[:count], targets[place], steps)


@inner_kernel
def _score(
    vectors: np.ndarray, contexts: np.ndarray, near: np.ndarray, to: np.ndarray, scores: np.ndarray
) -> None:
    """Set scores[i, k] = vectors[near[i]] · contexts[to[k]]."""
    a, b, c, d, e, f = to[0], to[1], to[2], to[3], to[4], to[5]
    for index in range(len(near)):
        node = near[index]
        sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = repeated(0)
        for column in range(0, vectors.shape[1], LANES):
            own = load(vectors, node, column)
            sum_a += own * load(contexts, a, column)
            sum_b += own * load(contexts, b, column)
            sum_c += own * load(contexts, c, column)
            sum_d += own * load(contexts, d, column)
            sum_e += own * load(contexts, e, column)
            sum_f += own * load(contexts, f, column)
        scores[index, 0], scores[index, 1] = total(sum_a), total(sum_b)
        scores[index, 2], scores[index, 3] = total(sum_c), total(sum_d)
        scores[index, 4], scores[index, 5] = total(sum_e), total(sum_f)


@inner_kernel
def _to_steps(scores: np.ndarray, to: np.ndarray, rate: float) -> None:
    """Turn scores into rate * (label - sigmoid). A target that repeats another takes no step.

    Beside a hub, the same node fills half the window and most of the negatives. All its steps
    would be taken at once, overshoot and diverge, so each target's total is bounded. As in
    gensim, a score beyond the table takes no step either, which ends any growth.
    """
    scale, middle = np.float32(_N_LEVELS / (2 * _STEEPEST)), np.float32(_N_LEVELS / 2 + 0.5)
    for target in range(N_TARGETS):
        label, is_new = np.float32(target == 0), True
        for earlier in range(target):
            is_new &= to[earlier] != to[target]
        size, moved = np.float32(rate * is_new), np.float32(0)
        for index in range(len(scores)):
            level = min(max(int(scores[index, target] * scale + middle), 0), _N_LEVELS)
            is_in_range = np.float32((level > 0) & (level < _N_LEVELS))
            scores[index, target] = size * is_in_range * (label - _SIGMOID[level])
            moved += abs(scores[index, target])
        for index in range(len(scores) if moved > _MOST_MOVED else 0):
            scores[index, target] *= _MOST_MOVED / moved


@inner_kernel
def _update(
    vectors: np.ndarray, contexts: np.ndarray, near: np.ndarray, to: np.ndarray, steps: np.ndarray
) -> None:
    """Add steps @ contexts[to] to vectors[near], and steps.T @ vectors[near] to contexts[to]."""
    a, b, c, d, e, f = to[0], to[1], to[2], to[3], to[4], to[5]
    for column in range(0, vectors.shape[1], LANES):
        old_a, old_b = load(contexts, a, column), load(contexts, b, column)
        old_c, old_d = load(contexts, c, column), load(contexts, d, column)
        old_e, old_f = load(contexts, e, column), load(contexts, f, column)
        sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = repeated(0)
        for index in range(len(near)):
            own = load(vectors, near[index], column)
            by_a, by_b = repeated(steps[index, 0]), repeated(steps[index, 1])
            by_c, by_d = repeated(steps[index, 2]), repeated(steps[index, 3])
            by_e, by_f = repeated(steps[index, 4]), repeated(steps[index, 5])
            sum_a += by_a * own
            sum_b += by_b * own
            sum_c += by_c * own
            sum_d += by_d * own
            sum_e += by_e * own
            sum_f += by_f * own
            own = own + by_a * old_a + by_b * old_b + by_c * old_c
            store(vectors, near[index], column, own + by_d * old_d + by_e * old_e + by_f * old_f)
        for node, change in (
            (a, sum_a),
            (b, sum_b),
            (c, sum_c),
            (d, sum_d),
            (e, sum_e),
            (f, sum_f),
        ):
            store(contexts, node, column, load(contexts, node, column) + change)
