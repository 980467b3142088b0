"""Close-knit groups on established pairs, grown from walks that the motifs rebuild badly.

A *tie* is an established pair that is alive in the walk's period. A group of n accounts with m
ties is scored like a ring, as a planted block against a null that keeps every degree d:

    T = sum over ties of ln(2E / (d_u d_v)) + ln n! - n ln N - ln(C(cells, m) (cells + 1)),

with E pairs and N accounts in the ledger, and n (n - 1) / 2 cells.
"""

import math
from typing import NamedTuple

import numpy as np

from latentspark.graph.adjacency import Adjacency, degree, find_slot, is_alive, pair_slot
from latentspark.graph.kernels import inner_kernel, kernel, with_room
from latentspark.graph.walks import Walks
from latentspark.scan.links import HUB_DEGREE
from latentspark.scan.score import block_cost, log_factorial

SMALLEST_GROUP = 4
LARGEST_GROUP = 24


class Ties(NamedTuple):
    """A graph, and which of its (n_slots,) pairs are established.

    The counts of accounts and pairs leave mass fans out.
    """

    graph: Adjacency
    established: np.ndarray
    n_accounts: int
    n_pairs: int


class Groups(NamedTuple):
    """Groups of accounts.

    Attributes
    ----------
    members : (n_groups, LARGEST_GROUP) int32
        Ascending, then -1s.
    periods : (n_groups, 2) int64
    scores : (n_groups,) float64
    """

    members: np.ndarray
    periods: np.ndarray
    scores: np.ndarray


@inner_kernel
def _is_tie(ties: Ties, slot: int, period: np.ndarray) -> bool:
    return slot >= 0 and ties.established[slot] and is_alive(ties.graph, slot, period[0], period[1])


@inner_kernel
def _pull(ties: Ties, account: int, members: np.ndarray, period: np.ndarray) -> tuple[int, float]:
    """Count an account's ties to members, and sum their surprise."""
    graph = ties.graph
    count, surprise = 0, 0.0
    for member in members:
        if _is_tie(ties, pair_slot(graph, account, member), period):
            count += 1
            chance = degree(graph, account) * degree(graph, member) / (2 * ties.n_pairs)
            surprise -= math.log(min(chance, 1.0))
    return count, surprise


@inner_kernel
def _block_score(ties: Ties, size: int, n_ties: int, surprise: float) -> float:
    choice = log_factorial(size) - size * math.log(ties.n_accounts)
    return surprise + choice - block_cost(size * (size - 1) // 2, n_ties)


@inner_kernel
def _totals(ties: Ties, members: np.ndarray, period: np.ndarray) -> tuple[int, float]:
    n_ties, surprise = 0, 0.0
    for index in range(1, len(members)):
        count, more = _pull(ties, members[index], members[:index], period)
        n_ties, surprise = n_ties + count, surprise + more
    return n_ties, surprise


@inner_kernel
def _best_change(ties: Ties, members: np.ndarray, period: np.ndarray, seen: np.ndarray) -> int:
    """Return the account whose joining or leaving raises the score most, or -1.

    `seen` is (n_accounts,) scratch, zero between calls. An outsider needs two ties to join.
    """
    graph, size = ties.graph, len(members)
    n_ties, surprise = _totals(ties, members, period)
    best, best_account = _block_score(ties, size, n_ties, surprise) + 1e-9, -1
    for account in members:
        seen[account] = 2
        count, lost = _pull(ties, account, members, period)
        value = _block_score(ties, size - 1, n_ties - count, surprise - lost)
        if value > best and size > 3:
            best, best_account = value, account
    for is_clearing in (False, True):
        for member in members:
            if degree(graph, member) > HUB_DEGREE:
                continue
            for slot in range(graph.indptr[member], graph.indptr[member + 1]):
                account = graph.neighbors[slot]
                if not _is_tie(ties, slot, period):
                    continue
                seen[account] = 0 if is_clearing else min(seen[account] + 1, 3)
                if seen[account] == 2 and size < LARGEST_GROUP:
                    count, gained = _pull(ties, account, members, period)
                    value = _block_score(ties, size + 1, n_ties + count, surprise + gained)
                    if value > best:
                        best, best_account = value, account
    for account in members:
        seen[account] = 0
    return best_account


@inner_kernel
def _toggle(members: np.ndarray, size: int, account: int) -> int:
    """Put an account into a sorted list or take it out, and return the new size."""
    place = 0
    while place < size and members[place] < account:
        place += 1
    if place < size and members[place] == account:
        for index in range(place, size - 1):
            members[index] = members[index + 1]
        members[size - 1] = -1
        return size - 1
    for index in range(size, place, -1):
        members[index] = members[index - 1]
    members[place] = account
    return size + 1


@kernel
def grow_groups(ties: Ties, walks: Walks) -> Groups:
    """Grow a group from each walk: from its accounts that have two ties or more within it.

    A walk that yields no group of SMALLEST_GROUP accounts scores -inf.
    """
    n_walks = len(walks.nodes)
    groups = Groups(
        np.full((n_walks, LARGEST_GROUP), -1, np.int32), walks.periods, np.full(n_walks, -np.inf)
    )
    seen = np.zeros(len(ties.graph.indptr) - 1, np.int8)
    for walk in range(n_walks):
        members, period = groups.members[walk], walks.periods[walk]
        nodes = walks.nodes[walk, : np.count_nonzero(walks.nodes[walk] >= 0)]
        size = 0
        for account in nodes:
            if _pull(ties, account, nodes, period)[0] > 1:
                size = _toggle(members, size, account)
        while size >= 3:
            changed = _best_change(ties, members[:size], period, seen)
            if changed < 0:
                break
            size = _toggle(members, size, changed)
        if size >= SMALLEST_GROUP:
            n_ties, surprise = _totals(ties, members[:size], period)
            groups.scores[walk] = _block_score(ties, size, n_ties, surprise)
    return groups


@kernel
def tie_slots(ties: Ties, groups: Groups) -> np.ndarray:
    """List every tie within each group from both ends, as (n, 4): group, place, place, slot."""
    room = 0
    for members in groups.members:
        room += int(np.count_nonzero(members >= 0)) ** 2
    found = np.empty((room, 4), np.int64)
    count = 0
    for group, members in enumerate(groups.members):
        size = np.count_nonzero(members >= 0)
        for one in range(size):
            for other in range(size):
                slot = find_slot(ties.graph, members[one], members[other])
                if _is_tie(ties, slot, groups.periods[group]):
                    found[count, 0], found[count, 1] = group, one
                    found[count, 2], found[count, 3] = other, slot
                    count += 1
    return found[:count]


@kernel
def thin_groups(members: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Go through groups in order, and list those that share no two accounts with one listed."""
    latest = np.full(members.max() + 1 if len(members) else 0, -1)  # each account's last stay
    homes, previous = np.empty(1024, np.int64), np.empty(1024, np.int64)  # by stay
    met_by = np.full(len(members), -1)
    kept = np.empty(len(members), np.int64)
    n_kept = n_stays = 0
    for group in order:
        accounts = members[group, : np.count_nonzero(members[group] >= 0)]
        is_distinct = True
        for account in accounts:
            stay = latest[account]
            while stay >= 0 and is_distinct:
                is_distinct = met_by[homes[stay]] != group
                met_by[homes[stay]], stay = group, previous[stay]
        if is_distinct:
            kept[n_kept] = group
            n_kept += 1
            homes = with_room(homes, n_stays + LARGEST_GROUP)
            previous = with_room(previous, n_stays + LARGEST_GROUP)
            for account in accounts:
                homes[n_stays], previous[n_stays] = group, latest[account]
                latest[account] = n_stays
                n_stays += 1
    return kept[:n_kept]
