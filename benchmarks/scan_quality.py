"""How well the scan ranks: `python -m benchmarks.scan_quality DATA`.

DATA holds the public ledgers under transactions/. All settings are the defaults.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from benchmarks import measures
from latentspark.datasets import make_bank
from latentspark.datasets.truth import match_rings

RINGS_AT_A_TIME = 24


def connected_rings(folder: Path) -> pd.DataFrame:
    """Return the transfers of the connected AMLworld rings that have five or more."""

    def is_kept(ring: pd.DataFrame) -> bool:
        ends, names = pd.factorize(pd.concat([ring.src, ring.dst]))
        graph = coo_array((np.ones(len(ring)), tuple(ends.reshape(2, -1))), (len(names),) * 2)
        return len(ring) >= 5 and connected_components(graph)[0] == 1

    transfers, truth = measures.read_ledger(folder)
    return transfers.merge(truth[["id", "ring", "typology"]]).groupby("ring").filter(is_kept)


def laid_rings(data: Path, seed: int) -> pd.DataFrame:
    """Lay every such ring on gentex_a without its own rings, and say what each was named."""
    transfers, truth = measures.read_ledger(data / "gentex_a")
    background = transfers[~transfers.id.isin(truth.id)]
    rings = connected_rings(data / "amlworld_rings")
    random = np.random.default_rng(seed)
    numbers = random.permutation(rings.ring.unique())
    outcomes = []
    for batch in np.array_split(numbers, -(-len(numbers) // RINGS_AT_A_TIME)):
        ledger, laid = measures.lay_rings(background, rings[rings.ring.isin(batch)], random)
        evidence = measures.top_evidence(measures.scan(ledger)[0], ledger)
        outcomes.append(match_rings(evidence, laid))
    return pd.concat(outcomes)


def ranking(transfers: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    findings, accounts = measures.scan(transfers)
    n_true = measures.count_true_cases(measures.top_evidence(findings, transfers), truth)
    n_alerts = findings.metrics["cases_under_q_0.1"]
    alerts = measures.top_evidence(findings, transfers, n_alerts)
    return measures.account_measures(accounts, truth) | {
        "true_in_top_50": n_true,
        "under_q_0.1": n_alerts,
        "true_under_q_0.1": measures.count_true_cases(alerts, truth),
    }


def summarize(outcomes: pd.DataFrame) -> pd.DataFrame:
    table = outcomes.assign(found=outcomes.named.notna(), right=outcomes.named == outcomes.typology)
    table = pd.concat([table, table.assign(typology="all")])
    return table.groupby("typology").agg(
        rings=("found", "size"), found=("found", "mean"), found_and_named=("right", "mean")
    )


def main(data: Path) -> None:
    random = np.random.default_rng(0)
    rows, ranks = {}, []
    for name in ("gentex_a", "gentex_b", "gentex_hubs"):
        transfers, truth = measures.read_ledger(data / name)
        rows[name] = ranking(transfers, truth)
        if name == "gentex_hubs":
            continue
        early = transfers[transfers.time < transfers.time.min() + pd.Timedelta(days=70)]
        rows[f"{name}, first 70 days"] = ranking(early, truth[truth.id.isin(early.id)])
        for n_runs, size in ((20, 500), (1, 5000)):
            ledger = measures.with_bonus_runs(transfers, n_runs, size, random)
            rows[f"{name}, {n_runs} x {size} bonuses"] = ranking(ledger, truth)
        for n_each_way in [1, 2, 4, 8] * 3:
            ledger, members = measures.with_clique(transfers, n_each_way, random)
            ranks.append(measures.clique_rank(measures.scan(ledger)[0], members))
    print(pd.DataFrame(rows).T.round(3).to_string())
    print("\nRanks of planted cliques:", *sorted(ranks))

    print("\nAMLworld rings on gentex_a, five seeds")
    print(summarize(pd.concat(laid_rings(data, seed) for seed in range(5))).round(3))

    print("\nGenerated banks, ten seeds")
    outcomes = []
    for seed in range(10):
        bank = make_bank(n_cliques=0, seed=seed)
        evidence = measures.top_evidence(measures.scan(bank.transfers)[0], bank.transfers)
        outcomes.append(match_rings(evidence, bank.truth))
    print(summarize(pd.concat(outcomes)).round(3))


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "transactions")
