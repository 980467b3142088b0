"""The classify job as a sequence of passes, the same on Spark and in one process."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from latentspark.classify import scores
from latentspark.classify.inputs import Inputs, OwnFeatures
from latentspark.classify.labels import SPLITS, Examples, Labels
from latentspark.classify.model import Model
from latentspark.classify.options import ClassifyOptions
from latentspark.classify.preparation import prepare
from latentspark.classify.training import RECIPES, Lesson, fit, probabilities
from latentspark.engine.graphs import Edges, LayeredGraph
from latentspark.engine.matrix import Matrix
from latentspark.engine.passes import Engine
from latentspark.units import counted

# Given nodes and a device, yields their probabilities.
Judge = Callable[[np.ndarray, str], Iterator[np.ndarray]]

MOST_JUDGED = 200_000  # nodes of a split, whose probabilities come to the driver


@dataclass(frozen=True)
class Findings:
    """The work files of `predictions` and `splits`, the small tables, and the model.

    Attributes
    ----------
    judged_on, confusion
        The split on which the classes are scored, if any, and its `scores.confusion`.
    """

    files: dict[str, list[str]]
    tables: dict[str, pa.Table]
    model: Model
    judged_on: str | None
    confusion: np.ndarray
    metrics: dict[str, Any]
    notes: list[str]


def classify_edges(
    engine: Engine,
    edges: Edges,
    options: ClassifyOptions,
    labels: Labels | None,
    matrix: Matrix | None = None,
    model: Model | None = None,
    step: Callable[[str], None] = lambda _: None,
) -> Findings:
    """Train a model on the labels, or use the given one, and predict every node."""
    step("Build the graph")
    notes: list[str] = []
    if matrix:
        edges = edges.with_nodes(engine.work, matrix.samples, matrix.source)
        notes += matrix.notes
    if labels:
        edges = edges.with_nodes(engine.work, labels.ids, labels.source)
    prepared = prepare(engine, edges, options, matrix, model, step)
    graph, method = prepared.graph, prepared.method
    classes = model.classes if model else None
    splits = dict.fromkeys(SPLITS, Examples(np.empty(0, np.int64), np.empty(0, np.int64)))
    if labels:
        classes, splits = labels.divide(graph.ids(), options.seed, classes, notes)
    assert classes  # the options ask for labels or a model
    if matrix and (n_bare := graph.n_nodes - len(matrix.samples)):
        notes.append(f"{counted(n_bare, 'node')} had no features, and got zeros.")

    judges: dict[str, Judge] = {}
    if model is None:
        step("Train")
        rivals: dict[str, Inputs] = {method: prepared.inputs}
        if matrix:
            rivals["mlp"] = OwnFeatures(prepared.attributes)
        lessons = [
            Lesson(name, inputs, splits["train"], splits["val"], len(classes), options.seed)
            for name, inputs in rivals.items()
        ]
        weights, *others = engine.solve(fit, lessons)
        facts = prepared.metapaths, options.directed, matrix is not None, options.seed
        model = Model(method, classes, *facts, prepared.attributes.encoder, weights)
        if others:
            judges["no_graph_"] = partial(probabilities, "mlp", others[0], rivals["mlp"])
        if len(splits["train"].nodes) > (most := RECIPES[method].most_examples):
            notes.append(f"The commonest classes were thinned, to train on {most:,} nodes.")

    step("Predict")
    judges = {"": partial(probabilities, method, model.weights, prepared.inputs), **judges}
    held = {name: Examples(*(a[:MOST_JUDGED] for a in splits[name])) for name in SPLITS[1:]}
    held = {name: examples for name, examples in held.items() if len(examples.nodes)}
    watched = np.sort(np.concatenate([splits["val"].nodes[:0], *(e.nodes for e in held.values())]))
    predict = partial(_predict, graph, classes, list(judges.values()), watched)
    files, parts = zip(*engine.solve(predict, graph.shards), strict=True)
    chances = dict(zip(judges, np.concatenate(parts, axis=1), strict=True))

    metrics: dict[str, Any] = {**graph.describe(), "method": method, "classes": len(classes)}
    metrics |= {f"{name}_nodes": len(examples.nodes) for name, examples in splits.items()}
    by_class: dict[str, Any] = {"label": classes}
    judged_on, confusion = None, np.empty((0, 0))
    for judged_on, (nodes, truth) in held.items():  # the test comes last, and so wins
        for prefix, all_chances in chances.items():
            given = all_chances[np.searchsorted(watched, nodes)]
            overall = scores.overall(truth, given)
            metrics |= {f"{prefix}{judged_on}_{name}": value for name, value in overall.items()}
            by_class |= {prefix + name: v for name, v in scores.by_class(truth, given).items()}
            if not prefix:
                confusion = scores.confusion(truth, given.argmax(axis=1), len(classes))
    by_class.pop("no_graph_support", None)
    tables = {"classes": pa.table(by_class)}
    if method == "han":
        shares = model.weights["attention"].tolist()
        metrics["attention"] = dict(zip(model.metapaths, shares, strict=True))
        tables["attention"] = pa.table({"metapath": model.metapaths, "attention": shares})
    table_of_splits = engine.work.save_table(_split_table(graph, splits).to_reader())
    files_by_table = {"predictions": list(files), "splits": [table_of_splits]}
    return Findings(files_by_table, tables, model, judged_on, confusion, metrics, notes)


def _predict(
    graph: LayeredGraph,
    classes: list[str],
    judges: Sequence[Judge],
    watched: np.ndarray,
    shard: int,
    device: str,
) -> tuple[str, np.ndarray]:
    """Write a shard's predictions by the first judge, and return all's for the watched nodes."""
    own, nothing = graph.ranges[shard], np.empty((0, len(classes)), np.float32)
    chances = np.vstack([*judges[0](np.arange(own.start, own.stop), device)])
    columns = {
        "predicted": pa.array(classes).take(chances.argmax(axis=1)),
        "probability": chances.max(axis=1).astype(np.float64),
        "probabilities": chances,
    }
    watched = watched[(watched >= own.start) & (watched < own.stop)]
    others = [np.vstack([nothing, *judge(watched, device)]) for judge in judges[1:]]
    return graph.save_nodes(own, columns), np.stack([chances[watched - own.start], *others])


def _split_table(graph: LayeredGraph, splits: dict[str, Examples]) -> pa.Table:
    nodes = np.concatenate([examples.nodes for examples in splits.values()])
    which = np.repeat(np.arange(len(splits)), [len(examples.nodes) for examples in splits.values()])
    ids = graph.ids().take(nodes).cast(pa.string())
    return pa.table({"id": ids, "split": pa.array(splits).take(which)})
