"""A matrix with a row for each sample: its id, then columns of numbers or arrays of them."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.blocks import gathered
from latentspark.engine.matrix import BLOCK_VALUES, Matrix, RowBlock, numbered, save_rows
from latentspark.engine.passes import Engine
from latentspark.engine.reshape import transpose
from latentspark.engine.spark import Batches
from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError
from latentspark.io import cells
from latentspark.io.files import empty
from latentspark.io.spelling import find_name, folded
from latentspark.io.streams import ID_NAMES, Streams
from latentspark.options import MatrixOptions
from latentspark.units import counted, listed

_GENE_NAMES = r"(gene|probe|hugo|ensembl)([ ._]?(id|name|symbol|set))?s?|(hugo_)?symbol|id_ref"


@dataclass(frozen=True)
class _Layout:
    """The places of the id, the numbers, the arrays (with their lengths) and the text.

    If the rows are variables, `text_rows` has the folded names of those to keep as text.
    """

    source: str
    id: int | None
    numbers: list[int]
    arrays: dict[int, int]
    annotations: list[int]
    symbols: list[str]
    decimal: str
    text_rows: list[str] | None


@dataclass(frozen=True)
class _Part:
    """Some rows: their ids and columns of text, their values, and the rows that are text."""

    labels: list[pa.Array]
    values: np.ndarray
    texts: dict[str, pa.Array]


def read_wide(
    streams: Streams, engine: Engine, options: MatrixOptions, annotations: Collection[str]
) -> Matrix:
    """Read the rows, and turn them if they are the variables. The ids may repeat."""
    layout, notes = _lay_out(streams, options, annotations)
    saved, dropped = streams.run(partial(_read_stream, engine.work, layout))
    if not (blocks := [block for block, _ in saved if block.shape[0]]):
        raise empty(streams.source)
    parts = [part for _, some in saved for part in some]
    ids, *columns = map(pa.concat_arrays, zip(*(part.labels for part in parts), strict=True))
    texts = {name: row for part in parts for name, row in part.texts.items()}
    if unasked := [name for name in texts if folded(name) not in (layout.text_rows or ())]:
        notes.append(
            f"Not read as numbers: {counted(len(unasked), 'text row')}, {listed(unasked)}."
        )
    matrix = Matrix(
        engine.work,
        blocks,
        numbered(len(ids)) if layout.id is None else cells.without_point_zero(ids),
        layout.symbols,
        streams.source,
        {streams.names[at]: column for at, column in zip(layout.annotations, columns, strict=True)},
        tuple(notes),
        dict(dropped),
    )
    return replace(transpose(engine, matrix), annotations=texts) if options.transpose else matrix


def _lay_out(
    streams: Streams, options: MatrixOptions, asked: Collection[str]
) -> tuple[_Layout, list[str]]:
    source, names, head = streams.source, streams.names, streams.head
    first, *rest = streams.order
    named = [at for at in rest if at in head and folded(names[at]) in ID_NAMES]
    may_move = named and folded(names[first]) not in ID_NAMES
    if may_move and any(_holds_measurements(head[first], mark) for mark in ".,"):
        rest, first = [at for at in streams.order if at != named[0]], named[0]
        streams = replace(streams, order=[first, *rest])
    _check_header(streams, options)
    spelled = [at for at in rest if at in head and cells.is_text(head[at].type)]
    decimal = streams.decimal_mark(spelled, options)
    are_numbers = cells.hold_numbers([head[at] for at in spelled], decimal)
    words = {at for at, is_number in zip(spelled, are_numbers, strict=True) if not is_number}
    typed = {at: head[at].type for at in rest if at in head and not cells.is_text(head[at].type)}
    words |= {
        at for at, kind in typed.items() if not (cells.is_number(kind) or cells.is_list(kind))
    }
    wanted = {find_name(names, name) for name in asked if not options.transpose}
    wanted &= set(rest)
    notes = []
    if unasked := [names[at] for at in sorted(words - wanted)]:
        notes.append(
            f"Not read as numbers: {counted(len(unasked), 'text column')}, {listed(unasked)}."
        )
    has_ids = folded(names[first]) in ID_NAMES or not _holds_measurements(head[first], decimal)
    if not has_ids:
        notes.append("The first column holds measurements, not ids, so the rows are numbered.")
    elif cells.is_number(head[first].type) and folded(names[first]) not in ("", *ID_NAMES):
        notes.append(f"The first column, {names[first]!r}, was taken for the ids.")
    measured = [at for at in streams.order[has_ids:] if at not in words and at not in wanted]
    arrays = {
        at: pc.max(pc.list_value_length(head[at])).as_py() or 0
        for at in measured
        if at in head and cells.is_list(head[at].type)
    }
    numbers = [at for at in measured if at not in arrays]
    symbols = [names[at] or str(at + 1) for at in numbers]
    symbols += [f"{names[at]}_{index + 1}" for at, size in arrays.items() for index in range(size)]
    if not symbols:
        remedy = "Give --sep" if streams.sep and len(names) == 1 else "Put them after the id"
        raise InputError(
            f"{source} has no columns of numbers. Its columns are {listed(names)}. {remedy}."
        )
    kept = sorted(at for at in rest if at in words or at in wanted)
    rows = list(map(folded, asked)) if options.transpose and has_ids and not arrays else None
    place = first if has_ids else None
    return _Layout(source, place, numbers, arrays, kept, symbols, decimal, rows), notes


def _check_header(streams: Streams, options: MatrixOptions) -> None:
    corner, *names = (streams.names[at] for at in streams.order)
    if not options.transpose and re.fullmatch(_GENE_NAMES, corner.lower()):
        raise InputError(
            f"The first column of {streams.source} is {corner!r}, so its rows seem to be genes. "
            "Give --transpose; or, if they are the samples, name that column `sample`."
        )
    if streams.sep and not options.no_header and names and corner.lower() not in ("", *ID_NAMES):
        values = cells.numbers(pa.array([name.replace(",", ".") for name in names]))
        if np.isinf(values).any():
            return
        is_in_order = len(values) > 4 and np.all(np.diff(values) > 0)  # as wavelengths are
        if np.any(values % 1 > 0) or np.any(values < 1):
            if is_in_order or np.array_equal(values, np.arange(len(values))):
                return
            raise InputError(
                f"The first line of {streams.source} holds numbers, not names. Give --no-header; "
                "or, if they are names, call the first column `id`."
            )


def _holds_measurements(column: pa.Array, decimal: str) -> bool:
    """Say whether a first column is no id: it holds arrays, or numbers with fractions."""
    if cells.is_list(column.type):
        return True
    values = cells.numbers(column, decimal)
    return not np.isinf(values).any() and bool(np.any(values % 1 > 0))


def _read_stream(
    work: Workspace, layout: _Layout, batches: Batches, dropped: Counter[str]
) -> Iterator[tuple[RowBlock, list[_Part]]]:
    """Yield a stream's blocks, each with its parts, whose values are then in the block."""
    parts = (_part(layout, batch.columns, dropped) for batch in batches)
    for some in gathered(parts, lambda part: part.values.size + len(part.texts), BLOCK_VALUES // 2):
        values = np.concatenate([part.values for part in some]) if some[1:] else some[0].values
        yield save_rows(work, values), [replace(part, values=np.empty(0)) for part in some]


def _part(layout: _Layout, columns: list[pa.Array], dropped: Counter[str]) -> _Part:
    ids = numbered(len(columns[0])) if layout.id is None else cells.texts(columns[layout.id])
    values, texts = _values(layout, columns, ids), {}
    labels = [ids, *(cells.texts(columns[at]) for at in layout.annotations)]
    kept = np.ones(len(ids), bool)
    if ids.null_count or layout.id is None:
        is_blank = np.isnan(values).all(axis=1)
        kept = ~is_blank if layout.id is None else ids.is_valid().to_numpy(False)
        dropped["no id"] += int(np.sum(~kept & ~is_blank))
    is_wrong = np.isinf(values)
    if layout.text_rows is not None:
        is_text = is_wrong.sum(axis=1) > np.isfinite(values).sum(axis=1)
        is_text |= [folded(name or "") in layout.text_rows for name in ids.to_pylist()]
        for row in np.flatnonzero(is_text & kept).tolist():
            row_cells = [columns[at].slice(row, 1) for at in layout.numbers]
            texts[ids[row].as_py()] = cells.texts(cells.joined(row_cells))
        kept = kept & ~is_text
    for row in np.flatnonzero(is_wrong.any(axis=1) & kept)[:1].tolist():
        column = int(is_wrong[row].argmax())
        is_plain = column < len(layout.numbers)
        shown = columns[layout.numbers[column]][row].as_py() if is_plain else values[row, column]
        raise not_a_number(layout.source, shown, ids[row].as_py(), layout.symbols[column])
    if kept.all():
        return _Part(labels, values, texts)
    return _Part([column.filter(kept) for column in labels], values[kept], texts)


def _values(layout: _Layout, columns: list[pa.Array], ids: pa.Array) -> np.ndarray:
    """Return a batch's (n_rows, n_variables) values, infinite where they are no number."""
    plain = [columns[at] for at in layout.numbers]
    parts = []
    if len({column.type for column in plain}) == 1:
        flat = cells.numbers(pa.concat_arrays(plain), layout.decimal)
        parts.append(flat.reshape(len(plain), -1).T)
    elif plain:
        parts.append(np.array([cells.numbers(column, layout.decimal) for column in plain]).T)
    for at, size in layout.arrays.items():
        lengths = pc.list_value_length(columns[at]).fill_null(0).to_numpy()
        if np.any(lengths != size):
            row = int(np.argmax(lengths != size))
            raise InputError(
                f"The array of {ids[row].as_py()!r} in {layout.source} has {lengths[row]:,} "
                f"values, and others have {size:,}. Give every row as many."
            )
        parts.append(cells.numbers(columns[at].flatten(), layout.decimal).reshape(len(ids), size))
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def not_a_number(source: str, value: object, row: str, column: str) -> InputError:
    return InputError(
        f"{source} holds {str(value)[:60]!r} at {row!r} and {column!r}, which is no finite "
        "number. Mend or blank it, or give --decimal."
    )
