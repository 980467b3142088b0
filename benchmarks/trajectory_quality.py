"""How well cells are ordered and genes tested: `python -m benchmarks.trajectory_quality DATA`.

DATA holds the public sets under cells/. Name some of public, unseen, ddrtree, shapes and noise
after it to run only those. All settings are the defaults.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import mmread
from scipy.stats import spearmanr

from benchmarks import trajectory_peers as peers
from latentspark.datasets.cells import SHAPES, Cells, make_cells
from latentspark.trajectory import find_trajectory, fit_ddrtree
from latentspark.trajectory.components import leading_axes
from latentspark.trajectory.ddrtree import monocle_nodes

PUBLIC = ("guo", "lung", "kouno", "treutlein_mef", "worm_10x", "paul")
N_SEEDS = 10
N_UNSEEN = 40
NOISE: dict[str, dict[str, Any]] = {
    "Poisson": {"dispersion": 0},
    "overdispersed": {"dispersion": 0.5},
    "shallow": {"depth": 0.1},
    "dropout": {"depth": 10, "dropout": 0.3},
    "three batches": {"n_batches": 3},
    "logged": {"values": "logged"},
    "Gaussian": {"values": "gaussian"},
}


def read_set(folder: Path) -> tuple[np.ndarray, pd.DataFrame, np.ndarray]:
    """Return the values, the facts about the cells, and a mask of the earliest label's cells."""
    facts = pd.read_csv(folder / "cells.csv")
    if (folder / "expr.csv.gz").exists():
        values = pd.read_csv(folder / "expr.csv.gz", index_col=0).to_numpy()
    else:
        values = mmread(folder / "matrix.mtx.gz").T.toarray()
    first = facts.groupby("label")["truth"].mean().idxmin()
    return values, facts, (facts["label"] == first).to_numpy()


def compare(values: np.ndarray, truth: Any, early: np.ndarray, **given: Any) -> dict[str, float]:
    """Return each method's Spearman correlation with the true order."""
    times = {}
    for method in ("simpleppt", "ddrtree"):
        tables, metrics = find_trajectory(values, early=early, method=method, **given)
        times[method] = tables["cells"]["pseudotime"].to_numpy()
    scores = peers.z_scores(values, metrics["values"] == "counts", given.get("batches"))
    times["scanpy DPT"] = peers.diffusion_pseudotime(scores, early)
    times["ddrtree-python"] = peers.monocle_pseudotime(scores, early)
    return {name: spearmanr(some, truth)[0] for name, some in times.items()}


def public(data: Path) -> None:
    rows, by_seed = {}, {}
    for name in PUBLIC:
        values, facts, early = read_set(data / "cells" / name)
        rows[name] = compare(values, facts["truth"], early, cell_ids=facts["cell"])
        runs = [
            find_trajectory(values, early=early, cell_ids=facts["cell"], seed=seed)[0]["cells"]
            for seed in range(N_SEEDS)
        ]
        by_seed[name] = [spearmanr(run["pseudotime"], facts["truth"])[0] for run in runs]
        rows[name]["simpleppt, over seeds"] = np.mean(by_seed[name])
    table = pd.DataFrame(rows)
    print(table.assign(mean=table.mean(axis=1)).round(3).to_string())
    print("the mean, by seed:", pd.DataFrame(by_seed).mean(axis=1).round(3).tolist())
    print(pd.crosstab(facts["label"], runs[0]["branch"].to_numpy(), colnames=["branch"]))


def unseen_sets() -> Iterator[tuple[str, Cells]]:
    """Yield simulations whose seeds played no part in choosing any setting."""
    random = np.random.default_rng(2027)
    for index in range(N_UNSEEN):
        shape = list(SHAPES)[index % len(SHAPES)]
        choices: dict[str, Any] = {
            "n_cells": [300, 600, 1200],
            "n_genes": [100, 200, 500],
            "values": ["counts", "counts", "logged", "gaussian"],
            "effect": [1.5, 2, 3],
            "depth": [0.5, 2, 10],
            "dispersion": [0, 0.2, 0.6],
            "dropout": [0, 0, 0.25],
            "nuisance": [0, 0.3, 0.6],
            "n_batches": [1, 1, 3],
            "n_stages": [None, 6],
        }
        settings = {name: some[random.integers(len(some))] for name, some in choices.items()}
        yield shape, make_cells(shape=shape, seed=1000 + index, **settings)


def unseen(_: Path) -> None:
    table = pd.DataFrame(
        {"shape": shape} | compare(cells.values, cells.time, cells.early, batches=cells.batch)
        for shape, cells in unseen_sets()
    ).set_index("shape")
    print(table.groupby("shape").mean().round(3), table.mean().round(3), sep="\n")
    print("best on:", table.idxmax(axis=1).value_counts().to_dict())


def ddrtree(data: Path) -> None:
    """Compare the nodes with those of ddrtree-python, from the same start."""
    from sklearn.cluster import KMeans

    sets = {name: read_set(data / "cells" / name)[0] for name in ("kouno", "paul")}
    for name, values in (sets | {"10,000 generated": make_cells(10_000).values}).items():
        scores = peers.z_scores(values, are_counts=name != "kouno")
        began = time.perf_counter()
        theirs, _ = peers.port_of_ddrtree(scores)
        middle = time.perf_counter()
        points, count = scores @ leading_axes(scores.T @ scores, 2), monocle_nodes(len(scores))
        rows = np.linspace(1, len(points), count).astype(int) - 1
        start = KMeans(count, init=points[rows], n_init=1, max_iter=10).fit(points)
        ours = fit_ddrtree(scores, start.cluster_centers_).tree
        seconds = time.perf_counter() - middle
        signs = np.sign((ours.nodes * theirs.nodes).sum(axis=0))
        print(
            f"{name}: same edges {np.array_equal(ours.edges, theirs.edges)}; nodes within "
            f"{np.abs(ours.nodes * signs - theirs.nodes).max():.0e}; {seconds:.2f} s against "
            f"{middle - began:.2f} s"
        )


def shapes(_: Path) -> None:
    """Count the runs that give a line one branch and a fork three."""
    for n_cells, n_runs in ((500, 20), (5000, 10), (50_000, 2), (1_000_000, 1)):
        for shape in ("line", "fork"):
            found = []
            for seed in range(2000, 2000 + n_runs):
                cells = make_cells(n_cells, shape=shape, seed=seed)
                found.append(find_trajectory(cells.values, early=cells.early)[1]["branches"])
            right = found.count(len(SHAPES[shape]))
            print(f"{n_cells:,} cells, {shape}: right in {right} of {n_runs}", flush=True)


def gene_p_values(cells: Cells, **options: Any) -> pd.DataFrame:
    tables, _ = find_trajectory(cells.values, early=cells.early, batches=cells.batch, **options)
    genes = tables["genes"].to_pandas()
    return genes.assign(branch=cells.gene_branch[genes["gene"].astype(int) - 1])


def noise(_: Path) -> None:
    """Give the share of genes with p < 0.05 in pure noise, and what is found on a fork."""
    rows: dict[str, dict[str, float]] = {}
    for name, settings in NOISE.items():
        rows[name] = {}
        for n_cells, n_runs in ((1000, 4), (30_000, 1)):
            runs = (
                make_cells(n_cells, changing=0, seed=3000 + run, **settings)
                for run in range(n_runs)
            )
            p_values = pd.concat(map(gene_p_values, runs))["p_value"]
            rows[name][f"noise, {n_cells:,} cells"] = (p_values < 0.05).mean()
        genes = gene_p_values(make_cells(seed=3000, **settings))
        rows[name]["steady, p < 0.05"] = (genes["p_value"] < 0.05)[genes["branch"] < 0].mean()
        rows[name]["changing, q < 0.05"] = (genes["q_value"] < 0.05)[genes["branch"] >= 0].mean()
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (public, unseen, ddrtree, shapes, noise)}
    for part_name in sys.argv[2:] or parts:
        parts[part_name](Path(sys.argv[1]))
