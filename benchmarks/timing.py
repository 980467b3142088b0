"""Timing a command as a user would: start-up, the report and the writing included."""

import json
import subprocess
import sys
import time
from pathlib import Path


def time_command(*arguments: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "latentspark", *arguments, "--quiet"], check=True)
    return time.perf_counter() - began


def median_of_three(label: str, out: Path, *arguments: str | Path) -> float:
    """Run a job three times; print the times and the last run's steps, and return the median."""
    runs = sorted(time_command(*arguments, "--out", out) for _ in range(3))
    print(f"{label}: {', '.join(f'{run:.1f}' for run in runs)} s")
    print("last run by step:", json.loads((out / "run.json").read_text())["seconds"], flush=True)
    return runs[1]
