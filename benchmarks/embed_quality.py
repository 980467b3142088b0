"""Micro-F1 on blogcatalog with default settings: `python -m benchmarks.embed_quality DATA`."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.multilabel import micro_f1, vectors_of
from latentspark.embeddings import embed_graph

RUNS: list[dict[str, Any]] = [
    {"method": "fastrp"},
    {"method": "node2vec"},
    {"method": "node2vec", "partitions": 16},
    {"method": "node2vec", "p": 0.25, "q": 0.25, "partitions": 16},
]


def main() -> None:
    folder = Path(sys.argv[1]) / "graphs/blogcatalog"
    edges, labels = (pd.read_csv(folder / f"{name}.csv.gz") for name in ("edges", "labels"))
    for options in RUNS:
        scores = []
        for seed in range(3):
            tables, _ = embed_graph(edges["src"], edges["dst"], seed=seed, **options)
            scores.append(round(micro_f1(vectors_of(tables["embeddings"].to_pandas()), labels), 3))
        print(options, "by seed:", scores, flush=True)


if __name__ == "__main__":
    main()
