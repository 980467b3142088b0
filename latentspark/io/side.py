"""Side tables: a few facts about each sample, node or graph, which the driver can hold."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.matrix import Matrix
from latentspark.engine.spark import Batches, SparkEngine
from latentspark.errors import InputError
from latentspark.io import cells
from latentspark.io.header import Expected
from latentspark.io.spelling import NO_VALUE, TOTALS, find_name, folded
from latentspark.io.streams import ID_NAMES, USUAL_NAMES, Streams, open_streams
from latentspark.options import TextOptions, flag
from latentspark.units import listed


@dataclass(frozen=True)
class SideTable:
    """Columns of text, null where blank. The first holds the ids, and is never null."""

    source: str
    names: list[str]
    columns: list[pa.Array]
    sep: str | None = None
    decimal: str | None = None

    @property
    def ids(self) -> pa.Array:
        return self.columns[0]

    def find(self, name: str) -> int | None:
        """Return the place of a column, whatever its letter case and padding."""
        return find_name(self.names, name)

    def require(self, name: str, option: str) -> int:
        """Return the place of the column that an option names."""
        if (place := self.find(name)) is None:
            raise InputError(
                f"{self.source} has no column {name!r}. Give {flag(option)} one of "
                f"{listed(self.names[1:], 30)}."
            )
        return place

    def usual(self, name: str) -> int:
        """Return the place of the column with its usual name, or else of the one after the id."""
        if len(self.names) < 2:
            raise InputError(f"{self.source} has one column. It needs an id, and then a {name}.")
        if not (place := self.find(name)) and self.find("split") == 1:
            raise InputError(f"{self.source} has no column `{name}`. Give the right one that name.")
        return place or 1

    def texts(self, place: int, ids: pa.Array) -> pa.Array:
        """Return a column's value for each of some ids: null if it is blank or is not listed."""
        known, values = self.ids, self.columns[place]
        differs = pc.not_equal(values, values.take(pc.index_in(known, known)))
        for row in np.flatnonzero(differs.fill_null(False))[:1]:
            raise InputError(
                f"{self.source} gives {known[row].as_py()!r} several values of "
                f"{self.names[place]!r}. Keep one row for each id."
            )
        rows = pc.index_in(ids.cast(cells.TEXT), known.filter(values.is_valid()))
        return values.drop_null().take(rows)

    def numbers(self, place: int, ids: pa.Array) -> np.ndarray:
        """Return `texts` as numbers, with NaN for null."""
        where = f"Column {self.names[place]!r} of {self.source}"
        return as_numbers(self.texts(place, ids), where, self.sep, self.decimal)


def as_numbers(
    texts: pa.Array, where: str, sep: str | None = None, decimal: str | None = None
) -> np.ndarray:
    """Read a column of text as numbers, with NaN where it is blank."""
    values = cells.numbers(texts, decimal or cells.decimal_mark([texts], sep, where))
    for row in np.flatnonzero(np.isinf(values))[:1]:
        raise InputError(f"{where} must hold numbers, and holds {texts[row].as_py()[:60]!r}.")
    return values.astype(np.float64)


def read_side_table(
    data: Any,
    engine: SparkEngine,
    options: TextOptions,
    ids: pa.Array | None = None,
    *,
    is_list: bool = False,
) -> SideTable:
    """Read a path or a DataFrame with its id first. Its dialect is its own, not the input's.

    A text file needs no header if its first id is among `ids`. If it `is_list`, the id may be
    all that a line holds.
    """

    def starts_with_data(rows: list[list[str]]) -> bool:
        is_named = len(rows[0]) > 1 and all(folded(cell) in USUAL_NAMES for cell in rows[0])
        return not is_named and _is_among(rows[0][0], ids)

    expected = Expected(USUAL_NAMES, starts_with_data, is_list)
    streams = open_streams(data, engine, options.for_side_table(), expected)
    order = _id_first(streams)
    names = [streams.names[place] for place in order]
    parts, _ = streams.run(partial(_texts, order))
    columns = [pa.concat_arrays(column) for column in zip(*parts, strict=True)]
    kept = columns[0].is_valid().to_numpy(False)
    if streams.sep and (last := columns[0][-1].as_py() or "").lower() in TOTALS:
        kept[-1] = _is_among(last, ids)
    columns = [cells.without_point_zero(column.filter(kept)) for column in columns]
    if streams.sep:
        columns[1:] = map(_as_labels, columns[1:])
    return SideTable(streams.source, names, columns, streams.sep, options.decimal)


def _is_among(name: str, ids: pa.Array | None) -> bool:
    return ids is not None and pc.equal(ids, name).true_count > 0


def _id_first(streams: Streams) -> list[int]:
    """Order the columns. A first one that is called `label` or the like is no id."""
    names = {place: folded(streams.names[place]) for place in streams.order}
    keys = [place for place, name in names.items() if name in (*ID_NAMES, "currency")]
    if len(keys) == 1 and names[streams.order[0]] in ("label", "group", "split", "kind", "rate"):
        return [*keys, *(place for place in names if place not in keys)]
    return streams.order


def _as_labels(texts: pa.Array) -> pa.Array:
    """Blank what programs write for a missing label, and spell each accented one in one way."""
    if pc.string_is_ascii(texts).false_count:  # macOS saves an accent as a character of its own
        distinct = sorted(texts.unique().drop_null().to_pylist())
        spellings = {unicodedata.normalize("NFC", text): text for text in distinct}
        same = [spellings[unicodedata.normalize("NFC", text)] for text in distinct]
        texts = pa.array(same, cells.TEXT).take(pc.index_in(texts, pa.array(distinct, cells.TEXT)))
    return pc.if_else(pc.is_in(texts, pa.array(NO_VALUE, cells.TEXT)), None, texts)


def _texts(order: list[int], batches: Batches, _: Counter[str]) -> Iterator[list[pa.Array]]:
    return ([cells.texts(batch[place]) for place in order] for batch in batches)


def check_overlap(side: SideTable, matrix: Matrix) -> None:
    """Refuse a side table that lists none of a matrix's samples."""
    if pc.any(pc.is_in(matrix.samples, side.ids)).as_py():
        return
    if pc.any(pc.is_in(pa.array(matrix.symbols, cells.TEXT), side.ids)).as_py():
        raise InputError(
            f"The ids in {side.source} are the variables of {matrix.source}, not its samples. "
            "Give --transpose if the samples are its columns, and only then."
        )
    raise InputError(
        f"No id in {side.source} ({listed(side.ids[:4].to_pylist(), 3)}) is a sample of "
        f"{matrix.source} ({listed(matrix.samples[:4].to_pylist(), 3)}). Put the id first."
    )


def sample_column(name: str, option: str, matrix: Matrix, side: SideTable | None) -> pa.Array:
    """Return each sample's text in a column of the side table, or else of the matrix's input."""
    own = list(matrix.annotations)
    if side and (place := side.find(name)) is not None:
        check_overlap(side, matrix)
        return side.texts(place, matrix.samples)
    if (place := find_name(own, name)) is not None:
        return _as_labels(matrix.annotations[own[place]])
    known = [*(side.names[1:] if side else ()), *own]
    where = f"{side.source} or {matrix.source}" if side else matrix.source
    remedy = f"Give {flag(option)} one of {listed(known, 30)}" if known else "Check its name"
    raise InputError(f"There is no column {name!r} in {where}. {remedy}.")
