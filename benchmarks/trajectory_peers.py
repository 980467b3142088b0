"""The peers of the trajectory job. Each gets the 1,000 most variable genes, logged and z-scored."""

import anndata
import ddrtree
import numpy as np
import scanpy

from latentspark.trajectory import Ordering, Tree
from latentspark.trajectory.ddrtree import monocle_nodes
from latentspark.trajectory.ordering import choose_root
from latentspark.trajectory.tree import spanning_tree


def z_scores(values: np.ndarray, are_counts: bool, batches: np.ndarray | None = None) -> np.ndarray:
    values = values.astype(np.float64)
    if are_counts:
        totals = np.maximum(values.sum(axis=1, keepdims=True), 1)
        values = np.log2(1 + values / totals * np.exp(np.log(totals).mean()))
    batches = np.zeros(len(values)) if batches is None else batches
    for batch in np.unique(batches):
        values[batches == batch] -= values[batches == batch].mean(axis=0)
    deviations = values.std(axis=0, ddof=1)
    genes = np.argsort(-deviations)[: min(1000, np.count_nonzero(deviations))]
    return values[:, genes] / deviations[genes]


def diffusion_pseudotime(scores: np.ndarray, early: np.ndarray) -> np.ndarray:
    """Return scanpy's DPT with its defaults, from the most central of the early cells."""
    cells = anndata.AnnData(scores)
    scanpy.pp.pca(cells, min(50, scores.shape[1] - 1))
    scanpy.pp.neighbors(cells)
    scanpy.tl.diffmap(cells)
    starts = cells.obsm["X_diffmap"][early, 1:10]
    central = np.linalg.norm(starts - np.median(starts, axis=0), axis=1).argmin()
    cells.uns["iroot"] = np.flatnonzero(early)[central]
    scanpy.tl.dpt(cells)
    return cells.obs["dpt_pseudotime"].to_numpy()


def port_of_ddrtree(scores: np.ndarray) -> tuple[Tree, np.ndarray]:
    """Return the tree and the points Z of ddrtree-python, with Monocle 2's defaults."""
    fit = ddrtree.DDRTree(scores.T, ncenter=monocle_nodes(len(scores)))
    return spanning_tree(fit.Y.T), fit.Z.T


def monocle_pseudotime(scores: np.ndarray, early: np.ndarray) -> np.ndarray:
    """Stand in for Monocle 2, which needs R: the port's tree, rooted and projected on as ours."""
    tree, points = port_of_ddrtree(scores)
    root = choose_root(tree, points, points[early], float(early.mean()))
    return Ordering(tree, root).times(tree.project(points))
