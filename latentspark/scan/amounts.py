"""Amounts as evidence, of two kinds. Each tells the more, the rarer it is in this ledger.

Money is *passed on* by an account in a match that soon pays out about what it was paid. A *surge*
is a link that dwarfs its pair's other dealings. Neither ever counts against a match.
"""

import math

import numpy as np

from latentspark.graph.kernels import inner_kernel

LEAST_KEPT, MOST_KEPT = 0.85, 1.02  # what is passed on, as a share; exchange rates add a little
_ABSENT = math.log(0.25)  # a ring that shows either sign shows it three times in four
_PRIOR = math.log(0.25)  # and one ring in four is of that kind
_MOST_GAIN = 6.0
_MOST_SURGE_GAIN = 2.5  # an account that spends more than usual does so on several pairs at once
_BAND = math.log(MOST_KEPT / LEAST_KEPT)
N_BANDS = 512


@inner_kernel
def band(amount: float) -> int:
    """Number the amounts in steps as wide as the range that counts as kept whole."""
    return min(max(int(math.log(amount) / _BAND + N_BANDS // 2), 0), N_BANDS - 1)


def count_bands(amounts: np.ndarray) -> np.ndarray:
    bands = np.log(amounts[amounts > 0].astype(np.float64)) / _BAND + N_BANDS // 2
    return np.bincount(bands.clip(0, N_BANDS - 1).astype(np.int64), minlength=N_BANDS)


def passing_gains(by_band: np.ndarray) -> np.ndarray:
    """Return, by band, ln(P(kept whole | ring) / P(a link has such an amount))."""
    nearby = np.maximum(by_band, np.convolve(by_band, [0.25, 0.5, 0.25], "same"))
    return np.minimum(np.log(0.75 * (by_band.sum() + 1) / (nearby + 1)), _MOST_GAIN)


@inner_kernel
def passing(gains: np.ndarray, received: float, paid: float, delay: int, window: int) -> float:
    """Return the evidence at one account, which pays `delay` after it was paid."""
    if received == 0 or paid == 0:
        return 0.0
    if LEAST_KEPT * received <= paid <= MOST_KEPT * received and 0 <= delay <= window // 4:
        return gains[band(paid)]
    return _ABSENT


def surge_gain(n_surges: int, n_links: int) -> float:
    """Return ln(P(surge | ring) / P(surge | this ledger))."""
    return float(np.clip(np.log(0.75 * (n_links + 1) / (n_surges + 1)), 0, _MOST_SURGE_GAIN))


@inner_kernel
def surging(gain: float, n_surges: int, k: int) -> float:
    """Return the evidence from the surges among k links."""
    return soft(n_surges * gain + (k - n_surges) * _ABSENT)


@inner_kernel
def soft(passed: float) -> float:
    """Turn a sum over a match into a term that never counts against it."""
    return max(passed + _PRIOR, 0.0)
