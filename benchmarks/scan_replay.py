"""Thirty nights on a growing Delta ledger: `python -m benchmarks.scan_replay`.

Each night's tables are compared with those of a scan with no saved statistics. On the way the
ledger is treated as real ones are, and the nights pass through every state of the statistics.
"""

import tempfile
from collections import Counter

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

import latentspark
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


def contents(result: Result) -> dict[str, pd.DataFrame]:
    """Return every table in one order, with ranks in place of ids and no status."""
    tables = {name: table.toArrow().to_pandas() for name, table in result.tables.items()}
    ranks = tables["cases"].set_index("case_id")["rank"]
    for name in ("cases", "members", "evidence"):
        tables[name]["case_id"] = tables[name].case_id.map(ranks)
    tables["cases"].pop("status")
    return {
        name: table.sort_values(list(table.columns[:2]), ignore_index=True)
        for name, table in tables.items()
    }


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
            options = {"as_of": as_of, "lookback": "45d", "quiet": True}
            night = latentspark.scan_transfers(ledger, history=f"{folder}/history", **options)
            found, expected = map(contents, (night, latentspark.scan_transfers(ledger, **options)))
            differing = [name for name in expected if not found[name].equals(expected[name])]
            state = f"{night.metrics['statistics']} {night.metrics.get('proved_by', '')}".strip()
            print(as_of, state, f"differs in {differing}" if differing else "equal", flush=True)
            states[state] += 1
            n_equal += not differing
    print(f"{n_equal} of {len(NIGHTS)} nights are equal in every table.", dict(states))


if __name__ == "__main__":
    main()
