"""Which pairs are links, and what hides a ring no longer."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import measures, scan_evasion, scan_quality
from latentspark.datasets import disguises, make_bank
from latentspark.datasets.truth import match_rings
from latentspark.errors import InputError
from latentspark.scan.episodes import Dealings, find_episodes

WINDOW = 30


def episode(transfers, earlier=()):
    """Judge one pair's (day, amount) transfers. A negative amount goes inward."""
    time, amount = np.array(transfers, float).T
    dealings = Dealings(
        np.array([0, len(time)]),
        time.astype(np.int64),
        ~np.signbit(amount),
        np.abs(amount),
        np.array(earlier, float).reshape(-1, 3),
    )
    return find_episodes(dealings, WINDOW)[0]


@pytest.mark.parametrize(
    ("transfers", "expected"),
    [
        ([(40, 900)], (40, 40, 900)),
        ([(40, 900), (41, -45)], (40, 40, 900)),
        ([(5, 1), (40, 900)], (40, 40, 900)),
        ([(20, 1), (40, 900)], (40, 40, 900)),
        ([(5, 1), (40, 630), (44, 180), (48, 90), (49, -20)], (40, 48, 900)),
        ([(40, 900), (60, 150)], (40, 60, 1050)),
        ([*((day, -100) for day in range(100)), (50, 5000)], (50, 50, 5000)),
        ([(40, 900), (41, -800)], None),
        ([(5, 800), (40, 900)], None),
        ([(day, 100) for day in range(100)], None),
        ([(5, 0), (40, 0)], None),
        ([(40, 0.0), (41, -0.0)], None),
    ],
)
def test_the_episode_is_the_flow_that_outweighs_the_rest(transfers, expected):
    found = episode(transfers)
    if expected is None:
        assert found["ratio"] == 0
    else:
        assert (found["time"], found["until"], found["amount"]) == pytest.approx(expected)


def test_dealings_before_the_lookback_count_too():
    daily = [(day, 100) for day in range(100, 125)]
    assert episode(daily, [np.nan] * 3)["ratio"] == np.inf
    assert episode(daily, [10_000, 100, 0])["ratio"] == 0
    assert episode(daily, [1, 1, 0])["ratio"] > 1000
    assert episode(daily, [0, np.inf, 0])["ratio"] == 0


def test_both_ends_agree_in_any_order():
    random, n_links = np.random.default_rng(0), 0
    for _ in range(1000):
        size = random.integers(1, 7)
        amounts = random.lognormal(0, 2, size) * random.choice([-1, 1, 1], size)
        transfers = np.column_stack([random.integers(60, size=size), amounts])
        one, other = episode(transfers), episode(random.permutation(transfers) * [1, -1])
        assert one.item()[:4] == other.item()[:4]
        assert one["ratio"] == 0 or one["outward"] != other["outward"]
        n_links += one["ratio"] > 0
    assert 300 < n_links < 900


def found_share(bank):
    findings, _ = measures.scan(bank.transfers)
    alerts = measures.top_evidence(findings, bank.transfers, findings.metrics["cases_under_q_0.1"])
    return match_rings(alerts, bank.truth).named.notna().mean()


@pytest.mark.parametrize("evasions", [*zip(disguises.EVASIONS), disguises.EVASIONS[::-1]])
def test_no_evasion_hides_the_rings(evasions):
    assert found_share(make_bank(2000, n_rings=16, n_cliques=0, evasions=evasions, seed=1)) >= 0.9


def test_a_pass_through_on_established_pairs_is_found_from_its_amounts_alone():
    bank = make_bank(2000, n_rings=0, n_cliques=0, n_pass_throughs=1, seed=2)
    best = measures.scan(bank.transfers)[0].cases.to_pylist()[0]
    assert "outweigh" in best["reason"]
    assert "passed on nearly all" in best["reason"]
    assert found_share(bank) == 1
    assert found_share(type(bank)(bank.transfers.drop(columns="amount"), bank.truth)) == 0


def test_fresh_mules_stand_out_among_ids_seen_once():
    assert found_share(make_bank(n_rings=0, n_cliques=0, n_mule_fans=3, bursts=["seen-once"])) == 1


def test_ordinary_bursts_raise_few_alerts():
    alerts = scan_evasion.false_alerts(make_bank(3000, n_rings=0, n_cliques=0, seed=7).transfers)
    assert max(alerts.values()) <= 3, alerts


def test_as_of_reads_nothing_later_and_a_lookback_remembers_what_is_not_new(bank):
    ledger = bank.transfers
    until = ledger[ledger.time < "2025-04-01"]
    assert measures.scan(ledger, as_of="2025-03-31")[0].cases.equals(measures.scan(until)[0].cases)
    recent, _ = measures.scan(ledger, as_of="2025-03-31", lookback="31d")
    pairs = recent.pairs.to_pandas()
    assert pairs.first_time.min() >= pd.Timestamp("2025-03-01", tz="UTC")
    forgetful, _ = measures.scan(until[until.time >= "2025-03-01"])
    assert recent.metrics["transfers"] == forgetful.metrics["transfers"]
    assert recent.metrics["links"] < 0.6 * forgetful.metrics["links"]
    with pytest.raises(InputError, match="shorter than --window"):
        measures.scan(ledger, lookback="7d")
    with pytest.raises(InputError, match="--as-of must be a date"):
        measures.scan(ledger, as_of="31/03/2025")


def test_public_ledgers(ledgers):
    assert scan_evasion.evaded(*measures.read_ledger(ledgers / "gentex_a")).pr_auc.min() >= 0.85
    assert scan_quality.ranking(*measures.read_ledger(ledgers / "gentex_hubs"))["pr_auc"] >= 0.70
