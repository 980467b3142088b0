"""A matrix of samples by variables, as blocks of rows that passes map into memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from latentspark.engine.partitioned import Partitioned
from latentspark.engine.passes import Engine, split
from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError

type Values = Any  # an array or a SciPy CSR array

BLOCK_VALUES = 8_000_000  # so a task may make a few float64 copies of a block


@dataclass(frozen=True)
class RowBlock:
    """Some consecutive rows, saved as one dense array or as the three arrays of a CSR matrix."""

    files: tuple[str, ...]
    shape: tuple[int, int]
    n_stored: int
    n_missing: int

    def open(self, work: Workspace) -> Values:
        arrays = tuple(work.map_array(file) for file in self.files)
        return arrays[0] if len(arrays) == 1 else sparse.csr_array(arrays, shape=self.shape)


def save_rows(work: Workspace, values: Values) -> RowBlock:
    """Save rows as a block: in float32 if that loses nothing, or else in float64."""
    if is_sparse := sparse.issparse(values):
        values = sparse.csr_array(values)
        values.sum_duplicates()
    numbers = values.data if is_sparse else values
    with np.errstate(over="ignore"):
        stored = np.ascontiguousarray(numbers, np.float32)
    missing = np.isnan(stored)
    if numbers.dtype != np.float32 and not ((stored == numbers) | missing).all():
        stored = np.ascontiguousarray(numbers, np.float64)
    arrays = [stored]
    if is_sparse:
        arrays += [array.astype(np.int32, copy=False) for array in (values.indices, values.indptr)]
    files = tuple(map(work.save_array, arrays))
    return RowBlock(files, values.shape, stored.size, int(np.count_nonzero(missing)))


def with_numbers(values: Values, numbers: np.ndarray) -> Values:
    """Return a block with other numbers in the places of those that it stores."""
    if sparse.issparse(values):
        return sparse.csr_array((numbers, values.indices, values.indptr), values.shape)
    return numbers


def dense(values: Values) -> np.ndarray:
    """Return a block's values as a new float64 array."""
    if sparse.issparse(values):
        return values.astype(np.float64).toarray()
    return np.array(values, np.float64)


@dataclass(frozen=True)
class Matrix(Partitioned):
    """Samples by variables. The driver holds the names, and the blocks hold the values.

    A block is an array or a CSR array, of float32 or float64, with NaN where a value is missing.

    Attributes
    ----------
    samples : (n_samples,) large strings
        Distinct ids, in the order of the rows. That order depends on the input's.
    variables, symbols : (n_variables,)
        Distinct names, and the names as they were given, which may repeat.
    annotations
        The input's columns of text, each (n_samples,).
    notes
        What the reader did that the user should know.
    """

    samples: pa.Array
    symbols: list[str]
    source: str = "The matrix"
    annotations: dict[str, pa.Array] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    rows_dropped: dict[str, int] = field(default_factory=dict)

    @cached_property
    def variables(self) -> list[str]:
        return distinct_names(self.symbols)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.samples), len(self.symbols)

    @property
    def is_sparse(self) -> bool:
        return len(self.blocks[0].files) > 1

    @property
    def n_missing(self) -> int:
        return sum(block.n_missing for block in self.blocks)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each sample's place among the sorted ids: a key for draws that no row order changes."""
        return pc.rank(self.samples).to_numpy().astype(np.int64) - 1

    def describe(self) -> dict[str, Any]:
        n_samples, n_variables = self.shape
        facts = {"samples": n_samples, "variables": n_variables, "sparse": self.is_sparse}
        return {"source": self.source, **facts}

    def transform(
        self,
        engine: Engine,
        function: Callable[..., Values],
        *by_sample: np.ndarray,
        symbols: Sequence[str] | None = None,
    ) -> "Matrix":
        """Save the function's values as a new matrix of the same samples."""
        blocks = self.map(engine, partial(_saved, self.work, function), *by_sample)
        return replace(self, blocks=blocks, symbols=list(symbols or self.symbols))

    def times(self, engine: Engine, directions: np.ndarray) -> np.ndarray:
        """Return the product with a vector or a few columns, which has a row for each sample."""
        return np.concatenate(self.map(engine, partial(_times, directions)))

    def keep_samples(self, engine: Engine, kept: np.ndarray) -> "Matrix":
        """Return the rows at which a (n_samples,) mask is true."""
        if kept.all():
            return self
        blocks = [block for block in self.transform(engine, _rows, kept).blocks if block.shape[0]]
        annotations = {name: texts.filter(kept) for name, texts in self.annotations.items()}
        samples = self.samples.filter(kept)
        return replace(self, blocks=blocks, samples=samples, annotations=annotations)

    def keep_variables(self, engine: Engine, kept: np.ndarray) -> "Matrix":
        """Return the columns at which a (n_variables,) mask is true."""
        if kept.all():
            return self
        symbols = list(compress(self.symbols, kept))
        return self.transform(engine, partial(_columns, kept), symbols=symbols)


def _saved(work: Workspace, function: Callable[..., Values], *arguments: Any) -> RowBlock:
    return save_rows(work, function(*arguments))


def _times(directions: np.ndarray, values: Values) -> np.ndarray:
    return values @ directions


def _rows(values: Values, kept: np.ndarray) -> Values:
    return values[kept]


def _columns(kept: np.ndarray, values: Values) -> Values:
    return values[:, kept]


def distinct_names(names: Sequence[str], mark: str = ".") -> list[str]:
    """Tell repeats apart as R and pandas do: the second `TP53` becomes `TP53.1`."""
    taken, repeats, distinct = set(names), dict.fromkeys(names, -1), []
    for name in names:
        repeats[name] += 1
        while repeats[name] and f"{name}{mark}{repeats[name]}" in taken:
            repeats[name] += 1
        distinct.append(f"{name}{mark}{repeats[name]}" if repeats[name] else name)
    return distinct


def block_ranges(n_rows: int, n_values: int, at_least: int | None = None) -> list[range]:
    """Cut rows that hold this many values in all into the ranges of their blocks."""
    return split(n_rows, min(n_rows, max(at_least or 1, -(-n_values // BLOCK_VALUES))))


def numbered(count: int) -> pa.Array:
    """Return the names "1", "2", ... of things that came without any."""
    return pa.array(np.arange(1, count + 1)).cast(pa.large_string())


def matrix_in_memory(
    engine: Engine,
    values: Any,
    samples: Sequence[Any] | None = None,
    variables: Sequence[Any] | None = None,
) -> Matrix:
    """Save an (n_samples, n_variables) array or SciPy sparse matrix. Names default to 1, 2, ..."""
    values = sparse.csr_array(values) if sparse.issparse(values) else np.asarray(values)
    if values.ndim != 2 or values.dtype.kind not in "biuf" or 0 in values.shape:
        raise InputError("The matrix must hold numbers, with a row for each sample.")
    if np.isinf(values.data if sparse.issparse(values) else values).any():
        raise InputError("The matrix holds infinite values. Mend them, or make them NaN.")
    ids, names = (
        numbered(count) if given is None else pa.array(map(str, given), pa.large_string())
        for given, count in zip((samples, variables), values.shape, strict=True)
    )
    if (len(ids), len(names)) != values.shape:
        raise InputError(f"There must be a name for each row and column of {values.shape}.")
    ranges = block_ranges(len(ids), values.size, engine.partitions)
    blocks = [save_rows(engine.work, values[rows.start : rows.stop]) for rows in ranges]
    return Matrix(engine.work, blocks, ids, names.to_pylist())
