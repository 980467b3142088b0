"""Each method on the job's own held-out edges: `python -m benchmarks.links_quality DATA`."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.classify_quality import read_graph
from latentspark.links import find_links


def show(name: str, src: pd.Series, dst: pd.Series, **options: Any) -> None:
    _, metrics = find_links(src, dst, candidates=(src[:9], dst[:9]), **options)
    cells = (
        f"{method} {scores['auc']:.3f} / {scores['recall_at_10']:.3f}"
        for method, scores in metrics["held_out"].items()
    )
    print(f"{name}, AUC / recall at 10:", "; ".join(cells), flush=True)


def main() -> None:
    data = Path(sys.argv[1])
    for name in ("caltech", "facebook", "arxiv", "coronavirus_ppi"):
        edges = pd.read_csv(data / f"graphs/{name}.csv.gz", header=None, dtype=str)
        show(name, edges[0], edges[1])
    edges = pd.read_csv(data / "graphs/blogcatalog/edges.csv.gz")
    show("blogcatalog", edges["src"], edges["dst"])
    for name in ("cora", "citeseer", "acm"):
        graph = read_graph(data / "graphs" / name)
        kept = slice(None) if graph["types"] is None else graph["types"] == "author"
        ends = graph["src"][kept], graph["dst"][kept]
        show(name, *ends)
        show(f"{name} with features", *ends, features=graph["features"])


if __name__ == "__main__":
    main()
