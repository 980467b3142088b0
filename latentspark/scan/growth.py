"""Growth: from a seed to the best match near it, one move at a time."""

from typing import NamedTuple

import numpy as np

from latentspark.graph.kernels import inner_kernel, kernel, with_room
from latentspark.scan.mass_fans import MOST_LINKS
from latentspark.scan.score import (
    Matches,
    Search,
    far_side,
    first_from,
    link_number,
    log_rate,
    log_share,
    score,
)

GROWTH_LIMIT = 128  # links. Overlapping matches may still merge into a larger case.
_ROOM = 4 * GROWTH_LIMIT
_LEAST_GAIN = 1e-9  # rounding must not pass for progress


class _Scratch(NamedTuple):
    """Room for one match's growth.

    Attributes
    ----------
    trial, best : (_ROOM,) int64
        The match after the move on trial, and after the best move so far.
    members : (_ROOM,) int64
    offers : (n_offers, 3) int64
        A link from a member to an outsider: the outsider, the link's place, and one more than
        the index of the outsider's previous offer.
    state : (n_accounts,) int32
        -1 for a member, else one more than the index of the account's last offer. Zero between
        moves.
    """

    trial: np.ndarray
    best: np.ndarray
    members: np.ndarray
    offers: np.ndarray
    state: np.ndarray


@kernel
def grow(search: Search, seeds: Matches) -> Matches:
    """Grow each seed on its own until no move raises its score. Links come out sorted."""
    n_seeds = len(seeds.scores)
    indptr, scores = np.zeros(n_seeds + 1, np.int64), np.empty(n_seeds)
    links = np.empty(len(seeds.links), np.int64)
    match = np.empty(_ROOM, np.int64)
    scratch = _Scratch(
        np.empty(_ROOM, np.int64),
        np.empty(_ROOM, np.int64),
        np.empty(_ROOM, np.int64),
        np.empty((_ROOM * 4 * MOST_LINKS, 3), np.int64),  # two sides, two windows
        np.zeros(len(search.peers) // 2, np.int32),
    )
    for seed in range(n_seeds):
        k = seeds.indptr[seed + 1] - seeds.indptr[seed]
        for index in range(k):
            match[index] = seeds.links[seeds.indptr[seed] + index]
        value = seeds.scores[seed]
        while k < GROWTH_LIMIT:
            value, moved_k = _best_move(search, match, k, value + _LEAST_GAIN, scratch)
            if moved_k == 0:
                break
            k = moved_k
            for index in range(k):
                match[index] = link_number(search, scratch.best[index])
        _sort(match, k)
        scores[seed] = score(search, match, k)  # summed in one order, however it was reached
        indptr[seed + 1] = indptr[seed] + k
        links = with_room(links, indptr[seed + 1])
        for index in range(k):
            links[indptr[seed] + index] = match[index]
    return Matches(indptr, links[: indptr[n_seeds]], scores)


@inner_kernel
def _sort(match: np.ndarray, k: int) -> None:
    for end in range(1, k):
        index = end
        while index and match[index - 1] > match[index]:
            match[index - 1], match[index] = match[index], match[index - 1]
            index -= 1


@inner_kernel
def _try(search: Search, scratch: _Scratch, k: int, best: float, best_k: int) -> tuple[float, int]:
    """Score `trial[:k]`, and keep it if it beats the best so far."""
    value = score(search, scratch.trial, k)
    if value <= best:
        return best, best_k
    for index in range(k):
        scratch.best[index] = scratch.trial[index]
    return value, k


@inner_kernel
def _best_move(
    search: Search, match: np.ndarray, k: int, best: float, scratch: _Scratch
) -> tuple[float, int]:
    """Find the best match one move away, and return its score and size: size 0 if none is better.

    A move drops an account, adds a link, or adds an outsider with its links to members.
    """
    trial, offers, state = scratch.trial, scratch.offers, scratch.state
    n_members = list_members(search, match, k, scratch.members, state)
    best_k = 0
    for account in scratch.members[:n_members]:
        left = without_account(search, match, k, account, trial)
        best, best_k = _try(search, scratch, left, best, best_k)

    first = search.links[match[0]]
    began, ended, first_tick, last_tick = (
        first["time"],
        first["until"],
        first["tick"],
        first["tick"],
    )
    for index in range(k):
        trial[index] = match[index]
        link = search.links[match[index]]
        began, ended = min(began, link["time"]), max(ended, link["until"])
        first_tick, last_tick = min(first_tick, link["tick"]), max(last_tick, link["tick"])
    opens, closes = ended - search.window, began + search.window
    log_span = log_share(search, first_tick, last_tick)

    n_offers = 0
    for account in scratch.members[:n_members]:
        for side in range(2 * account, 2 * account + 2):
            # A side's links to outsiders make much the same shape: only the cheapest is scored.
            cheapest, least_cost = -1, np.inf
            for place in range(first_from(search, side, opens), search.indptr[side + 1]):
                link = search.links[place]
                if link["time"] > closes:
                    break
                if link["until"] > closes:
                    continue
                far = far_side(search, place, side)
                if state[far >> 1] < 0:
                    if far & 1 and not _holds(match, k, place):
                        trial[k] = place
                        best, best_k = _try(search, scratch, k + 1, best, best_k)
                    continue
                offers[n_offers, 0], offers[n_offers, 1] = far >> 1, place
                offers[n_offers, 2] = state[far >> 1]
                n_offers += 1
                state[far >> 1] = n_offers
                cost = log_rate(search, far, 1) - search.null.novelty[link["kind"]]
                cost += search.null.log_stir[link["stir"]]
                if not first_tick <= link["tick"] <= last_tick:
                    wider = min(first_tick, link["tick"]), max(last_tick, link["tick"])
                    cost += k * (log_share(search, wider[0], wider[1]) - log_span)
                if cost < least_cost:
                    cheapest, least_cost = place, cost
            if cheapest >= 0:
                trial[k] = cheapest
                best, best_k = _try(search, scratch, k + 1, best, best_k)

    for outsider in offers[:n_offers, 0]:
        best, best_k = _try_outsider(search, scratch, k, outsider, best, best_k)
        state[outsider] = 0
    for account in scratch.members[:n_members]:
        state[account] = 0
    return best, best_k


@inner_kernel
def _try_outsider(
    search: Search, scratch: _Scratch, k: int, outsider: int, best: float, best_k: int
) -> tuple[float, int]:
    """Try an outsider with all its links to members, and with only its main direction's."""
    n_links = n_paid = 0
    chained = scratch.state[outsider]
    while chained:
        place, chained = scratch.offers[chained - 1, 1], scratch.offers[chained - 1, 2]
        scratch.trial[k + n_links] = place
        n_links += 1
        n_paid += search.links[place]["src"] == outsider
    if n_links > 1:
        best, best_k = _try(search, scratch, k + n_links, best, best_k)
    if n_links > 2 and 0 < n_paid < n_links:
        size = k
        for place in scratch.trial[k : k + n_links]:
            if (search.links[place]["src"] == outsider) == (2 * n_paid > n_links):
                scratch.trial[size] = place
                size += 1
        best, best_k = _try(search, scratch, size, best, best_k)
    return best, best_k


@inner_kernel
def _holds(match: np.ndarray, k: int, number: int) -> bool:
    for index in range(k):  # noqa: SIM110, numba has no generator expressions
        if match[index] == number:
            return True
    return False


@inner_kernel
def list_members(
    search: Search, match: np.ndarray, k: int, members: np.ndarray, state: np.ndarray
) -> int:
    """Put a match's accounts in `members`, set their `state` to -1, and count them."""
    count = 0
    for index in range(k):
        link = search.links[match[index]]
        for account in (link["src"], link["dst"]):
            if state[account] == 0:
                state[account] = -1
                members[count] = account
                count += 1
    return count


@inner_kernel
def without_account(
    search: Search, match: np.ndarray, k: int, account: int, rest: np.ndarray
) -> int:
    """Put in `rest` the links of a match that do not touch an account, and count them."""
    count = 0
    for index in range(k):
        link = search.links[match[index]]
        if link["src"] != account and link["dst"] != account:
            rest[count] = match[index]
            count += 1
    return count
