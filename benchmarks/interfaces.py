"""Every job through each way in: `python -m benchmarks.interfaces [--scale N] [JOB...]`.

Each is timed once with default settings, from start to written report: as a command, under
spark-submit, and as a function in a session that has already run every job on other data.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import latentspark
from benchmarks.inputs import write_inputs
from benchmarks.timing import time_command
from latentspark.cli import COMMANDS
from latentspark.options import flag

ROOT = Path(__file__).parents[1]
JOBS: dict[str, tuple[str, dict[str, str]]] = {
    "scan": ("bank.parquet", {}),
    "motifs": ("edges.csv", {}),
    "factors": ("matrix.csv", {"group_by": "group"}),
    "network": ("matrix.parquet", {}),
    "tensor": ("graphs.parquet", {"labels": "classes.csv", "method": "deeptensor"}),
    "trajectory": ("cells.parquet", {"cells": "cells.csv", "root": "early=True"}),
    "features": ("edges.csv", {}),
    "walks": ("edges.csv", {}),
    "embed": ("edges.csv", {}),
    "classify": ("edges.csv", {"labels": "labels.csv", "features": "words.parquet"}),
    "links": ("edges.csv", {}),
}


def words_of(job: str) -> list[str]:
    data, options = JOBS[job]
    return [data, f"--out={job}", *(f"{flag(name)}={value}" for name, value in options.items())]


def time_submit(job: str) -> float:
    tools = Path(sys.executable).parent
    command = [tools / "spark-submit", "--properties-file", ROOT / "conf/local.conf"]
    path = {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    began = time.perf_counter()
    subprocess.run(
        [*command, ROOT / f"jobs/{job}.py", *words_of(job), "--quiet"],
        env=os.environ | path,
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - began


def time_function(job: str) -> float:
    module, name = COMMANDS[job].function.split(":")
    began = time.perf_counter()
    getattr(import_module(module), name)(JOBS[job][0], out=job, quiet=True, **JOBS[job][1])
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only-function", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as other, tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(other))
        write_inputs(Path(folder), given.scale, given.seed)
        latentspark.start_session()
        with contextlib.chdir(other):
            for job in given.jobs:
                time_function(job)
        with contextlib.chdir(folder):
            for job in given.jobs:
                seconds = {"function": time_function(job)}
                if not given.only_function:
                    seconds |= {
                        "submit": time_submit(job),
                        "command": time_command(job, *words_of(job)),
                    }
                steps = json.loads(Path(job, "run.json").read_text())["seconds"]
                print(
                    job,
                    *(f"{way} {time:.1f} s," for way, time in seconds.items()),
                    steps,
                    flush=True,
                )


if __name__ == "__main__":
    main()
