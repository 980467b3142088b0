"""How loops are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.extending import register_jitable


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop with numba, and keep the machine code on disk."""
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # nowhere to keep a cache, as in a read-only image or an egg
        return cast(Function, numba.njit(**options)(function))


def inner_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call a function that allocates nothing and returns no array.

    It is compiled into each kernel that calls it, without reference counting, which would cost
    two atomic operations for every array in its arguments on every call.
    """
    return cast(Function, register_jitable(_nrt=False, error_model="numpy")(function))


@register_jitable
def with_room(array: np.ndarray, size: int) -> np.ndarray:
    """Return `array`, or a longer copy of it if it holds fewer than `size` items."""
    if size <= len(array):
        return array
    longer = np.empty(2 * size, array.dtype)
    for index in range(len(array)):
        longer[index] = array[index]
    return longer


@inner_kernel
def add_scaled(total: np.ndarray, vector: np.ndarray, times: float) -> None:
    for index in range(len(total)):
        total[index] += times * vector[index]
