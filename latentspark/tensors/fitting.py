"""The supervised methods: from data and labels, through the device stage, to a model."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from latentspark.engine.collection import Collection
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import Arrays
from latentspark.errors import InputError
from latentspark.matrices.groups import Study
from latentspark.matrices.tables import leading_signs
from latentspark.networks.covariances import covariances_of
from latentspark.tensors.deep import DeepPlan
from latentspark.tensors.encoders import encode_chosen, kronecker
from latentspark.tensors.model import KIND, Data, Model, model_of
from latentspark.tensors.options import TensorOptions
from latentspark.tensors.plan import Plan
from latentspark.tensors.sources import GraphSource, RowSource
from latentspark.tensors.targets import Targets

MOST_FEATURES = 4096
_FURTHER_RANK = 4
_MOST_WHITENED = 1000  # variables
# Fixed, since a batch's width changes the rounding. Their tries on graphs must fit in the lanes.
_FOLDS_AT_ONCE = 3
_N_SAMPLED = 2000


@dataclass(frozen=True)
class Fitted:
    """A model, each fold's outputs for the graphs that it held out, and the method's metrics."""

    model: Model
    held_out: list[np.ndarray]
    metrics: dict[str, Any]


def sample_cores(engine: Engine, data: Data, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of a sample of the graphs, and their cores."""
    is_chosen = np.random.default_rng(0).permutation(len(data.samples))[data.ranks] < _N_SAMPLED
    encode = partial(encode_chosen, model.encoder(data, []))
    return np.flatnonzero(is_chosen), np.concatenate(data.map(engine, encode, is_chosen))


def fit_trip(
    engine: Engine, data: Study | Collection, targets: Targets, rank: int, options: TensorOptions
) -> Fitted:
    source = (
        _row_source(engine, data, targets, rank)
        if isinstance(data, Study)
        else _graph_source(data, targets, rank)
    )
    plan, folds = (
        Plan(source, targets, options.reconstruction, options.seed),
        range(targets.n_folds + 1),
    )
    shares = [folds[start : start + _FOLDS_AT_ONCE] for start in folds[::_FOLDS_AT_ONCE]]
    solving = engine.for_solving(
        is_small=len(shares) == 1
        or plan.n_steps * plan.batch_size * (100 + source.values_per_sample) < 3e7
    )
    *others, final = (fit for some in solving.solve(plan, shares) for fit in some)
    factors, ((weights, bias), *rest), center = final.factors, final.layers, None
    if isinstance(source, RowSource):  # back from the whitened axes, to orthonormal loadings
        along = factors[0] if source.axes is None else source.axes @ factors[0]
        loadings, triangle = np.linalg.qr(along / source.deviations.max())
        factors, weights, center = [loadings], triangle @ weights, source.center
    given = data.matrix if isinstance(data, Study) else data
    model = model_of("trip", given, factors, center)
    model = replace(model, layers=[(weights, bias), *rest], scale=targets.scale)
    metrics = {
        "reconstruction": final.attempt.weight,
        "start": final.attempt.start,
        "steps": plan.n_steps,
    }
    return Fitted(
        _turned(model, sample_cores(engine, given, model)[1]),
        [fit.held_out for fit in others],
        metrics,
    )


def _row_source(engine: Engine, study: Study, targets: Targets, rank: int) -> RowSource:
    matrix, axes, deviations = study.matrix, None, np.sqrt(study.variances[0])
    if matrix.shape[1] <= min(_MOST_WHITENED, len(targets.rows) / 4):
        everything = slice(None)
        covariance = covariances_of(engine, study, unit=False)[0].between(everything, everything)
        variances, axes = np.linalg.eigh(covariance)
        # Directions that only copies of variables span are not to be blown up.
        n_kept = max(rank, int(np.sum(variances > 1e-14 * variances[-1])))
        deviations = np.sqrt(np.maximum(variances[-n_kept:], 1e-14 * variances[-1]))
        axes = (axes * leading_signs(axes))[:, -n_kept:]
    return RowSource(matrix.reader(targets.rows), study.means[0], axes, deviations, rank)


def _graph_source(graphs: Collection, targets: Targets, rank: int) -> GraphSource:
    shapes = [(len(graphs.nodes), rank)] * (1 + graphs.directed)
    shapes += [
        (len(labels), min(len(labels), rank, _FURTHER_RANK)) for labels in graphs.modes.values()
    ]
    size = 1 + graphs.n_stored / len(graphs.samples) + graphs.n_layers * rank**2
    source = GraphSource(graphs.reader(targets.rows), shapes, graphs.directed, size)
    if source.n_features > MOST_FEATURES:
        raise InputError(
            f"At --rank {rank} a core has {source.n_features:,} entries, and the limit is "
            f"{MOST_FEATURES:,}. Lower the rank, or name fewer columns with --mode."
        )
    return source


def _turned(model: Model, cores: np.ndarray) -> Model:
    """Turn each mode's axes to those along which the cores vary most. No prediction changes."""
    modes = model.modes
    axes = [modes[0], *modes] if modes[0] == "node" else modes
    cores = (cores - cores.mean(axis=0)).reshape(
        len(cores), *(model.factor(mode).shape[1] for mode in axes)
    )
    turns = {}
    for mode in modes:
        unfolded = np.moveaxis(cores, axes.index(mode) + 1, 0).reshape(
            model.factor(mode).shape[1], -1
        )
        turn = np.linalg.eigh(unfolded @ unfolded.T)[1][:, ::-1]
        turns[mode] = turn * leading_signs(model.factor(mode) @ turn)
    (weights, bias), *rest = model.layers
    weights = kronecker([turns[mode] for mode in axes]).T @ weights
    factors = {f"factor/{mode}": model.factor(mode) @ turns[mode] for mode in modes}
    return replace(model, arrays=model.arrays | factors, layers=[(weights, bias), *rest])


def fit_deep_tensor(
    engine: Engine, graphs: Collection, targets: Targets, rank: int, options: TensorOptions
) -> Fitted:
    """Fit graphs whose nodes have been described."""
    kinds, layers, sums, squares, magnitude = graphs.sum(
        engine, partial(_totals, len(graphs.kinds) + 1, graphs.n_layers)
    )
    plan = DeepPlan(
        graphs.reader(targets.rows),
        targets,
        kinds,
        layers,
        usual := sums / kinds.sum(),
        np.sqrt(np.maximum(squares / kinds.sum() - usual**2, 0) + 0.01),
        magnitude / graphs.n_stored or 1.0,
        1 + (kinds.sum() + graphs.n_stored) / len(graphs.samples),
        graphs.directed,
        rank,
        options.seed,
    )
    folds, solving = range(targets.n_folds + 1), engine.for_solving(is_small=not targets.n_folds)
    shares = [folds[share.start : share.stop] for share in solving.shares(len(folds))]
    *others, (encoder, head, _) = (fit for some in solving.solve(plan, shares) for fit in some)
    names = {KIND: graphs.kinds, **graphs.modes}
    model = Model(
        "deeptensor",
        names,
        encoder.weights,
        graphs.directed,
        list(graphs.modes),
        graphs.periods,
        head,
        targets.scale,
    )
    return Fitted(model, [outputs for _, _, outputs in others], {"steps": plan.n_steps})


def _totals(n_kinds: int, n_layers: int, block: Arrays) -> tuple[Any, ...]:
    return (
        np.bincount(block["kinds"] % n_kinds, minlength=n_kinds),
        np.bincount(block["layer"], minlength=n_layers),
        block["descriptors"].sum(axis=0, dtype=np.float64),
        np.square(block["descriptors"]).sum(axis=0, dtype=np.float64),
        np.abs(block["weight"]).sum(dtype=np.float64),
    )
