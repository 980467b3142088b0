"""Ids and numbers from Arrow columns of any type: what `values` is to Spark's columns."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.io import spelling

TEXT = pa.large_string()
_NO_NUMBER = pa.array(spelling.NO_NUMBER, TEXT)
_BINARY = (
    pa.types.is_binary,
    pa.types.is_large_binary,
    pa.types.is_fixed_size_binary,
    pa.types.is_binary_view,
)
_NULL = pa.scalar(None, TEXT)


def is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return kind in (pa.string(), TEXT, pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    kinds = pa.types
    tests = (kinds.is_floating, kinds.is_integer, kinds.is_decimal, kinds.is_boolean, kinds.is_null)
    return any(test(kind) for test in tests)


def is_list(kind: pa.DataType) -> bool:
    kinds = pa.types
    return kinds.is_list(kind) or kinds.is_large_list(kind) or kinds.is_fixed_size_list(kind)


def texts(column: pa.Array) -> pa.Array:
    """Return a column as trimmed text, or null where it is blank. Midnight is left off a time."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_timestamp(column.type):
        clock = pc.local_timestamp(column).cast(TEXT)
        return pc.replace_substring_regex(clock, r"( 00:00:00)?(\.0+)?$", "")
    if pa.types.is_floating(column.type):  # as pandas makes of integers when one is missing
        number = column.cast(pa.float64())
        is_whole = pc.and_(pc.equal(pc.floor(number), number), pc.less(pc.abs(number), 2.0**53))
        whole = pc.if_else(is_whole, number, None).cast(pa.int64()).cast(TEXT)
        return pc.if_else(pc.is_nan(number), _NULL, pc.coalesce(whole, column.cast(TEXT)))
    if any(is_binary(column.type) for is_binary in _BINARY):  # spelled as Spark spells it
        return pa.array([None if v is None else v.hex().upper() for v in column.to_pylist()], TEXT)
    if pa.types.is_nested(column.type):
        return pa.array([None if v is None else str(v) for v in column.to_pylist()], TEXT)
    trimmed = pc.utf8_trim_whitespace(column.cast(TEXT))
    return pc.if_else(pc.is_in(trimmed, pa.array(["", "\\N"], TEXT)), _NULL, trimmed)


def without_point_zero(ids: pa.Array) -> pa.Array:
    """Read ids as integers if pandas has saved them all as `7.0`."""
    if pc.all(pc.match_substring_regex(ids, r"^\d+\.0$")).as_py():
        return pc.utf8_slice_codeunits(ids, 0, -2)
    return ids


def numbers(column: pa.Array, decimal: str = ".") -> np.ndarray:
    """Return a column as floats: NaN where a value is missing, infinite where it is no number."""
    if column.type in (pa.float32(), pa.float64()):
        return column.to_numpy(zero_copy_only=False)
    if is_number(column.type):
        return numbers(column.cast(pa.float64(), safe=False))
    if is_text(column.type) and decimal == ".":  # nearly always enough, and many times faster
        try:
            return numbers(column.cast(pa.float64()))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass
    text = texts(column)
    text = pc.if_else(pc.is_in(text, _NO_NUMBER), _NULL, text)
    if decimal == "." or not pc.any(pc.match_substring(text, ".")).as_py():
        try:
            plain = text if decimal == "." else pc.replace_substring(text, ",", ".")
            return numbers(plain.cast(pa.float64()))
        except pa.ArrowInvalid:
            pass
    return numbers(_rewritten(text, spelling.number_rewrites(decimal)).cast(pa.float64()))


def _rewritten(text: pa.Array, rewrites: Sequence[spelling.Rewrite]) -> pa.Array:
    for pattern, replacement in rewrites:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def joined(columns: Sequence[pa.Array]) -> pa.Array:
    """Put columns of text end to end, since a call for each of many short ones is slow."""
    if len({column.type for column in columns}) != 1:
        columns = [texts(column) for column in columns]
    return pa.concat_arrays(columns) if columns else pa.array([], TEXT)


def decimal_mark(columns: Sequence[pa.Array], sep: str | None, where: str) -> str:
    """Work out the decimal mark from a spread of the values of those columns that are text."""
    text = texts(joined([column for column in columns if is_text(column.type)]))
    marked = text.filter(pc.match_substring_regex(text, "[.,]"))
    spread = marked[:: max(1, len(marked) // 2000)]
    return spelling.decimal_mark(_rewritten(spread, spelling.BARE_NUMBER).to_pylist(), sep, where)


def hold_numbers(columns: Sequence[pa.Array], decimal: str = ".") -> np.ndarray:
    """Say of each of some equally long columns of text whether its values are mostly numbers."""
    if not columns:
        return np.empty(0, bool)
    values = numbers(joined(columns), decimal).reshape(len(columns), -1)
    return np.isfinite(values).sum(axis=1) >= np.isinf(values).sum(axis=1)
