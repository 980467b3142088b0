"""An input for every job, at any scale. At 1 each has a few thousand rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from latentspark.datasets import make_bank, make_factors, make_motif_graphs
from latentspark.datasets.cells import make_cells
from latentspark.datasets.networks import make_planted_graph


def _matrix(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values).add_prefix("v").rename_axis("id").reset_index()


def _side_table(values: object, name: str, path: Path) -> None:
    pd.Series(values, name=name).rename_axis("id").to_csv(path)


def write_inputs(folder: Path, scale: int = 1, seed: int = 0) -> None:
    """A matrix's rows and columns each grow by the root of the scale."""
    root = round(scale**0.5)
    make_bank(250 * scale, n_rings=6 * root, seed=seed).transfers.to_parquet(
        folder / "bank.parquet"
    )
    graph = make_planted_graph(300 * scale, 2500 * scale, exponent=2.5, seed=seed)
    pd.DataFrame({"src": graph.src, "dst": graph.dst}).to_csv(folder / "edges.csv", index=False)
    _side_table(graph.classes[: 200 * root], "label", folder / "labels.csv")
    _matrix(graph.features).to_parquet(folder / "words.parquet")
    planted = make_factors(4, 500 * root, 40 * root, 4, seed=seed)
    matrix, groups = _matrix(planted.values.round(4)), np.char.add("g", planted.groups.astype(str))
    matrix.assign(group=groups).to_csv(folder / "matrix.csv", index=False)
    matrix.to_parquet(folder / "matrix.parquet")
    graphs = make_motif_graphs(80 * root, n_nodes=12 + root, seed=seed)
    pq.write_table(graphs.edges, folder / "graphs.parquet")
    _side_table(graphs.labels, "label", folder / "classes.csv")
    cells = make_cells(2000 * root, 60 * root, seed=seed)
    _matrix(cells.values).to_parquet(folder / "cells.parquet")
    _side_table(cells.early, "early", folder / "cells.csv")
