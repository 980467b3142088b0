"""Jobs on ten times the input: `python -m benchmarks.tenfold FOLDER [JOB...]`.

`scan` gets generated banks of 5M and 50M transfers, and the others power-law graphs of 10M and
100M edges. FOLDER keeps them, as Parquet, for the next run. Each is timed once as a command.
"""

import argparse
import os
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import pandas as pd

from benchmarks.scan_speed import ledger_of
from benchmarks.timing import run_once
from latentspark.datasets.networks import make_planted_graph


def input_of(job: str, folder: Path, tenths: int) -> Path:
    n_rows = tenths * (5_000_000 if job == "scan" else 10_000_000)
    path = folder / f"{'transfers' if job == 'scan' else 'edges'}-{n_rows}.parquet"
    if not path.exists() and job == "scan":
        ledger_of(n_rows, None).to_parquet(path, index=False)
    elif not path.exists():  # with a few more rows, since some repeat
        graph = make_planted_graph(n_rows // 20, int(1.07 * n_rows), exponent=2.3, n_features=0)
        pd.DataFrame({"src": graph.src, "dst": graph.dst}).to_parquet(path)
    return path


def size_of(folder: Path) -> int:
    with suppress(FileNotFoundError):  # the job removes files as it goes
        return sum(os.path.getsize(file) for file in folder.rglob("*") if file.is_file())
    return 0


def measure(job: str, data: Path) -> float:
    """Time a job, and print the peak size of its work folder."""
    with tempfile.TemporaryDirectory() as folder:
        work, done, sizes = Path(folder, "work"), threading.Event(), [0]

        def watch() -> None:
            while not done.wait(1):
                sizes.append(size_of(work))

        threading.Thread(target=watch, daemon=True).start()
        out, heap = Path(folder, "out"), "--conf=spark.driver.memory=6g"
        seconds = run_once(f"{job} on {data.stem}", out, job, data, "--work-dir", work, heap)
        done.set()
        print(f"work folder {max(sizes) / 1e9:.1f} GB, result {size_of(out / 'runs') / 1e9:.1f} GB")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", nargs="*", default=["scan", "walks", "motifs"])
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    for job in given.jobs:
        small, large = (measure(job, input_of(job, given.folder, tenths)) for tenths in (1, 10))
        print(f"{job}: ten times the input takes {large / small:.1f} times the time", flush=True)


if __name__ == "__main__":
    main()
