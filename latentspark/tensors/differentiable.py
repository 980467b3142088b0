"""The projection of sparse graphs as a step that PyTorch can differentiate. It runs on the CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from latentspark.graph.lanes import LANES, aligned_zeros
from latentspark.tensors.projection import Edges
from latentspark.tensors.side_by_side import project, project_back

Pieces = list[tuple[Edges, np.ndarray, np.ndarray]]  # a block, its rows, and their places


def _in_lanes(tensor: Tensor, n_rows: int) -> np.ndarray:
    """Copy a tensor whose last axis is the models into rows, with that axis padded to the lanes."""
    array = aligned_zeros(n_rows, tensor[..., 0].numel() // n_rows * LANES)
    _from_lanes(array, tensor.shape).copy_(tensor.detach())
    return array


def _from_lanes(array: np.ndarray, shape: tuple[int, ...]) -> Tensor:
    return torch.from_numpy(array).view(*shape[:-1], LANES)[..., : shape[-1]]


class Projection(torch.autograd.Function):
    """From (2, n_nodes, rank, n_models) factors to (n_graphs, n_layers, rank, rank, n_models)."""

    @staticmethod
    def forward(context: Any, factors: Tensor, pieces: Pieces, n_layers: int) -> Tensor:
        _, n_nodes, rank, n_models = context.shape = factors.shape
        context.pieces = [(edges, rows, places * n_layers) for edges, rows, places in pieces]
        context.ends = _in_lanes(factors, 2 * n_nodes).reshape(2, n_nodes, -1)
        n_graphs = sum(len(rows) for _, rows, _ in pieces)
        cores = aligned_zeros(n_graphs * n_layers, rank * rank * LANES)
        for edges, rows, firsts in context.pieces:
            project(edges, rows, firsts, context.ends, cores)
        return _from_lanes(cores, (n_graphs, n_layers, rank, rank, n_models)).to(factors.device)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        (gradient,), ends = gradients, context.ends
        slopes = _in_lanes(gradient, gradient.shape[0] * gradient.shape[1])
        totals = aligned_zeros(2 * ends.shape[1], ends.shape[2]).reshape(ends.shape)
        for edges, rows, firsts in context.pieces:
            project_back(edges, rows, firsts, ends, slopes, totals)
        return _from_lanes(totals, context.shape).to(gradient.device), None, None
