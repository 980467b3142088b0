"""Factors as tables, and as the few lines that a report shows of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.matrices.sets import NAMING_Q


def leading_signs(loadings: np.ndarray) -> np.ndarray:
    """Return the signs that make the largest entry of each column positive."""
    largest = loadings[np.abs(loadings).argmax(axis=0), np.arange(loadings.shape[1])]
    return np.where(largest < 0, -1.0, 1.0)


def long_table(
    names: Sequence[str] | pa.Array, values: np.ndarray, key: str, value: str
) -> pa.Table:
    """Return (n, rank) values as rows of a name, a factor numbered from 1, and a value."""
    count, rank = values.shape
    keys = names if isinstance(names, pa.Array) else pa.array(names, pa.string())
    return pa.table(
        {
            key: keys.cast(pa.string()).take(np.repeat(np.arange(count), rank)),
            "factor": np.tile(np.arange(1, rank + 1, dtype=np.int32), count),
            value: values.ravel().astype(np.float64),
        }
    )


@dataclass(frozen=True)
class Profile:
    """What a factor is made of: its top variables with their loadings, and the sets that pass."""

    top: list[tuple[str, float]]
    sets: list[dict[str, Any]]


def profiles(variables: Sequence[str], loadings: np.ndarray, enrichment: pa.Table) -> list[Profile]:
    """Return the profile of each column of (n_variables, rank) loadings."""
    passed = enrichment.filter(pc.less(enrichment["q_value"], NAMING_Q)).to_pylist()
    tops = np.argsort(-np.abs(loadings), axis=0, kind="stable")[:12]
    return [
        Profile(
            [(variables[row], float(loadings[row, factor])) for row in top],
            [row for row in passed if row["factor"] == factor + 1][:3],
        )
        for factor, top in enumerate(tops.T)
    ]
