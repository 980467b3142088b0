"""Payment runs: cases that are mostly one account's fan on one day, like a payroll or a spree.

A few are suspect. Where a ledger is full of them they are a habit of its customers, and one must
stand out among the others to rank as a ring does.
"""

from typing import NamedTuple

import numpy as np

from latentspark.graph.adjacency import slot_owners
from latentspark.scan.score import Matches
from latentspark.scan.significance import ALERT, Tail, fit_tail

NO_RUN = -1
RUN_SHARE = 0.6  # of a case's links, on one side of one account within a thirtieth of the window


def run_directions(cases: Matches, links: np.ndarray, window: int) -> np.ndarray:
    """Return, as (n_cases,) int8, PAYS or IS_PAID for a case that is a run, or else NO_RUN."""
    directions = np.full(len(cases.scores), NO_RUN, np.int8)
    own, case = links[cases.links], slot_owners(cases.indptr)
    reach = np.ceil(RUN_SHARE * np.diff(cases.indptr)).astype(np.int64).clip(2)[case] - 1
    starts = np.flatnonzero(np.arange(len(own)) + reach < cases.indptr[case + 1])
    for direction, end in enumerate(("src", "dst")):
        ordered = own[np.lexsort((own["time"], own[end], case))]
        first, last = ordered[starts], ordered[starts + reach[starts]]
        is_run = (first[end] == last[end]) & (last["time"] - first["time"] <= window // 30)
        directions[case[starts[is_run]]] = direction
    return directions


class Habits(NamedTuple):
    """The tail of all candidates, and by direction that of the runs where they are common."""

    rings: Tail
    runs: dict[int, Tail]

    def discount(self, scores: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Give each common run the score of a ring that chance would match as often."""
        scores = scores.copy()
        for direction, tail in self.runs.items():
            is_run = directions == direction
            # Thrice the expected count, so that the runs do not crowd out marginal rings.
            expected = np.logaddexp(-tail.expected(scores[is_run]), -np.log(tail.n_scores))
            scores[is_run] = np.minimum(scores[is_run], self.rings.score_at(np.log(3) - expected))
        return scores


def fit_habits(scores: np.ndarray, directions: np.ndarray, n_accounts: int) -> Habits:
    """Runs are common if those that would be alerts are over 6, and one in 500 accounts."""
    rings, runs = fit_tail(scores[directions == NO_RUN]), {}
    for direction in range(2):
        own = scores[(directions == direction) & (rings.expected(scores) < ALERT)]
        if len(own) > max(6, n_accounts / 500):
            runs[direction] = fit_tail(own, scales=(max(rings.scale, own.std()), np.inf))
    return Habits(fit_tail(scores), runs)
