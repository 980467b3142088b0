"""Cases from night to night, and learning from verdicts, with no Spark."""

from datetime import UTC
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from benchmarks import measures, scan_nightly
from latentspark.datasets import make_bank
from latentspark.errors import InputError
from latentspark.scan.drift import measure_drift, store_patches
from latentspark.scan.feed import check_size
from latentspark.scan.night import settle
from latentspark.scan.period import last_micro
from latentspark.units import HOUR


def case(as_of, pairs, *, time=0, q_value=0.01, **more):
    """Make a case from pairs such as "ab bc"."""
    accounts = sorted(set(pairs) - {" "})
    period = {"first_time": time, "last_time": time}
    return {
        "as_of": as_of,
        "first_seen": as_of,
        "fingerprint": f"{pairs}@{time}",
        **period,
        "typology": "stack",
        "q_value": q_value,
        "n_accounts": len(accounts),
        "score": 0,
        "members": [{"account": account, "role": "member"} for account in accounts],
        "pairs": [{"src": src, "dst": dst, **period, **more} for src, dst in pairs.split()],
    }


def run(past, *cases, **options):
    """Run a night as the history would, and return its ids and statuses."""
    listed = settle(cases, past, window=30, **options).cases
    past[:] = [row for row in past if row["as_of"] != cases[0]["as_of"]] + listed
    return [(row["case_id"], row["status"]) for row in listed]


def test_a_case_keeps_its_id_as_it_grows_shrinks_and_splits():
    past, first = [], "ab bc@0"
    assert run(past, case(1, "ab bc")) == [(first, "new")]
    assert run(past, case(2, "ab bc cd de ef")) == [(first, "grown")]
    assert run(past, case(3, "bc cd")) == [(first, "unchanged")]
    assert run(past, case(4, "ab bc cd de ef")) == [(first, "unchanged")]
    (one, two) = run(past, case(5, "ab bc"), case(5, "cd de ef"))
    assert two == (first, "unchanged")
    assert one[0] != first
    assert one[1] == "unchanged"
    assert run(past, case(99, "ab bc", time=90)) == [("ab bc@90", "new")]


def test_a_closed_case_is_quiet_until_it_grows_and_takes_none_of_the_budget():
    past, options = [], {"closed": ["ab bc@0"], "max_cases": 1}
    run(past, case(1, "ab bc"))
    assert run(past, case(2, "ab bc"), case(2, "xy yz"), **options) == [("xy yz@0", "new")]
    assert run(past, case(3, "ab bc cd"), **options) == [("ab bc@0", "grown")]
    assert run(past, case(4, "ab bc cd"), **options) == []


def test_the_budget_goes_to_news_and_what_it_cuts_comes_on_a_later_night():
    past = []
    for night, expected in enumerate(["ab bc@0 new", "xy yz@0 new", "ab bc@0 unchanged"]):
        cases = case(night, "ab bc"), case(night, "xy yz"), case(night, "pq qr", q_value=0.9)
        assert [" ".join(row) for row in run(past, *cases, max_cases=1)] == [expected]


def test_reruns_and_backfills_announce_nothing_twice():
    past = []
    run(past, case(5, "ab bc cd"))
    run(past, case(6, "ab bc cd de"))
    assert run(past, case(5, "ab bc cd")) == [("ab bc cd@0", "new")]
    for _ in range(2):
        backfill = run(past, case(4, "ab bc"), case(4, "xy yz"))
        assert backfill == [("ab bc cd@0", "unchanged"), ("xy yz@0", "new")]


def test_a_stalled_feed_is_refused():
    last = {"as_of": 1, "ledger_rows": 1000, "scanned_rows": 300, "lookback": 60}
    check_size([last], last | {"as_of": 2, "scanned_rows": 100, "lookback": 30})
    check_size([last], last | {"as_of": 0, "ledger_rows": 10})
    with pytest.raises(InputError, match="has 100 rows, far fewer than the 300"):
        check_size([last], last | {"as_of": 2, "scanned_rows": 100})


def test_a_date_ends_at_midnight_in_the_sessions_zone():
    midnight = last_micro("2025-04-01T00:00", UTC)
    assert last_micro("2025-03-31", UTC) == midnight - 1
    assert last_micro("2025-03-31", ZoneInfo("Europe/Berlin")) == midnight - 2 * HOUR - 1


@pytest.fixture(scope="module")
def replayed():
    bank = make_bank(1500, n_rings=40, n_cliques=0, seed=6)
    return bank, scan_nightly.replay(
        bank.transfers, pd.date_range("2025-03-01", periods=12, freq="5D")
    )


def test_no_ring_is_alerted_as_new_twice(replayed):
    bank, past = replayed
    alerts = scan_nightly.ring_rows(past, bank.truth).query("q_value < 0.1")
    assert alerts.ring.nunique() >= 36
    assert alerts[alerts.status == "new"].ring.is_unique
    assert not pd.DataFrame(past).duplicated(["as_of", "case_id"]).any()


def test_verdicts_teach_what_the_score_does_not_know(replayed):
    """These investigators confirm the rings but for the dense ones, which score highest."""
    bank, past = replayed
    tonight = past[-1]["as_of"]
    real = bank.truth[~bank.truth.typology.isin(["bipartite", "stack"])]
    confirmed = set(scan_nightly.ring_rows(past, real).case_id)
    cases = [row for row in past if row["as_of"] == tonight]
    judged = {row["case_id"] for row in past if row["first_seen"] <= past[len(past) // 2]["as_of"]}
    verdicts = {case_id: case_id in confirmed for case_id in judged}

    def n_misplaced(rows):
        is_true = [row["case_id"] in confirmed for row in rows if row["case_id"] not in judged]
        return int(np.cumsum(np.logical_not(is_true))[is_true].sum())

    night = settle(cases, past, window=scan_nightly.WINDOW, verdicts=verdicts)
    assert n_misplaced(night.cases) < n_misplaced(cases) / 2
    assert night.metrics["reranked"]
    too_few = settle(cases, past, window=scan_nightly.WINDOW, verdicts=dict.fromkeys(judged, False))
    assert [row["case_id"] for row in too_few.cases] == [row["case_id"] for row in cases]
    assert "Learning needs 5 true" in too_few.notes[0]


def test_drift_shows_a_change_in_the_traffic_and_not_in_the_sample(bank):
    def scanned(ledger, seed):
        findings, _ = measures.scan(ledger, seed=seed)
        return findings.motifs, {"as_of": seed, "patches": store_patches(findings.patches)}

    back = bank.transfers[::2].rename(columns={"src": "dst", "dst": "src"})
    (_, changed), (_, same) = (
        scanned(pd.concat([bank.transfers, back]), 0),
        scanned(bank.transfers, 1),
    )
    motifs, tonight = scanned(bank.transfers, 2)
    drift = measure_drift(motifs, [changed, same], tonight)
    assert drift.moved(1) < 0.03
    assert drift.moved(0) > 0.1
