"""The whole motifs job beside ndlearn's reconstruction: `python -m benchmarks.motifs_speed`.

Both rebuild the same graph with 25 motifs of 21 nodes. The job is timed as a command, from
start-up to the written report; ndlearn only while it reconstructs.
"""

import contextlib
import tempfile
import time
from pathlib import Path

import ndl
import numpy as np
import pandas as pd

from benchmarks.timing import median_of_three, time_command
from latentspark.datasets import make_communities

N_WALKS = 3_000_000
N_PEER_WALKS = 2000


def ndlearn_rate(edges: np.ndarray) -> float:
    """Return the walks a second of ndlearn's reconstruction, with its default pivot sampler."""
    graph = ndl.Wtd_NNetwork()
    graph.add_wtd_edges(edges.astype(str).tolist())
    learner = ndl.NetDictLearner(
        graph,
        n_components=25,
        k=21,
        MCMC_iterations=5,
        sub_iterations=10,
        sample_size=100,
        alpha=1,
        is_glauber_dict=False,
        is_glauber_recons=False,
    )
    learner.train_dict(verbose=False)
    began = time.perf_counter()
    learner.reconstruct(recons_iter=N_PEER_WALKS, if_save_history=False, verbose=False)
    return N_PEER_WALKS / (time.perf_counter() - began)


def main() -> None:
    edges = make_communities(19_500, seed=1)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # ndlearn writes here
        pd.DataFrame(edges, columns=["src", "dst"]).to_csv("edges.csv", index=False)
        time_command("motifs", "edges.csv", "--out", "out", "--samples", "1")  # compiles
        label = f"{N_WALKS:,} walks on {len(edges):,} edges"
        seconds = median_of_three(label, Path("out"), "motifs", "edges.csv", f"--samples={N_WALKS}")
        peer = ndlearn_rate(edges)
    rate = N_WALKS / seconds
    print(f"walks a second: {rate:,.0f}; ndlearn {peer:.0f}; {rate / peer:.0f} times as many")


if __name__ == "__main__":
    main()
