"""Thirty nights, and learning from outcomes: `python -m benchmarks.scan_nightly DATA [NAME]`.

Both run in one process, through the functions that a scheduled scan uses.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score

from benchmarks import measures
from latentspark.scan.history import ALERT_Q, NEW, Row, case_rows
from latentspark.scan.learning import fit_ranker
from latentspark.scan.night import settle
from latentspark.scan.period import to_micros
from latentspark.units import DAY

LOOKBACK = "60d"
WINDOW = 30 * DAY


def replay(transfers: pd.DataFrame, days: pd.DatetimeIndex) -> list[Row]:
    """Scan on each of some days, and return the history."""
    past: list[Row] = []
    for day in days:
        findings, _ = measures.scan(transfers, as_of=day.date(), lookback=LOOKBACK)
        cases = case_rows(findings, to_micros(day.tz_localize("UTC")))
        past += settle(cases, past, window=WINDOW).cases
    return past


def ring_rows(past: list[Row], truth: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a history that have half of their pairs in one ring, with that ring."""
    rows = pd.DataFrame(past)[["as_of", "case_id", "status", "q_value", "pairs"]]
    pairs = rows.pairs.explode()
    ends = pd.DataFrame(pairs.tolist())[["src", "dst"]].assign(row=pairs.index)
    shared = ends.merge(truth[["src", "dst", "ring"]].drop_duplicates()).value_counts(
        ["row", "ring"]
    )
    found = shared.reset_index().join(rows, on="row")
    found = found[2 * found["count"] >= found.pairs.map(len)]
    return found.assign(as_of=pd.to_datetime(found.as_of, unit="us"))


def thirty_nights(transfers: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    days = pd.date_range(transfers.time.min() + pd.Timedelta(days=60), periods=30)
    past = replay(transfers, days)
    rows = ring_rows(past, truth)
    alerts = rows[rows.q_value < ALERT_Q]
    began = truth.merge(transfers).groupby("ring").time.min()
    delays = (alerts.groupby("ring").as_of.min() - began[began >= days[0]]).dropna().dt.days
    news = [row for row in past if row["status"] == NEW and row["as_of"] > past[0]["as_of"]]
    return {
        "rings alerted": alerts.ring.nunique(),
        "alerted as new twice": (alerts[alerts.status == NEW].ring.value_counts() > 1).sum(),
        "listed as new twice, at any q": (rows[rows.status == NEW].ring.value_counts() > 1).sum(),
        "rings begun in these nights": (began >= days[0]).sum(),
        "of them alerted": len(delays),
        "median days to the alert": delays.median(),
        "new cases a night": round(len(news) / 29, 1),
    }


def nightly_features(transfers: pd.DataFrame) -> pd.Series:
    """Return the features of each transfer that is in a candidate on the night of its own day."""
    found = []
    for day, rows in transfers.groupby(transfers.time.dt.floor("D")):
        if (transfers.time <= rows.time.max()).sum() < 1000:
            continue
        findings, _ = measures.scan(transfers, as_of=day.date(), fewest_cases=10**9)
        rows = rows.merge(findings.pairs.to_pandas())
        found.append(rows[rows.time.dt.tz_localize("UTC").between(rows.first_time, rows.last_time)])
    return pd.concat(found).set_index("id").features


def snap_ml_features(transfers: pd.DataFrame) -> np.ndarray:
    """Count Snap ML's patterns and vertex statistics, a day at a time."""
    from benchmarks.scan_speed import snap_ml_counter, snap_ml_edges

    edges = np.column_stack([snap_ml_edges(transfers), transfers.amount])
    counter = snap_ml_counter(
        vertex_stats=True, vertex_stats_cols=[3, 4], vertex_stats_tw=30 * 86_400
    )
    days = np.split(edges, np.flatnonzero(np.diff(edges[:, 3] // 86_400)) + 1)
    return np.nan_to_num(np.vstack([counter.transform(day) for day in days])[:, 4:])


def supervised(transfers: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    """Return PR-AUC on the last fifth of the transfers, having learned from the first 60%.

    The fifth between them chooses the peer's settings. The scan's model has none to choose.
    """
    transfers = transfers.sort_values("time", kind="stable", ignore_index=True)
    is_true = transfers.id.isin(truth.id).to_numpy()
    part = np.searchsorted(transfers.time.quantile([0.6, 0.8]), transfers.time)
    train, valid, test = (part == number for number in range(3))

    features = transfers.id.map(nightly_features(transfers))
    known, scores = features.notna().to_numpy(), np.zeros((2, len(transfers)))
    taught = known & train
    ranker = fit_ranker(np.stack(features[taught]), is_true[taught], np.ones(taught.sum()))
    scores[0, known] = ranker.probabilities(np.stack(features[known]))
    scores[1, known] = np.exp(np.stack(features[known])[:, 0])

    counts = snap_ml_features(transfers)
    peers = [
        HistGradientBoostingClassifier(
            learning_rate=0.05,
            max_iter=200,
            max_leaf_nodes=leaves,
            l2_regularization=10,
            class_weight={0: 1, 1: weight},
            early_stopping=False,
        )
        .fit(counts[train], is_true[train])
        .predict_proba(counts)[:, 1]
        for leaves in (8, 31)
        for weight in (1, 10)
    ]
    peer = max(peers, key=lambda values: average_precision_score(is_true[valid], values[valid]))
    results = {"learned": scores[0], "the score alone": scores[1], "Snap ML": peer}
    return {
        name: round(average_precision_score(is_true[test], values[test]), 3)
        for name, values in results.items()
    }


def main(data: Path, name: str = "gentex_a") -> None:
    transfers, truth = measures.read_ledger(data / name)
    print(pd.Series(thirty_nights(transfers, truth)).to_string(), flush=True)
    print("Transfer-level PR-AUC:", supervised(transfers, truth))


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "transactions", *sys.argv[2:])
