"""Test accuracy with default settings: `python -m benchmarks.classify_quality DATA`.

The graphs come with their own splits. Each figure is the mean and the least of five seeds.
"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latentspark.classify import classify_graph

RUNS = {"cora": ("gcn", "sign"), "citeseer": ("gcn", "sign"), "acm": ("han", "gcn", "sign")}
N_SEEDS = 5


def read_graph(folder: Path) -> dict[str, Any]:
    """Return the arguments of `classify_graph` for one of the public graphs."""
    edges, labels, long = (
        pd.read_csv(folder / f"{name}.csv.gz", dtype=str) for name in ("edges", "nodes", "features")
    )
    rows, ids = pd.factorize(long["id"])
    values = sparse.csr_array((long["value"].astype(float), (rows, long["feature"].astype(int))))
    ends = {"src": edges["src"], "dst": edges["dst"], "types": edges.get("type")}
    return ends | {"labels": labels, "features": (list(ids), values)}


def main() -> None:
    for name, methods in RUNS.items():
        graph = read_graph(Path(sys.argv[1]) / "graphs" / name)
        for method in methods:
            began = time.perf_counter()
            runs = [classify_graph(**graph, method=method, seed=s)[1] for s in range(N_SEEDS)]
            scores = [run["test_accuracy"] for run in runs]
            alone = np.mean([run["no_graph_test_accuracy"] for run in runs])
            print(
                f"{name} {method}: {np.mean(scores):.3f}, least {min(scores):.3f}, seed 0 "
                f"{scores[0]:.3f}; no graph {alone:.3f}"
                f"; {(time.perf_counter() - began) / N_SEEDS:.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
