"""The score of a match: about the log Bayes factor of a planted ring against the null.

A *match* is a set of k >= 2 links among n accounts, within the window. With M links and N
accounts in the ledger, and F the share of all links that fall in the match's span,

    S = sum over links of ln(M / (r_out r_in)) - (k - 1) ln F - ln(k (k - 1)) - n ln N
        + shape + novelty + amounts,

where the rates r and the links' novelty come from the null. docs/scan-method.md has the rest.
"""

import math
from typing import NamedTuple

import numpy as np

from latentspark.graph.kernels import inner_kernel
from latentspark.scan.amounts import passing, soft, surging
from latentspark.scan.mass_fans import MOST_LINKS
from latentspark.scan.null import BUSY, Null
from latentspark.scan.pairs import SURGE

# A ring may make its links look like everyone else's, but that saves it no more than this.
LEAST_NOVELTY = -4.0
_DISORDER = 1.5  # -ln of the share of chains and cycles whose hops are out of order
_LOG_FACTORIAL = np.array([math.lgamma(count + 1) for count in range(4096)])


class Search(NamedTuple):
    """All that the ring kernels read, and the scratch space of one task.

    Every link is listed twice, on its payer's side and on its payee's. Either place will do to
    score it. Its *number* is its place on the payer's side.

    Attributes
    ----------
    indptr : (2 n_accounts + 1,) int64
    links : (2 n_links,) LINK
    peers : (2 n_accounts,) int16
        Each side's peer group.
    used : (2 n_accounts,) int32
        Scratch for a match's links on each side; all zero between calls.
    flow, latest : (2 n_accounts,) float64 and int64
        Scratch for their amount, and for the time of the last of them.
    """

    indptr: np.ndarray
    links: np.ndarray
    peers: np.ndarray
    null: Null
    window: int
    used: np.ndarray
    flow: np.ndarray
    latest: np.ndarray


def new_search(
    indptr: np.ndarray, links: np.ndarray, peers: np.ndarray, null: Null, window: int
) -> Search:
    scratch = (np.zeros(len(peers), kind) for kind in (np.int32, np.float64, np.int64))
    return Search(indptr, links, peers, null, window, *scratch)


class Matches(NamedTuple):
    """Matches end to end: match i has the links numbered `links[indptr[i]:indptr[i + 1]]`."""

    indptr: np.ndarray
    links: np.ndarray
    scores: np.ndarray

    def renumbered(self) -> tuple["Matches", np.ndarray]:
        """Number only these matches' links, to keep scratch short. Also return the old numbers."""
        numbers, places = np.unique(self.links, return_inverse=True)
        return self._replace(links=places), numbers


@inner_kernel
def first_from(search: Search, side: int, time: int) -> int:
    """Return the place of a side's first link at or after `time`."""
    low, high = search.indptr[side], search.indptr[side + 1]
    while low < high:
        middle = (low + high) >> 1
        if search.links[middle]["time"] < time:
            low = middle + 1
        else:
            high = middle
    return low


@inner_kernel
def link_number(search: Search, place: int) -> int:
    link = search.links[place]
    number = first_from(search, 2 * link["src"], link["time"])
    while search.links[number]["dst"] != link["dst"]:
        number += 1
    return number


@inner_kernel
def far_side(search: Search, place: int, side: int) -> int:
    """Return the other side that lists a link which was met on `side`."""
    link = search.links[place]
    return 2 * link["src"] if side & 1 else 2 * link["dst"] + 1


@inner_kernel
def log_rate(search: Search, side: int, nth: int) -> float:
    """Return ln r for the nth link of a match on one side."""
    null, group = search.null, search.peers[side]
    unexplained = search.indptr[side + 1] - search.indptr[side] - nth
    if group == BUSY:  # or what a mass fan leaves of a busy side would look like its only burst
        unexplained += MOST_LINKS
    among_peers = null.log_count[side & 1, unexplained] - null.log_scale[side & 1, group]
    return max(among_peers, null.log_own[unexplained])


@inner_kernel
def log_factorial(count: int) -> float:
    return _LOG_FACTORIAL[count] if count < len(_LOG_FACTORIAL) else math.lgamma(count + 1)


@inner_kernel
def log_choose(count: int, chosen: int) -> float:
    return log_factorial(count) - log_factorial(chosen) - log_factorial(count - chosen)


@inner_kernel
def block_cost(cells: int, filled: int) -> float:
    """Return -ln P(these cells are the filled ones), for a block of unknown density."""
    return log_factorial(cells + 1) - log_factorial(filled) - log_factorial(cells - filled)


@inner_kernel
def fan_shape(k: int) -> float:
    return log_factorial(k) - block_cost(k, k)


@inner_kernel
def path_shape(k: int, log_ties: float) -> float:
    """Return the shape of a chain or cycle in time order.

    `log_ties` sums ln t! over its runs of t equal times, whose order shows nothing.
    """
    return log_factorial(k) - log_ties - block_cost(k, k)


@inner_kernel
def log_share(search: Search, first_tick: int, last_tick: int) -> float:
    """Return ln F for a span, both ends included."""
    before = search.null.links_before
    return math.log(before[last_tick + 1] - before[first_tick]) - search.null.log_links


@inner_kernel
def total(
    search: Search, k: int, n: int, novelty: float, log_rates: float, log_span: float, shape: float
) -> float:
    """Put a score together from its parts."""
    null = search.null
    timing = -(k - 1) * log_span - (log_factorial(k) - log_factorial(k - 2))
    chance = k * null.log_links - log_rates - n * null.log_accounts
    return chance + timing + shape + max(novelty, LEAST_NOVELTY)


@inner_kernel
def score(search: Search, match: np.ndarray, k: int) -> float:
    """Score the links at the places `match[:k]`; -inf if they are too few or too far apart."""
    if k < 2:
        return -np.inf
    earliest = latest = search.links[match[0]]
    until = earliest["until"]
    for index in range(1, k):
        link = search.links[match[index]]
        until = max(until, link["until"])
        if link["time"] < earliest["time"]:
            earliest = link
        if link["time"] > latest["time"]:
            latest = link
    if until - earliest["time"] > search.window:
        return -np.inf

    used = search.used
    log_rates = 0.0
    novelty = 0.0
    n_payers = n_payees = n_both = n_surges = 0
    for index in range(k):
        link = search.links[match[index]]
        novelty += search.null.novelty[link["kind"]]
        n_surges += link["kind"] & SURGE > 0
        log_rates += search.null.log_stir[link["stir"]]
        for side in (2 * link["src"], 2 * link["dst"] + 1):
            used[side] += 1
            log_rates += log_rate(search, side, used[side])
            if used[side] == 1:
                n_payers += 1 - (side & 1)
                n_payees += side & 1
                n_both += used[side ^ 1] > 0
    shape = _layered_shape(search, match, k, n_payers - n_both, n_both, n_payees - n_both)
    passed = _passed_on(search, match, k) if n_both else 0.0
    if n_payers == k and n_payees == k and n_both >= k - 1:
        shape = max(shape, _line_shape(search, match, k))
    shape += soft(passed) + surging(search.null.surge_gain, n_surges, k)
    for index in range(k):
        link = search.links[match[index]]
        used[2 * link["src"]] = 0
        used[2 * link["dst"] + 1] = 0
    log_span = log_share(search, earliest["tick"], latest["tick"])
    return total(search, k, n_payers + n_payees - n_both, novelty, log_rates, log_span, shape)


@inner_kernel
def _passed_on(search: Search, match: np.ndarray, k: int) -> float:
    """Sum the evidence of money passed on, over the accounts that both pay and are paid."""
    used, flow, latest = search.used, search.flow, search.latest
    for index in range(k):
        link = search.links[match[index]]
        for side in (2 * link["src"], 2 * link["dst"] + 1):
            latest[side] = max(latest[side], link["time"]) if flow[side] else link["time"]
            flow[side] += link["amount"]
    passed = 0.0
    for index in range(k):
        side = 2 * search.links[match[index]]["src"]
        delay = latest[side] - latest[side + 1]
        gain = passing(search.null.passing_gains, flow[side + 1], flow[side], delay, search.window)
        # Among several links, the search could pick some whose sums happen to agree.
        passed += gain if used[side] + used[side + 1] == 2 else min(gain, 1.0)
        flow[side] = 0.0
    for index in range(k):
        flow[2 * search.links[match[index]]["dst"] + 1] = 0.0
    return passed


@inner_kernel
def _layered_shape(
    search: Search, match: np.ndarray, k: int, n_sources: int, n_middle: int, n_sinks: int
) -> float:
    """Return the shape of any match, as four blocks between its sources, middle and sinks.

    Links that skip the middle or stay inside it are the exception, so their blocks cost nothing
    when empty. If the middle is paid in full before it pays anything on, that order counts too.
    """
    direct = entering = leaving = 0
    last_entry, first_exit = np.iinfo(np.int64).min, np.iinfo(np.int64).max
    for index in range(k):
        link = search.links[match[index]]
        from_middle = search.used[2 * link["src"] + 1] > 0
        to_middle = search.used[2 * link["dst"]] > 0
        if from_middle and not to_middle:
            leaving += 1
            first_exit = min(first_exit, link["time"])
        elif to_middle and not from_middle:
            entering += 1
            last_entry = max(last_entry, link["time"])
        elif not from_middle:
            direct += 1
    shape = log_factorial(n_sources) + log_factorial(n_middle) + log_factorial(n_sinks)
    if direct:
        shape -= block_cost(n_sources * n_sinks, direct)
    shape -= block_cost(n_sources * n_middle, entering)
    shape -= block_cost(n_middle * n_sinks, leaving)
    if k > direct + entering + leaving:
        shape -= block_cost(n_middle * (n_middle - 1), k - direct - entering - leaving)
    if entering and leaving:
        shape -= math.log(2)  # the prior: half of such rings keep that order
        if last_entry <= first_exit:
            shape += _order_gain(search, match, k, entering, leaving, last_entry)
    return shape


@inner_kernel
def _order_gain(
    search: Search, match: np.ndarray, k: int, entering: int, leaving: int, turn: int
) -> float:
    """Return -ln P(no link leaves the middle before the last one enters, at time `turn`)."""
    tied_in = tied_out = 0
    for index in range(k):
        link = search.links[match[index]]
        if link["time"] == turn:
            from_middle = search.used[2 * link["src"] + 1] > 0
            to_middle = search.used[2 * link["dst"]] > 0
            tied_in += to_middle and not from_middle
            tied_out += from_middle and not to_middle
    return log_choose(entering + leaving, entering) - log_choose(tied_in + tied_out, tied_in)


@inner_kernel
def _line_shape(search: Search, match: np.ndarray, k: int) -> float:
    """Return the shape of a match with at most one link a side, if it is one chain or cycle.

    The payers' counts in `used` are overwritten with their links' indices, to follow the line.
    """
    used = search.used
    start = 0
    is_cycle = True
    for index in range(k):
        payer = search.links[match[index]]["src"]
        used[2 * payer] = index + 1
        if used[2 * payer + 1] == 0:
            start, is_cycle = index, False
    index, hops, steps_back, tied, log_ties = start, 1, 0, 1, 0.0
    while True:
        link = search.links[match[index]]
        index = used[2 * link["dst"]] - 1
        if index < 0:
            break
        gap = search.links[match[index]]["time"] - link["time"]
        steps_back += gap < 0
        tied = tied + 1 if gap == 0 else 1
        log_ties += log_factorial(tied) - log_factorial(tied - 1)
        if index == start:
            break
        hops += 1
    if hops < k:
        return -np.inf
    if steps_back <= is_cycle:
        return path_shape(k, log_ties)
    return path_shape(k, log_factorial(k)) - _DISORDER
