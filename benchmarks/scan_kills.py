"""Kill a nightly scan at its worst moments, and rerun it: `python -m benchmarks.scan_kills`."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import latentspark
from latentspark.datasets import make_bank

NIGHTS = ("2025-04-01", "2025-04-02")

# The first night is killed as each of these files appears, one attempt after another.
MOMENTS = {
    "while it writes the statistics": "killed-statistics/*.parquet",
    "while it writes the history": "killed/*.parquet",
    "after its commit": "killed/_delta_log/*.json",
}


def kill_at(pattern: str, folder: Path) -> None:
    command = [sys.executable, "-m", "latentspark", "scan", "ledger.parquet", "--out", "out"]
    command += ["--history", "killed", "--as-of", NIGHTS[0], "--lookback", "60d", "--quiet"]
    job = subprocess.Popen(command, cwd=folder, start_new_session=True)
    while not any(folder.glob(pattern)):
        if job.poll() is not None:
            raise RuntimeError(f"The scan ended before it wrote {pattern}.")
        time.sleep(0.005)
    os.killpg(job.pid, signal.SIGKILL)
    job.wait()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, histories = Path(name), []
        make_bank(1000).transfers.to_parquet(ledger := folder / "ledger.parquet")
        for moment, pattern in MOMENTS.items():
            kill_at(pattern, folder)
            print("Killed", moment, flush=True)
        spark = latentspark.start_session(delta=True)
        for history in (folder / "killed", folder / "undisturbed"):
            for day in NIGHTS:
                latentspark.scan_transfers(
                    ledger, history=history, as_of=day, lookback="60d", quiet=True
                )
            rows = spark.read.format("delta").load(str(history)).orderBy("as_of", "rank")
            histories.append(rows.collect())
    print(
        f"{len(histories[0])} rows; equal to an undisturbed history:", histories[0] == histories[1]
    )


if __name__ == "__main__":
    main()
