"""A matrix of samples by variables, in any of the forms in which users have one."""

import os
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from latentspark.engine.matrix import Matrix, matrix_in_memory
from latentspark.engine.reshape import transpose, with_enough_blocks
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io.h5ad import is_anndata, read_anndata, read_h5ad
from latentspark.io.long import long_columns, read_long
from latentspark.io.spelling import TOTALS
from latentspark.io.streams import Streams, open_streams
from latentspark.io.tenx import read_tenx, tenx_files
from latentspark.io.wide import read_wide
from latentspark.options import MatrixOptions
from latentspark.units import counted, listed


def read_matrix(
    data: Any,
    engine: SparkEngine,
    options: MatrixOptions,
    annotations: Collection[str | None] = (),
) -> Matrix:
    """Read a table, a 10x folder, an .h5ad file, an AnnData, or a dense or sparse array.

    The columns named in `annotations` are kept as text, where the input has them, even if they
    hold numbers. Other columns of text are kept too.
    """
    matrix = _read(data, engine, options, [name for name in annotations if name])
    if matrix.samples[-1].as_py().lower() in TOTALS:
        kept = np.arange(len(matrix.samples)) < max(len(matrix.samples) - 1, 1)
        dropped = matrix.rows_dropped | {"total": int(np.sum(~kept))}
        matrix = replace(matrix.keep_samples(engine, kept), rows_dropped=dropped)
    if options.transpose and matrix.symbols[1:] and matrix.symbols[-1].lower() in TOTALS:
        kept = np.arange(len(matrix.symbols)) < len(matrix.symbols) - 1
        dropped = matrix.rows_dropped | {"total": 1}
        matrix = replace(matrix.keep_variables(engine, kept), rows_dropped=dropped)
    counts = pc.value_counts(matrix.samples)
    if len(counts) < len(matrix.samples):
        repeated = counts.filter(pc.greater(counts.field("counts"), 1)).field("values")
        remedy = "leave out --transpose" if options.transpose else "give --transpose"
        raise InputError(
            f"Several samples of {matrix.source} have the same id: {listed(repeated.to_pylist())}. "
            f"Put a distinct id first in each row. If those are the variables, {remedy}; if each "
            "row is one value, name the columns sample, variable and value."
        )
    pairs = zip(matrix.symbols, matrix.variables, strict=True)
    if renamed := [variable for symbol, variable in pairs if symbol != variable]:
        note = f"Renamed {counted(len(renamed), 'repeated variable')}: {listed(renamed)}."
        matrix = replace(matrix, notes=(*matrix.notes, note))
    return with_enough_blocks(engine, matrix)


def is_table(data: Any) -> bool:
    """Say whether an input has named columns, which `open_streams` could look at."""
    if isinstance(data, str | os.PathLike):
        return not (os.fspath(data).lower().endswith(".h5ad") or tenx_files(os.fspath(data)))
    return not (is_anndata(data) or isinstance(data, np.ndarray) or sparse.issparse(data))


def _read(data: Any, engine: SparkEngine, options: MatrixOptions, asked: list[str]) -> Matrix:
    path = os.fspath(data) if isinstance(data, str | os.PathLike) else ""
    if is_anndata(data):
        matrix = read_anndata(data, options.layer, engine, asked)
    elif path.lower().endswith(".h5ad"):
        matrix = read_h5ad(path, options.layer, engine, asked)
    elif options.layer:
        raise InputError("Only AnnData and .h5ad files have layers. Leave out --layer.")
    elif isinstance(data, np.ndarray) or sparse.issparse(data):
        matrix = matrix_in_memory(engine, data)
    elif path and (files := tenx_files(path)):
        matrix = read_tenx(path, files, engine, options.encoding)
    else:
        streams = data if isinstance(data, Streams) else open_streams(data, engine, options)
        if not (places := long_columns(streams)):
            return read_wide(streams, engine, options, asked)
        matrix = read_long(streams, places, engine, options, asked)
    return transpose(engine, matrix) if options.transpose else matrix
