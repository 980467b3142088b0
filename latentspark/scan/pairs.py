"""From transfers to pairs of accounts, and from the new, one-way pairs to links.

A *link* is a pair with an episode: a one-way flow within the window that outweighs its other
dealings, if it has any. Every other pair is *established*. Links are listed by *side*: side 2u
holds those that account u pays, and side 2u + 1 those that pay it, each in time order.
"""

from typing import NamedTuple

import numpy as np

from latentspark.graph.adjacency import HalfEdges, merge_pairs, offsets
from latentspark.scan.earlier import Earlier
from latentspark.scan.episodes import DWARFS, Dealings, find_episodes
from latentspark.scan.mass_fans import find_mass_fans

PAYS, IS_PAID = 0, 1

# Bits of a link's `kind`: three marks of ordinary dealings, and one that is not.
REPEATED = 1  # its transfers span over a tenth of the window
INTRODUCED = 2  # its accounts have a counterparty in common
KNOWN = 4  # the pair has other dealings, which the episode does not dwarf
SURGE = 8  # the pair has other dealings, and the episode dwarfs them
N_KINDS = 16

# `time` and `until` are those of the episode's first and last transfer, and `tick` is `time` on
# the Clock. `amount` is 0 if unknown. `stir` is described in stir.py.
LINK = np.dtype(
    [
        *[("src", "i4"), ("dst", "i4"), ("time", "i8"), ("until", "i8")],
        *[("tick", "i4"), ("kind", "i2"), ("stir", "i2"), ("amount", "f4")],
    ],
    align=True,
)
ACTIVITY = (
    "n_sent",
    "n_received",
    "amount_sent",
    "amount_received",
    "n_payees",
    "n_payers",
    "n_established",
)


class Clock(NamedTuple):
    """The ledger's times, in microseconds, and the ticks in which the scan measures a span."""

    first: int
    last: int
    window: int

    @property
    def tick(self) -> int:
        """An hour for a 30-day window. Being closer together than this is no more suspect."""
        return max(self.window // 720, (self.last - self.first) >> 20, 1)

    @property
    def n_ticks(self) -> int:
        return (self.last - self.first) // self.tick + 1


class PairSummary(NamedTuple):
    """What the driver needs to know of a shard's pairs."""

    n_pair_ends: int
    n_go_betweens: int  # accounts that both pay and are paid
    mass_fans: np.ndarray


def reduce_to_pairs(
    clock: Clock, past: Earlier | None, edges: HalfEdges
) -> tuple[dict[str, np.ndarray], PairSummary]:
    """Reduce the transfers of a range of accounts to their pairs, links and activity.

    The arrays are the fields of an `Adjacency` and of `Starts`; `established`, by slot; `times` and
    `time_indptr`, the times of each slot's outward transfers; `links` and `link_indptr`, by
    side and with mass fans still in; `n_partners`, each side's established or marked pairs;
    and by account, its `first_time` and those named in ACTIVITY.
    """
    time, outward = edges.values["time"], edges.outward
    starts, graph = merge_pairs(edges)
    node, neighbor, indptr = edges.node[starts], graph["neighbors"], graph["indptr"]
    first, last = np.minimum.reduceat(time, starts), np.maximum.reduceat(time, starts)
    n_outward = np.add.reduceat(outward, starts, dtype=np.int64)
    n_inward = np.diff(starts, append=len(time)) - n_outward
    pays, is_paid = n_outward > 0, n_inward > 0
    episodes = find_episodes(_dealings(edges, starts, past), clock.window)
    established = episodes["ratio"] == 0

    def by_account(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, indptr[:-1], dtype=np.result_type(values, np.int64))

    amount = np.nan_to_num(edges.values["amount"])
    activity = [
        by_account(values)
        for values in (
            n_outward,
            n_inward,
            np.add.reduceat(amount * outward, starts),
            np.add.reduceat(amount * ~outward, starts),
            pays,
            is_paid,
            established,
        )
    ]

    activity[2:4] = np.round(activity[2:4], 6)  # hides the order in which amounts were added
    is_repeated = episodes["until"] - episodes["time"] > clock.window // 10
    is_known = episodes["ratio"] < DWARFS
    is_regular = is_repeated | is_known
    partners = by_account(is_regular & pays), by_account(is_regular & is_paid)

    slots = np.flatnonzero(~established)
    sides = 2 * (node[slots] - np.int64(edges.nodes.start)) + ~episodes["outward"][slots]
    slots = slots[np.lexsort((episodes["time"][slots], sides))]  # ties stay in neighbor order
    own = episodes[slots]
    links = np.zeros(len(slots), LINK)
    links["src"] = np.where(own["outward"], node[slots], neighbor[slots])
    links["dst"] = np.where(own["outward"], neighbor[slots], node[slots])
    for name in ("time", "until", "amount"):
        links[name] = own[name]
    links["tick"] = (links["time"] - clock.first) // clock.tick
    links["kind"] = REPEATED * is_repeated[slots] + KNOWN * is_known[slots]
    links["kind"] += SURGE * (np.isfinite(own["ratio"]) & ~is_known[slots])
    link_indptr = offsets(np.bincount(sides, minlength=2 * len(edges.nodes)))

    lasting = np.flatnonzero(established)
    arrays = {
        **graph,
        "lifetimes": np.column_stack([first, last]),
        "first_time": np.minimum.reduceat(first, indptr[:-1]),
        "established": established,
        "start_indptr": offsets(by_account(established)),
        "starts": first[lasting[np.lexsort((first[lasting], node[lasting]))]],
        "time_indptr": offsets(n_outward),
        "times": time[outward],
        "n_partners": np.column_stack(partners).ravel(),
        "link_indptr": link_indptr,
        "links": links,
        **dict(zip(ACTIVITY, activity, strict=True)),
    }
    go_betweens = np.count_nonzero((arrays["n_sent"] > 0) & (arrays["n_received"] > 0))
    fans = find_mass_fans(link_indptr, links, 2 * edges.nodes.start, clock.window)
    return arrays, PairSummary(len(node), int(go_betweens), fans)


def _dealings(edges: HalfEdges, starts: np.ndarray, past: Earlier | None) -> Dealings:
    """Gather what decides a pair's episode. `unit`, if given, numbers each amount's currency."""
    values, bounds = edges.values, np.append(starts, len(edges.node))
    amount = np.abs(values["amount"])
    is_unknown = np.isnan(np.maximum.reduceat(amount, starts))
    if (unit := values.get("unit")) is not None:
        is_unknown |= np.minimum.reduceat(unit, starts) != np.maximum.reduceat(unit, starts)
    amount[np.repeat(is_unknown, np.diff(bounds))] = 0
    earlier = np.empty((0, 3))
    if past is not None:
        earlier = past.of_pairs(values["key"][starts], values["unit"][starts])
    return Dealings(bounds, values["time"], edges.outward, amount, earlier)
