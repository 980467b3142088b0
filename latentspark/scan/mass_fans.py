"""Mass fans: bonus runs, refunds and busy merchants, set aside before the search.

With them gone no side of an account has more than MOST_LINKS links in a window, which bounds
the work of every step of the search.
"""

import numpy as np

from latentspark.graph.adjacency import offsets
from latentspark.graph.kernels import inner_kernel, kernel

MOST_LINKS = 64

MASS_FAN = np.dtype([("side", "i8"), ("first", "i8"), ("last", "i8"), ("n_links", "i8")])


def find_mass_fans(
    indptr: np.ndarray, links: np.ndarray, first_side: int, window: int
) -> np.ndarray:
    """Return each unbroken stretch in which a side has over MOST_LINKS links in a window.

    The result has dtype MASS_FAN and is sorted by side and time.
    """
    fans = []
    for side in np.flatnonzero(np.diff(indptr) > MOST_LINKS):
        times = links["time"][indptr[side] : indptr[side + 1]]
        crowded = np.flatnonzero(times[MOST_LINKS:] - times[:-MOST_LINKS] <= window)
        for run in np.split(crowded, np.flatnonzero(np.diff(crowded) > MOST_LINKS) + 1):
            if len(run):
                start, stop = run[0], run[-1] + MOST_LINKS
                fans.append((first_side + side, times[start], times[stop], stop - start + 1))
    return np.array(fans, MASS_FAN)


@inner_kernel
def _is_covered(fans: np.ndarray, side: int, time: int) -> bool:
    low, high = 0, len(fans)
    while low < high:
        middle = (low + high) >> 1
        fan = fans[middle]
        if fan["side"] < side or (fan["side"] == side and fan["last"] < time):
            low = middle + 1
        else:
            high = middle
    return low < len(fans) and fans[low]["side"] == side and fans[low]["first"] <= time


@kernel
def _is_kept(links: np.ndarray, fans: np.ndarray) -> np.ndarray:
    kept = np.empty(len(links), np.bool_)
    for index in range(len(links)):
        link = links[index]
        in_fan_out = _is_covered(fans, 2 * link["src"], link["time"])
        kept[index] = not (in_fan_out or _is_covered(fans, 2 * link["dst"] + 1, link["time"]))
    return kept


def without_mass_fans(
    indptr: np.ndarray, links: np.ndarray, fans: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Drop from lists of links those that belong to a mass fan at either end."""
    kept = _is_kept(links, fans)
    return offsets(kept)[indptr], links[kept]
