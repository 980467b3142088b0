"""A result, back in an AnnData."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from latentspark.engine.matrix import distinct_names
from latentspark.errors import InputError


def annotate(adata: Any, result: Any) -> Any:
    """Add a trajectory to an AnnData, in place, and return that AnnData.

    `obs` gets `pseudotime` and `branch`; `obsm`, `X_trajectory`; `var`, each test's effect, p-value
    and q-value; and `uns["trajectory"]`, the tree. Cells and genes are matched by name, and those
    that the result lacks get NaN.

    Parameters
    ----------
    result
        That of `learn_trajectory` or `latentspark.load`, or the tables of `find_trajectory`.
    """
    tables = result if isinstance(result, Mapping) else result.tables
    cells = _frame(tables["cells"]).set_index("cell").reindex(adata.obs_names)
    if cells["pseudotime"].isna().all():
        raise InputError("The result has none of this AnnData's cells. Check its obs_names.")
    branches = sorted(cells["branch"].dropna().unique())
    adata.obs["pseudotime"] = cells["pseudotime"].to_numpy()
    adata.obs["branch"] = pd.Categorical(cells["branch"], branches).rename_categories(
        [str(int(branch)) for branch in branches]
    )
    adata.obsm["X_trajectory"] = cells[["x", "y"]].to_numpy()
    for test, genes in _frame(tables["genes"]).groupby("test"):
        genes = genes.set_index("gene").reindex(distinct_names(list(adata.var_names)))
        for name in ("effect", "p_value", "q_value"):
            adata.var[f"{test}_{name}"] = genes[name].to_numpy()
    adata.uns["trajectory"] = {name: _frame(tables[name]) for name in ("tree_nodes", "tree_edges")}
    return adata


def _frame(table: Any) -> pd.DataFrame:
    return (table.toArrow() if hasattr(table, "toArrow") else table).to_pandas()
