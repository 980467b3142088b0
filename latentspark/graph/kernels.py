"""How loops are compiled, and the few that every kernel needs."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **flags: bool) -> Function:
    options = {"nogil": True, "error_model": "numpy", **flags}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # nowhere to keep a cache, as in a read-only image or an egg
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile a loop with numba, and keep the machine code on disk."""
    return _compile(function)


def inner_kernel(function: Function) -> Function:
    """Compile a step of a kernel, which allocates nothing and returns no array.

    Such a step needs no reference counting, which would otherwise cost two atomic operations
    for every array in its arguments, on every call.
    """
    return _compile(function, _nrt=False, no_cfunc_wrapper=True)


@kernel
def with_room(array: np.ndarray, size: int) -> np.ndarray:
    """Return `array`, or a longer copy of it if it holds fewer than `size` items."""
    if size <= len(array):
        return array
    longer = np.empty(2 * size, array.dtype)
    for index in range(len(array)):
        longer[index] = array[index]
    return longer
