"""One new day on a long history: `python -m benchmarks.scan_night_speed FOLDER command|session`.

The ledger is a generated bank over two years, in a Delta table to which the last week is appended
day by day. The statistics were saved before that week, so they are of average age. FOLDER keeps
both for the next run.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import pandas as pd
from pyspark.sql import functions as sql

import latentspark
from benchmarks.timing import run_once
from latentspark.datasets import make_bank

N_DAYS = 730
SAVED, *WEEK = pd.date_range("2026-12-24", "2026-12-31").strftime("%F")
LOOKBACK = "60d"


def prepare(n_transfers: int, folder: Path) -> None:
    n_people, ledger = n_transfers // 153, str(folder / "ledger")
    bank = make_bank(n_people, n_days=N_DAYS, n_rings=n_people // 40, seed=1)
    print(f"{len(bank.transfers):,} transfers")
    with tempfile.TemporaryDirectory() as temporary:
        bank.transfers.to_parquet(file := f"{temporary}/ledger.parquet", index=False)
        rows = latentspark.start_session(delta=True).read.parquet(file)
        rows, day = rows.withColumn("time", rows.time.cast("timestamp")), sql.to_date("time")
        monthly = rows.where(day <= SAVED).write.option("maxRecordsPerFile", n_transfers // 24)
        monthly.format("delta").save(ledger)
        history = folder / "saved/history"
        latentspark.scan_transfers(ledger, history=history, as_of=SAVED, lookback=LOOKBACK)
        for new in WEEK:
            rows.where(day == new).coalesce(1).write.format("delta").mode("append").save(ledger)


def as_command(label: str, ledger: Path, out: Path, **options: str) -> float:
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    return run_once(label, out, "scan", ledger, *flags)


def in_session(label: str, ledger: Path, out: Path, **options: str) -> float:
    began = time.perf_counter()
    run = latentspark.scan_transfers(ledger, out=out, quiet=True, **options).run
    print(f"{label}: {(seconds := time.perf_counter() - began):.1f} s, {run['seconds']}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("way", choices=["command", "session"], nargs="?")
    parser.add_argument("--transfers", type=int, default=20_000_000)
    options = parser.parse_args()
    if not (ledger := options.folder / "ledger").exists():
        prepare(options.transfers, options.folder)
    if options.way is None:
        return
    scan = as_command if options.way == "command" else in_session
    with tempfile.TemporaryDirectory() as folder:
        out, saved = Path(folder, "out"), shutil.copytree(options.folder / "saved", f"{folder}/s")
        night = {"lookback": LOOKBACK, "history": f"{saved}/history"}
        if scan is in_session:
            scan("the night before, which warms the session", ledger, out, as_of=WEEK[-2], **night)
        new_day = scan("one new day", ledger, out, as_of=WEEK[-1], **night)
        same = scan("the same, with no history", ledger, out, as_of=WEEK[-1], lookback=LOOKBACK)
        whole = scan("all of the ledger", ledger, out)
    print(f"A new day takes {new_day / whole:.2f} of all, {new_day / same:.2f} of the same night")


if __name__ == "__main__":
    main()
