"""Thirty nights on a growing Delta ledger: `python -m benchmarks.scan_replay`.

Each night's cases, members and accounts are compared, exactly, with those of a scan in memory,
which has no saved statistics. On the way the ledger is treated as real ones are.
"""

import tempfile
from collections import Counter

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

import latentspark
from benchmarks import measures
from latentspark.datasets import make_bank
from latentspark.io.result import Result

NIGHTS = pd.date_range("2025-03-20", periods=30).strftime("%F")
OLD = "time < '2025-01-10'"

# What happens to the ledger `t` before some of the nights.
EVENTS = {
    2: ["OPTIMIZE {t}", "VACUUM {t}"],
    19: [f"INSERT INTO {{t}} SELECT -id, dst, src, time, amount FROM {{t}} WHERE {OLD}"],
    22: [f"UPDATE {{t}} SET amount = 100 * amount WHERE {OLD}"],
    24: ["ALTER TABLE {t} SET TBLPROPERTIES (delta.enableDeletionVectors = true)"],
    25: [f"DELETE FROM {{t}} WHERE {OLD}"],
    28: [f"DELETE FROM {{t}} WHERE time < '2025-01-15' AND NOT {OLD}"],
}


def differences(night: Result, ledger: DataFrame, **options: str) -> list[str]:
    """Name the tables that are not those of a scan in memory, ids and status aside."""
    findings, accounts = measures.scan(ledger.toArrow().to_pandas(), **options)
    expected = {name: getattr(findings, name).to_pandas() for name in ("cases", "members")}
    expected["accounts"] = accounts
    found = {name: night.tables[name].toArrow().to_pandas() for name in expected}
    for tables in (found, expected):
        ranks = tables["cases"].set_index("case_id")["rank"]
        for name in ("cases", "members"):
            tables[name]["case_id"] = tables[name].case_id.map(ranks)

    def is_same(name: str) -> bool:
        columns = list(expected[name].columns)
        one, other = (
            tables[name][columns].sort_values(columns[:2], ignore_index=True)
            for tables in (found, expected)
        )
        return bool(one.equals(other))

    return [name for name in expected if not is_same(name)]


def append(rows: DataFrame, ledger: str) -> None:
    rows.coalesce(1).write.format("delta").mode("append").save(ledger)


def main() -> None:
    spark = latentspark.start_session(delta=True)
    bank = spark.createDataFrame(make_bank(800, n_rings=32, evasions=["token"]).transfers).cache()
    day, states, n_equal = sql.to_date("time"), Counter[str](), 0
    with tempfile.TemporaryDirectory() as folder:
        append(bank.where(day < NIGHTS[0]), ledger := f"{folder}/ledger")
        for index, as_of in enumerate(NIGHTS):
            for statement in EVENTS.get(index, ()):
                spark.sql(statement.format(t=f"delta.`{ledger}`"))
            append(bank.where(day == as_of), ledger)
            options = {"as_of": as_of, "lookback": "45d"}
            night = latentspark.scan_transfers(
                ledger, history=f"{folder}/history", quiet=True, **options
            )
            differing = differences(night, spark.read.format("delta").load(ledger), **options)
            state = f"{night.metrics['statistics']} {night.metrics.get('proved_by', '')}".strip()
            print(as_of, state, f"differs in {differing}" if differing else "equal", flush=True)
            states[state] += 1
            n_equal += not differing
    print(f"{n_equal} of {len(NIGHTS)} nights are equal.", dict(states))


if __name__ == "__main__":
    main()
