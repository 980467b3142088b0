"""The whole scan in one process, against planted truths."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks import measures, scan_quality
from latentspark.datasets import make_bank
from latentspark.datasets.truth import match_rings
from latentspark.errors import InputError
from latentspark.scan import find_rings

DAY = pd.Timedelta(days=1)


@pytest.fixture(scope="module")
def scanned(bank):
    return measures.scan(bank.transfers)


def assert_same_scan(one, other):
    for table in ("cases", "members", "pairs", "mass_fans", "motifs"):
        assert getattr(one[0], table).equals(getattr(other[0], table)), table
    pd.testing.assert_frame_equal(one[1], other[1], check_exact=True)


def test_every_typology_is_found_and_named(bank, scanned):
    findings, accounts = scanned
    rings = match_rings(measures.top_evidence(findings, bank.transfers, 25), bank.truth)
    assert list(rings.named) == list(rings.typology)
    assert set(accounts.account) == {*bank.transfers.src, *bank.transfers.dst}
    assert measures.account_measures(accounts, bank.truth)["pr_auc"] > 0.9


def test_cases_are_ranked_and_stay_within_the_window(scanned):
    cases = scanned[0].cases.to_pandas()
    assert list(cases["rank"]) == list(range(1, len(cases) + 1))
    assert cases.score.is_monotonic_decreasing
    assert cases.q_value.is_monotonic_increasing
    assert cases.case_id.is_unique
    assert (cases.last_time - cases.first_time).max() <= 30 * DAY
    assert not scanned[0].pairs.to_pandas().duplicated(["src", "dst"]).any()


def test_partitions_and_row_order_change_nothing(bank, scanned):
    shuffled = bank.transfers.sample(frac=1, random_state=0)
    assert_same_scan(scanned, measures.scan(shuffled, partitions=7))


def test_max_cases_keeps_the_best(bank, scanned):
    findings, _ = measures.scan(bank.transfers, max_cases=5)
    assert findings.cases.equals(scanned[0].cases[:5])


def test_a_reason_compares_a_fan_with_the_accounts_habit(bank):
    start = bank.transfers.time.min()
    days = [*np.linspace(70, 72.5, 11), 1, 15, 30, 118]
    fan = pd.DataFrame({"src": "hub", "dst": bank.transfers.dst.unique()[500:515], "day": days})
    ledger = measures.add_transfers(bank.transfers, fan.assign(time=start + fan.day * DAY))
    reasons = measures.scan(ledger)[0].cases["reason"].to_pylist()
    assert "hub paid 11 first-time counterparties in 3 days; usually 1 a month." in reasons


def test_a_bank_without_rings_raises_few_alerts():
    findings, _ = measures.scan(make_bank(n_rings=0, n_cliques=0, seed=2).transfers)
    assert findings.metrics["cases_under_q_0.1"] <= 3


def test_hubs_on_the_edge_of_being_mass_fans_raise_few_alerts():
    random = np.random.default_rng(0)
    src, dst = (20_000 * random.random((2, 200_000)) ** 3).astype(int)
    findings, _ = find_rings(src, dst, random.integers(2400, size=len(src)).astype("datetime64[h]"))
    assert len(findings.mass_fans) > 50
    assert findings.metrics["cases_under_q_0.1"] <= 3


@pytest.mark.parametrize(("n_cliques", "least", "most"), [(4, 4, 4), (250, 0, 2)])
def test_a_clique_is_unusual_only_where_cliques_are_rare(n_cliques, least, most):
    bank = make_bank(2000, n_rings=0, n_cliques=n_cliques, seed=3)
    cases = measures.scan(bank.transfers)[0].cases.to_pandas()
    assert least <= len(cases[(cases.typology == "unusual") & (cases.q_value < 0.1)]) <= most


def test_splitting_and_repeating_payments_does_not_hide_a_ring(bank):
    rings = bank.truth[bank.truth.typology != "unusual"]
    planted = bank.transfers[bank.transfers.id.isin(rings.id)]
    again = pd.concat(planted.assign(time=planted.time + days * DAY) for days in (2, 5))
    ledger = measures.add_transfers(bank.transfers, again)
    found = match_rings(measures.top_evidence(measures.scan(ledger)[0], ledger), rings)
    assert found.named.notna().mean() >= 0.9


def test_a_million_counterparties_are_one_mass_fan(bank, scanned):
    payees = pd.Series(np.arange(1_000_000)).astype(str)
    run = pd.DataFrame({"src": "treasury", "dst": payees, "time": bank.transfers.time[5000]})
    findings, accounts = measures.scan(measures.add_transfers(bank.transfers, run), partitions=2)
    fan = findings.mass_fans.to_pylist()[0]
    assert (fan["account"], fan["direction"], fan["n_counterparties"]) == ("treasury", "out", 10**6)
    rings = match_rings(measures.top_evidence(findings, bank.transfers, 25), bank.truth)
    assert list(rings.named) == list(rings.typology)
    best_scores = (found.cases["score"][:12].to_pylist() for found in (findings, scanned[0]))
    assert next(best_scores) == pytest.approx(next(best_scores), abs=1)
    assert accounts.score[accounts.account.str.isdigit()].max() == accounts.score.min()


@pytest.mark.parametrize(
    ("pairs", "days", "n_cases"),
    [
        (["ab", "ba"], [0, 0], 0),
        (["ab", "ba", "bc"], [0, 1, 2], 0),
        (["ab", "bc"], [0, 90], 0),
        (["ab", "bc", "ca"], [0, 0, 0], 1),
    ],
)
def test_tiny_ledgers(pairs, days, n_cases):
    src, dst = zip(*pairs, strict=True)
    findings, accounts = find_rings(src, dst, np.array(days, "datetime64[D]"), partitions=3)
    assert len(findings.cases) == n_cases
    assert np.isfinite(accounts["score"]).all()


def test_a_ledger_with_no_graph_is_refused():
    with pytest.raises(InputError, match="none of its 4 accounts both sends and receives"):
        find_rings(["a", "b"], ["x", "y"], ["2024-01-01", "2024-01-02"])


def test_the_mathematics_runs_without_pyspark():
    script = (
        "import sys; sys.modules['pyspark'] = None\n"
        "from latentspark.scan import find_rings\n"
        "days = [f'2024-01-0{day}' for day in '123456']\n"
        "print(find_rings([*'abcdef'], [*'bcdefa'], days)[0].cases['typology'][0])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "cycle\n"


@pytest.mark.parametrize("name", ["gentex_a", "gentex_b"])
def test_public_banks(ledgers, name):
    transfers, truth = measures.read_ledger(ledgers / name)
    plain = scan_quality.ranking(transfers, truth)
    assert plain["pr_auc"] >= 0.80
    assert plain["precision_at_100"] >= 0.97
    assert plain["ring_recall"] >= 0.65

    random = np.random.default_rng(1)
    for n_runs, size in ((20, 500), (1, 5000)):
        ledger = measures.with_bonus_runs(transfers, n_runs, size, random)
        assert scan_quality.ranking(ledger, truth)["true_in_top_50"] >= plain["true_in_top_50"] - 2
    ledger, members = measures.with_clique(transfers, 3, random)
    assert measures.clique_rank(measures.scan(ledger)[0], members) <= 50


def test_amlworld_rings_are_found_and_named(ledgers):
    rings = scan_quality.laid_rings(ledgers, seed=9)
    assert len(rings) == 167
    assert rings.named.notna().mean() >= 0.90
    assert (rings.named == rings.typology).mean() >= 0.85


def test_partitions_change_nothing_on_bitcoin_otc(ledgers):
    names = ["src", "dst", "rating", "time"]
    ledger = pd.read_csv(ledgers / "layouts/bitcoin_otc.csv.gz", names=names)
    ledger["time"] = pd.to_datetime(ledger.time, unit="s")
    shuffled = ledger.sample(frac=1, random_state=0)
    assert_same_scan(measures.scan(ledger), measures.scan(shuffled, partitions=7))


def test_pytorch_is_not_imported_while_another_thread_may_compile():
    script = (
        "import sys, threading\n"
        "from latentspark.scan import find_rings\n"
        "def watch(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'torch._C':\n"
        "        print(threading.current_thread().name)\n"
        "sys.addaudithook(watch)\n"
        "find_rings([*'abcdef'], [*'bcdefa'], [f'2024-01-0{day}' for day in range(1, 7)])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (set(done.stdout.split()), done.stderr) == ({"MainThread"}, "")
