"""DeepTensor: training through each graph's decomposition, and the edges' contributions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latentspark.engine.devices import one_torch_thread
from latentspark.engine.partitioned import Reader
from latentspark.engine.workspace import Arrays
from latentspark.tensors.descriptors import DESCRIPTORS
from latentspark.tensors.head import Layers, outputs_of, random_layers
from latentspark.tensors.targets import Targets

_MOST_KINDS, _MOST_LAYERS = 8, 3  # factors of those modes
_WIDTH = 64
_N_BENDS = 24
_RATE = 0.005
_DROPOUT = 0.3
_EPOCHS, _FEWEST_STEPS = 15, 600


@dataclass(frozen=True)
class DeepEncoder:
    """The learned parts of `alignment`. The last row of `kinds` is for nodes of no known kind."""

    weights: Arrays
    rows_at_once: int

    def encode(self, block: Arrays, rows: np.ndarray) -> np.ndarray:
        return self._run(block, rows, None)

    def attribute(self, block: Arrays, rows: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """The factors are held fixed. What a node adds by itself is shared among its edges."""
        return self._run(block, rows, slopes)

    def _run(self, block: Arrays, rows: np.ndarray, slopes: np.ndarray | None) -> np.ndarray:
        import torch

        from latentspark.tensors import alignment

        graphs = alignment.gather([(block, rows)], "cpu")
        weights = {name: torch.tensor(array) for name, array in self.weights.items()}
        with one_torch_thread():
            factors, mixes = alignment.align(weights, graphs), alignment.edge_mixes(weights, graphs)
            if slopes is None:
                return alignment.cores(graphs, factors, mixes).double().numpy()
            both = [torch.ones(len(part), requires_grad=True) for part in (mixes, factors)]
            cores = alignment.cores(graphs, factors, mixes * both[0][:, None], both[1])
            of_edges, of_nodes = torch.autograd.grad(cores, both, torch.tensor(slopes).float())
        ends = torch.cat([graphs.first, graphs.second])
        shared = of_nodes[ends] / torch.bincount(ends)[ends]
        return (of_edges + shared).view(2, len(graphs.first)).sum(0).double().numpy()


@dataclass(frozen=True)
class DeepPlan:
    """A solver for the device stage: it returns some folds' models and held-out outputs.

    Attributes
    ----------
    kind_counts, layer_counts
        How common each kind of node (the last is none) and each layer is.
    usual, spread : (n_descriptors,)
    unit, size
        The usual magnitude of a weight, and the usual number of nodes and edges in a graph.
    """

    reader: Reader
    targets: Targets
    kind_counts: np.ndarray
    layer_counts: np.ndarray
    usual: np.ndarray
    spread: np.ndarray
    unit: float
    size: float
    directed: bool
    rank: int
    seed: int

    @property
    def batch_size(self) -> int:
        return int(np.clip(20_000 / self.size, 4, 32 if len(self.targets.rows) < 3000 else 96))

    @property
    def n_steps(self) -> int:
        most = np.clip(30_000_000 / (self.size * self.batch_size), 300, 2000)
        return int(np.clip(_EPOCHS * len(self.targets.rows) / self.batch_size, _FEWEST_STEPS, most))

    def __call__(
        self, folds: Sequence[int], device: str
    ) -> list[tuple[DeepEncoder, Layers, np.ndarray]]:
        with one_torch_thread():
            return [self._train(fold, device) for fold in folds]

    def _start(self, random: np.random.Generator) -> Arrays:
        kinds = _embedding(self.kind_counts, _MOST_KINDS, random)
        layers = np.array([_embedding(self.layer_counts, _MOST_LAYERS, random)] * 2)
        if self.directed:  # an edge is one layer from its source, and another from its target
            layers = np.array([np.kron(way, layers[0]) for way in np.eye(2)])
        width, n_mixed = kinds.shape[1] * self.rank, layers.shape[2]
        n_facts = len(DESCRIPTORS) + kinds.shape[1] * (1 + n_mixed)
        anchor = random.normal(0, 0.2, (n_facts + _N_BENDS, self.rank))
        # Kinds start with little say, or a network would learn the graphs by heart from them.
        say = np.where(np.arange(n_facts) < len(DESCRIPTORS), 1, 0.1)[:, None]
        anchor[:n_facts] *= say
        anchor[:, 0] *= 0.1  # the first factor starts out flat, and so counts kinds and their edges
        return {
            "kinds": kinds,
            "layers": layers,
            "anchor": anchor,
            "bend": random.normal(0, 0.5, (n_facts, _N_BENDS)) * say,
            "bend_bias": random.normal(-0.5, 0.5, _N_BENDS),
            "anchor_bias": np.eye(self.rank)[0],
            "target": random.normal(0, 1, (n_mixed * width, width)),
        }

    def _train(self, fold: int, device: str) -> tuple[DeepEncoder, Layers, np.ndarray]:
        import torch

        from latentspark.tensors import alignment
        from latentspark.tensors.losses import losses

        random, targets = np.random.default_rng([self.seed, fold]), self.targets
        start = self._start(random)
        n_features = start["target"].size + start["target"].shape[1] ** 2
        sizes = [n_features, _WIDTH, targets.scale.n_outputs]

        def learned(array: np.ndarray) -> torch.Tensor:
            return torch.tensor(array, dtype=torch.float32, device=device, requires_grad=True)

        weights = {name: learned(array) for name, array in start.items()}
        layers = [tuple(map(learned, layer)) for layer in random_layers(sizes, random)]
        trained = [*weights.values(), *(part for layer in layers for part in layer)]
        optimizer = torch.optim.AdamW(trained, _RATE, weight_decay=1.0, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, _RATE, self.n_steps, pct_start=0.1, cycle_momentum=False
        )
        usual, spread, truth = (
            learned(one).detach() for one in (self.usual, self.spread, targets.truth)
        )

        def current() -> dict[str, torch.Tensor]:
            layers = weights["layers"] if self.directed else weights["layers"][[0, 0]]
            return weights | {"usual": usual, "spread": spread, "layers": layers / self.unit}

        training, n_read = targets.training(fold), self.n_steps * self.batch_size
        turns = np.concatenate(
            [random.permutation(training) for _ in range(n_read // len(training) + 1)]
        )
        for drawn in np.split(turns[:n_read], self.n_steps):
            chosen = drawn[np.argsort(self.reader.rows[drawn])]  # an order that no blocks change
            pieces = list(self.reader.find(chosen))
            graphs, now = alignment.gather([piece[:2] for piece in pieces], device), current()
            cores = alignment.cores(
                graphs, alignment.align(now, graphs), alignment.edge_mixes(now, graphs)
            )
            kept = torch.as_tensor(random.random((len(chosen), _WIDTH)) > _DROPOUT, device=device)
            hidden = outputs_of(layers[:1], cores).relu() * kept / (1 - _DROPOUT)
            optimizer.zero_grad()
            losses(outputs_of(layers[1:], hidden), truth[chosen]).mean().backward()
            torch.nn.utils.clip_grad_norm_(trained, 1.0)
            optimizer.step()
            schedule.step()

        arrays = {name: tensor.detach().cpu().numpy() for name, tensor in current().items()}
        encoder = DeepEncoder(arrays, rows_at_once(self.size))
        head = [
            (w.detach().double().cpu().numpy(), b.detach().double().cpu().numpy())
            for w, b in layers
        ]
        held_out = targets.held_out(fold)
        outputs = np.empty((len(held_out), sizes[-1]))
        for part in np.array_split(
            np.arange(len(held_out)), len(held_out) // encoder.rows_at_once + 1
        ):
            for block, rows, places in self.reader.find(held_out[part]):
                outputs[part[places]] = outputs_of(head, encoder.encode(block, rows))
        return encoder, head, outputs


def rows_at_once(size: float) -> int:
    return int(np.clip(50_000 / size, 1, 1000))


def _embedding(counts: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """Give the commonest values an axis each, and the others a mixture. One unseen gets nothing."""
    width = int(np.clip(np.count_nonzero(counts), 1, most))
    rows = random.normal(0, width**-0.5, (len(counts), width))
    rows[np.argsort(-counts, kind="stable")[:width]] = np.eye(width)
    return rows * (counts > 0)[:, None]
