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


def run_once(label: str, out: Path, *arguments: str | Path) -> float:
    """Run a job; print its time, its steps and the peak memory of the driver's Python."""
    # VmHWM, because getrusage would count the memory of this process, which forks that one.
    script = (
        "import sys; from latentspark.cli import main; main(sys.argv[1:]); "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    began = time.perf_counter()
    command = [sys.executable, "-c", script, *arguments, "--out", out, "--quiet"]
    peak = int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) / 2**20
    seconds, steps = (
        time.perf_counter() - began,
        json.loads((out / "run.json").read_text())["seconds"],
    )
    print(f"{label}: {seconds:.1f} s, driver {peak:.2f} GB, {steps}", flush=True)
    return seconds
