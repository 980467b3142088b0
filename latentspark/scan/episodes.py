"""A pair's *episode*: the one-way flow, within the window, that outweighs its other dealings.

Small payments back, token payments ahead and a modest history are thereby discounted, and a pair
is judged by where its money went. Where amounts are unknown, every transfer weighs the same.
"""

from typing import NamedTuple

import numpy as np

from latentspark.graph.kernels import inner_kernel, kernel

OUTWEIGHS = 3  # the least ratio of an episode to the pair's other dealings
DWARFS = 10  # the ratio from which those dealings count for nothing

# Sizes are whole shares of the pair's largest amount, so that sums are the same in any order.
_WHOLE = 1 << 30
_NEVER = np.iinfo(np.int64).max

# `ratio` is 0 where there is no episode, and inf where the pair has no other dealings.
EPISODE = np.dtype(
    [("time", "i8"), ("until", "i8"), ("amount", "f4"), ("ratio", "f4"), ("outward", "?")],
    align=True,
)


class Dealings(NamedTuple):
    """Transfers, grouped by pair in no order: pair i has `bounds[i]:bounds[i + 1]`.

    Attributes
    ----------
    amount : (n_transfers,) float64
        Magnitudes, with 0 on every transfer of a pair whose amounts cannot be compared.
    earlier : (n_pairs, 3) float64
        The pair's dealings before the lookback: their volume, their largest amount (inf if
        unknown) and their first time; NaN if it had none. With no lookback, there are no rows.
    """

    bounds: np.ndarray
    time: np.ndarray
    outward: np.ndarray
    amount: np.ndarray
    earlier: np.ndarray


@kernel
def find_episodes(dealings: Dealings, window: int) -> np.ndarray:
    """Return each pair's EPISODE. Both ends of a pair come to the same answer."""
    episodes = np.zeros(len(dealings.bounds) - 1, EPISODE)
    sizes = np.empty(len(dealings.time), np.int64)
    for pair in range(len(episodes)):
        start, stop = dealings.bounds[pair], dealings.bounds[pair + 1]
        top = 0.0
        for row in range(start, stop):
            top = max(top, dealings.amount[row])
        net = 0
        for row in range(start, stop):
            sizes[row] = max(int(dealings.amount[row] / top * _WHOLE), 1) if top > 0 else _WHOLE
            net += sizes[row] if dealings.outward[row] else -sizes[row]
        # One large payment may also run against a long stream of small ones.
        for outward in (net > 0, net < 0):
            if net and episodes[pair]["ratio"] == 0:
                episodes[pair]["outward"] = outward
                _weigh(dealings, pair, sizes, top, window, episodes)
    return episodes


@inner_kernel
def _span(
    dealings: Dealings, pair: int, sizes: np.ndarray, outward: bool, least: int
) -> tuple[int, int, int]:
    """Return the first and last time, and the largest size, of the sizable transfers one way."""
    first, last, largest = _NEVER, -_NEVER, 0
    for row in range(dealings.bounds[pair], dealings.bounds[pair + 1]):
        if dealings.outward[row] == outward and sizes[row] >= least:
            first, last = min(first, dealings.time[row]), max(last, dealings.time[row])
            largest = max(largest, sizes[row])
    return first, last, largest


@inner_kernel
def _weigh(
    dealings: Dealings, pair: int, sizes: np.ndarray, top: float, window: int, episodes: np.ndarray
) -> None:
    """Find the episode in one direction, and hold it against all else."""
    episode = episodes[pair]
    outward = episode["outward"]
    began, ended, largest = _span(dealings, pair, sizes, outward, 0)
    if largest == 0:
        return
    first, last, _ = _span(dealings, pair, sizes, outward, largest // OUTWEIGHS)
    if last - first > window:
        return
    volume, ratio = _ratio(dealings, pair, sizes, top, window, outward, first, last)
    # Smaller parts belong to the episode if the pair has little else, as with an uneven split.
    opens, closes = began, ended
    if ended - began > window // 10:
        opens, closes, _ = _span(dealings, pair, sizes, outward, largest // DWARFS)
    if closes - opens <= window and (opens < first or closes > last):
        more, wider = _ratio(dealings, pair, sizes, top, window, outward, opens, closes)
        if wider > 2 * ratio:
            first, last, volume, ratio = opens, closes, more, wider
    if ratio < DWARFS and ended - began <= window and (began < first or ended > last):
        more, whole = _ratio(dealings, pair, sizes, top, window, outward, began, ended)
        if whole == np.inf:
            first, last, volume, ratio = began, ended, more, whole
    if ratio >= OUTWEIGHS:
        episode["time"], episode["until"], episode["ratio"] = first, last, ratio
        episode["amount"] = volume / _WHOLE * top


@inner_kernel
def _ratio(
    dealings: Dealings,
    pair: int,
    sizes: np.ndarray,
    top: float,
    window: int,
    outward: bool,
    first: int,
    last: int,
) -> tuple[int, float]:
    """Return the volume one way between two times, and its ratio to the pair's other dealings.

    Those count as their largest transfer, or as their usual volume in as long a time if more.
    """
    opened, closed = first, last
    volume = rest = largest_other = 0
    for row in range(dealings.bounds[pair], dealings.bounds[pair + 1]):
        time = dealings.time[row]
        opened, closed = min(opened, time), max(closed, time)
        if dealings.outward[row] == outward and first <= time <= last:
            volume += sizes[row]
        else:
            rest += sizes[row]
            largest_other = max(largest_other, sizes[row])
    others, rival = float(rest), float(largest_other)
    if len(dealings.earlier) and dealings.earlier[pair, 1] >= 0:
        if top == 0:
            return volume, 0.0
        others += dealings.earlier[pair, 0] / top * _WHOLE
        rival = max(rival, dealings.earlier[pair, 1] / top * _WHOLE, 1.0)
        opened = int(dealings.earlier[pair, 2])
    length = max(last - first, window // 10)
    rival = max(rival, others * length / max(closed - opened - length, length))
    return volume, volume / rival if rival else np.inf
