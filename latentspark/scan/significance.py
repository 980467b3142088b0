"""q-values, from the bulk of the scores: nearly all candidates are ordinary."""

from dataclasses import dataclass

import numpy as np

ALERT_Q = 0.1
ALERT = np.log(ALERT_Q)  # ln of the expected count at which a score is an alert all by itself

# Exact Bayes factors would fall off with a scale of 1. Circles of friends make the far tail
# heavier than the bulk of the scores shows.
LEAST_SCALE = 1.75


@dataclass(frozen=True)
class Tail:
    """An exponential tail, fitted to the median and the 0.875 quantile of many scores."""

    n_scores: int
    median: float
    scale: float

    def expected(self, scores: np.ndarray) -> np.ndarray:
        """Return ln of the number of ordinary candidates expected at or above each score."""
        return np.log(self.n_scores / 2) - (scores - self.median) / self.scale

    def score_at(self, log_expected: np.ndarray) -> np.ndarray:
        """Invert `expected`."""
        return self.median + self.scale * (np.log(self.n_scores / 2) - log_expected)


def fit_tail(scores: np.ndarray, scales: tuple[float, float] = (LEAST_SCALE, np.inf)) -> Tail:
    """Fit the tail, with its scale kept between the two limits."""
    if not len(scores):
        return Tail(1, 0.0, scales[0])
    median, upper = np.quantile(scores, [0.5, 0.875])
    return Tail(len(scores), float(median), float(np.clip((upper - median) / np.log(4), *scales)))


def q_values(scores: np.ndarray, tail: Tail) -> np.ndarray:
    """Return, for ascending scores, the least false discovery rate of any cut at or below each."""
    n_at_or_above = len(scores) - np.searchsorted(scores, scores)
    log_rates = np.minimum(tail.expected(scores) - np.log(n_at_or_above), 0)
    return np.exp(np.minimum.accumulate(log_rates))
