"""The whole scan beside Snap ML's pattern counting: `python -m benchmarks.scan_speed`.

Both get the same transfers, the same window and two cores' worth of threads. The scan is timed as
a command, from start-up to the written report; Snap ML only while it counts.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measures import read_ledger
from benchmarks.timing import median_of_three, time_command
from latentspark.datasets import make_bank

WINDOW_DAYS = 30
PATTERNS = ("fan", "degree", "scatter-gather", "temp-cycle", "lc-cycle")
CYCLE_LENGTH = 6  # Snap ML's default of 10 is several times slower; the scan looks up to 12
BATCH = 2048


def ledger_of(n_transfers: int, copies_of: Path | None) -> pd.DataFrame:
    """Return a generated bank, or side-by-side copies of a public one, in time order."""
    if copies_of is None:
        n_people = n_transfers // 25
        return make_bank(n_people, n_rings=n_people // 200, seed=1).transfers
    one, _ = read_ledger(copies_of)
    copies = [
        one.assign(src=one.src + f"-{copy}", dst=one.dst + f"-{copy}")
        for copy in range(-(-n_transfers // len(one)))
    ]
    ledger = pd.concat(copies).sort_values("time", kind="stable")
    return ledger.assign(id=np.arange(len(ledger)))


def snap_ml_edges(ledger: pd.DataFrame) -> np.ndarray:
    src, dst = pd.factorize(pd.concat([ledger.src, ledger.dst]))[0].reshape(2, -1)
    seconds = (ledger.time - ledger.time.min()).dt.total_seconds()
    return np.column_stack([np.arange(len(ledger)), src, dst, seconds])


def snap_ml_counter(**settings: object) -> Any:
    from snapml import GraphFeaturePreprocessor  # here, since `tenfold` needs no peer

    counter, window = GraphFeaturePreprocessor(), WINDOW_DAYS * 86_400
    counter.set_params(
        {"num_threads": 2, "time_window": window, "vertex_stats": False}
        | {"lc-cycle_len": CYCLE_LENGTH}
        | dict.fromkeys(PATTERNS, True)
        | {f"{pattern}_tw": window for pattern in PATTERNS}
        | settings
    )
    return counter


def time_snap_ml(ledger: pd.DataFrame, most_seconds: float) -> tuple[float, int]:
    """Return the seconds spent and the transfers counted."""
    edges, counter = snap_ml_edges(ledger), snap_ml_counter()
    began, done = time.perf_counter(), 0
    while done < len(edges) and time.perf_counter() - began < most_seconds:
        done += len(counter.transform(edges[done : done + BATCH]))
    return time.perf_counter() - began, done


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transfers", type=int, default=5_000_000)
    parser.add_argument("--copies-of", type=Path, help="a public ledger's folder")
    parser.add_argument("--peer-seconds", type=float, default=900, help="when to stop Snap ML")
    options = parser.parse_args()
    ledger = ledger_of(options.transfers, options.copies_of)
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "ledger.parquet"), Path(folder, "out")
        ledger.to_parquet(file, index=False)
        time_command("demo", "--out", out)  # compiles the kernels
        print(f"demo: {time_command('demo', '--out', out):.1f} s")
        label = f"scan of {len(ledger):,} transfers"
        ours = median_of_three(label, out, "scan", file, "--window", f"{WINDOW_DAYS}d")
    seconds, done = time_snap_ml(ledger, options.peer_seconds)
    print(f"Snap ML: {done:,} transfers in {seconds:.0f} s")
    bound = "" if done == len(ledger) else "over "
    print(f"Snap ML takes {bound}{seconds / ours:.1f} times as long as the median scan")


if __name__ == "__main__":
    main()
