"""Nodes' attributes as columns of numbers, under names that any table format allows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.matrix import distinct_names
from latentspark.errors import InputError

MOST_KINDS = 12  # of a column of text
MOST_COLUMNS = 200
_SIGNS = str.maketrans({"+": "_plus", "-": "_minus"})


@dataclass(frozen=True)
class NodeTable:
    """Distinct ids, and columns that are float64 with NaN for a blank, or else text."""

    source: str
    ids: pa.Array
    columns: Mapping[str, np.ndarray | pa.Array]

    def as_numbers(self, notes: list[str]) -> tuple[list[str], list[np.ndarray]]:
        """Return names and (n_ids,) columns. Text gives a 0 or 1 for each kind."""
        named = []
        for name, column in self.columns.items():
            if isinstance(column, np.ndarray):
                named.append((name, column))
            elif len(kinds := column.drop_null().unique()) <= MOST_KINDS:
                for kind in sorted(kinds.to_pylist()):
                    is_kind = pc.equal(column, kind).cast(pa.float64())
                    # The ratings AA, AA+ and AA- must keep names of their own.
                    word = re.sub(r"(?<=\w)[-+]+$", lambda end: end[0].translate(_SIGNS), kind)
                    named.append((f"{name}_{word}", is_kind.to_numpy(zero_copy_only=False)))
            else:
                notes.append(f"Left out {name!r}, which is text of over {MOST_KINDS} kinds.")
        if len(named) > MOST_COLUMNS:
            raise InputError(
                f"{self.source} has {len(named):,} attributes, and the limit is {MOST_COLUMNS}. "
                "Keep fewer, or mix them into vectors with `embed --features`."
            )
        # Spark takes two names that differ only in their letter case for one.
        plain = [re.sub(r"\W+", "_", name.strip()).lower() for name, _ in named]
        return distinct_names(plain, "__"), [column for _, column in named]
