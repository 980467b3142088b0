"""Whole `factors` jobs on planted data: `python -m benchmarks.factors_speed`."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks.timing import run_once
from latentspark.datasets import make_factors


def planted_table(n_groups: int, n_samples: int, n_variables: int, first: int = 0) -> pa.Table:
    data = make_factors(n_groups, n_samples, n_variables, rank=20)
    values = data.values + np.random.default_rng(first).normal(0, 0.02, data.values.shape)
    columns = {f"v{place}": column for place, column in enumerate(values.T.astype(np.float32))}
    return pa.table({"sample": first + np.arange(len(values)), "group": data.groups, **columns})


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for shape in ((4, 150, 12_000), (7, 214, 4000)):
            csv.write_csv(planted_table(*shape), folder / "wide.csv")
            for rotation in ("varimax", "saturating"):
                arguments = ("factors", folder / "wide.csv", "--rank=20", "--rotation", rotation)
                run_once(f"{shape}, {rotation}", folder / "out", *arguments)
        (folder / "tall").mkdir()
        for part in range(8):
            table = planted_table(5, 5000, 2000, first=25_000 * part)
            pq.write_table(table, folder / f"tall/{part}.parquet", use_dictionary=False)
        run_once("200,000 x 2,000", folder / "out", "factors", folder / "tall", "--rank=20")


if __name__ == "__main__":
    main()
