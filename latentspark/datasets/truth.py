"""Holding a scan's cases against the rings that were planted."""

import pandas as pd


def match_rings(evidence: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """Say, for each planted ring, what the case that found it is called.

    A case finds a ring if it holds half of the ring's pairs, and half of its own are the ring's.

    Parameters
    ----------
    evidence : case_id, typology, src, dst
    truth : ring, typology, src, dst

    Returns
    -------
    typology, named : indexed by ring; `named` is NaN for a ring not found.
    """
    found = evidence[["case_id", "typology", "src", "dst"]].drop_duplicates()
    planted = truth[["ring", "src", "dst"]].drop_duplicates()
    shared = found.merge(planted).groupby(["ring", "case_id", "typology"]).size()
    overlaps = shared.rename("shared").reset_index()
    holds_half = 2 * overlaps.shared >= planted.ring.value_counts()[overlaps.ring].to_numpy()
    is_half = 2 * overlaps.shared >= found.case_id.value_counts()[overlaps.case_id].to_numpy()
    named = overlaps[holds_half & is_half].groupby("ring").typology.first()
    return truth.groupby("ring")[["typology"]].first().assign(named=named)
