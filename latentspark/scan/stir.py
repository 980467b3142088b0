"""Bursts: how close a link falls to the times when its accounts took up established partners.

Where accounts come and go, or deal in sprees, ordinary links crowd around those times and a
ring's do not. Elsewhere they fall no closer than chance would put them, and this weighs nothing.
"""

from typing import NamedTuple

import numpy as np

from latentspark.graph.kernels import inner_kernel, kernel

# An end's level is how many of these shares of the window the nearest such time is away. The
# last level is for an account with no established partner. A link's `stir` holds both ends'.
_STEPS = np.array([1 / 720, 1 / 30, 1 / 5, 1, 4])
N_LEVELS = len(_STEPS) + 2


class Starts(NamedTuple):
    """The times at which each account's established pairs began, ascending."""

    start_indptr: np.ndarray
    starts: np.ndarray


@inner_kernel
def _level(starts: Starts, account: int, time: int, window: int) -> int:
    first, end = starts.start_indptr[account], starts.start_indptr[account + 1]
    if first == end:
        return N_LEVELS - 1
    low, high = first, end - 1
    while low < high:
        middle = (low + high) >> 1
        if starts.starts[middle] < time:
            low = middle + 1
        else:
            high = middle
    gap = min(abs(starts.starts[low] - time), abs(starts.starts[max(low - 1, first)] - time))
    level = 0
    while level < len(_STEPS) and gap > _STEPS[level] * window:
        level += 1
    return level


@kernel
def stirs(starts: Starts, links: np.ndarray, times: np.ndarray, window: int) -> np.ndarray:
    """Return the stir that each link has at its entry in `times`."""
    found = np.empty(len(links), np.int16)
    for index in range(len(links)):
        found[index] = N_LEVELS * _level(starts, links[index]["src"], times[index], window)
        found[index] += _level(starts, links[index]["dst"], times[index], window)
    return found


def log_stir(seen: np.ndarray, by_chance: np.ndarray) -> np.ndarray:
    """Return, by stir, ln of the factor on a link's rate, from (N_LEVELS**2,) counts of links."""
    seen, by_chance = (counts.reshape(N_LEVELS, N_LEVELS) for counts in (seen, by_chance))
    payer, payee = (np.log((seen.sum(end) + 20) / (by_chance.sum(end) + 20)) for end in (1, 0))
    return np.add.outer(payer, payee).ravel()
