"""A trained model as a table of its result: named arrays of numbers or text, and no code."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession

from latentspark.errors import InputError
from latentspark.io.result import Result, load

_SCHEMA = pa.schema(
    {
        "name": pa.string(),
        "shape": pa.list_(pa.int64()),
        "kind": pa.string(),
        "part": pa.int32(),
        "numbers": pa.list_(pa.float64()),
        "texts": pa.list_(pa.string()),
    }
)
_PART = 2**18  # values in a row, since Spark copes badly with huge rows


def model_table(arrays: Mapping[str, np.ndarray]) -> pa.Table:
    """Return the table `model`. Integers must be under 2**53."""
    rows = []
    for name, array in arrays.items():
        is_text, flat = array.dtype.kind in "OUT", array.ravel()
        facts = {
            "name": name,
            "shape": array.shape,
            "kind": "text" if is_text else array.dtype.name,
        }
        for part, start in enumerate(range(0, max(len(flat), 1), _PART)):
            some = flat[start : start + _PART]
            values = {"texts": some.tolist()} if is_text else {"numbers": some.astype(np.float64)}
            rows.append({**facts, "part": part, **values})
    return pa.Table.from_pylist(rows, _SCHEMA)


def model_arrays(table: pa.Table) -> dict[str, np.ndarray]:
    """Invert `model_table`. Text comes back as arrays of objects."""
    arrays = {}
    for name in table["name"].unique().to_pylist():
        rows = table.filter(pc.equal(table["name"], name)).sort_by("part")
        shape, kind = rows["shape"][0].as_py(), rows["kind"][0].as_py()
        flat = rows["texts" if kind == "text" else "numbers"].combine_chunks().flatten()
        values = flat.to_numpy(zero_copy_only=False).astype(object if kind == "text" else kind)
        arrays[name] = values.reshape(shape)
    return arrays


def load_model(path: str, job: str, spark: SparkSession) -> tuple[dict[str, np.ndarray], Result]:
    """Return the arrays of the model in an earlier result of a job, and that result."""
    earlier = load(path, spark)
    if earlier.run["job"] != job or "model" not in earlier.tables:
        raise InputError(f"{path} holds no model of {job}. Give --model the --out of one.")
    return model_arrays(earlier.model.toArrow()), earlier
