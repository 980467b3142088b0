"""A small bank: people, employers, landlords and merchants, with rings planted among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from latentspark.datasets import disguises
from latentspark.datasets.rings import TYPOLOGIES, ring_links

START = np.datetime64("2025-01-01T00:00:00")


@dataclass(frozen=True)
class Bank:
    """A ledger and its truth.

    Attributes
    ----------
    transfers : id, src, dst, time, amount
    truth : id, src, dst, ring, typology
        The planted transfers.
    """

    transfers: pd.DataFrame
    truth: pd.DataFrame


class _Flow(NamedTuple):
    """Transfers between numbered accounts, with times in days."""

    src: np.ndarray
    dst: np.ndarray
    day: np.ndarray
    amount: np.ndarray


def make_bank(
    n_people: int = 5000,
    *,
    n_days: int = 120,
    n_rings: int = 24,
    n_cliques: int = 1,
    n_pass_throughs: int = 0,
    n_mule_fans: int = 0,
    evasions: Sequence[str] = (),
    bursts: Sequence[str] = (),
    seed: int = 0,
) -> Bank:
    """Generate a bank with about 25 transfers a person in 120 days.

    Rings take each of the TYPOLOGIES in turn, on random people, and last 2 to 8 days. A clique is
    eight people who all pay each other throughout; its typology is "unusual". Pass-throughs,
    fans of fresh mules, `evasions` and `bursts` are described in `datasets.disguises`.
    """
    random = np.random.default_rng(seed)
    flows = _ordinary_flows(n_people, n_days, random)
    n_ordinary = len(flows)
    typologies = [TYPOLOGIES[ring % len(TYPOLOGIES)] for ring in range(n_rings)]
    for typology in typologies:
        links = ring_links(typology, random)
        src, dst = random.choice(n_people, links.max() + 1, replace=False)[links.T]
        span = random.uniform(2, 8)
        days = random.uniform(0, n_days - span) + np.sort(random.uniform(0, span, len(links)))
        flows.append(_Flow(src, dst, days, random.uniform(400, 4000, len(links))))
    for _ in range(n_cliques):
        src, dst = np.array(list(permutations(random.choice(n_people, 8, replace=False), 2))).T
        flows.append(_recurring(src, dst, random.uniform(50, 500, len(src)), 30, n_days, random))
    typologies += ["unusual"] * n_cliques

    whole = _Flow(*map(np.concatenate, zip(*flows, strict=True)))
    order = np.argsort(whole.day)
    n_accounts = max(whole.src.max(), whole.dst.max()) + 1
    names = pd.array([f"AC{number:07d}" for number in random.permutation(n_accounts)], dtype=str)
    transfers = pd.DataFrame(
        {
            "id": np.arange(len(order)),
            "src": names.take(whole.src[order]),
            "dst": names.take(whole.dst[order]),
            "time": START + (whole.day[order] * 86_400).astype("timedelta64[s]"),
            "amount": whole.amount[order].round(2),
        }
    )
    ring = np.repeat(np.arange(len(flows)) - n_ordinary, [len(flow.src) for flow in flows])[order]
    truth = transfers.loc[ring >= 0, ["id", "src", "dst"]].reset_index(drop=True)
    ring = ring[ring >= 0]
    truth = truth.assign(ring=ring, typology=np.array(typologies, str)[ring])
    for _ in range(n_pass_throughs):
        transfers, truth = disguises.with_pass_through(transfers, truth, random)
    for _ in range(n_mule_fans):
        transfers, truth = disguises.with_fresh_mules(transfers, truth, random)
    for evasion in evasions:
        transfers, truth = disguises.with_evasion(transfers, truth, evasion, random)
    for burst in bursts:
        transfers = disguises.with_burst(transfers, burst, random)
    return Bank(transfers.sort_values("time", kind="stable", ignore_index=True), truth)


def _ordinary_flows(n_people: int, n_days: int, random: np.random.Generator) -> list[_Flow]:
    """Return wages, rent, shopping, dealings between friends, and one-off payments."""
    people = np.arange(n_people)
    n_each = max(n_people // 50, 1)

    def firms(kind: int, size: int) -> np.ndarray:
        """Draw employers (0), landlords (1) or merchants (2), a few of them very large."""
        return n_people + kind * n_each + (n_each * random.random(size) ** 2).astype(np.int64)

    def amounts(typical: float, size: int) -> np.ndarray:
        return typical * random.lognormal(0, 0.5, size)

    def once(src: np.ndarray, dst: np.ndarray, typical: float) -> _Flow:
        src, dst = src[src != dst], dst[src != dst]
        return _Flow(src, dst, random.uniform(0, n_days, len(src)), amounts(typical, len(src)))

    def monthly(src: np.ndarray, dst: np.ndarray, typical: float) -> _Flow:
        return _recurring(src, dst, amounts(typical, len(src)), 30, n_days, random)

    def some(per_month: float) -> np.ndarray:
        """Draw people at a mean monthly rate, each according to their own liveliness."""
        return np.repeat(people, random.poisson(liveliness * per_month * n_days / 30))

    liveliness = random.gamma(2, 1 / 2, n_people)
    workers, tenants = people[random.random(n_people) < 0.8], people[random.random(n_people) < 0.5]
    favorites = firms(2, 2 * n_people).reshape(-1, 2)
    regulars, passers_by, friends, strangers = some(3.5), some(0.3), some(0.8), some(0.4)
    # People with neighboring numbers know each other, so their payments close triangles.
    nearby = (friends + random.integers(-6, 7, len(friends))) % n_people
    merchants = np.arange(n_each) + n_people + 2 * n_each
    return [
        monthly(firms(0, len(workers)), workers, 2800),
        monthly(tenants, firms(1, len(tenants)), 900),
        monthly(merchants, firms(0, n_each), 5000),
        once(regulars, favorites[regulars, random.integers(2, size=len(regulars))], 40),
        once(passers_by, firms(2, len(passers_by)), 70),
        once(friends, nearby, 60),
        once(strangers, random.integers(n_people, size=len(strangers)), 250),
    ]


def _recurring(
    src: np.ndarray,
    dst: np.ndarray,
    amount: np.ndarray,
    every: int,
    n_days: int,
    random: np.random.Generator,
) -> _Flow:
    """Repeat each payment at a fixed interval, on a day of the cycle that its payer keeps."""
    payers, payer = np.unique(src, return_inverse=True)
    days = random.uniform(0, every, len(payers))[payer, None] + np.arange(0, n_days, every)
    rows, _ = np.nonzero(days < n_days)
    return _Flow(src[rows], dst[rows], days[days < n_days], amount[rows])
