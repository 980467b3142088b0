"""The scan on Spark."""

import html
import json
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import latentspark
from benchmarks import measures
from latentspark.errors import InputError

HOSTILE = "<script>alert('\"x')</script>"


def frame(table, *order):
    return table.toArrow().to_pandas().sort_values(list(order), ignore_index=True)


@pytest.fixture(scope="module")
def ledger(bank):
    """The bank, with a memo, a self-transfer, a cash row, and a hostile name on a ring's hub."""
    hub = bank.truth.src[bank.truth.typology == "fan-out"].iloc[0]
    odd = bank.transfers[:2].assign(src="a", dst=["a", None])
    ledger = measures.add_transfers(bank.transfers.replace(hub, HOSTILE), odd)
    return ledger.assign(**{"Memo (free text)": "m" + ledger.id.astype(str), "case_id": "theirs"})


@pytest.fixture(scope="module")
def result(spark, ledger):
    spark.range(1).count()  # Delta changes two settings of its own at the first query
    before = spark.conf.getAll
    result = latentspark.scan_transfers(ledger, quiet=True)
    assert spark.conf.getAll == before
    return result


def test_spark_finds_what_one_process_finds(result, ledger):
    findings, accounts = measures.scan(ledger.dropna())
    expected = findings.cases.to_pandas()
    pd.testing.assert_frame_equal(frame(result.cases, "rank")[expected.columns], expected)
    pd.testing.assert_frame_equal(frame(result.accounts, "account")[accounts.columns], accounts)
    assert result.run["rows_dropped"] == {"self-transfer": 1, "no counterparty": 1}
    assert result.run["devices"] == ["cpu"]


def test_evidence_is_the_ledgers_own_rows_and_adds_up(result, ledger):
    evidence, cases = frame(result.evidence, "id"), frame(result.cases, "case_id")
    original = ledger.set_index(ledger.id.astype(str)).loc[evidence.id]
    for name in ("src", "dst", "amount", "Memo (free text)"):
        assert list(evidence[name]) == list(original[name])
    assert list(evidence.time.dt.tz_localize(None)) == list(original.time)
    assert set(evidence.case_id_original) == {"theirs"}
    by_case = evidence.groupby("case_id")
    assert list(by_case.size()) == list(cases.n_transfers)
    assert list(by_case.time.min()) == list(cases.first_time)
    assert list(by_case.time.max()) == list(cases.last_time)
    np.testing.assert_allclose(by_case.amount.sum(), cases.amount)
    members = frame(result.members, "case_id").groupby("case_id").account.agg(set)
    assert list(members) == [{*rows.src, *rows.dst} for _, rows in by_case]


def test_account_features_agree_with_pandas(result, ledger):
    accounts = frame(result.accounts, "account").set_index("account")
    sent = (
        ledger[:-2]
        .groupby("src")
        .agg(n=("dst", "size"), total=("amount", "sum"), payees=("dst", "nunique"))
    )
    own = accounts.loc[sent.index, ["n_sent", "amount_sent", "n_payees"]]
    np.testing.assert_allclose(own, sent)
    assert accounts.filter(regex=r"motif_\d").sum(axis=1).min() >= 0


def test_ids_do_not_depend_on_partitions_order_or_the_kind_of_input(spark, ledger, result):
    from graphframes import GraphFrame

    plain = ledger[["src", "dst", "time", "amount"]]
    edges = spark.createDataFrame(plain.sample(frac=1, random_state=0).dropna()).repartition(3)
    graph = GraphFrame(edges.selectExpr("src as id"), edges)
    one = latentspark.scan_transfers(plain, partitions=1, quiet=True)
    seven = latentspark.scan_transfers(graph, partitions=7, quiet=True)
    assert seven.metrics["partitions"] == 7
    for table, key in (("cases", "rank"), ("evidence", "id"), ("accounts", "account")):
        pd.testing.assert_frame_equal(
            frame(one.tables[table], key), frame(seven.tables[table], key), check_exact=True
        )
    pd.testing.assert_frame_equal(frame(one.cases, "rank"), frame(result.cases, "rank"))


def test_the_report_is_self_contained_and_keeps_names_as_text(result):
    tags, attributes, text = set(), set(), []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attrs):
            tags.add(tag)
            attributes.update(name for name, _ in attrs)

        def handle_data(self, data):
            text.append(data)

    Reader().feed(result.report)
    assert "svg" in tags
    assert not tags & {"script", "link", "img", "iframe"}
    assert not attributes & {"src", "href"}
    assert HOSTILE in text
    assert all(case.reason in text for case in result.cases.head(50))
    assert html.escape(result.report) in result._repr_html_()


@pytest.mark.parametrize("format", ["parquet", "delta"])
def test_a_written_result_opens_whole(spark, result, tmp_path, format):
    out = tmp_path / "my results"
    result.write(out, format=format)
    loaded = latentspark.load(out)
    assert loaded.report == result.report == (out / "report.html").read_text()
    assert json.loads((out / "run.json").read_text())["format_version"] == 1
    for name, table in result.tables.items():
        assert sorted(loaded.tables[name].collect()) == sorted(table.collect()), name
    assert spark.read.format(format).load(str(out / "cases")).count() == result.metrics["cases"]


def test_currencies_are_not_added_and_accounts_can_be_excluded(spark, ledger):
    mixed = ledger.assign(currency=np.where(ledger.id % 5, "EUR", "JPY"))
    result = latentspark.scan_transfers(mixed, exclude=pd.DataFrame({"a": [HOSTILE]}), quiet=True)
    cases, evidence = frame(result.cases, "case_id"), frame(result.evidence, "case_id")
    is_mixed = evidence.groupby("case_id").currency.nunique().to_numpy() > 1
    assert 0 < is_mixed.mean() < 1
    assert list(cases.amount.isna()) == list(is_mixed)
    accounts = frame(result.accounts, "account")
    assert accounts.amount_sent.isna().all()
    assert HOSTILE not in set(accounts.account)
    assert result.run["rows_dropped"]["excluded account"] == (ledger == HOSTILE).any(axis=1).sum()


def test_a_ledger_with_no_case_still_has_a_result(spark, tmp_path):
    quiet = pd.DataFrame({"src": ["a", "b"], "dst": ["b", "a"], "time": "2024-01-01"})
    latentspark.scan_transfers(quiet, out=tmp_path, quiet=True)
    result = latentspark.load(tmp_path)
    assert (result.cases.count(), result.evidence.count(), result.accounts.count()) == (0, 0, 2)
    assert "Nothing in this ledger stands out" in result.report


def test_a_ledger_with_no_graph_writes_nothing(spark, ledgers, tmp_path):
    with pytest.raises(InputError, match="no graph"):
        latentspark.scan_transfers(
            ledgers / "layouts/paysim_sample.csv.gz", out=tmp_path, quiet=True
        )
    assert not list(tmp_path.iterdir())
