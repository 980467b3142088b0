"""Whole `tensor` jobs: `python -m benchmarks.tensor_speed [DATA]`."""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from benchmarks.timing import run_once
from latentspark.datasets import make_motif_graphs, make_shared_graphs, make_spiral


def run(label: str, folder: Path, data: Path, *arguments: str | Path) -> None:
    run_once(label, folder / "out", "tensor", data, *arguments)
    print("   ", json.loads((folder / "out/run.json").read_text())["metrics"], flush=True)


def save_labels(folder: Path, labels: dict[int, int]) -> tuple[str, Path]:
    pd.Series(labels, name="label").to_csv(folder / "labels.csv", index_label="graph")
    return "--labels", folder / "labels.csv"


def spiral(folder: Path) -> None:
    values, labels, _ = make_spiral(seed=7)
    pd.DataFrame(values).add_prefix("v").to_csv(folder / "spiral.csv", index_label="id")
    run("spiral", folder, folder / "spiral.csv", *save_labels(folder, dict(enumerate(labels))))


def many_small(folder: Path) -> None:
    graphs = make_motif_graphs(100_000, "clique", avoid=False)
    pq.write_table(graphs.edges, edges := folder / "edges.parquet")
    pq.write_table(graphs.nodes, nodes := folder / "nodes.parquet")
    run(
        "100,000 small graphs", folder, edges, "--nodes", nodes, *save_labels(folder, graphs.labels)
    )


def few_large(folder: Path) -> None:
    graphs = make_shared_graphs(500, 10_000, 50_000)
    pq.write_table(graphs.edges, edges := folder / "edges.parquet")
    run("500 graphs on 10,000 nodes", folder, edges, *save_labels(folder, graphs.labels))


def gene_study(folder: Path, data: Path) -> None:
    """Build networks along an EMT score, and find the factors that follow it."""
    sets, networks = ("--sets", data / "matrices/hallmark.gmt"), folder / "networks"
    along = ("--method=profiler", "--modulator=HALLMARK_EPITHELIAL_MESENCHYMAL_TRANSITION")
    expression = data / "matrices/tcga_brca/expression.csv.gz"
    run_once("profiler", networks, "network", expression, *along, *sets)
    run("TRIP", folder, networks / "edges", "--directed", "--labels", networks / "graphs", *sets)
    print(pd.read_parquet(folder / "out/enrichment").sort_values("q_value").iloc[:6, :6])


def main(*data: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        for benchmark in (spiral, many_small, few_large):
            benchmark(Path(name))
        for folder in data:
            gene_study(Path(name), folder)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
