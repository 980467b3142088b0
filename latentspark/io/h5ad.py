"""AnnData: an .h5ad file, whose rows the tasks read for themselves, or an object in memory."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import h5py
import numpy as np
import pyarrow as pa
from scipy import sparse

from latentspark.engine.locations import local_path, open_location
from latentspark.engine.matrix import Matrix, RowBlock, block_ranges, matrix_in_memory, save_rows
from latentspark.engine.partitioned import engine_for
from latentspark.engine.passes import Engine
from latentspark.engine.reshape import transpose
from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError, public_address
from latentspark.io import cells
from latentspark.io.columnar import from_pandas
from latentspark.io.spelling import find_name
from latentspark.io.tenx import only_genes
from latentspark.units import listed

_KINDS = "feature_types"  # where scanpy keeps Cell Ranger's kinds of feature


def is_anndata(data: Any) -> bool:
    return type(data).__module__.startswith("anndata")


def read_anndata(data: Any, layer: str | None, engine: Engine, asked: Collection[str]) -> Matrix:
    """Read an AnnData object, with the categories of its `obs` and the columns asked for."""
    if data.isbacked:
        return read_h5ad(str(data.filename), layer, engine, asked)
    values = data.layers.get(layer) if layer else data.X
    if values is None:
        raise _no_layer("The AnnData", layer, list(data.layers))
    matrix = matrix_in_memory(engine, values, data.obs_names, data.var_names)
    names = [str(name) for name in data.obs.columns]
    wanted = {find_name(names, name) for name in asked}
    annotations = {
        names[place]: cells.texts(from_pandas(column))
        for place, (_, column) in enumerate(data.obs.items())
        if place in wanted or column.dtype == "category"
    }
    kinds = list(data.var[_KINDS]) if _KINDS in data.var else []
    return _genes_of(replace(matrix, source="The AnnData", annotations=annotations), kinds, engine)


def read_h5ad(file: str, layer: str | None, engine: Engine, asked: Collection[str]) -> Matrix:
    """Read a file as `read_anndata` reads an object."""
    source, key = public_address(file), f"layers/{layer}" if layer else "X"
    with _opened(file) as store:
        if key not in store:
            raise _no_layer(source, layer, list(store.get("layers", ())))
        obs, var, values = store["obs"], store["var"], store[key]
        if not isinstance(obs, h5py.Group) or "__categories" in obs:
            raise InputError(f"{source} is in an old layout. Save it with anndata 0.8 or later.")
        samples, symbols = (_column(frame[frame.attrs["_index"]]) for frame in (obs, var))
        names = list(obs)
        wanted = {find_name(names, name) for name in asked}
        annotations = {
            name: _column(obs[name])
            for place, name in enumerate(names)
            if place in wanted or obs[name].attrs.get("encoding-type") == "categorical"
        }
        kinds = _column(var[_KINDS]).to_pylist() if _KINDS in var else []
        is_by_gene = values.attrs.get("encoding-type") == "csc_matrix"
        count = values["data"].size if isinstance(values, h5py.Group) else values.size
    if not len(samples) or not len(symbols) or samples.null_count or symbols.null_count:
        raise InputError(f"{source} has no cells or no genes, or some lack a name.")
    rows, columns = (symbols, samples) if is_by_gene else (samples, symbols)
    read = partial(_read_rows, engine.work, file, key, len(columns))
    blocks = engine_for(engine, count).map_in_shares(read, block_ranges(len(rows), count))
    matrix = Matrix(engine.work, blocks, rows, columns.to_pylist(), source)
    matrix = transpose(engine, matrix) if is_by_gene else matrix
    return _genes_of(replace(matrix, annotations=annotations), kinds, engine)


def _no_layer(source: str, layer: str | None, layers: list[str]) -> InputError:
    remedy = f"Give --layer one of {listed(layers)}" if layers else "It has no layers"
    return InputError(f"{source} has no {f'layer {layer!r}' if layer else 'X'}. {remedy}.")


@contextmanager
def _opened(file: str) -> Iterator[h5py.File]:
    system, path = open_location(file)
    try:
        with ExitStack() as stack:
            stream = local_path(file) or stack.enter_context(system.open_input_file(path))
            yield stack.enter_context(h5py.File(stream, "r"))
    except (OSError, KeyError) as error:
        raise InputError(
            f"Cannot read {public_address(file)} as AnnData ({error}). Check its name, and that it "
            "is whole."
        ) from None


def _column(stored: h5py.Group | h5py.Dataset) -> pa.Array:
    """Read a column of `obs` or `var` as text."""
    if isinstance(stored, h5py.Dataset):
        is_text = h5py.check_string_dtype(stored.dtype)
        return cells.texts(pa.array(stored.asstr()[:] if is_text else stored[:]))
    if "codes" in stored:
        codes = stored["codes"][:]
        return _column(stored["categories"]).take(pa.array(codes, mask=codes < 0))
    values = _column(stored["values"])
    return values.take(pa.array(np.arange(len(values)), mask=stored["mask"][:]))


def _read_rows(work: Workspace, file: str, key: str, n_columns: int, rows: range) -> RowBlock:
    with _opened(file) as store:
        stored = store[key]
        if isinstance(stored, h5py.Dataset):
            values = numbers = stored[rows.start : rows.stop]
        else:
            indptr = stored["indptr"][rows.start : rows.stop + 1]
            numbers, indices = (stored[n][indptr[0] : indptr[-1]] for n in ("data", "indices"))
            if len(indices) and not 0 <= indices.min() <= indices.max() < n_columns:
                raise OSError("an entry lies outside the matrix")
            values = sparse.csr_array(
                (numbers, indices, indptr - indptr[0]), (len(rows), n_columns)
            )
    if np.isinf(numbers).any():
        raise InputError(f"{public_address(file)} holds infinite values. Mend them first.")
    return save_rows(work, values)


def _genes_of(matrix: Matrix, kinds: list[str], engine: Engine) -> Matrix:
    kept, notes = only_genes(kinds)
    return replace(matrix.keep_variables(engine, kept), notes=notes) if notes else matrix
