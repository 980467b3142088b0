"""The whole trajectory job on a million cells: `python -m benchmarks.trajectory_speed WHAT FOLDER`.

`dense` times the command on 200 genes from Parquet, from start-up to the written report. `peer`
times PCA and simpleppt alone on the same cells. `sparse` runs 20,000 genes from an .h5ad file, and
gives the driver's peak memory. The inputs are made in FOLDER if they are not there.
"""

import resource
import sys
import time
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import spearmanr

from benchmarks.timing import median_of_three, run_once
from latentspark.datasets.cells import make_cells

N_CELLS = 1_000_000
N_PARENTS = 5000  # each sparse cell keeps a random part of the genes detected in one of these
KEPT_SHARE = 0.4


def dense_input(folder: Path) -> Path:
    if not (file := folder / "dense.parquet").exists():
        cells = make_cells(N_CELLS, 200, seed=1)
        frame = pd.DataFrame(cells.values).add_prefix("gene")
        frame.insert(0, "cell", np.arange(N_CELLS).astype(str))
        frame["stage"] = np.where(cells.early, "early", "later")
        frame.to_parquet(file, row_group_size=50_000)
        np.save(file.with_suffix(".npy"), cells.time)
    return file


def sparse_input(folder: Path) -> Path:
    if not (file := folder / "sparse.h5ad").exists():
        parents = make_cells(N_PARENTS, 20_000, depth=0.04, changing=0.1, seed=1)
        copies, random = N_CELLS // N_PARENTS, np.random.default_rng(1)
        stage = pd.Categorical(np.tile(np.where(parents.early, "early", "later"), copies))
        cells = pd.DataFrame({"stage": stage}, index=np.arange(N_CELLS).astype(str))
        genes = pd.DataFrame(index=[f"gene{gene}" for gene in range(20_000)])
        anndata.settings.allow_write_nullable_strings = True
        anndata.AnnData(obs=cells, var=genes).write_h5ad(file)
        whole = sparse.csr_matrix(parents.values)
        with h5py.File(file, "a") as store:
            for copy in range(copies):
                part = whole.copy()
                part.data *= random.random(part.nnz, np.float32) < KEPT_SHARE
                part.eliminate_zeros()
                if copy:
                    anndata.io.sparse_dataset(store["X"]).append(part)
                else:
                    anndata.io.write_elem(store, "X", part)
        np.save(file.with_suffix(".npy"), np.tile(parents.time, copies))
    return file


def print_quality(file: Path, out: Path) -> None:
    cells = pd.read_parquet(out / "cells")
    truth = np.load(file.with_suffix(".npy"))[cells["cell"].astype(int)]
    agreement = spearmanr(cells["pseudotime"], truth)[0]
    print(f"{cells['branch'].nunique()} branches; Spearman with the true time {agreement:.3f}")


def time_dense(folder: Path) -> None:
    file, out = dense_input(folder), folder / "out"
    median_of_three("1M cells by 200 genes", out, "trajectory", file, "--root=stage=early")
    print_quality(file, out)


def time_peer(folder: Path) -> None:
    import simpleppt
    from sklearn.decomposition import PCA

    values = np.log1p(pd.read_parquet(dense_input(folder)).filter(like="gene").to_numpy())
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    began = time.perf_counter()
    components = PCA(10, random_state=0).fit_transform(values)
    simpleppt.ppt(components, Nodes=100, seed=0, progress=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"PCA and simpleppt: {time.perf_counter() - began:.1f} s, {peak:.1f} GB")


def measure_sparse(folder: Path) -> None:
    file, out = sparse_input(folder), folder / "out"
    with h5py.File(file) as store:
        print(f"{store['X/data'].size:,} counts that are not zero")
    run_once("sparse", out, "trajectory", file, "--root=stage=early")
    print_quality(file, out)


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    {"dense": time_dense, "peer": time_peer, "sparse": measure_sparse}[sys.argv[1]](
        Path(sys.argv[2])
    )
