"""The scan on ten times the input: `python -m benchmarks.scan_scale FOLDER`.

The ledgers are generated banks over 120 days, as Parquet, which FOLDER keeps for the next run.
"""

import argparse
import os
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from benchmarks.scan_speed import ledger_of
from benchmarks.timing import run_once


def size_of(folder: Path) -> int:
    with suppress(FileNotFoundError):  # the job removes its files as it ends
        return sum(os.path.getsize(file) for file in folder.rglob("*") if file.is_file())
    return 0


def measure(ledger: Path) -> float:
    """Time a scan, and print the peak size of its work folder."""
    with tempfile.TemporaryDirectory() as folder:
        work, done, sizes = Path(folder, "work"), threading.Event(), [0]

        def watch() -> None:
            while not done.wait(0.5):
                sizes.append(size_of(work))

        threading.Thread(target=watch, daemon=True).start()
        seconds = run_once(ledger.stem, Path(folder, "out"), "scan", ledger, "--work-dir", work)
        done.set()
    print(f"work folder {max(sizes) / 2**30:.2f} GB", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--transfers", type=int, default=50_000_000)
    parser.add_argument("--only-generate", action="store_true")
    options = parser.parse_args()
    sizes = options.transfers // 10, options.transfers
    ledgers = [options.folder / f"{size}.parquet" for size in sizes]
    for size, ledger in zip(sizes, ledgers, strict=True):
        if not ledger.exists():
            ledger_of(size, None).to_parquet(ledger, index=False)
    if not options.only_generate:
        small, large = map(measure, ledgers)
        print(f"Ten times the input takes {large / small:.1f} times the time")


if __name__ == "__main__":
    main()
