"""The scan against evasions and ordinary bursts: `python -m benchmarks.scan_evasion DATA [NAME]`.

NAME is the public bank to use, by default gentex_a. All settings are the defaults.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import measures
from benchmarks.scan_quality import ranking
from latentspark.datasets import disguises, make_bank
from latentspark.datasets.truth import match_rings

RINGS_AT_A_TIME = 37


def evaded(transfers: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    random = np.random.default_rng(0)
    rows = {"as it is": ranking(transfers, truth)}
    for evasion in disguises.EVASIONS:
        rows[evasion] = ranking(*disguises.with_evasion(transfers, truth, evasion, random))
    ledgers = transfers, truth
    for evasion in disguises.EVASIONS[::-1]:
        ledgers = disguises.with_evasion(*ledgers, evasion, random)
    rows["all three"] = ranking(*ledgers)
    return pd.DataFrame(rows).T.round(3)


def false_alerts(background: pd.DataFrame) -> dict[str, int]:
    """Count the cases under q 0.1 in a ledger with no rings: as it is, cut short, and in bursts."""
    random = np.random.default_rng(0)
    start = background.time.min() + 40 * disguises.DAY
    ledgers = {
        "as it is": background,
        "14 days": background[background.time.between(start, start + 14 * disguises.DAY, "left")],
    }
    ledgers |= {kind: disguises.with_burst(background, kind, random) for kind in disguises.BURSTS}
    return {
        name: measures.scan(ledger)[0].metrics["cases_under_q_0.1"]
        for name, ledger in ledgers.items()
    }


def hidden_rings(background: pd.DataFrame, truth: pd.DataFrame) -> dict[str, str]:
    """Count the pass-throughs, and the fans of fresh mules among ids seen once, under q 0.1."""
    random, found = np.random.default_rng(0), {}
    for name, plant, ledger in (
        ("pass-throughs", disguises.with_pass_through, background),
        (
            "mules",
            disguises.with_fresh_mules,
            disguises.with_burst(background, "seen-once", random),
        ),
    ):
        planted = truth[:0]
        for _ in range(10):
            ledger, planted = plant(ledger, planted, random)
        findings, _ = measures.scan(ledger)
        evidence = measures.top_evidence(findings, ledger, findings.metrics["cases_under_q_0.1"])
        found[name] = f"{match_rings(evidence, planted).named.count()} of 10"
    return found


def on_bitcoin(data: Path, seed: int) -> Iterator[float]:
    """Lay all AMLworld rings on Bitcoin OTC with their spans tripled; give each batch's PR-AUC."""
    names = ["src", "dst", "rating", "time"]
    ratings = pd.read_csv(data / "layouts/bitcoin_otc.csv.gz", names=names).drop(columns="rating")
    background = ratings.astype({"src": str, "dst": str}).assign(
        id=ratings.index, time=pd.to_datetime(ratings.time, unit="s").astype("datetime64[us]")
    )
    transfers, truth = measures.read_ledger(data / "amlworld_rings")
    rings = transfers.merge(truth[["id", "ring", "typology"]]).drop(columns="amount")
    rings["time"] += 2 * (rings.time - rings.groupby("ring").time.transform("min"))
    random = np.random.default_rng(seed)
    for batch in random.permutation(rings.ring.unique()).reshape(-1, RINGS_AT_A_TIME):
        ledger, laid = measures.lay_rings(background, rings[rings.ring.isin(batch)], random)
        yield measures.account_measures(measures.scan(ledger)[1], laid)["pr_auc"]


def main(data: Path, name: str = "gentex_a") -> None:
    transfers, truth = measures.read_ledger(data / name)
    background = transfers[~transfers.id.isin(truth.id)]
    print(evaded(transfers, truth).to_string(), flush=True)
    print(f"Alerts in {name} without its rings:", false_alerts(background))
    print("In a generated bank:", false_alerts(make_bank(n_rings=0, n_cliques=0).transfers))
    print("Found:", hidden_rings(background, truth))
    print(f"AMLworld rings on Bitcoin OTC: PR-AUC {np.mean(list(on_bitcoin(data, 0))):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "transactions", *sys.argv[2:])
