"""Text converted to Parquet for Spark, with the numbers and times that Arrow can read at once.

Arrow reads those many times faster than Spark does, and the scan passes over them several times.
"""

import itertools
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.workspace import Workspace
from latentspark.io.delimited import Delimited

_TYPES = (
    ("number", pa.float64()),
    ("time", pa.timestamp("us")),
    ("time", pa.timestamp("us", "UTC")),
)


@dataclass(frozen=True)
class Converted:
    """A Parquet file with the text in c0, c1, ..., and copies such as time2 and number3.

    Attributes
    ----------
    start
        The first rows' text, which is all of it if the table `is_small`.
    typed
        By place, "number" or "time" if the copy of that name has every value of the column.
    """

    file: str
    schema: pa.Schema
    start: pa.RecordBatch
    is_small: bool
    typed: dict[int, str]


def save_text(text: Delimited, work: Workspace, dropped: Counter[str]) -> Converted:
    """Convert a table in one pass, and count the lines that are left out."""
    batches = filter(len, text.batches(dropped))
    first = list(itertools.islice(batches, 2))
    blank = {f"c{place}": pa.array([], pa.string()) for place in range(len(text.names))}
    start = first[0] if first else pa.record_batch(blank)
    types = {
        place: fitting[0]
        for place, column in enumerate(start[:100].columns)
        if (fitting := [(noun, kind) for noun, kind in _TYPES if _cast(column, kind).drop_null()])
    }
    typed = {place: noun for place, (noun, _) in types.items()}
    schema = pa.schema([*start.schema, *((f"{typed[at]}{at}", types[at][1]) for at in types)])

    def with_copies(batch: pa.RecordBatch) -> pa.RecordBatch:
        copies = []
        for place, (_, kind) in types.items():
            copy = _cast(batch[place], kind) if place in typed else pa.nulls(len(batch), kind)
            if copy.null_count > pc.equal(batch[place], "").true_count:
                typed.pop(place, None)
            copies.append(copy)
        return pa.record_batch([*batch.columns, *copies], schema)

    rows = pa.RecordBatchReader.from_batches(
        schema, map(with_copies, itertools.chain(first, batches))
    )
    file = work.save_table(rows, use_dictionary=False, write_statistics=False)
    for lines, _ in text.parts:
        lines.remove()
    return Converted(file, schema, start, len(first) < 2, typed)


def _cast(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    """Cast text, or return only nulls if any but a blank does not fit."""
    if (is_blank := pc.equal(texts, "")).true_count:
        texts = pc.if_else(is_blank, None, texts)
    with suppress(pa.ArrowInvalid):
        return texts.cast(kind)
    return pa.nulls(len(texts), kind)
