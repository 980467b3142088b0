"""The history, the statistics and the seals on a ledger, on real Delta tables."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest

from latentspark.io import history as stored
from latentspark.io.history import History, Wanted
from latentspark.io.seals import seal
from latentspark.io.statistics import Statistics, open_saved
from latentspark.io.transfers import listed_accounts, read_transfers
from latentspark.scan.history import HISTORY, to_rows
from latentspark.scan.options import ScanOptions
from latentspark.units import DAY

AS_0_2_0_WROTE = """
    as_of timestamp, case_id string, rank int, typology string, score double, q_value double,
    first_time timestamp, last_time timestamp, n_accounts int, reason string, status string,
    first_seen timestamp, n_transfers bigint, amount double, currency string, probability double,
    fingerprint string, members array<struct<account: string, role: string>>,
    pairs array<struct<src: string, dst: string, first_time: timestamp, last_time: timestamp,
        features: array<float>, n_transfers: bigint>>,
    ledger_rows bigint, scanned_rows bigint, lookback bigint, patches binary, format_version int
"""


def test_a_run_that_another_overtook_writes_nothing(spark, tmp_path):
    history = History(spark, str(tmp_path), HISTORY)

    def commit(as_of, outline):
        row = {"as_of": as_of, "case_id": "c", "fingerprint": "c", "rank": 1, "status": "new"}
        return history.commit(as_of, pa.Table.from_pylist([row], HISTORY), outline)

    for as_of in (1, 3):  # two runs race to make the table, and then two to add to it
        outline = history.outline()
        assert commit(as_of, outline)
        assert not commit(as_of + 1, outline)
    assert [night["as_of"] for night in history.outline().nights] == [1, 3]


def test_only_what_bears_on_tonight_is_read_of_a_released_history(spark, tmp_path, monkeypatch):
    def row(as_of, case_id, account, time, typology="chain", rank=2):
        as_of, first_time = (datetime.fromtimestamp(n * 86_400, UTC) for n in (as_of, time))
        return {
            "as_of": as_of,
            "case_id": case_id,
            "fingerprint": f"{case_id}{time}",
            "first_time": first_time,
            "last_time": first_time,
            "typology": typology,
            "members": [(account, "hub")],
            "rank": rank,
            "format_version": 1,
            "patches": b"patches" if rank == 1 else None,
        }

    rows = [row(night, "kin", "a", 50) for night in (51, 52, 61, 62)]
    rows += [row(night, "group", "b", night, "unusual") for night in (1, 2, 3)]
    rows += [row(night, "stranger", "z", night, rank=1) for night in (48, 49, 50)]
    rows += [row(4, "long ago", "a", 4), row(5, "judged", "y", 5), row(6, "judged later", "y", 6)]
    spark.createDataFrame(rows, AS_0_2_0_WROTE).write.format("delta").save(str(tmp_path))
    monkeypatch.setattr(stored, "FEW_ROWS", 0)
    monkeypatch.setattr(stored, "MOST_JUDGED", 1)
    history = History(spark, str(tmp_path), HISTORY)
    wanted = Wanted(60 * DAY, {"a", "b"}, (40 * DAY, 70 * DAY), ["judged", "judged later"], 5)
    outline = history.outline()
    read = to_rows(history.read(outline, wanted))
    assert sorted((r["as_of"] // DAY, r["case_id"], r["patches"]) for r in read) == [
        (3, "group", None),
        (6, "judged later", None),
        *[(night, "stranger", b"patches") for night in (48, 49, 50)],
        (51, "kin", None),
        (61, "kin", None),
    ]
    assert history.commit(60 * DAY, pa.Table.from_pylist(read[:1], HISTORY), outline)


def transfers(spark, *days):
    rows = [(f"a{day % 2}", "b", day * 86_400) for day in days]
    rows = spark.createDataFrame(rows, "src string, dst string, time long").coalesce(1)
    return rows.selectExpr("src", "dst", "timestamp_seconds(time) as time", "1.0 as amount")


@pytest.mark.parametrize("kind", ["delta", "delta with deletion vectors", "parquet"])
def test_a_seal_outlasts_new_days_but_no_change_to_old_ones(spark, engine, tmp_path, kind):
    def add(*days):
        writer = transfers(spark, *days).write.format(kind.split()[0]).mode("append")
        writer.option("delta.enableDeletionVectors", "vectors" in kind).save(str(tmp_path))
        return sealed()

    def sealed():
        return seal(tmp_path, read_transfers(tmp_path, engine, ScanOptions()), 10 * DAY)

    first = add(1, 2, 3, 11)
    assert first is not None
    assert add(12) == first
    if "vectors" in kind:
        spark.sql(f"DELETE FROM delta.`{tmp_path}` WHERE src = 'a0'")
        assert list(tmp_path.glob("deletion_vector*"))
        assert sealed() != first
    else:
        assert add(4, 13) != first


def test_statistics_follow_the_ledger_and_the_exclusions(spark, engine, tmp_path):
    ledger, history = str(tmp_path / "ledger"), str(tmp_path / "history")
    transfers(spark, 1, 2, 3, 20).write.parquet(ledger)
    # As 0.2.0 laid them out.
    spark.sql("select 1L pair, 1L checksum").write.format("delta").save(f"{history}-statistics")

    def night(day, exclude=None):
        rows = read_transfers(ledger, engine, ScanOptions(), exclude)
        excluded = exclude and listed_accounts(exclude, engine, ScanOptions())
        counts, metrics = Statistics(engine, ledger, rows, excluded, day * DAY).read(
            open_saved(spark, history),
            lambda tallies: tallies.where("account = 'b'").select("n_transfers").collect(),
        )
        return sum(count for (count,) in counts), *metrics.values()

    assert night(2) == (2, "built")
    assert night(3) == (3, "reused", "files")
    assert night(30) == (4, "advanced", "files")
    assert night(1) == (1, "later")
    assert night(30, spark.sql("select 'a0' account")) == (2, "rebuilt")
