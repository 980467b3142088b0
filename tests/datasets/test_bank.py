import pandas as pd

from latentspark.datasets import TYPOLOGIES, make_bank


def test_a_bank_is_repeatable_and_its_truth_is_in_its_ledger():
    bank = make_bank(500, n_rings=8, seed=4)
    pd.testing.assert_frame_equal(bank.transfers, make_bank(500, n_rings=8, seed=4).transfers)
    assert set(bank.truth.typology) == {*TYPOLOGIES, "unusual"}
    assert len(bank.truth.merge(bank.transfers)) == len(bank.truth)
    assert bank.transfers.time.is_monotonic_increasing
    assert (bank.transfers.src != bank.transfers.dst).all()
