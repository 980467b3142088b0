"""The loss of a prediction."""

from torch import Tensor


def losses(outputs: Tensor, truth: Tensor) -> Tensor:
    """Return the cross-entropies of (..., n, n_classes) logits, or one output's squared errors."""
    if outputs.shape[-1] == 1:
        return (outputs[..., 0] - truth).square()
    logs = outputs.mT.log_softmax(-2)  # along a short last axis it is several times slower
    return -logs.gather(-2, truth.long().expand(*logs.shape[:-2], 1, -1))[..., 0, :]
