"""Every job on a small input, and the comparison of two runs' tables."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from latentspark.engine.locations import open_location
from latentspark.io.folder import ResultFolder

JOBS = {
    "scan": "{}/bank.parquet",
    "motifs": "{}/edges.csv --k 7 --rank 5 --samples 5000",
    "factors": "{}/matrix.csv --group-by group --rank 4 --rotation saturating --resamples 4",
    "network": "{}/matrix.parquet --penalty 0.3",
    "tensor": "{0}/graphs.parquet --method deeptensor --labels {0}/classes.csv --folds 2",
    "trajectory": "{0}/cells.parquet --cells {0}/cells.csv --root early=True",
    "walks": "{}/edges.csv --q 0.5 --walks 2",
    "embed": "{}/edges.csv --dim 16",
    "features": "{}/edges.csv",
    "classify": "{0}/edges.csv --method sign --labels {0}/labels.csv --features {0}/words.parquet",
    "links": "{}/edges.csv --top 3",
}


def arguments(job, inputs, out):
    return [*(word.format(inputs) for word in JOBS[job].split()), "--out", f"{out}/{job}"]


def record_of(location):
    folder = ResultFolder(str(location))
    return json.loads(folder.read(folder.current(), "run.json"))


def tables_of(location):
    """Read a result with no Spark. Rows are in the order of their columns that are not floats."""
    folder, tables = ResultFolder(str(location)), {}
    for name in record_of(location)["tables"]:
        system, path = open_location(folder.within(folder.current(), name))
        table = pq.read_table(path, filesystem=system)
        keys = [
            (field.name, "ascending")
            for field in table.schema
            if not pa.types.is_floating(field.type) and not pa.types.is_nested(field.type)
        ]
        tables[name] = table.sort_by(keys) if keys else table
    return tables


def assert_same(location, expected_location):
    """Ids, samples and counts must be equal, and floats equal but for rounding."""
    found, expected = tables_of(location), tables_of(expected_location)
    assert found.keys() == expected.keys()
    assert any(map(len, expected.values()))
    for name, table in expected.items():
        assert found[name].column_names == table.column_names
        for column in table.column_names:
            one, other = (each[column].combine_chunks() for each in (found[name], table))
            if pa.types.is_nested(other.type):
                one, other = one.flatten(), other.flatten()
            where = f"{location}: {name}.{column}"
            if pa.types.is_floating(other.type):
                one, other = (each.to_numpy(zero_copy_only=False) for each in (one, other))
                np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-5, err_msg=where)
            else:
                assert one.to_pylist() == other.to_pylist(), where
