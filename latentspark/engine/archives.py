"""Named arrays in one file, each of which is fetched by a single read.

The file is the length of an index, the index as JSON, and the arrays' bytes. An .npz would do on a
disk, but numpy reads it in small pieces, and on an object store each is a request.
"""

import ast
import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib.format import descr_to_dtype, dtype_to_descr

Arrays = dict[str, np.ndarray]


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def write_arrays(stream: pa.NativeFile, arrays: Mapping[str, Any]) -> None:
    plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    index, offset = {}, 0
    for name, array in plain.items():
        index[name] = repr(dtype_to_descr(array.dtype)), array.shape, offset
        offset += array.nbytes
    text = json.dumps(index).encode()
    stream.write(len(text).to_bytes(8) + text)
    for array in plain.values():
        stream.write(_bytes_of(array))


def read_arrays(stream: pa.NativeFile, names: Iterable[str] | None) -> Arrays:
    """Read the named arrays, or all."""
    head = stream.read(2**14)
    start = 8 + int.from_bytes(head[:8])
    index = json.loads((head + stream.read(max(start - len(head), 0)))[8:start])
    arrays = {}
    for name in index if names is None else names:
        dtype, shape, offset = index[name]
        arrays[name] = array = np.empty(shape, descr_to_dtype(ast.literal_eval(dtype)))
        if array.size:
            stream.seek(start + offset)
            if stream.readinto(_bytes_of(array)) != array.nbytes:
                raise OSError("A work file was cut short.")
    return arrays
