"""The jobs on a power-law graph of 20M edges: `python -m benchmarks.graph_scale [JOB...]`.

Each is timed once as a command, with default settings and the JVM's heap capped at 6 GB.
"""

import argparse
import contextlib
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import run_once
from latentspark.datasets.networks import make_planted_graph

JOBS = {
    "embed": [],
    "walks": [],
    "classify": ["--method=sign", "--labels=labels.parquet", "--features=features.parquet"],
    "features": [],
}


def write_graph(folder: Path, n_nodes: int, n_edges: int) -> None:
    planted = make_planted_graph(n_nodes, n_edges, exponent=2.3, n_features=64)
    pd.DataFrame({"src": planted.src, "dst": planted.dst}).to_parquet(folder / "edges.parquet")
    ids = pd.Series(np.arange(n_nodes), name="id")
    labels = pd.DataFrame({"id": ids, "label": planted.classes})
    labels[: n_nodes // 10].to_parquet(folder / "labels.parquet")
    features = pd.DataFrame(planted.features).add_prefix("x")
    pd.concat([ids, features], axis=1).to_parquet(folder / "features.parquet")
    print(f"The largest hub is in {np.bincount(np.r_[planted.src, planted.dst]).max():,} rows.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--nodes", type=int, default=2_000_000)
    parser.add_argument("--rows", type=int, default=21_100_000, help="some of which repeat")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_graph(Path(folder), arguments.nodes, arguments.rows)
        for job in arguments.jobs:
            heap = "--conf=spark.driver.memory=6g"
            run_once(job, Path(job), job, "edges.parquet", heap, *JOBS[job])


if __name__ == "__main__":
    main()
