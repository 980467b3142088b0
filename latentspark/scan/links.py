"""The links that the search sees: without mass fans, and marked where they look ordinary."""

import numpy as np

from latentspark.graph.adjacency import Adjacency, degree, find_slot
from latentspark.graph.draws import below
from latentspark.graph.kernels import inner_kernel, kernel
from latentspark.scan.mass_fans import without_mass_fans
from latentspark.scan.null import BUSY, LinkCounts, count_links, peer_groups
from latentspark.scan.pairs import INTRODUCED, PAYS, Clock
from latentspark.scan.stir import Starts, stirs

HUB_DEGREE = 256  # to share a counterparty as busy as this is no introduction
STEADY_LINKS = 16


def prepare_links(
    graph: Adjacency,
    established: np.ndarray,
    starts: Starts,
    accounts: range,
    shard: dict[str, np.ndarray],
    mass_fans: np.ndarray,
    clock: Clock,
) -> tuple[dict[str, np.ndarray], LinkCounts]:
    """Return a shard's `indptr`, `links` and `peers` for a `Search`, its `active` accounts, and
    its counts.

    `shard` holds `link_indptr`, `links` and `n_partners` from `reduce_to_pairs`, and `graph` is
    the whole graph.
    """
    indptr, links = without_mass_fans(shard["link_indptr"], shard["links"], mass_fans)
    lengths = np.diff(indptr)
    links["kind"] += INTRODUCED * _introductions(graph, links, False)
    links["stir"] = stirs(starts, links, links["time"].copy(), clock.window)
    paid = links[np.repeat(np.arange(len(lengths)) % 2 == PAYS, lengths)]
    peers = peer_groups(shard["n_partners"], lengths)
    busy = mass_fans["side"] - 2 * accounts.start
    peers[busy[(busy >= 0) & (busy < len(peers))]] = BUSY
    if clock.last - clock.first <= clock.window:
        peers[_steady_sides(indptr, links["time"], clock)] = BUSY
    # An account known only from a mass fan is nobody's peer.
    is_active = (lengths + shard["n_partners"]).reshape(-1, 2).any(axis=1)
    by_chance = paid.copy()
    by_chance["kind"] = INTRODUCED * _introductions(graph, paid, True)
    by_chance["stir"] = stirs(starts, paid, _random_times(graph, established, paid), clock.window)
    counts = count_links(lengths, peers, is_active, paid, by_chance, clock.n_ticks)
    active = np.flatnonzero(is_active) + accounts.start
    return {"indptr": indptr, "links": links, "peers": peers, "active": active}, counts


def _steady_sides(indptr: np.ndarray, times: np.ndarray, clock: Clock) -> np.ndarray:
    """Return the sides with many links from end to end of the ledger, as a merchant has.

    In a ledger no longer than the window, there is no other time to show that this is usual.
    """
    sides = np.flatnonzero(np.diff(indptr) >= STEADY_LINKS)
    spans = times[indptr[sides + 1] - 1] - times[indptr[sides]]
    return sides[spans > max(0.75 * (clock.last - clock.first), clock.window / 4)]


@kernel
def _introductions(graph: Adjacency, links: np.ndarray, at_random: bool) -> np.ndarray:
    """Say whether each link's payer shares a counterparty with its payee, or with a random one."""
    shares = np.empty(len(links), np.bool_)
    for index in range(len(links)):
        payer, payee = links[index]["src"], links[index]["dst"]
        if at_random:
            payee = _random_account(graph, np.int64(payer) << 32 | payee)
        shares[index] = _share_counterparty(graph, payer, payee)
    return shares


@kernel
def _random_times(graph: Adjacency, established: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Draw for each link the time of another, passing over hubs and mass fans."""
    times = np.empty(len(links), np.int64)
    for index in range(len(links)):
        stream = np.int64(links[index]["src"]) << 32 | links[index]["dst"]
        times[index] = links[index]["time"]
        for attempt in range(200):
            slot = below(len(established), 1, stream, attempt)
            if not established[slot] and 1 < degree(graph, graph.neighbors[slot]) <= HUB_DEGREE:
                times[index] = graph.lifetimes[slot, 0]
                break
    return times


@inner_kernel
def _random_account(graph: Adjacency, stream: int) -> int:
    """Draw an account, passing over those that deal with one hub alone, as in a mass fan."""
    for attempt in range(1000):
        account = below(len(graph.indptr) - 1, 0, stream, attempt)
        first = graph.neighbors[graph.indptr[account]]
        if degree(graph, account) > 1 or degree(graph, first) <= HUB_DEGREE:
            break
    return account


@inner_kernel
def _share_counterparty(graph: Adjacency, small: int, large: int) -> bool:
    if degree(graph, small) > degree(graph, large):
        small, large = large, small
    if degree(graph, small) > HUB_DEGREE:
        return True
    for between in graph.neighbors[graph.indptr[small] : graph.indptr[small + 1]]:
        if find_slot(graph, large, between) >= 0 and degree(graph, between) <= HUB_DEGREE:
            return True
    return False
