"""The steps of walks: plain, biased as in node2vec, or forward in time.

Each kernel fills a range of places in (n_walks, length) int32 `nodes`, and leaves -1 from a dead
end on. `keys` are the walks' streams of draws. Walks go in lock step, some hundreds at a time, so
that the processor overlaps one walker's cache misses with the next one's.
"""

import numpy as np

from latentspark.graph.adjacency import Lists, degree, find_slot
from latentspark.graph.draws import draw
from latentspark.graph.kernels import inner_kernel, kernel
from latentspark.graph.walks import slot_at

_ABREAST = 256
_FEWEST_TRIES = 8


@kernel
def plain_steps(graph: Lists, nodes: np.ndarray, keys: np.ndarray, first: int, end: int) -> None:
    """Step in proportion to the weights."""
    slots = np.empty(_ABREAST, np.int64)
    for base in range(0, len(nodes), _ABREAST):
        count = min(_ABREAST, len(nodes) - base)
        for place in range(first, end):
            for walk in range(count):
                here, slots[walk] = nodes[base + walk, place - 1], -1
                if here >= 0 and degree(graph, here):
                    slots[walk] = slot_at(graph, here, draw(keys[base + walk], place))
            for walk in range(count):
                if slots[walk] >= 0:
                    nodes[base + walk, place] = graph.neighbors[slots[walk]]


@kernel
def timed_steps(
    graph: Lists, nodes: np.ndarray, keys: np.ndarray, first: int, end: int, clocks: np.ndarray
) -> None:
    """Step among the edges that are later than each walk's clock, and move the clock on."""
    for walk in range(len(nodes)):
        for place in range(first, end):
            here = nodes[walk, place - 1]
            if here < 0:
                break
            low, high = graph.indptr[here], graph.indptr[here + 1]
            later = _first_above(graph.times, low, high, clocks[walk])
            if later == high:
                break
            fraction = draw(keys[walk], place)
            slot = later + int(fraction * (high - later))
            if len(graph.cumulative):
                past = graph.cumulative[later - 1] if later > low else 0.0
                target = past + fraction * (graph.cumulative[high - 1] - past)
                slot = _first_above(graph.cumulative, later, high - 1, target)
            nodes[walk, place], clocks[walk] = graph.neighbors[slot], graph.times[slot]


@inner_kernel
def _first_above(ascending: np.ndarray, low: int, high: int, value: float) -> int:
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] > value:
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def biased_steps(
    graph: Lists, nodes: np.ndarray, keys: np.ndarray, p: float, q: float, directed: bool
) -> None:
    """Fill the places from the third on, with a step's weight divided by p if it goes back, and by
    q if it goes to a node that the one before has no edge to.

    A plain step is proposed, and accepted in proportion to its bias. So there is no table for each
    edge, and a list is searched only when the outcome hangs on it.
    """
    ceiling, floor = max(1.0, 1 / q), min(1.0, 1 / q)
    waiting, doubtful = np.empty(_ABREAST, np.int64), np.empty(_ABREAST, np.int64)
    searches = np.empty((3, _ABREAST), np.uint64)
    for base in range(0, len(nodes), _ABREAST):
        for place in range(2, nodes.shape[1]):
            n_waiting = 0
            for walk in range(base, min(base + _ABREAST, len(nodes))):
                waiting[n_waiting], here = walk, nodes[walk, place - 1]
                n_waiting += here >= 0 and degree(graph, here) > 0
            attempt = 0
            while n_waiting:
                counter = (place << 34) + 2 * attempt
                n_refused = n_doubtful = 0
                for walk in waiting[:n_waiting]:
                    before, here = nodes[walk, place - 2], nodes[walk, place - 1]
                    fraction = draw(keys[walk], counter)
                    if attempt >= _FEWEST_TRIES and attempt >= degree(graph, here):
                        nodes[walk, place] = _exact_step(graph, before, here, p, q, fraction)
                        continue
                    # What a step back has above the ceiling is drawn apart, and never refused.
                    excess = 0.0
                    if 1 / p > ceiling:
                        excess = (1 / p - ceiling) * _share(graph, here, before, directed)
                    level = draw(keys[walk], counter + 1) * (ceiling + excess)
                    there = graph.neighbors[slot_at(graph, here, fraction)]
                    there = before if level >= ceiling else there
                    nodes[walk, place] = there
                    # Lists are filled with no branches, which could not be predicted.
                    waiting[n_refused] = doubtful[n_doubtful] = walk
                    n_refused += (there == before) & (level >= 1 / p) & (level < ceiling)
                    n_doubtful += (there != before) & (level >= floor)
                _search(graph, nodes, place, doubtful[:n_doubtful], directed, searches)
                for index in range(n_doubtful):
                    is_near = graph.neighbors[searches[0, index]] == searches[2, index]
                    waiting[n_refused] = doubtful[index]
                    n_refused += is_near == (q < 1)
                n_waiting, attempt = n_refused, attempt + 1


@inner_kernel
def _search(
    graph: Lists,
    nodes: np.ndarray,
    place: int,
    walks: np.ndarray,
    directed: bool,
    state: np.ndarray,
) -> None:
    """Look for an edge to each walk's node at `place`, from the node two places before.

    The binary searches go in lock step too. Each ends with a slot in state[0], which holds the
    node in state[2] if there is such an edge.
    """
    slots, sizes, wanted = state[0], state[1], state[2]
    largest = 0
    for index, walk in enumerate(walks):
        one, other = nodes[walk, place - 2], nodes[walk, place]
        swap = (other - one) * ((degree(graph, other) < degree(graph, one)) & (not directed))
        slots[index], sizes[index] = graph.indptr[one + swap], degree(graph, one + swap)
        wanted[index] = other - swap
        largest = max(largest, degree(graph, one + swap))
    while largest > 1:
        for index in range(len(walks)):
            half = sizes[index] >> np.uint64(1)
            is_beyond = np.uint64(graph.neighbors[slots[index] + half]) <= wanted[index]
            slots[index] += half * np.uint64(is_beyond)
            sizes[index] -= half
        largest -= largest >> 1


@inner_kernel
def _share(graph: Lists, node: int, neighbor: int, directed: bool) -> float:
    """Return the chance that a plain step from a node goes back to the one it came from."""
    if len(graph.weights) == 0 and not directed:
        return 1 / degree(graph, node)
    slot = find_slot(graph, node, neighbor)
    if slot < 0:
        return 0.0
    if len(graph.weights) == 0:
        return 1 / degree(graph, node)
    return graph.weights[slot] / graph.cumulative[graph.indptr[node + 1] - 1]


@inner_kernel
def _exact_step(graph: Lists, before: int, here: int, p: float, q: float, fraction: float) -> int:
    """Draw a step by reading the whole list, once the refusals have cost as much as that."""
    target = np.inf
    for _ in range(2):  # to add the weights up, and then to find the target among them
        total = 0.0
        for slot in range(graph.indptr[here], graph.indptr[here + 1]):
            there = graph.neighbors[slot]
            bias = (
                1 / p if there == before else 1 if find_slot(graph, before, there) >= 0 else 1 / q
            )
            total += bias * (graph.weights[slot] if len(graph.weights) else 1.0)
            if total > target:
                return there
        target = fraction * total
    return graph.neighbors[graph.indptr[here + 1] - 1]
