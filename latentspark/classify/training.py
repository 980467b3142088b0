"""Training and predicting, as solvers for the device stage."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from latentspark.classify.inputs import Inputs
from latentspark.classify.labels import Examples
from latentspark.classify.scores import confusion, f1_scores

_N_CHECKS = 40
_MOST_EPOCHS = 10  # of many batches
_MOST_STEPS = 2000
_MOST_HELD = 300_000_000  # values of four bytes, for training and again for validation
_PRIOR_POWERS = (0.5, 0.75, 0.25, 1.0, 0.0)  # the first wins a tie


@dataclass(frozen=True)
class Recipe:
    """How a network is trained. With more examples, it needs less of the penalty `decay`."""

    n_steps: int
    rate: float
    decay: float
    dropout: float
    batch_size: int
    most_examples: int


RECIPES = {
    "mlp": Recipe(200, 0.01, 1e-3, 0.5, 1024, 200_000),
    "gcn": Recipe(200, 0.01, 6e-3, 0.5, 2**31, 2**31),
    "sign": Recipe(200, 0.01, 5e-3, 0.5, 1024, 200_000),
    "han": Recipe(200, 0.005, 5e-3, 0.6, 256, 40_000),
}


@dataclass(frozen=True)
class Lesson:
    """A network to train. The test labels are no part of it."""

    method: str
    inputs: Inputs
    train: Examples
    val: Examples
    n_classes: int
    seed: int


class _Batches:
    """Some nodes' batches on a device. Those past `_MOST_HELD` are gathered anew at each use."""

    def __init__(self, inputs: Inputs, parts: list[np.ndarray], device: str) -> None:
        self._inputs, self._parts, self._device = inputs, parts, device
        self._held: dict[int, dict[str, Any]] = {}
        self._n_values = 0

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, index: int) -> dict[str, Any]:
        from latentspark.classify.networks import on_device

        if index in self._held:
            return self._held[index]
        batch = self._inputs.batch(self._parts[index])
        placed = on_device(batch, self._device)
        if self._n_values < _MOST_HELD:
            # A sparse value comes with three long indexes.
            self._n_values += sum(v.size * (7 if issparse(v) else 1) for v in batch.values())
            self._held[index] = placed
        return placed


def fit(lesson: Lesson, device: str) -> dict[str, np.ndarray]:
    """Train with every class weighing the same, and return the weights that validate best."""
    import torch

    from latentspark.classify import networks

    recipe, network = RECIPES[lesson.method], networks.NETWORKS[lesson.method]
    train = lesson.train.at_most(recipe.most_examples)
    # Validation keeps its proportions, since the offsets for rare classes are chosen on it.
    is_known = lesson.val.truth >= 0
    val = Examples(*(part[is_known][: recipe.most_examples // 4] for part in lesson.val))
    val_truth = np.concatenate([val.truth[:0], *_cut(val.truth, recipe)])
    batches, checks = (
        _Batches(lesson.inputs, _cut(some, recipe), device) for some in (train.nodes, val.nodes)
    )
    truths = [torch.as_tensor(part, device=device) for part in _cut(train.truth, recipe)]
    balance = torch.as_tensor(1 / np.bincount(train.truth), dtype=torch.float32, device=device)

    random = np.random.default_rng(lesson.seed)
    weights = {
        name: torch.tensor(_initial(shape, random), device=device, requires_grad=True)
        for name, shape in networks.shapes(lesson.method, batches[0], lesson.n_classes).items()
    }
    scarcity = min(1, (200 / len(train.nodes)) ** 0.75)
    decay = recipe.decay * scarcity
    optimizer = torch.optim.Adam(weights.values(), recipe.rate, weight_decay=decay, fused=True)
    generator = torch.Generator(device).manual_seed(lesson.seed)
    drop = networks.Dropout(recipe.dropout, recipe.dropout * scarcity, generator)
    keep = networks.Dropout()
    n_steps = int(np.clip(_MOST_EPOCHS * len(batches), recipe.n_steps, _MOST_STEPS))
    turns = np.concatenate([random.permutation(len(batches)) for _ in range(n_steps)])[:n_steps]
    best, best_logits, best_score = weights, None, -np.inf
    for some in np.array_split(turns, _N_CHECKS):
        for turn in some:
            logits = network(weights, batches[turn], drop)
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits, truths[turn], balance).backward()
            optimizer.step()
        now = {name: tensor.detach().clone() for name, tensor in weights.items()}
        if lesson.method == "han":
            by_path = networks.along_paths(now, batches[0], keep)
            now["attention"] = networks.path_attention(now, by_path)
        if not checks:
            best = now
            continue
        judged = torch.cat([network(now, checks[at], keep) for at in range(len(checks))])
        judged = judged.log_softmax(dim=1)
        if (score := _merit(judged.cpu().numpy(), val_truth)) >= best_score:
            best, best_logits, best_score = now, judged.cpu().numpy(), score
    found = {name: tensor.cpu().numpy() for name, tensor in best.items()}
    found["last_bias"] += _offsets(np.bincount(lesson.train.truth), best_logits, val_truth)
    return found


def _cut(values: np.ndarray, recipe: Recipe) -> list[np.ndarray]:
    """Deal values out into batches by turns, as thinning leaves only rare classes at the end."""
    n_batches = -(-len(values) // recipe.batch_size)
    return [values[first::n_batches].copy() for first in range(n_batches)]


def _initial(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """Draw Glorot's weights, or zeros for a bias."""
    limit = (6 / (np.prod(shape[:-1]) + shape[-1])) ** 0.5 if len(shape) > 1 else 0
    return random.uniform(-limit, limit, shape).astype(np.float32)


def _merit(log_chances: np.ndarray, truth: np.ndarray) -> float:
    """Return the mean over classes of the log chance given to the truth."""
    of_truth = log_chances[np.arange(len(truth)), truth]
    return float(np.average(of_truth, weights=1 / np.bincount(truth)[truth]))


def _offsets(counts: np.ndarray, logits: np.ndarray | None, truth: np.ndarray) -> np.ndarray:
    """Put back as much of the classes' frequencies as gives the best macro-F1 in validation.

    With none of them a rare class would be called far too often, and with all of them hardly ever.
    """
    priors = np.log(counts / counts.max()).astype(np.float32)
    if logits is None:
        return _PRIOR_POWERS[0] * priors

    def merit(power: float) -> float:
        predicted = (logits + power * priors).argmax(axis=1)
        return float(np.nanmean(f1_scores(confusion(truth, predicted, len(counts)))))

    return max(_PRIOR_POWERS, key=merit) * priors


def probabilities(
    method: str, weights: Mapping[str, np.ndarray], inputs: Inputs, nodes: np.ndarray, device: str
) -> Iterator[np.ndarray]:
    """Yield the (n, n_classes) probabilities of some nodes, a batch at a time."""
    import torch

    from latentspark.classify import networks

    tensors = {name: torch.tensor(array, device=device) for name, array in weights.items()}
    size = 16 * RECIPES[method].batch_size
    if method == "han":  # each path brings neighbors of its own
        size = max(size // len(weights["attention"]), 1)
    for start in range(0, len(nodes), size):
        batch = networks.on_device(inputs.batch(nodes[start : start + size]), device)
        logits = networks.NETWORKS[method](tensors, batch, networks.Dropout())
        yield logits.softmax(dim=1).cpu().numpy()
