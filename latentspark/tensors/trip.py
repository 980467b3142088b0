"""TRIP: orthonormal projections, trained together with the network that reads their core.

The loss is the prediction's, less a weight times the share of variance that the core keeps, which
is the same as adding the error of reconstruction. All the tries of a few folds train as one batch.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor

from latentspark.engine.devices import one_torch_thread
from latentspark.tensors.head import outputs_of, random_layers, with_input
from latentspark.tensors.losses import losses
from latentspark.tensors.plan import Fit, Plan, Try
from latentspark.tensors.sources import RowSource

_WIDTH = 32
_RATE = 0.015
_RANDOM_HANDICAP = 0.05
_N_CHECKS = 16
_N_ASCENTS = 12


def orthonormal(factors: Tensor) -> Tensor:
    """Orthonormalize (n_models, size, rank) by Cholesky. A column of zeros stays as it is."""
    gram = (factors.mT @ factors).double()
    ridge = torch.diag_embed(1e-6 * gram.diagonal(dim1=1, dim2=2) + 1e-30)
    identity = torch.eye(gram.shape[1], dtype=gram.dtype, device=gram.device)
    root = torch.linalg.cholesky_ex(gram + ridge)[0]
    return factors @ torch.linalg.solve_triangular(root, identity, upper=False).mT.float()


class _Batch:
    """The tries of some folds, with one model for each."""

    def __init__(self, plan: Plan, folds: Sequence[int], device: str) -> None:
        self.plan, self.source, self.device = plan, plan.source, device
        targets = plan.targets
        self.tries = plan.tries(folds)
        self.models = list(product(folds, range(len(self.tries))))
        tries = [self.tries[place] for _, place in self.models]
        roles = np.zeros((2, len(self.models), len(targets.rows)), np.float32)
        for model, (fold, _) in enumerate(self.models):
            roles[1, model, targets.validating(fold)] = 1
            roles[0, model, targets.training(fold)] = 1
        self.is_training, self.is_validating = (
            self.tensor(roles[0] - roles[1]),
            self.tensor(roles[1]),
        )
        self.truth = self.tensor(targets.truth)
        self.weights = self.tensor([one.weight for one in tries])
        self.is_random = self.tensor([one.start == "random" for one in tries])[:, None, None]
        self.is_supervised = self.tensor([one.start == "supervised" for one in tries])
        self.stretch = self.tensor(1.0)
        if isinstance(source := self.source, RowSource):  # a random start sees whitened values
            whitening = self.tensor(source.deviations.max() / source.deviations)[:, None]
            self.stretch = whitening**self.is_random

        randoms = [np.random.default_rng([plan.seed, *model]) for model in self.models]
        self.factors = [
            orthonormal(self.tensor([random.normal(size=shape) for random in randoms]))
            for shape in self.source.shapes
        ]
        sizes = [self.source.n_features, _WIDTH, _WIDTH, targets.scale.n_outputs]
        drawn = zip(*(random_layers(sizes, random) for random in randoms), strict=True)
        self.layers = [tuple(map(self.tensor, zip(*layer, strict=True))) for layer in drawn]
        self.sample = np.arange(min(len(targets.rows), plan.sample_size))
        self.energy, self.spread = self.tensor(1.0), self.tensor(1.0)

    def tensor(self, values: object) -> Tensor:
        return torch.as_tensor(np.array(values, np.float32), device=self.device)

    def cores(self, chosen: np.ndarray) -> Tensor:
        return self.source.cores(chosen, [self.factors[0] * self.stretch, *self.factors[1:]])

    def moments(self, cores: Tensor, chosen: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """Return each model's shares of a batch, and the mean and variance of its features."""
        members = self.is_training[:, chosen, None]
        shares = members / members.sum(1, keepdim=True).clamp(min=1)
        mean = 0 * shares[:, :1] if self.source.is_centered else (shares * cores).sum(1, True)
        return shares, mean, (shares * (cores - mean).square()).sum(1, True)

    def scale(self, variance: Tensor) -> Tensor:
        """Return what brings centered cores to a size near 1."""
        if self.source.is_centered:
            return self.spread
        return (variance + 0.01 * variance.mean(2, True) + 1e-30).rsqrt()

    def start(self) -> None:
        """Move the starts that are not random to most variance, or covariance with the label."""
        scale, sample, randoms = self.plan.targets.scale, self.sample, self.factors
        truth = self.truth[sample]
        labels = torch.nn.functional.one_hot(truth.long()) if scale.classes else truth[:, None]
        for _ in range(_N_ASCENTS):
            self.factors = [factor.requires_grad_() for factor in self.factors]
            cores = self.cores(sample)
            cores = cores / cores.detach().abs().amax((1, 2), True).clamp(min=1e-30)
            shares, mean, variance = self.moments(cores, sample)
            contrasts = shares * (labels - (shares * labels).sum(1, True))
            aligned = (contrasts.mT @ (cores - mean)).square().sum((1, 2))
            goal = self.is_supervised * aligned + 1e-4 * variance.sum((1, 2))
            slopes = torch.autograd.grad(goal.sum(), self.factors)
            self.factors = [
                # A node that no labelled graph has must not keep its random loading.
                orthonormal(
                    (slope != 0).any(2, True)
                    * torch.where(
                        self.is_random > 0,
                        random.detach(),
                        _normalized(slope) + 1e-3 * random.detach(),
                    )
                )
                for slope, random in zip(slopes, randoms, strict=True)
            ]
        variance = self.moments(self.cores(sample), sample)[2]
        self.energy = variance.sum((1, 2)).clamp(min=1e-30)
        self.spread = variance.mean(2, True).clamp(min=1e-30).rsqrt()

    def loss(self, chosen: np.ndarray) -> Tensor:
        cores = self.cores(chosen)
        shares, mean, variance = self.moments(cores, chosen)
        outputs = outputs_of(self.layers, (cores - mean) * self.scale(variance))
        kept = variance.sum((1, 2)) / self.energy
        return (shares[..., 0] * losses(outputs, self.truth[chosen])).sum() - self.weights @ kept

    @torch.no_grad()
    def state(self) -> tuple[Tensor, list[Tensor]]:
        """Return each model's loss in validation, and all that is needed to use it."""
        _, mean, variance = self.moments(self.cores(self.sample), self.sample)
        chosen = np.flatnonzero(self.is_validating.any(0).cpu())
        outputs = outputs_of(self.layers, (self.cores(chosen) - mean) * self.scale(variance))
        members = self.is_validating[:, chosen]
        loss = (members * losses(outputs, self.truth[chosen])).sum(1) / members.sum(1)
        factors = [self.factors[0] * self.stretch, *self.factors[1:]]
        weights = [part for layer in self.layers for part in layer]
        return loss.nan_to_num(torch.inf), [mean, self.scale(variance), *factors, *weights]


def _normalized(slopes: Tensor) -> Tensor:
    return slopes / slopes.abs().amax((1, 2), True).clamp(min=1e-30)


def train(plan: Plan, folds: Sequence[int], device: str) -> list[Fit]:
    """Train every try of some folds, and return each fold's best in validation."""
    with one_torch_thread():
        batch = _Batch(plan, folds, device)
        batch.start()
        least, best = _descend(batch)
        # A random start leaves noise in the loadings that the label does not pull at, so it has
        # to be clearly the best.
        handicaps = _RANDOM_HANDICAP * batch.is_random.flatten()
        winners = (least + handicaps).view(len(folds), -1).argmin(1).tolist()
        return [
            _fit(
                plan,
                fold,
                batch.tries[winner],
                [part[place * len(batch.tries) + winner] for part in best],
            )
            for place, (fold, winner) in enumerate(zip(folds, winners, strict=True))
        ]


def _descend(batch: _Batch) -> tuple[Tensor, list[Tensor]]:
    """Take Adam's steps along the manifold; return each model's best state and its loss."""
    plan, random = batch.plan, np.random.default_rng(batch.plan.seed)
    weights = [part.requires_grad_() for layer in batch.layers for part in layer]
    factors = [factor.requires_grad_() for factor in batch.factors]
    optimizer = torch.optim.Adam([*weights, *factors], _RATE, fused=True)
    sizes = [min(1, 10 / factor.shape[1] ** 0.5) for factor in factors]  # of a loading, times 10
    checks = set(np.linspace(0, 1, _N_CHECKS + 1)[1:] ** 2 * plan.n_steps // 1)
    least, best = batch.state()
    best = [part.detach().clone() for part in best]
    for step in range(1, plan.n_steps + 1):
        optimizer.param_groups[0]["lr"] = _RATE * min(1, 3 * (1 - (step - 1) / plan.n_steps))
        optimizer.zero_grad()
        batch.loss(random.integers(len(plan.targets.rows), size=plan.batch_size)).backward()
        with torch.no_grad():
            before = [factor.clone() for factor in factors]
            for factor in factors:
                assert factor.grad is not None
                inner = factor.mT @ factor.grad
                factor.grad.baddbmm_(factor, inner + inner.mT, alpha=-0.5)
            optimizer.step()
            # A good start waits until the network can read it, and then moves gently.
            gain = (2 * batch.is_random).clamp(min=0.1 * (step > plan.n_steps / 4))
            for factor, old, size in zip(factors, before, sizes, strict=True):
                factor.copy_(orthonormal(old.lerp_(factor, gain * size)))
            if step in checks:
                loss, state = batch.state()
                for kept, part in zip(best, state, strict=True):
                    kept[loss < least] = part[loss < least]
                least = torch.minimum(least, loss)
    return least, best


def _fit(plan: Plan, fold: int, attempt: Try, state: list[Tensor]) -> Fit:
    n_modes = len(plan.source.shapes)
    mean, scale, *rest = (part.double().cpu().numpy() for part in state)
    weights = rest[n_modes:]
    layers = with_input(list(zip(weights[::2], weights[1::2], strict=True)), mean[0], scale[0])
    held_out, cores = plan.targets.held_out(fold), np.empty((0, plan.source.n_features))
    if len(held_out):
        factors = [factor[None] for factor in state[2 : 2 + n_modes]]
        cores = plan.source.cores(held_out, factors)[0].cpu().numpy()
    return Fit(rest[:n_modes], layers, attempt, outputs_of(layers, cores))
