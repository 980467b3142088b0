"""The trajectory job on Spark."""

import os
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import latentspark
from latentspark.cli import main
from latentspark.datasets.cells import make_cells
from latentspark.errors import InputError
from latentspark.trajectory import annotate, find_trajectory

TRUTH = make_cells(500, 100, effect=3, n_batches=2)
IDS = [f"{cell:04}" for cell in range(500)]
GENES = [f"<i>g{gene}" for gene in range(100)]
FACTS = pd.DataFrame({"day": 1 - TRUTH.early.astype(int), "plate": TRUTH.batch}, pd.Index(IDS))


def test_spark_finds_what_one_process_finds(spark, tmp_path, capsys):
    pd.DataFrame(TRUTH.values, IDS, GENES)[::-1].to_csv(tmp_path / "counts.csv")
    FACTS.to_csv(tmp_path / "cells.csv")
    files = [f"{tmp_path}/counts.csv", f"--cells={tmp_path}/cells.csv", f"--out={tmp_path}/out"]
    main(["trajectory", *files, "--root=day=0", "--batch=plate", "--compare=2,3", "--partitions=2"])
    result = latentspark.load(tmp_path / "out")
    known = {"early": TRUTH.early, "batches": TRUTH.batch, "compare": "2,3"}
    tables, _ = find_trajectory(TRUTH.values, cell_ids=IDS, gene_names=GENES, **known)
    for name, keys in (("cells", ["cell"]), ("genes", ["test", "gene"])):
        found, expected = (
            table.to_pandas().sort_values(keys, ignore_index=True)
            for table in (result.tables[name].toArrow(), tables[name])
        )
        pd.testing.assert_frame_equal(found, expected, atol=1e-6)
    assert result.cells.columns == ["cell", "pseudotime", "branch", "x", "y"]
    assert "500 cells on a tree of 3 branches" in capsys.readouterr().out
    assert "&lt;i&gt;g" in result.report
    assert "<i>g" not in result.report
    assert "By day" in result.report
    assert "direction is unknown" not in result.report


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_an_anndata_with_an_empty_cell_and_a_repeated_gene(spark):
    values = TRUTH.values * (np.arange(500) > 0)[:, None]
    names = pd.DataFrame(index=["twin", "twin", *GENES[2:]])
    adata = anndata.AnnData(sparse.csr_matrix(values), FACTS.copy(), names)
    result = latentspark.learn_trajectory(adata, method="ddrtree", tree_nodes=900, quiet=True)
    assert result.run["rows_dropped"] == {"empty cell": 1}
    for note in ("The direction is unknown", "twin.1", "--tree-nodes was lowered to 499"):
        assert note in result.report
    annotate(adata, result)
    assert adata.obs.pseudotime.isna().tolist() == [True] + [False] * 499
    assert adata.var.pseudotime_effect.nunique() == 100

    first = IDS[TRUTH.time.argmin()]
    annotate(adata, latentspark.learn_trajectory(adata, root=f"cell={first}", batch="plate"))
    assert adata.obs.pseudotime.corr(pd.Series(TRUTH.time, IDS)) > 0.9
    for root, message in [("day=7", "matches no cell.*'0', '1'"), ("hour=0", "no column 'hour'")]:
        with pytest.raises(InputError, match=message):
            latentspark.learn_trajectory(adata, root=root)


@pytest.mark.skipif("LATENTSPARK_DATA" not in os.environ, reason="LATENTSPARK_DATA is not set")
def test_single_cell_files_give_a_result_or_a_reason(spark):
    folder = Path(os.environ["LATENTSPARK_DATA"], "cells")
    for name in ("cellranger_v2", "enteric.h5ad"):
        result = latentspark.learn_trajectory(folder / name, quiet=True)
        assert result.cells.dropna().count() == result.metrics["cells"] > 10
    with pytest.raises(InputError, match="needs 10 cells"):
        latentspark.learn_trajectory(folder / "cellranger_v3", quiet=True)
