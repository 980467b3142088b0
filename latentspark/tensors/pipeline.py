"""The tensor job as a sequence of passes, the same on Spark and in one process."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.collection import Collection
from latentspark.engine.matrix import Matrix
from latentspark.engine.partitioned import engine_for
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import Arrays
from latentspark.errors import InputError
from latentspark.graph.adjacency import slot_owners
from latentspark.matrices.groups import Study, prepare
from latentspark.matrices.tables import leading_signs
from latentspark.tensors.baselines import cross_validate, fit_linear, plain_features
from latentspark.tensors.descriptors import describe_nodes
from latentspark.tensors.fitting import Fitted, fit_deep_tensor, fit_trip, sample_cores
from latentspark.tensors.head import gradients
from latentspark.tensors.model import VARIABLE, Data, Model
from latentspark.tensors.options import TensorOptions
from latentspark.tensors.prediction import Predicted, predict
from latentspark.tensors.targets import Targets, make_targets
from latentspark.tensors.unsupervised import decompose_graphs, decompose_matrix
from latentspark.units import listed

_LEAST_SHARING = 1.5  # graphs in which a node appears, on average


@dataclass(frozen=True)
class Findings:
    """The result of the job.

    Attributes
    ----------
    labels : (n_graphs,) text
    held_out : (n_graphs, n_outputs)
        The outputs of the fold that did not train on a graph, or NaN.
    sampled, cores
        The rows of a sample of the graphs, and their cores.
    """

    data: Data
    model: Model
    predicted: Predicted
    labels: pa.Array
    held_out: np.ndarray
    sampled: np.ndarray
    cores: np.ndarray
    metrics: dict[str, Any]
    notes: list[str]


def analyze(
    engine: Engine,
    data: Data,
    labels: pa.Array | None,
    options: TensorOptions,
    *,
    is_test: np.ndarray | None = None,
    model: Model | None = None,
    step: Callable[[str], None] = lambda _: None,
) -> Findings:
    """Train on the (n_graphs,) labels that are not null or for testing; or apply a model."""
    step("Prepare the tensors")
    method = model.method if model else _choose_method(engine, data, labels is not None, options)
    labels = pa.nulls(len(data.samples), pa.string()) if labels is None else labels
    is_test = np.full(len(labels), model is not None) if is_test is None or model else is_test
    given: Study | Collection | None = None
    if isinstance(data, Collection):
        given = data = _described(engine, data) if method == "deeptensor" else data
    elif not model:
        given = prepare(engine, data, None, 2)
        kept = pc.index_in(given.matrix.samples, data.samples).to_numpy()
        data, labels, is_test = given.matrix, labels.take(kept), is_test[kept]
    notes, metrics = list(data.notes), {"method": method, "graphs": len(data.samples)}

    targets, folds = None, []
    if not model and given:
        step("Train")
        if labels.null_count < len(labels) or method in ("trip", "deeptensor"):
            learned = pc.if_else(is_test, None, labels)
            targets = make_targets(learned, data.ranks, options.target, options.folds, options.seed)
        fitted = _fit(engine, given, method, targets, options)
        model, folds, metrics = fitted.model, fitted.held_out, metrics | fitted.metrics
    assert model is not None

    step("Predict and explain")
    encoder = model.encoder(data, notes)
    sampled, cores = sample_cores(engine, data, model)
    if targets and method in ("trip", "deeptensor"):
        model = _with_directions(model, cores, options.rank or _default_rank(method))
    predicted = predict(engine, data, model, encoder)
    metrics["rank"] = predicted.coordinates.shape[1]
    held_out = np.full(predicted.outputs.shape, np.nan)
    if targets:
        metrics |= {"labelled": len(targets.rows), "folds": targets.n_folds}
        for fold, outputs in enumerate(folds):
            held_out[targets.rows[targets.held_out(fold)]] = outputs
    if targets and folds:
        metrics |= _compare(engine, data, targets, folds, predicted.outputs, method, notes)
    if model.scale and (is_judged := is_test & labels.is_valid().to_numpy(False)).any():
        truth = model.scale.encode(labels.filter(is_judged))
        if model.scale.classes and (n_unknown := int(np.sum(truth < 0))):
            known = listed(model.scale.classes)
            notes.append(f"{n_unknown:,} labels are none of the model's classes ({known}).")
        if model.scale.classes or truth.var() > 0:
            score = model.scale.score(predicted.outputs[is_judged], truth)
            metrics[f"test_{model.scale.measure}"] = score
    return Findings(data, model, predicted, labels, held_out, sampled, cores, metrics, notes)


def _default_rank(method: str) -> int:
    return 4 if method == "deeptensor" else 2


def _choose_method(engine: Engine, data: Data, has_labels: bool, options: TensorOptions) -> str:
    if options.method in ("trip", "deeptensor") and not has_labels:
        raise InputError(f"--method {options.method} needs --labels. With none, use cp or tucker.")
    if isinstance(data, Matrix):
        if options.method == "deeptensor":
            raise InputError("DeepTensor is for graphs, with src and dst. For a matrix, use trip.")
        return options.method or ("trip" if has_labels else "tucker")
    if has_labels and len(data.samples) == 1:
        raise InputError(f"{data.source} holds one graph. Name its column of graphs with --graph.")
    if options.method == "deeptensor" or (has_labels and not options.method and data.kinds):
        return "deeptensor"
    appearances = data.sum(engine, partial(_appearances, len(data.nodes)))
    if appearances >= _LEAST_SHARING * len(data.nodes) or len(data.samples) <= 2:
        return options.method or ("trip" if has_labels else "tucker")
    if options.method or not has_labels:
        raise InputError(
            f"The graphs of {data.source} share almost no nodes, and {options.method or 'tucker'} "
            "needs a node to mean the same in each. Use --method deeptensor, with --labels."
        )
    return "deeptensor"


def _appearances(n_nodes: int, block: Arrays) -> int:
    owners = slot_owners(block["indptr"]) * n_nodes
    return len(pc.unique(pa.array(np.r_[owners + block["src"], owners + block["dst"]])))


def _described(engine: Engine, graphs: Collection) -> Collection:
    describe = partial(describe_nodes, graphs.work, graphs.kind_of_node)
    blocks = engine_for(engine, 30 * graphs.n_stored).map_in_shares(describe, graphs.blocks)
    return replace(graphs, blocks=blocks, cost=60)


def _fit(
    engine: Engine,
    given: Study | Collection,
    method: str,
    targets: Targets | None,
    options: TensorOptions,
) -> Fitted:
    rank = options.rank or _default_rank(method)
    if isinstance(given, Collection) and method == "deeptensor" and targets:
        options.check_deep_rank()
        return fit_deep_tensor(engine, given, targets, rank, options)
    data = given.matrix if isinstance(given, Study) else given
    size, noun = (
        (data.shape[1], "variables that vary")
        if isinstance(data, Matrix)
        else (len(data.nodes), "nodes")
    )
    if rank > size:
        raise InputError(f"--rank {rank} is above the {size} {noun} in {data.source}. Lower it.")
    if method == "trip" and targets:
        return fit_trip(engine, given, targets, rank, options)
    if isinstance(given, Study):
        model, explained = decompose_matrix(engine, given, method, rank, options.seed)
    else:
        model, explained = decompose_graphs(engine, given, method, rank, options.seed)
    if not targets:
        return Fitted(model, [], {"explained": explained})
    coordinates = predict(engine, data, model, model.encoder(data, [])).coordinates[targets.rows]
    ((weights, bias),) = fit_linear(coordinates, targets.truth, targets.scale)
    model = replace(model, layers=[(model.directions @ weights, bias)], scale=targets.scale)
    return Fitted(model, cross_validate(coordinates, targets), {"explained": explained})


def _with_directions(model: Model, cores: np.ndarray, rank: int) -> Model:
    """Choose the coordinates: a matrix's core itself, or where the network is most sensitive."""
    if VARIABLE in model.names:
        return replace(model, usual=np.zeros(rank), directions=np.eye(rank))
    usual = cores.mean(axis=0)
    slopes, centered = gradients(model.layers, cores, usual), cores - usual
    sensitive = np.linalg.svd(slopes, full_matrices=False)[2][: 2 * rank].T
    # Of those, the mixtures that move the prediction most, given how the graphs vary along them.
    spread, strengths, axes = np.linalg.svd(centered @ sensitive, full_matrices=False)
    turn = np.linalg.svd(slopes @ sensitive @ axes.T * strengths, full_matrices=False)[2][:rank].T
    inverse = 1 / np.where(strengths > 1e-6 * strengths[0], strengths, np.inf)
    directions = sensitive @ (axes.T * inverse) @ turn * len(cores) ** 0.5
    return replace(model, usual=usual, directions=directions * leading_signs(spread @ turn))


def _compare(
    engine: Engine,
    data: Data,
    targets: Targets,
    folds: list[np.ndarray],
    final: np.ndarray,
    method: str,
    notes: list[str],
) -> dict[str, Any]:
    """Return the cross-validated score beside those of a linear model and of a constant."""
    scale = targets.scale

    def score(outputs: list[np.ndarray]) -> float:
        truth = [targets.truth[targets.held_out(f)[: len(one)]] for f, one in enumerate(outputs)]
        return scale.score(np.concatenate(outputs), np.concatenate(truth))

    about, features = plain_features(engine, data, targets, by_kind=method == "deeptensor")
    own, linear = score(folds), score(cross_validate(features, targets))
    constant = (
        float(np.bincount(targets.truth.astype(int)).max() / len(targets.truth))
        if scale.classes
        else 0.0
    )
    scores, is_beyond_folds = {}, False
    if method == "trip":
        some = targets.validating(targets.n_folds)
        validated = scale.score(final[targets.rows[some]], targets.truth[some])
        scores[f"validation_{scale.measure}"] = validated
        is_beyond_folds = validated > max(own, linear, constant) + 2 / np.sqrt(len(some))
    if is_beyond_folds:
        notes.append(
            f"The final fit scores {validated:.2f} on the {len(some):,} graphs that picked it. The "
            "folds, with fewer labels and starts, found less: confirm it on new graphs."
        )
    elif own <= max(linear, constant):
        rival = f"a linear model on {about}" if linear > constant else "giving one answer to all"
        notes.append(f"On held-out graphs {method} does no better than {rival}: it has not helped.")
    measure = scale.measure
    scores |= {measure: own, f"baseline_{measure}": linear, f"constant_{measure}": constant}
    return scores | {"baseline": about}
