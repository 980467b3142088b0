"""Online non-negative matrix factorization of patches, in PyTorch.

It minimizes E_x min_{h >= 0} |x - W'h|^2 / 2 + sparsity * sum(h) over motifs W >= 0 of norm at
most 1. Each round codes one minibatch, folds it into the statistics E[h h'] and E[h x'], and
updates the motifs from those alone.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from latentspark.engine.devices import one_torch_thread

if TYPE_CHECKING:
    from torch import Tensor

_CODING_STEPS = 30


@dataclass(frozen=True)
class Dictionary:
    """Learned motifs, the most dominant first.

    Attributes
    ----------
    motifs : (rank, n_entries) float32
    dominance : (rank,) float64
        Each motif's root mean square code, as a share of the sum over all motifs.
    sparsity
        The penalty with which patches are coded.
    """

    motifs: np.ndarray
    dominance: np.ndarray
    sparsity: float


@one_torch_thread()
def learn_dictionary(
    patches: np.ndarray,
    *,
    rank: int,
    sparsity: float = 0.5,
    n_rounds: int = 60,
    batch_size: int = 512,
    seed: int = 0,
    device: str = "cpu",
) -> Dictionary:
    """Learn `rank` motifs from (n_patches, n_entries) non-negative patches.

    Examples
    --------
    >>> patches = np.repeat(np.float32([[1, 1, 0, 0], [0, 0, 1, 1]]), [300, 100], axis=0)
    >>> print(learn_dictionary(patches, rank=2).motifs.round(1))
    [[0.7 0.7 0.  0. ]
     [0.  0.  0.7 0.7]]
    """
    import torch  # here, so that tasks which only code patches never pay for the import

    random = np.random.default_rng(seed)  # on the host, so that every device sees the same draws
    data = torch.as_tensor(patches, dtype=torch.float32, device=device)
    batches = torch.as_tensor(
        random.integers(len(data), size=(n_rounds, batch_size)), device=device
    )
    noise = torch.as_tensor(random.random((rank, data.shape[1]), np.float32), device=device)
    motifs = torch.nn.functional.normalize(data[batches.ravel()[:rank]] + 0.1 * noise)
    code_gram = data.new_zeros(rank, rank)
    code_patch = torch.zeros_like(motifs)
    for index, rows in enumerate(batches):
        batch = data[rows]
        codes = _code(batch, motifs, sparsity)
        may_swap = index < n_rounds // 2 and index % 3 == 2
        if may_swap and (swapped := _swap_weakest(batch, motifs, codes, sparsity)) is not None:
            code_gram[swapped] = code_gram[:, swapped] = code_patch[swapped] = 0
        weight = 4 / (index + 4)  # forgets the early rounds, whose motifs were poor
        code_gram.lerp_(codes.T @ codes / batch_size, weight)
        code_patch.lerp_(codes.T @ batch / batch_size, weight)
        _update(motifs, code_gram, code_patch)
    strength = code_gram.diagonal().sqrt().cpu().numpy().astype(np.float64)
    order = np.argsort(-strength, kind="stable")
    dominance = strength[order] / max(strength.sum(), 1e-30)
    return Dictionary(motifs.cpu().numpy()[order], dominance, sparsity)


def _code(batch: "Tensor", motifs: "Tensor", sparsity: float) -> "Tensor":
    """Solve a batch's non-negative lassos together, by accelerated projected gradient."""
    gram = motifs @ motifs.T
    step = 1 / gram.sum(1).max().clamp(min=1e-12)  # a row sum bounds the largest eigenvalue
    pull = step * (batch @ motifs.T - sparsity)
    gram *= step
    codes = ahead = pull.clamp(min=0)
    for index in range(_CODING_STEPS):
        previous, codes = codes, (ahead + pull).addmm_(ahead, gram, alpha=-1).clamp_(min=0)
        ahead = previous.lerp(codes, 1 + index / (index + 3))
    return codes


def _update(motifs: "Tensor", code_gram: "Tensor", code_patch: "Tensor") -> None:
    """Give each motif in turn its best value, the others held fixed."""
    for motif, gram_row, target, use in zip(
        motifs, code_gram, code_patch, code_gram.diagonal(), strict=True
    ):
        motif += (target - gram_row @ motifs) / use.clamp(min=1e-12)
        motif.clamp_(min=0)
        motif /= motif.norm().clamp(min=1)


def _loss(batch: "Tensor", motifs: "Tensor", codes: "Tensor", sparsity: float) -> "Tensor":
    return (batch - codes @ motifs).square().sum() / 2 + sparsity * codes.sum()


def _swap_weakest(
    batch: "Tensor", motifs: "Tensor", codes: "Tensor", sparsity: float
) -> int | None:
    """Replace the most dispensable motif by what most patches miss, if that lowers the loss.

    This frees a motif that is unused, or that others can stand in for. Returns its index.
    """
    gram = motifs @ motifs.T
    gram.diagonal().add_(0.01)
    weakest = int((codes.square().sum(0) / gram.inverse().diagonal()).argmin())
    missed = (batch - codes @ motifs).clamp(min=0)
    ways = missed / missed.norm(dim=1, keepdim=True).clamp(min=1e-12)
    trial = motifs.clone()
    trial[weakest] = ways[(ways @ missed.T - sparsity).clamp(min=0).square().sum(1).argmax()]
    trial_codes = _code(batch, trial, sparsity)
    if _loss(batch, trial, trial_codes, sparsity) >= _loss(batch, motifs, codes, sparsity):
        return None
    motifs.copy_(trial)
    codes.copy_(trial_codes)
    return weakest


def random_like(dictionary: Dictionary, seed: int = 0) -> Dictionary:
    """Return a dictionary of the same shape with uniformly random motifs: the mark to beat."""
    motifs = np.random.default_rng(seed).random(dictionary.motifs.shape, np.float32)
    return replace(dictionary, motifs=motifs / np.linalg.norm(motifs, axis=1, keepdims=True))
