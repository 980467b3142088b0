"""How a scan is measured against known truth, and how rings are laid on a ledger.

The tests use these too.
"""

from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from latentspark.datasets.disguises import add_transfers
from latentspark.scan import find_rings
from latentspark.scan.findings import Findings


def read_ledger(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read the transfers and the truth of one of the public ledgers."""
    parquet = folder / "transfers.parquet"
    transfers = (
        pd.read_parquet(parquet) if parquet.exists() else pd.read_csv(folder / "transfers.csv")
    )
    transfers["time"] = pd.to_datetime(transfers.time).astype("datetime64[us]")
    return transfers, pd.read_csv(folder / "truth.csv")


def scan(transfers: pd.DataFrame, **options: Any) -> tuple[Findings, pd.DataFrame]:
    findings, accounts = find_rings(
        transfers.src, transfers.dst, transfers.time, transfers.get("amount"), **options
    )
    return findings, accounts.to_pandas()


def account_measures(accounts: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    """Return account PR-AUC, precision at 100, and the share of rings half in the top 500."""
    ranked = accounts.sort_values("score", ascending=False)
    is_positive = ranked.account.isin(pd.concat([truth.src, truth.dst]))
    top = set(ranked.account[:500])
    rings = [{*ring.src, *ring.dst} for _, ring in truth.groupby("ring")]
    return {
        "pr_auc": average_precision_score(is_positive, ranked.score),
        "precision_at_100": is_positive[:100].mean(),
        "ring_recall": float(np.mean([2 * len(ring & top) >= len(ring) for ring in rings])),
    }


def top_evidence(findings: Findings, transfers: pd.DataFrame, n_cases: int = 50) -> pd.DataFrame:
    """Return the transfers of the best cases, with each one's case and its typology."""
    cases = findings.cases.to_pandas()[["case_id", "typology"]][:n_cases]
    rows = cases.merge(findings.pairs.drop("features").to_pandas()).merge(
        transfers, on=["src", "dst"]
    )
    return rows[rows.time.dt.tz_localize("UTC").between(rows.first_time, rows.last_time)]


def count_true_cases(evidence: pd.DataFrame, truth: pd.DataFrame) -> int:
    """Count the cases with at least half of their transfers in the truth."""
    return int((evidence.id.isin(truth.id).groupby(evidence.case_id).mean() >= 0.5).sum())


def lay_rings(
    background: pd.DataFrame, rings: pd.DataFrame, random: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Move each ring to random accounts and a random time; return the ledger and its truth."""
    accounts = np.unique(pd.concat([background.src, background.dst]))
    laid = []
    for _, ring in rings.groupby("ring"):
        own = sorted({*ring.src, *ring.dst})
        homes = dict(zip(own, random.choice(accounts, len(own), replace=False), strict=True))
        age = ring.time - ring.time.min()
        room = background.time.max() - background.time.min() - age.max()
        start = background.time.min() + (room * random.random()).floor("min")
        laid.append(ring.assign(src=ring.src.map(homes), dst=ring.dst.map(homes), time=start + age))
    ledger = add_transfers(background, pd.concat(laid))
    return ledger[background.columns], ledger.dropna(subset="ring")


def with_bonus_runs(
    transfers: pd.DataFrame, n_runs: int, size: int, random: np.random.Generator
) -> pd.DataFrame:
    """Let some accounts each pay many others once, on one day."""
    accounts = np.unique(pd.concat([transfers.src, transfers.dst]))
    runs = []
    for _ in range(n_runs):
        payer, *payees = random.choice(accounts, size + 1, replace=False)
        runs.append(
            pd.DataFrame({"src": payer, "dst": payees, "time": random.choice(transfers.time)})
        )
    return add_transfers(transfers, pd.concat(runs))


def with_clique(
    transfers: pd.DataFrame, n_each_way: int, random: np.random.Generator
) -> tuple[pd.DataFrame, set[str]]:
    """Let eight random accounts all pay each other, at random times over the whole ledger."""
    members = random.choice(np.unique(pd.concat([transfers.src, transfers.dst])), 8, replace=False)
    clique = pd.DataFrame(list(permutations(members, 2)) * n_each_way, columns=["src", "dst"])
    first, last = transfers.time.min(), transfers.time.max()
    times = first + pd.to_timedelta(random.integers((last - first).days, size=len(clique)), "D")
    return add_transfers(transfers, clique.assign(time=times)), set(members)


def clique_rank(findings: Findings, members: set[str]) -> float:
    """Return the rank of the best `unusual` case with three quarters of the members, or inf."""
    rows = findings.members.to_pandas().merge(findings.cases.to_pandas())
    held = rows[(rows.typology == "unusual") & rows.account.isin(members)].groupby("rank").size()
    return min(held.index[held >= 0.75 * len(members)], default=np.inf)
