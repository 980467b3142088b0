"""Which PyTorch device a task solves on, and arrays that may lie on any."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from latentspark.errors import InputError


def choose_device(wanted: str, address: str | None) -> str:
    """Name the device for `--device wanted` in a task that was given the GPU `address`, or none.

    Spark does not set CUDA_VISIBLE_DEVICES, but a platform may, and then renumbers the GPUs.
    """
    if wanted == "cpu" or (wanted == "auto" and address is None):
        return "cpu"
    import torch

    if torch.cuda.is_available():
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        index = str(visible.index(address)) if address in visible else address or "0"
        if not index.isdigit() or int(index) >= torch.cuda.device_count():
            raise InputError(
                f"Spark gave a task the GPU {address}, and PyTorch does not see it. Let the "
                "discovery script list the GPUs as CUDA_VISIBLE_DEVICES does, or give --device cpu."
            )
        return f"cuda:{index}"
    if wanted == "cuda":
        raise InputError(
            "--device cuda was asked for, but PyTorch sees no GPU where the job runs. "
            "Use --device auto, or give the executors a GPU."
        )
    return "cpu"


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Keep PyTorch to one thread: small tensors gain nothing from more, and rounding would vary."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def library_of(array: Any) -> Any:
    """Return numpy or torch, for code that is written in the calls that they share."""
    if isinstance(array, np.ndarray):
        return np
    import torch

    return torch


def on_host(array: Any) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()
