"""One new day on a long history: `python -m benchmarks.scan_night_speed`.

The ledger is a generated bank over two years, as Parquet. Each scan is timed as a command.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.timing import run_once, time_command
from latentspark.datasets import make_bank

N_DAYS = 730
EVE, LAST_DAY = "2026-12-30", "2026-12-31"


def write_ledger(n_transfers: int, file: Path) -> None:
    n_people = n_transfers // 153
    bank = make_bank(n_people, n_days=N_DAYS, n_rings=n_people // 40, seed=1)
    bank.transfers.to_parquet(file, index=False)
    print(f"{len(bank.transfers):,} transfers")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transfers", type=int, default=20_000_000)
    parser.add_argument("--ledger", type=Path, help="where to keep the ledger between runs")
    parser.add_argument("--lookback", default="60d")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        file, out = options.ledger or Path(folder, "ledger.parquet"), Path(folder, "out")
        if not file.exists():
            write_ledger(options.transfers, file)
            time_command("demo", "--out", out)  # compiles the kernels
        night = "scan", file, "--lookback", options.lookback, "--history", Path(folder, "history")
        first = run_once("first night, with no statistics", out, *night, "--as-of", EVE)
        new_day = run_once("one new day", out, *night, "--as-of", LAST_DAY)
        whole = run_once("all of the ledger", out, "scan", file)
    print(f"A new day takes {new_day / whole:.2f} of all, {new_day / first:.2f} of a first night")


if __name__ == "__main__":
    main()
