"""From transfers to pairs of accounts, and from the new, one-way pairs to links.

A *link* is a pair whose transfers all go one way and span at most the window. Every other pair
is *established*. Links are listed by *side*: side 2u holds those that account u pays, and side
2u + 1 those that pay it, each in time order.
"""

from typing import NamedTuple

import numpy as np

from latentspark.graph.adjacency import HalfEdges, merge_pairs, offsets
from latentspark.scan.mass_fans import find_mass_fans

PAYS, IS_PAID = 0, 1

# Bits of a link's `kind`: two marks of ordinary dealings.
REPEATED = 1  # its transfers span over a tenth of the window
INTRODUCED = 2  # its accounts have a counterparty in common

# `time` and `until` are those of the first and last transfer. `tick` is `time` on the Clock.
LINK = np.dtype(
    [("src", "i4"), ("dst", "i4"), ("time", "i8"), ("until", "i8"), ("tick", "i4"), ("kind", "i4")]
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


def reduce_to_pairs(clock: Clock, edges: HalfEdges) -> tuple[dict[str, np.ndarray], PairSummary]:
    """Reduce the transfers of a range of accounts to their pairs, links and activity.

    The arrays are the fields of an `Adjacency`; `established`, by slot; `times` and
    `time_indptr`, the times of each slot's outward transfers; `links` and `link_indptr`, by
    side and with mass fans still in; `n_partners`, each side's established or REPEATED pairs;
    and those named in ACTIVITY, by account.
    """
    time, outward = edges.values["time"], edges.outward
    starts, graph = merge_pairs(edges)
    node, neighbor, indptr = edges.node[starts], graph["neighbors"], graph["indptr"]
    first, last = np.minimum.reduceat(time, starts), np.maximum.reduceat(time, starts)
    n_outward = np.add.reduceat(outward, starts, dtype=np.int64)
    n_inward = np.diff(starts, append=len(time)) - n_outward
    pays, is_paid = n_outward > 0, n_inward > 0
    established = (pays & is_paid) | (last - first > clock.window)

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
    is_regular = established | (last - first > clock.window // 10)
    partners = by_account(is_regular & pays), by_account(is_regular & is_paid)

    slots = np.flatnonzero(~established)
    sides = 2 * (node[slots] - np.int64(edges.nodes.start)) + is_paid[slots]
    slots = slots[np.lexsort((first[slots], sides))]  # stable, so ties stay in neighbor order
    links = np.empty(len(slots), LINK)
    links["src"] = np.where(pays[slots], node[slots], neighbor[slots])
    links["dst"] = np.where(pays[slots], neighbor[slots], node[slots])
    links["time"], links["until"] = first[slots], last[slots]
    links["tick"] = (links["time"] - clock.first) // clock.tick
    links["kind"] = REPEATED * is_regular[slots]
    link_indptr = offsets(np.bincount(sides, minlength=2 * len(edges.nodes)))

    arrays = {
        **graph,
        "lifetimes": np.column_stack([first, last]),
        "established": established,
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
