"""Scheduled scans on Spark, with real Delta tables."""

import numpy as np
import pandas as pd
import pytest

import latentspark
from benchmarks import measures
from latentspark.datasets import make_bank
from latentspark.errors import InputError

NIGHT = {"lookback": "45d", "quiet": True}
FIRST, SECOND = "2025-03-25", "2025-04-04"


def frame(table, *order):
    return table.toArrow().to_pandas().sort_values(list(order), ignore_index=True)


def stored(spark, path):
    return sorted(spark.read.format("delta").load(str(path)).collect(), key=lambda r: r[:3])


def assert_as_from_scratch(result, ledger, as_of):
    findings, accounts = measures.scan(ledger, as_of=as_of, lookback=NIGHT["lookback"])
    expected = findings.cases.to_pandas().drop(columns="case_id")
    pd.testing.assert_frame_equal(frame(result.cases, "rank")[expected.columns], expected)
    pd.testing.assert_frame_equal(frame(result.accounts, "account"), accounts)


@pytest.fixture(scope="module")
def ledger():
    return make_bank(1500, n_rings=48, n_cliques=0, evasions=["token"], seed=5).transfers


@pytest.fixture(scope="module")
def nights(spark, ledger, tmp_path_factory):
    path = tmp_path_factory.mktemp("nights") / "the history"
    return path, [
        latentspark.scan_transfers(ledger, as_of=day, history=path, **NIGHT)
        for day in (FIRST, SECOND)
    ]


def test_a_night_with_saved_statistics_equals_a_scan_from_scratch(ledger, nights):
    first, second = nights[1]
    assert [first.metrics["statistics"], second.metrics["statistics"]] == ["built", "reused"]
    assert_as_from_scratch(second, ledger, SECOND)
    assert second.metrics["proved_by"] == "checksum"  # all that a DataFrame allows


def test_cases_keep_their_ids_and_the_report_leads_with_the_news(nights):
    before, after = (frame(night.evidence, "id") for night in nights[1])
    cases = frame(nights[1][1].cases, "rank").query("q_value < 0.1").set_index("case_id")
    was_shown = after.id.isin(before.id).groupby(after.case_id).mean()[cases.index]
    assert list(cases.status == "unchanged") == list(was_shown == 1)
    assert (was_shown[cases.status == "new"] == 0).all()
    assert cases.index[cases.status == "grown"].isin(before.case_id).all()
    assert set(cases.status) == {"new", "grown", "unchanged"}
    assert after.groupby("case_id").size()[cases.index].equals(cases.n_transfers)
    report = nights[1][1].report
    newest, oldest = (cases.index[cases.status == status][0] for status in ("new", "unchanged"))
    marks = [f"New since {FIRST}", newest, "mix of motifs has drifted", oldest]
    assert sorted(marks, key=report.index) == marks


def test_a_run_killed_after_its_commit_and_rerun_changes_nothing(spark, ledger, nights):
    path, _ = nights
    before = stored(spark, path)
    (path / "part-00000-of-a-killed-run.parquet").write_text("never committed")
    latentspark.scan_transfers(ledger, as_of=SECOND, history=path, **NIGHT)
    assert stored(spark, path) == before


def test_a_shrunken_or_empty_ledger_fails_and_writes_nothing(ledger, nights):
    path, _ = nights
    commits = sorted(path.glob("_delta_log/*.json"))
    with pytest.raises(InputError, match=r"far fewer.*--allow-shrink"):
        latentspark.scan_transfers(ledger[::3], as_of="2025-04-05", history=path, **NIGHT)
    with pytest.raises(InputError, match="is empty in the 45d up to 2026-01-01"):
        latentspark.scan_transfers(ledger, as_of="2026-01-01", history=path, **NIGHT)
    assert sorted(path.glob("_delta_log/*.json")) == commits


def test_late_rows_closed_cases_and_verdicts(ledger, nights, tmp_path):
    path, (_, second) = nights
    cases, evidence = frame(second.cases, "rank"), frame(second.evidence, "id")
    excused, closed, reopened = cases.case_id[:3]
    rows = evidence.assign(time=evidence.time.dt.tz_localize(None))[ledger.columns]
    # The first case's pairs turn out to have a long past, and the third has one more payment.
    late = rows[evidence.case_id == excused].assign(time=pd.Timestamp("2025-01-05"))
    late = pd.concat([late, rows[evidence.case_id == reopened][:1]])
    (tmp_path / "closed.txt").write_text(f"{closed}\n{reopened}\n")
    verdicts = cases.assign(verdict=np.where(cases.q_value < 0.1, "true", "cleared"))
    verdicts[["case_id", "verdict"]].to_csv(tmp_path / "verdicts.csv", index=False)
    third = latentspark.scan_transfers(
        measures.add_transfers(ledger, late),
        as_of=f"{SECOND}T23:59:59.999999-01:00",
        history=path,
        closed=tmp_path / "closed.txt",
        outcomes=tmp_path / "verdicts.csv",
        max_cases=30,
        **NIGHT,
    )
    listed = frame(third.cases, "rank").set_index("case_id")
    assert third.metrics["statistics"] == "rebuilt"
    assert len(listed) == 30
    assert closed not in listed.index
    assert listed.typology.get(excused, "unusual") == "unusual"  # no ring, but a standing group
    assert listed.status[reopened] == "grown"
    assert listed.probability.is_monotonic_decreasing
    assert set(frame(third.evidence, "id").case_id) == set(listed.index)
    assert third.accounts.where("probability > 0.5").count() > 50


def test_a_history_is_never_written_over_other_files(spark, ledger, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="other than a Delta table"):
        latentspark.scan_transfers(ledger[:100], history=tmp_path, quiet=True)
    with pytest.raises(InputError, match="is a table's name"):
        latentspark.scan_transfers(ledger[:100], history="default.cases", quiet=True)
    with pytest.raises(InputError, match="one in the other"):
        latentspark.scan_transfers(ledger, history=tmp_path / "o/h", out=tmp_path / "o")


def test_rates_bring_amounts_into_one_currency(spark, ledger):
    is_yen = ledger.id % 2 == 0
    mixed = ledger.assign(
        currency=np.where(is_yen, "jpy", "EUR"), amount=ledger.amount * np.where(is_yen, 128, 1)
    )
    rates = pd.DataFrame({"currency": ["EUR", "JPY"], "rate": [1, 1 / 128]})
    with pytest.raises(InputError, match="no rate for 'JPY'"):
        latentspark.scan_transfers(mixed, rates=rates[:1], quiet=True)
    result = latentspark.scan_transfers(mixed, rates=rates, as_of=SECOND, **NIGHT)
    assert_as_from_scratch(result, ledger, SECOND)
    cases, evidence = frame(result.cases, "case_id"), frame(result.evidence, "id")
    in_euros = evidence.id.astype(int).map(ledger.set_index("id").amount)
    np.testing.assert_allclose(cases.amount, in_euros.groupby(evidence.case_id).sum())
    assert set(cases.currency) == {"EUR"}


def test_a_blank_amount_is_no_other_currency_and_the_report_draws_the_best(ledger, monkeypatch):
    monkeypatch.setattr("latentspark.scan.job.MOST_CASES", 3)
    dollars = ledger.amount.map("${:.2f}".format).where(ledger.id % 9 > 0)
    result = latentspark.scan_transfers(ledger.assign(amount=dollars), quiet=True)
    cases = frame(result.cases, "rank")
    assert set(cases.dropna(subset="amount").currency) == {"$"}
    assert cases.amount[:10].notna().all()
    assert result.accounts.where("amount_sent > 0").count() > 0
    assert list(cases["rank"][[case in result.report for case in cases.case_id]]) == [1, 2, 3]
