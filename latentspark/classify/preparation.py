"""From edges and features to a network's inputs: which method, which layers, and what limits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from latentspark.classify.inputs import Inputs, PathNeighbors, Propagated, TwoHops
from latentspark.classify.model import Model
from latentspark.classify.options import ClassifyOptions
from latentspark.embeddings.fastrp import fastrp
from latentspark.engine.graphs import Edges, LayeredGraph, build_layers
from latentspark.engine.matrix import Matrix, RowBlock, save_rows
from latentspark.engine.passes import Engine
from latentspark.errors import InputError
from latentspark.features.encoding import Attributes, attach, fit_encoder, narrowed
from latentspark.graph.layers import SKELETON, UNTYPED, Route, each_way
from latentspark.walks.walker import Walker

GCN_LIMITS = {"edges": 5_000_000, "nodes": 1_000_000, "feature values": 200_000_000}
MOST_DEFAULT_GCN_SHARE = 0.2  # of those limits; beyond it, SIGN is many times quicker
MOST_COLUMNS = 256  # of features that are copied densely, for each hop or neighbor
MOST_PATHS = 16
_VECTOR_WIDTH = 128


def as_trained(options: ClassifyOptions, model: Model, has_features: bool) -> ClassifyOptions:
    """Return the options with which a saved model was trained. Others are refused."""
    given = (options.method, options.metapath and list(options.metapath), options.directed)
    trained = (model.method, model.metapaths, model.directed)
    for name, now, then in zip(("method", "metapath", "directed"), given, trained, strict=True):
        if now and now != then:
            raise InputError(f"The saved model was trained with another --{name}. Leave it out.")
    if has_features != model.has_features:
        remedy = "with --features. Give them" if model.has_features else "with none. Leave them out"
        raise InputError(f"The saved model was trained {remedy}.")
    return replace(
        options,
        method=model.method,
        metapath=tuple(model.metapaths) or None,
        directed=model.directed,
        seed=model.seed,
    )


@dataclass(frozen=True)
class Prepared:
    graph: LayeredGraph
    method: str
    metapaths: list[str]
    attributes: Attributes
    inputs: Inputs


def prepare(
    engine: Engine,
    edges: Edges,
    options: ClassifyOptions,
    matrix: Matrix | None,
    model: Model | None,
    step: Callable[[str], None],
) -> Prepared:
    metapaths = options.metapath
    if options.method == "han" and not metapaths:
        if edges.types == [UNTYPED] or not 0 < len(edges.types) <= MOST_PATHS:
            raise InputError(
                f"HAN follows meta-paths, and by default each of up to {MOST_PATHS} types of edge. "
                "Give --metapath TYPE, name the column of types with --type, or use --method gcn."
            )
        metapaths = tuple(edges.types)
    named = edges.routes(metapaths, options.directed)
    routes: list[Route] = list(named.values()) or [(one,) for one in each_way(options.directed)]
    might_convolve = not named and options.method != "sign"
    graph = build_layers(engine, edges, [[SKELETON] * might_convolve, *routes], named)
    method = options.method or "han"
    if might_convolve:
        method = _gcn_or_sign(graph, matrix, options)

    step("Prepare the features")
    light = edges.engine_for(engine)
    matrix = matrix or _vectors(light, graph, routes, options.seed)
    if model:
        encoder = model.encoder
    else:
        encoder = fit_encoder(engine, matrix)
        if method == "sign" or (method == "han" and not encoder.is_sparse):
            encoder = narrowed(engine, matrix, encoder, MOST_COLUMNS)
    attributes = attach(graph, matrix, encoder)
    inputs: Inputs = TwoHops(graph, attributes)
    if method == "sign":
        inputs = Propagated.make(light, graph, attributes, routes)
    elif method == "han":
        inputs = PathNeighbors(Walker(graph, routes, 2, options.seed), attributes)
    return Prepared(graph, method, list(named), attributes, inputs)


def _gcn_or_sign(graph: LayeredGraph, matrix: Matrix | None, options: ClassifyOptions) -> str:
    n_values = matrix.n_stored if matrix else graph.n_nodes * _VECTOR_WIDTH
    sizes = dict(zip(GCN_LIMITS, (graph.n_edges(SKELETON), graph.n_nodes, n_values), strict=True))
    worst = max(sizes, key=lambda name: sizes[name] / GCN_LIMITS[name])
    share = sizes[worst] / GCN_LIMITS[worst]
    if options.method is None:  # GCN would also lose the directions
        return "gcn" if share <= MOST_DEFAULT_GCN_SHARE and not options.directed else "sign"
    if share > 1:
        raise InputError(
            f"GCN trains on the whole graph in one task, which allows {GCN_LIMITS[worst]:,} "
            f"{worst}, and there are {sizes[worst]:,}. Use --method sign, which has no such limit."
        )
    return "gcn"


def _vectors(engine: Engine, graph: LayeredGraph, routes: list[Route], seed: int) -> Matrix:
    """Return FastRP vectors, to stand in for features."""
    vectors = fastrp(engine, graph, routes, _VECTOR_WIDTH, seed)
    blocks = engine.map(partial(_save_vectors, graph, vectors), graph.shards)
    names = [f"fastrp_{column + 1}" for column in range(_VECTOR_WIDTH)]
    return Matrix(graph.work, blocks, graph.ids(), names)


def _save_vectors(
    graph: LayeredGraph, vectors: Callable[[int], np.ndarray], shard: int
) -> RowBlock:
    return save_rows(graph.work, vectors(shard))
