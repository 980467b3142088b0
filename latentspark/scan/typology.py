"""Names for the shape of a case, and roles for its members.

A case may hold a stray link or two, so it takes the name of the template that covers most of
its links, not of one that fits exactly.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

FIT = 0.7  # the share of a case's links that a template must cover
_STEPS = 2000  # bounds the search for a longest path, which only dense cases reach


@dataclass(frozen=True)
class Shape:
    """A typology, and the accounts that define it.

    These are the hub of a fan or a gather-scatter; the source, middlemen and sink of a
    scatter-gather; or the stops of a chain or cycle, in order.
    """

    typology: str
    accounts: tuple[int, ...] = ()


def name_shape(links: Sequence[tuple[int, int]]) -> Shape:
    """Name a case from its (payer, payee) links."""
    payees: defaultdict[int, list[int]] = defaultdict(list)
    for payer, payee in links:
        payees[payer].append(payee)
    n_paid, n_received = Counter(link[0] for link in links), Counter(link[1] for link in links)
    source, sink = max(n_paid, key=n_paid.__getitem__), max(n_received, key=n_received.__getitem__)
    path, cycle = _longest_lines(dict(payees))
    if len(cycle) >= max(3, 0.6 * len(links)):
        return Shape("cycle", cycle)

    # Each fit is (links covered, shape); the first of equals wins.
    fits = [
        (n_paid[source], Shape("fan-out", (source,))),
        (n_received[sink], Shape("fan-in", (sink,))),
        (len(path) - 1, Shape("chain", path)),
    ]
    middlemen = [account for account in payees[source] if sink in payees.get(account, ())]
    if len(middlemen) > 1 and source != sink:
        fits.append((2 * len(middlemen), Shape("scatter-gather", (source, *middlemen, sink))))
    for hub in n_paid.keys() & n_received.keys():
        n_links = n_paid[hub] + n_received[hub]
        if min(n_paid[hub], n_received[hub]) > 1 or 3 <= n_links <= 4:
            fits.append((n_links, Shape("gather-scatter", (hub,))))
    covered, shape = max(fits, key=lambda fit: fit[0])
    if covered >= FIT * len(links):
        return shape

    senders = {account for account in n_paid if n_paid[account] > n_received[account]}
    n_across = sum(payer in senders and payee not in senders for payer, payee in links)
    n_between = sum(
        min(n_paid[account], n_received[account]) * 3 >= max(n_paid[account], n_received[account])
        for account in n_paid
    )
    if n_across >= FIT * len(links) and n_between < 2:
        return Shape("bipartite")
    if 2 * len(cycle) > len(n_paid | n_received):
        return Shape("cycle", cycle)
    return Shape("stack") if n_between > 1 else shape


def _longest_lines(payees: dict[int, list[int]]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the accounts of the longest path and of the longest cycle, depth first."""
    path: tuple[int, ...] = ()
    cycle: tuple[int, ...] = ()
    waiting: list[tuple[int, ...]] = [(account,) for account in reversed(payees)]
    for _ in range(_STEPS):
        if not waiting:
            break
        line = waiting.pop()
        path = max(path, line, key=len)
        for account in payees.get(line[-1], ()):
            if account == line[0]:
                cycle = max(cycle, line, key=len)
            elif account not in line:
                waiting.append((*line, account))
    return path, cycle


def name_roles(links: Sequence[tuple[int, int]], shape: Shape) -> dict[int, str]:
    """Give each account a role: hub, source, intermediary or sink."""
    payers, payees = {link[0] for link in links}, {link[1] for link in links}
    roles = dict.fromkeys(payers, "source") | dict.fromkeys(payees, "sink")
    roles |= dict.fromkeys(payers & payees, "intermediary")
    if len(shape.accounts) == 1:
        roles[shape.accounts[0]] = "hub"
    return roles
