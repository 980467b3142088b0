"""The null model: how readily each account takes up new counterparties, when, and of what kind.

The number of links on a side is negative binomial around the mean of the account's peers.
The fit needs only counts, which add across shards.
"""

from collections import Counter
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from latentspark.scan.amounts import count_bands, passing_gains, surge_gain
from latentspark.scan.mass_fans import MOST_LINKS
from latentspark.scan.pairs import INTRODUCED, IS_PAID, KNOWN, N_KINDS, PAYS, REPEATED, SURGE
from latentspark.scan.stir import N_LEVELS, log_stir

N_PEER_GROUPS = 32 * 32
BUSY = N_PEER_GROUPS - 1  # the peer group of sides that have a mass fan
SEEN_ONCE = BUSY - 1  # of accounts with one link and nothing else
ONE_WAY = BUSY - 2  # of accounts with no regular partner that only pay, or are only paid
OWN_RATE_LINKS = 128  # from about this many links on, a side speaks for itself
RING_SHARE = 0.02  # of a ring's links that bear a mark of ordinary dealings, beyond chance


@dataclass(frozen=True)
class LinkCounts:
    """Additive statistics of links.

    Attributes
    ----------
    sides
        How many sides there are of each (direction, peer group, number of links).
    by_tick, by_kind, by_band, by_stir : int64
        The number of links in each tick of the clock, of each kind, in each band of amounts and
        with each stir.
    by_chance_stir
        The same, if their times were drawn at random.
    n_by_chance
        How many links would be INTRODUCED if their payees were drawn at random.
    """

    sides: Counter[tuple[int, int, int]]
    by_tick: np.ndarray
    by_kind: np.ndarray
    by_band: np.ndarray
    by_stir: np.ndarray
    by_chance_stir: np.ndarray
    n_by_chance: int

    def __add__(self, other: "LinkCounts") -> "LinkCounts":
        return LinkCounts(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def n_links(self) -> int:
        return int(self.by_kind.sum())

    @property
    def n_accounts(self) -> int:
        return self.sides.total() // 2


class Null(NamedTuple):
    """A fitted null. The rate for the j-th link of a match on a side with n links is

    r = (alpha + n - j) / (1 + alpha / mu),

    the side's expected number of links given those that the match does not explain.

    Attributes
    ----------
    log_count : (2, most links on a side + MOST_LINKS) float64
        ln(alpha + i), by direction.
    log_scale : (2, N_PEER_GROUPS) float64
        ln(1 + alpha / mu), by direction and peer group.
    log_own : (most links on a side + MOST_LINKS,) float64
        The least ln r for a side with i links unexplained, however quiet its peers are.
    links_before : (n_ticks + 1,) int64
        The number of links before each tick.
    novelty : (N_KINDS,) float64
        ln(P(kind | ring) / P(kind | this ledger)), by kind of link.
    log_stir, passing_gains, surge_gain
        As in stir.py and amounts.py.
    """

    log_count: np.ndarray
    log_scale: np.ndarray
    log_own: np.ndarray
    links_before: np.ndarray
    novelty: np.ndarray
    log_stir: np.ndarray
    passing_gains: np.ndarray
    surge_gain: float
    log_accounts: float
    log_links: float
    least_score: float


def least_score(n_accounts: int) -> float:
    """Return the score that a candidate must beat: -ln N, but lenient in a small ledger."""
    return -float(np.log(max(n_accounts, 10_000)))


def peer_groups(n_partners: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Group (2 n_accounts,) sides by the doublings of their own and their twin's partners.

    Passers-by are populations of their own, or their idle sides would make everybody else with
    no regular partner look restless.
    """
    level = np.log2(1 + n_partners).astype(np.int16).reshape(-1, 2)
    groups, n_links = 32 * level + level[:, ::-1], lengths.reshape(-1, 2)
    is_passing = ~level.any(axis=1) & ~n_links.all(axis=1)
    groups[is_passing] = ONE_WAY
    groups[is_passing & (n_links.sum(axis=1) == 1)] = SEEN_ONCE
    return groups.ravel()


def count_links(
    lengths: np.ndarray,
    peers: np.ndarray,
    is_active: np.ndarray,
    links: np.ndarray,
    by_chance: np.ndarray,
    n_ticks: int,
) -> LinkCounts:
    """Count the sides of a shard's active accounts, and the links that its accounts pay.

    `by_chance` holds those links with the kind and the stir that chance would give them.
    """
    keys = (lengths * N_PEER_GROUPS + peers) * 2 + np.arange(len(lengths)) % 2
    keys, counts = np.unique(keys[np.repeat(is_active, 2)], return_counts=True)
    sides = {
        (key % 2, key // 2 % N_PEER_GROUPS, key // 2 // N_PEER_GROUPS): count
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True)
    }
    return LinkCounts(
        Counter(sides),
        np.bincount(links["tick"], minlength=n_ticks),
        np.bincount(links["kind"], minlength=N_KINDS),
        count_bands(links["amount"]),
        np.bincount(links["stir"], minlength=N_LEVELS**2),
        np.bincount(by_chance["stir"], minlength=N_LEVELS**2),
        int(np.count_nonzero(by_chance["kind"] & INTRODUCED)),
    )


def fit_null(counts: LinkCounts) -> Null:
    """Fit the out and in sides separately. There must be at least one link."""
    table = np.array([(*key, count) for key, count in sorted(counts.sides.items())])
    log_count = np.empty((2, table[:, 2].max() + MOST_LINKS))
    log_scale = np.empty((2, N_PEER_GROUPS))
    for direction in (PAYS, IS_PAID):
        _, group, n_links, n_sides = table[table[:, 0] == direction].T
        total = np.bincount(group, n_links * n_sides, N_PEER_GROUPS)
        size = np.bincount(group, n_sides, N_PEER_GROUPS)
        means = (total + total.sum() / size.sum()) / (size + 1)
        shape = _fit_shape(n_links, means[group], n_sides * (group != SEEN_ONCE))
        log_count[direction] = np.log(shape + np.arange(log_count.shape[1]))
        log_scale[direction] = np.log1p(shape / means)
    n_links = np.arange(log_count.shape[1]) + 1e-9
    return Null(
        log_count,
        log_scale,
        log_own=np.log(n_links**2 / (n_links + OWN_RATE_LINKS)),
        links_before=np.concatenate([[0], np.cumsum(counts.by_tick)]),
        novelty=_novelty(counts, REPEATED | KNOWN, 0)
        + _novelty(counts, INTRODUCED, counts.n_by_chance),
        log_stir=log_stir(counts.by_stir, counts.by_chance_stir),
        passing_gains=passing_gains(counts.by_band),
        surge_gain=surge_gain(counts.by_kind[np.arange(N_KINDS) & SURGE > 0].sum(), counts.n_links),
        log_accounts=float(np.log(counts.n_accounts)),
        log_links=float(np.log(counts.n_links)),
        least_score=least_score(counts.n_accounts),
    )


def _fit_shape(counts: np.ndarray, means: np.ndarray, weights: np.ndarray) -> float:
    """Return the negative binomial's maximum-likelihood shape, given its means."""

    def loss(log_shape: float) -> float:
        shape = np.exp(log_shape)
        likelihood = gammaln(counts + shape) - gammaln(shape)
        likelihood -= shape * np.log1p(means / shape) + counts * np.log1p(shape / means)
        return -float(weights @ likelihood)

    return float(np.exp(minimize_scalar(loss, bounds=(-4, 6), method="bounded").x))


def _novelty(counts: LinkCounts, mark: int, n_by_chance: int) -> np.ndarray:
    """Weigh one mark, by kind. It weighs nothing unless it is common in this ledger."""
    is_marked = np.arange(N_KINDS) & mark > 0
    usual = (counts.by_kind[is_marked].sum() + 1) / (counts.n_links + 2)
    in_rings = min(usual, RING_SHARE + n_by_chance / counts.n_links)
    return np.log(np.where(is_marked, in_rings / usual, (1 - in_rings) / (1 - usual)))
