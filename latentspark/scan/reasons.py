"""Plain sentences on why each case stands out."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from latentspark.scan.amounts import LEAST_KEPT, MOST_KEPT
from latentspark.scan.pairs import IS_PAID, KNOWN, PAYS, SURGE
from latentspark.scan.typology import Shape
from latentspark.units import DAY, counted, spell_duration

MONTH = 30 * DAY


def ring_reason(
    shape: Shape,
    links: np.ndarray,
    roles: Mapping[int, str],
    names: Mapping[int, str],
    n_links_on: Callable[[int], int],
    history: int,
) -> str:
    """Explain a ring.

    Parameters
    ----------
    links : (k,) LINK
    n_links_on
        The number of links on a side, over the whole ledger.
    history
        The ledger's length in microseconds.
    """
    reason = _shape_reason(shape, links, roles, names, n_links_on, history)
    if n_known := int(np.count_nonzero(links["kind"] & (KNOWN | SURGE))):
        reason += f" The payments far outweigh the other dealings of {counted(n_known, 'pair')}."
    return reason + _passed_on(links)


def _passed_on(links: np.ndarray) -> str:
    """Say how many accounts pass on what they are paid, if most of those that could do so."""
    middle = np.intersect1d(links["src"], links["dst"])
    received, paid = (
        np.array([links["amount"][links[end] == account].sum() for account in middle])
        for end in ("dst", "src")
    )
    n_kept = int(np.sum((LEAST_KEPT * received < paid) & (paid <= MOST_KEPT * received)))
    if 2 * n_kept <= len(middle):
        return ""
    return f" {counted(n_kept, 'account')} passed on nearly all that came in."


def _shape_reason(
    shape: Shape,
    links: np.ndarray,
    roles: Mapping[int, str],
    names: Mapping[int, str],
    n_links_on: Callable[[int], int],
    history: int,
) -> str:
    span, are_new = _span(links), not np.any(links["kind"] & (KNOWN | SURGE))
    new = "first-time " if are_new else ""
    over_pairs = f"over {len(links)} pairs{' that had not dealt before' if are_new else ''}"
    hops = ", each hop between first-time counterparties" if are_new else ""
    key = [names[account] for account in shape.accounts]
    count = Counter(roles.values())

    def fan(direction: int) -> tuple[np.ndarray, str]:
        """Return the hub's links in one direction, and how many such it has at other times."""
        hub = shape.accounts[0]
        own = links[links["src" if direction == PAYS else "dst"] == hub]
        elsewhere = n_links_on(2 * hub + direction) - len(own)
        return own, _rate(elsewhere, history - int(np.ptp(own["time"])))

    def strangers(own: np.ndarray) -> str:
        return counted(len(own), f"{new}counterparty", f"{new}counterparties")

    match shape.typology:
        case "fan-out":
            own, usual = fan(PAYS)
            return f"{key[0]} paid {strangers(own)} {_span(own)}; usually {usual}."
        case "fan-in":
            own, usual = fan(IS_PAID)
            return f"{key[0]} was paid by {strangers(own)} {_span(own)}; usually {usual}."
        case "gather-scatter":
            (gathered, _), (scattered, usual) = fan(IS_PAID), fan(PAYS)
            return (
                f"{key[0]} was paid by {strangers(gathered)} and paid {len(scattered)} more "
                f"{span}; it usually pays {usual}."
            )
        case "scatter-gather":
            return (
                f"{key[0]} paid {len(key) - 2} {new}counterparties, and each of them paid "
                f"{key[-1]}{' for the first time' if are_new else ''}, {span}."
            )
        case "cycle":
            return (
                f"Payments led from {key[0]} through {len(key) - 1} other accounts and back "
                f"{span}{hops}."
            )
        case "chain":
            return f"Payments led from {key[0]} to {key[-1]} in {len(key) - 1} hops {span}{hops}."
        case "bipartite":
            return (
                f"{len(set(links['src']))} accounts paid {len(set(links['dst']))} accounts "
                f"{span}, {over_pairs}."
            )
    return (
        f"{len(roles)} accounts passed payments through {count['intermediary']} intermediaries "
        f"{span}, {over_pairs}."
    )


def unusual_reason(n_accounts: int, n_ties: int, unexplained: float) -> str:
    """Explain a group that the motifs cannot rebuild."""
    return (
        f"{n_accounts} accounts have standing dealings in {n_ties} of their "
        f"{n_accounts * (n_accounts - 1) // 2} possible pairs; this ledger's usual motifs "
        f"explain {1 - unexplained:.0%} of that closeness."
    )


def _span(links: np.ndarray) -> str:
    length = int(links["until"].max() - links["time"].min())
    return f"in {spell_duration(length)}" if length else "within one day"


def _rate(count: int, duration: int) -> str:
    """Say how often something happened, without stretching a short ledger to a month."""
    if count == 0:
        return "none"
    if duration < MONTH:
        return f"{count} in {spell_duration(max(duration, 1))}"
    monthly = count * MONTH / duration
    return f"{monthly:.0f} a month" if monthly > 2 / 3 else f"1 every {1 / monthly:.0f} months"
