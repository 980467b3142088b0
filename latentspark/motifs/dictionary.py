"""Online non-negative matrix factorization of patches, in PyTorch.

It minimizes E_x min_{h >= 0} |x - W'h|^2 / 2 + sparsity * sum(h) over motifs W >= 0 of norm at
most 1. Each round codes one minibatch, folds it into the statistics E[h h'] and E[h x'], and
updates the motifs from those alone.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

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
    >>> learn_dictionary(patches, rank=2).motifs.round(1).tolist() == np.float32(
    ...     [[0.7, 0.7, 0, 0], [0, 0, 0.7, 0.7]]
    ... ).tolist()
    True
    """
    import torch  # here, so that tasks which only code patches never pay for the import

    random = np.random.default_rng(seed)  # on the host, so that every device sees the same draws
    data = torch.as_tensor(patches, dtype=torch.float32, device=device)
    batches = torch.as_tensor(
        random.integers(len(data), size=(n_rounds, batch_size)), device=device
    )
    noise = torch.as_tensor(random.random((rank, data.shape[1]), np.float32), device=device)
    motifs = torch.nn.functional.normalize(data[batches[0, :rank]] + 0.1 * noise)
    code_gram = data.new_zeros(rank, rank)
    code_patch = torch.zeros_like(motifs)
    for index, rows in enumerate(batches):
        batch = data[rows]
        codes = _code(batch, motifs, sparsity)
        weight = 4 / (index + 4)  # forgets the early rounds, whose motifs were poor
        code_gram.lerp_(codes.T @ codes / batch_size, weight)
        code_patch.lerp_(codes.T @ batch / batch_size, weight)
        if index < n_rounds // 2 and index % 3 == 2:
            _revive(motifs, code_gram, code_patch, batch - codes @ motifs)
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
    codes = ahead = pull.clamp(min=0)
    for index in range(_CODING_STEPS):
        previous, codes = codes, (ahead + pull).addmm_(ahead, step * gram, alpha=-1).clamp_(min=0)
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


def _revive(
    motifs: "Tensor", code_gram: "Tensor", code_patch: "Tensor", residuals: "Tensor"
) -> None:
    """Restart the weakest motif from the largest residual, if it is little used or a near copy."""
    use = code_gram.diagonal()
    likeness = (motifs @ motifs.T).fill_diagonal_(0).amax(1)
    worth = use * (1 - likeness.square())  # the error that losing the motif would add
    weakest = worth.argmin()
    if worth[weakest] < 0.1 * worth.mean():
        missed = residuals.clamp(min=0)
        motifs[weakest] = missed[missed.square().sum(1).argmax()]
        code_gram[weakest] = code_gram[:, weakest] = code_patch[weakest] = 0
