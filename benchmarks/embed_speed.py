"""Walks and skip-gram beside their peers: `python -m benchmarks.embed_speed DATA kernels|job`.

`kernels` uses one core. `job` times node2vec as a command, from start-up to the written report,
and fastnode2vec on two workers from the edge list in memory to the trained model. Both use
blogcatalog.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from fastnode2vec import Graph, Node2Vec
from gensim.models import Word2Vec

from benchmarks.multilabel import micro_f1, vectors_of
from benchmarks.timing import time_command
from latentspark.embeddings.skipgram import noise_table, train_walks
from latentspark.engine.graphs import edges_in_memory
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace
from latentspark.graph.draws import stream_keys
from latentspark.graph.lanes import aligned_zeros
from latentspark.walks.options import WalkOptions
from latentspark.walks.walker import make_walker

LENGTH, DIM = 80, 128
BIASES = ((1, 1), (0.25, 0.25), (4, 0.25), (1, 4), (0.25, 4))
JOB_WALKS, JOB_BIAS = 36, 0.25  # 29.7M tokens


def seconds_of(work: Callable[[], object], *, warm: bool = True) -> float:
    if warm:
        work()
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def peer_graph(edges: pd.DataFrame) -> Graph:
    return Graph(edges.itertuples(index=False), directed=False, weighted=False, verbose=False)


def peer_walks(graph: Graph, p: float, q: float) -> None:
    for start in range(len(graph.node_names)):
        graph.generate_random_walk(LENGTH, p, q, start)


def ensmallen_rate(edges: pd.DataFrame) -> str:
    """Return its uniform steps a second. It is optional, since it pins many other packages."""
    os.environ["RAYON_NUM_THREADS"] = "1"
    try:
        import ensmallen
    except ImportError:
        return "not installed"
    graph = ensmallen.Graph.from_pd(
        directed=False, edges_df=edges, edge_src_column="src", edge_dst_column="dst"
    )
    seconds = seconds_of(partial(graph.complete_walks, walk_length=LENGTH, iterations=5))
    return f"{graph.get_number_of_nodes() * 5 * (LENGTH - 1) / seconds / 1e6:.1f}M"


def kernels(edges: pd.DataFrame) -> None:
    peer = peer_graph(edges)
    n_nodes = len(peer.node_names)
    millions = n_nodes * (LENGTH - 1) / 1e6
    with open_workspace() as work:
        blocks = edges_in_memory(work, edges["src"], edges["dst"])
        for p, q in BIASES:
            walker = make_walker(Engine(work), blocks, WalkOptions(p=p, q=q))
            ours = 10 * millions / seconds_of(partial(walker.take, np.arange(10 * n_nodes)))
            theirs = millions / seconds_of(partial(peer_walks, peer, p, q))
            print(f"p {p}, q {q}: {ours:.1f}M steps a second; fastnode2vec {theirs:.1f}M")
        walks = walker.take(np.arange(n_nodes))
    print("uniform, ensmallen:", ensmallen_rate(edges))
    noise = noise_table(np.bincount(walks.ravel()))
    keys, rates = stream_keys(0, np.arange(len(walks))), np.full(len(walks), 0.025)
    corpus = walks.astype(str).tolist()
    for window in (5, 10):
        vectors, contexts = aligned_zeros(n_nodes, DIM), aligned_zeros(n_nodes, DIM)
        vectors[:] = np.random.default_rng(0).uniform(-1, 1, vectors.shape) / DIM
        train = partial(train_walks, vectors, contexts, walks, keys, rates, noise, window)
        ours = walks.size / seconds_of(train)
        model = Word2Vec(vector_size=DIM, window=window, sg=1, sample=0, min_count=1, workers=1)
        model.build_vocab(corpus)
        fit = partial(model.train, corpus, total_examples=len(corpus), epochs=1)
        theirs = walks.size / seconds_of(fit, warm=False)
        print(f"window {window}: {ours:,.0f} tokens a second; gensim {theirs:,.0f}")


def job(folder: Path, edges: pd.DataFrame, window: int) -> None:
    labels = pd.read_csv(folder / "labels.csv.gz")
    settings = {"walks": JOB_WALKS, "p": JOB_BIAS, "q": JOB_BIAS, "window": window}
    options = ["--method=node2vec", *(f"--{name}={value}" for name, value in settings.items())]
    with tempfile.TemporaryDirectory() as out:
        ours = time_command("embed", folder / "edges.csv.gz", "--out", out, *options)
        steps = json.loads(Path(out, "run.json").read_text())["seconds"]
        score = micro_f1(vectors_of(pd.read_parquet(f"{out}/embeddings")), labels)
    print(f"latentspark: {ours:.1f} s, micro-F1 {score:.3f}; by step {steps}", flush=True)
    began = time.perf_counter()
    model = Node2Vec(peer_graph(edges), DIM, LENGTH, window, JOB_BIAS, JOB_BIAS, workers=2)
    model.train(epochs=JOB_WALKS, verbose=False)
    theirs = time.perf_counter() - began
    score = micro_f1(pd.DataFrame(model.wv.vectors, model.wv.index_to_key), labels)
    print(f"fastnode2vec: {theirs:.1f} s, micro-F1 {score:.3f}; ratio {theirs / ours:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["kernels", "job"])
    parser.add_argument("--window", type=int, default=10)
    arguments = parser.parse_args()
    folder = arguments.data / "graphs/blogcatalog"
    edges = pd.read_csv(folder / "edges.csv.gz", dtype=str)
    if arguments.part == "kernels":
        kernels(edges)
    else:
        job(folder, edges, arguments.window)


if __name__ == "__main__":
    main()
