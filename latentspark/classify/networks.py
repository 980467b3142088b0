"""The networks, in PyTorch. Each maps a batch from `inputs` to (n_nodes, n_classes) logits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from latentspark.classify.inputs import Batch

type Weights = dict[str, Tensor]

_WIDTH = 64
_HEADS = 8
_SEMANTIC_WIDTH = 128


class SparseMatrix:
    """A CSR matrix beside its transpose, since PyTorch would sort that out at every step."""

    def __init__(self, matrix: sparse.csr_array, device: str) -> None:
        places = sparse.csr_array(
            (np.arange(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape
        )
        turned = places.tocsc()
        arrays = matrix.indices, matrix.indptr[:-1], turned.indices, turned.indptr[:-1], turned.data
        tensors = [torch.as_tensor(array.astype(np.int64), device=device) for array in arrays]
        self.rows, self.columns, self.order = tensors[:2], tensors[2:4], tensors[4]
        self.values = torch.as_tensor(matrix.data, device=device)
        self.shape = matrix.shape

    def __matmul__(self, other: Tensor) -> Tensor:
        return _SparseProduct.apply(self, self.values, other)


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: SparseMatrix, values: Tensor, other: Tensor) -> Tensor:
        context.matrix, context.values = matrix, values
        return _weighted_sums(matrix.rows, values, other)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, None, Tensor]:
        values = context.values[context.matrix.order]
        return None, None, _weighted_sums(context.matrix.columns, values, gradients[0])


def _weighted_sums(lists: list[Tensor], values: Tensor, rows: Tensor) -> Tensor:
    rows = rows.detach().contiguous()
    return functional.embedding_bag(lists[0], rows, lists[1], mode="sum", per_sample_weights=values)


def on_device(batch: Batch, device: str) -> dict[str, Any]:
    return {
        name: SparseMatrix(v, device) if sparse.issparse(v) else torch.as_tensor(v, device=device)
        for name, v in batch.items()
    }


@dataclass(frozen=True)
class Dropout:
    """Drops values while training, and does nothing if it has no generator."""

    rate: float = 0.0
    hop_rate: float = 0.0  # at which SIGN loses whole hops, so that each learns to stand alone
    generator: torch.Generator | None = None

    def __call__(self, values: Tensor) -> Tensor:
        if self.generator is None:
            return values
        draws = torch.rand(values.shape, generator=self.generator, device=values.device)
        return values * draws.ge_(self.rate).div_(1 - self.rate)

    def project(self, features: Tensor | SparseMatrix, weights: Tensor) -> Tensor:
        """Multiply. Dense features are not dropped, since one of a few may be all that counts."""
        if isinstance(features, SparseMatrix):
            return _SparseProduct.apply(features, self(features.values), weights)
        return features @ weights


def shapes(method: str, batch: Mapping[str, Any], n_classes: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each of a network's weights."""
    last = {"last": (_WIDTH, n_classes), "last_bias": (n_classes,)}
    if method == "sign":
        n_hops, _, n_features = batch["hops"].shape
        return {"first": (n_hops, n_features, _WIDTH), "first_bias": (_WIDTH,), **last}
    n_features = batch["features"].shape[1]
    if "own" in batch:
        last |= {"own": (n_features, _WIDTH), "own_bias": (_WIDTH,), "own_last": last["last"]}
    if method != "han":
        return {"first": (n_features, _WIDTH), "first_bias": (_WIDTH,), **last}
    n_paths = len(batch["places"])
    return {
        "first": (n_features, n_paths * _WIDTH),
        "first_bias": (n_paths * _WIDTH,),
        "asking": (n_paths, _HEADS, _WIDTH // _HEADS),
        "answering": (n_paths, _HEADS, _WIDTH // _HEADS),
        "semantic": (_WIDTH, _SEMANTIC_WIDTH),
        "semantic_bias": (_SEMANTIC_WIDTH,),
        "query": (_SEMANTIC_WIDTH, 1),
        **last,
    }


def mlp(weights: Weights, batch: Mapping[str, Any], drop: Dropout) -> Tensor:
    hidden = drop.project(batch["features"], weights["first"]) + weights["first_bias"]
    return drop(hidden.relu()) @ weights["last"] + weights["last_bias"]


def gcn(weights: Weights, batch: Mapping[str, Any], drop: Dropout) -> Tensor:
    """S relu(S X W1) W2, and for dense features also relu(X W3) W4.

    In a table of accounts a node's own row may say most, and two convolutions would drown it.
    """
    hidden = batch["inner"] @ drop.project(batch["features"], weights["first"])
    hidden = drop((hidden + weights["first_bias"]).relu())
    logits = batch["outer"] @ (hidden @ weights["last"]) + weights["last_bias"]
    if "own" in batch:
        own = (batch["own"] @ weights["own"] + weights["own_bias"]).relu()
        logits = logits + drop(own) @ weights["own_last"]
    return logits


def sign(weights: Weights, batch: Mapping[str, Any], drop: Dropout) -> Tensor:
    """relu([X, SX, S²X, ...] W1) W2."""
    by_hop = batch["hops"] @ weights["first"]
    kept = replace(drop, rate=drop.hop_rate)(torch.ones_like(by_hop[..., :1]))
    hidden = (by_hop * kept).sum(dim=0) + weights["first_bias"]
    return drop(hidden.relu()) @ weights["last"] + weights["last_bias"]


def han(weights: Weights, batch: Mapping[str, Any], drop: Dropout) -> Tensor:
    """Attend to the neighbors along each meta-path, and then to the meta-paths.

    The second attention is a mean over nodes. A trained network has it among its weights, so that
    no node's prediction depends on the others in its batch.
    """
    by_path = along_paths(weights, batch, drop)
    shares = weights["attention"] if "attention" in weights else path_attention(weights, by_path)
    # Alone, that attention soon settles on one path, and the others then learn nothing.
    hidden = ((shares[:, None, None] * by_path).sum(dim=0) + by_path.mean(dim=0)) / 2
    return drop(hidden) @ weights["last"] + weights["last_bias"]


def along_paths(weights: Weights, batch: Mapping[str, Any], drop: Dropout) -> Tensor:
    """Return (n_paths, n_nodes, width): each head's attentive mean of a node's neighbors."""
    means = []
    for path, near in enumerate(_projected_neighbors(weights, batch, drop)):
        absent = batch["absent"][path]
        near = near.view(*absent.shape, _HEADS, -1)
        asked = (near[:, :1] * weights["asking"][path]).sum(dim=-1)
        scores = functional.leaky_relu(asked + (near * weights["answering"][path]).sum(dim=-1), 0.2)
        attention = scores.masked_fill(absent[..., None], -torch.inf).softmax(dim=1)
        means.append((drop(attention)[..., None] * near).sum(dim=1).flatten(1))
    return functional.elu(torch.stack(means))


def _projected_neighbors(weights: Weights, batch: Mapping[str, Any], drop: Dropout) -> list[Tensor]:
    """Return each path's (n_nodes * n_neighbors, width), multiplying as few rows as may be."""
    features, places = batch["features"], batch["places"].flatten(1)
    first, bias = weights["first"], weights["first_bias"]
    if isinstance(features, SparseMatrix) or len(features) <= places.shape[1]:
        projected = (drop.project(features, first) + bias).split(_WIDTH, dim=1)
        return [one.index_select(0, own) for one, own in zip(projected, places, strict=True)]
    by_path = zip(bias.split(_WIDTH), places, first.split(_WIDTH, dim=1), strict=True)
    return [shift.addmm(features.index_select(0, own), matrix) for shift, own, matrix in by_path]


def path_attention(weights: Weights, by_path: Tensor) -> Tensor:
    importance = (by_path @ weights["semantic"] + weights["semantic_bias"]).tanh() @ weights[
        "query"
    ]
    return importance.mean(dim=(1, 2)).softmax(dim=0)


NETWORKS = {"mlp": mlp, "gcn": gcn, "sign": sign, "han": han}
