"""Which PyTorch device a task solves on, and how it is kept busy."""

import os
from collections.abc import Callable, Iterator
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


def replayed(step: Callable[..., Any], device: str) -> Callable[..., Any]:
    """On a GPU, record a step of many small kernels once, and from then on launch them as one.

    Launching them one by one takes far longer than they run. The step must keep its shapes, change
    its state in place, and never wait for the GPU. Its arguments reach it as tensors, and what it
    returns lasts until the next call. On the CPU it is left as it is.
    """
    if device == "cpu":
        return step
    import torch

    stream, graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
    inputs: list[torch.Tensor] = []
    outputs: list[Any] = []

    def call(*arguments: Any) -> Any:
        given = [torch.as_tensor(argument) for argument in arguments]
        if outputs:
            for kept, one in zip(inputs, given, strict=True):
                kept.copy_(one, non_blocking=True)
            graph.replay()
            return outputs[0]
        inputs.extend(one.to(device, copy=True) for one in given)
        torch.cuda.synchronize(device)
        with torch.cuda.stream(stream):
            first = step(*inputs)  # recording runs nothing, and needs the libraries set up
            graph.capture_begin()
            outputs.append(step(*inputs))
            graph.capture_end()
        torch.cuda.synchronize(device)
        return first

    return call


def library_of(array: Any) -> Any:
    """Return numpy or torch, for code that is written in the calls that they share."""
    if isinstance(array, np.ndarray):
        return np
    import torch

    return torch


def on_host(array: Any) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()
