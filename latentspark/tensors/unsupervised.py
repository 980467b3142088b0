"""CP and Tucker by TensorLy, on graphs that sparse passes have first pressed into small cores."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from latentspark.engine.collection import Collection
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import Arrays
from latentspark.errors import InputError
from latentspark.factors.model import random_basis
from latentspark.factors.moments import Moments
from latentspark.factors.subspace import fit_subspace, leading_basis, orthonormal
from latentspark.matrices.groups import Study
from latentspark.matrices.tables import leading_signs
from latentspark.tensors.encoders import GraphEncoder, encode_chosen
from latentspark.tensors.model import Model, model_of
from latentspark.tensors.projection import Edges, multiply_gram

_N_POWERS = 5
_MOST_VALUES = 4_000_000  # in the dense tensor of cores
_MOST_FEATURES = 250_000
_N_STARTS = 3


def decompose_matrix(
    engine: Engine, study: Study, method: str, rank: int, seed: int
) -> tuple[Model, float]:
    """Return the principal components, which both methods are here, and their variance's share."""
    moments = Moments.of_study(engine, study, study.scales(False))
    basis = leading_basis(moments, random_basis(study.matrix.variables, rank, seed))
    if rank < len(basis):
        basis = fit_subspace(moments, basis, rank)[0]
    variances, axes = np.linalg.eigh(moments.project(basis)[0])
    loadings = basis @ axes[:, ::-1]
    model = model_of(method, study.matrix, [loadings * leading_signs(loadings)], study.means[0])
    model = replace(model, usual=np.zeros(rank), directions=np.eye(rank))
    return model, float(variances.sum() / moments.traces[0])


def decompose_graphs(
    engine: Engine, graphs: Collection, method: str, rank: int, seed: int
) -> tuple[Model, float]:
    """Return a model, and the share of the squared weights that it rebuilds."""
    sizes = [len(labels) for labels in graphs.modes.values()]
    further = [rank if method == "cp" else min(rank, size) for size in sizes]
    if rank**2 * np.prod(further) > _MOST_FEATURES:
        raise InputError(f"--rank {rank} is too high for {len(sizes) + 2} modes. Lower it.")
    ends = [_leading(engine, graphs, rank, seed, way) for way in range(1 + graphs.directed)]
    left, right, width = ends[0], ends[-1], ends[0].shape[1]
    n_sampled = max(_MOST_VALUES // (width**2 * graphs.n_layers), 2 * rank)
    is_chosen = np.random.default_rng(seed).permutation(len(graphs.samples)) < n_sampled
    encoder = GraphEncoder(left, right, [np.eye(size) for size in sizes], graphs.directed)
    cores = np.concatenate(graphs.map(engine, partial(encode_chosen, encoder), is_chosen))
    cores = cores.reshape(-1, width, width, *sizes)
    if not cores.any():
        raise InputError(f"Every weight in {graphs.source} is 0. Give --weight none.")

    factors = (_cp if method == "cp" else _tucker)(cores / np.abs(cores).max(), rank, seed)
    factors[1] = factors[1] if graphs.directed else factors[0]
    bases = [left, right, *map(np.eye, sizes)]
    factors = [one * leading_signs(basis @ one) for basis, one in zip(bases, factors, strict=True)]
    directions, kept = _directions(cores, factors, method, rank)
    loadings = [basis @ one for basis, one in zip(bases, factors, strict=True)]
    model = model_of(method, graphs, loadings[not graphs.directed :], None)
    model = replace(model, usual=np.zeros(len(directions)), directions=directions)
    total = graphs.sum(engine, partial(_squares, graphs.directed), is_chosen)
    return model, min(kept / total, 1.0)


def _leading(engine: Engine, graphs: Collection, rank: int, seed: int, way: int) -> np.ndarray:
    """Return a basis that holds most of what the sources (way 0) or the targets vary by."""
    n_nodes = len(graphs.nodes)
    basis = orthonormal(
        np.random.default_rng(seed).normal(size=(n_nodes, min(n_nodes, 2 * rank + 12)))
    )
    for _ in range(_N_POWERS if basis.shape[1] < n_nodes else 0):
        basis = orthonormal(graphs.sum(engine, partial(_gram, basis, way, graphs.directed)))
    return basis


def _gram(basis: np.ndarray, way: int, directed: bool, block: Arrays) -> np.ndarray:
    edges = Edges.of(block)
    edges = edges if way else edges._replace(src=edges.dst, dst=edges.src)
    return multiply_gram(edges, np.ascontiguousarray(basis), not directed)


def _squares(directed: bool, block: Arrays, is_chosen: np.ndarray) -> float:
    is_kept = np.repeat(is_chosen, np.diff(block["indptr"]))
    counts = 1 if directed else np.where(block["src"] == block["dst"], 4, 2)
    return float(np.sum(is_kept * counts * block["weight"].astype(float) ** 2))


def _cp(cores: np.ndarray, rank: int, seed: int) -> list[np.ndarray]:
    """Return the best of a few starts' factors, but for the graphs', the strongest first."""
    from tensorly.decomposition import parafac

    settings = {"init": "random", "n_iter_max": 150, "l2_reg": 1e-9, "normalize_factors": True}
    fits = [
        parafac(cores, rank, random_state=(seed + start) % 2**32, return_errors=True, **settings)
        for start in range(_N_STARTS)
    ]
    (weights, factors), _ = min(fits, key=lambda fit: round(fit[1][-1], 6))
    return [factor[:, np.argsort(-weights)] for factor in factors[1:]]


def _tucker(cores: np.ndarray, rank: int, seed: int) -> list[np.ndarray]:
    from tensorly.decomposition import partial_tucker

    ranks, modes = [min(rank, size) for size in cores.shape[1:]], list(range(1, cores.ndim))
    (_, factors), _ = partial_tucker(
        cores, ranks, modes, init="random", svd="symeig_svd", random_state=seed % 2**32
    )
    return list(factors)


def _directions(
    cores: np.ndarray, factors: list[np.ndarray], method: str, rank: int
) -> tuple[np.ndarray, float]:
    """Return what turns a core on these factors into coordinates, and the squares kept."""
    from tensorly.tenalg import multi_mode_dot

    small = multi_mode_dot(cores, factors, range(1, cores.ndim), transpose=True)
    features = small.reshape(len(cores), -1)
    if method == "tucker":
        _, strengths, axes = np.linalg.svd(features, full_matrices=False)
        directions = axes[:rank].T * leading_signs(axes[:rank].T)
        return directions, float(np.sum(strengths[:rank] ** 2))
    # By least squares: a component's own entry of the core, less its overlap with the others.
    diagonal = np.ravel_multi_index([np.arange(rank)] * len(factors), small.shape[1:])
    directions = np.zeros((features.shape[1], rank))
    directions[diagonal] = np.linalg.pinv(
        reduce(np.multiply, [one.T @ one for one in factors]), 1e-10
    )
    return directions, float(np.sum(features[:, diagonal] * (features @ directions)))
