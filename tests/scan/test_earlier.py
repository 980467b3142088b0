"""The arrays of what came before the lookback, against pandas."""

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks import measures
from latentspark.engine.workspace import open_workspace
from latentspark.scan.earlier import Earlier, save_parts


def test_a_pair_is_summed_over_parts_and_other_units_cannot_be_compared():
    random = np.random.default_rng(0)
    tallies = pd.DataFrame({"key": random.integers(-50, 50, 300) << 56, "n_transfers": 1})
    for name in ("volume", "largest", "first_time"):
        tallies[name] = random.integers(1, 1000, 300)
    tallies["unit"] = random.random(300) < 0.1
    table = pa.table(tallies.astype({"unit": "int32"}))
    table = table.append_column("account", pa.nulls(300, pa.string()))
    keys = random.integers(-60, 60, 200) << 56
    with open_workspace() as work:
        pieces = table[:1], table[1:200], table[200:]
        parts = [part for piece in pieces for part in save_parts(work, piece.to_batches())]
        found = Earlier(work, parts).of_pairs(keys, np.zeros(len(keys), np.int32))
    by_key = tallies.assign(largest=tallies.largest.mask(tallies.unit, np.inf)).groupby("key")
    expected = by_key.agg({"volume": "sum", "largest": "max", "first_time": "min"})
    np.testing.assert_array_equal(found, expected.reindex(keys))


def test_every_account_has_a_row_with_its_age_and_earlier_transfers(bank):
    idle = bank.transfers[:2].assign(src=["!first", "AC0001000 idle"], dst="~last")
    ledger = measures.add_transfers(bank.transfers, idle)
    _, accounts = measures.scan(ledger, lookback="30d", partitions=3)
    accounts = accounts.set_index("account").sort_index()
    ends = ledger.melt("time", ["src", "dst"], value_name="account")
    opens = ledger.time.max().floor("D") - pd.Timedelta(days=29)
    ages = (ledger.time.max() - ends.groupby("account").time.min()) / pd.Timedelta(days=1)
    pd.testing.assert_series_equal(accounts.age_days, ages, check_names=False)
    assert list(accounts.n_earlier) == list((ends.time < opens).groupby(ends.account).sum())
    is_idle = accounts.n_sent + accounts.n_received == 0
    assert is_idle[["!first", "AC0001000 idle", "~last"]].all()
    assert accounts.score[is_idle].max() < accounts.score[~is_idle].min()
