"""The report of the features job."""

import numpy as np

from latentspark.engine.graphs import Edges
from latentspark.features.options import FeatureOptions
from latentspark.features.pipeline import Findings
from latentspark.report.charts import Chart
from latentspark.report.page import render

MOST_ROWS = 15
_SHOWN = ("degree", "pagerank", "betweenness", "core", "triangles", "clustering", "community")


def render_page(findings: Findings, edges: Edges, options: FeatureOptions) -> str:
    work = findings.graph.work
    columns = {name: work.map_array(f) for name, f in findings.columns.items() if name in _SHOWN}
    shown = [name for name in _SHOWN if name in columns]
    top = np.argsort(-columns["pagerank"], kind="stable")[:MOST_ROWS]
    degrees, counts = np.unique(columns["degree"][columns["degree"] > 0], return_counts=True)
    x, y = np.log10(degrees), np.log10(np.cumsum(counts[::-1])[::-1])
    chart = Chart.around(x, y, "log₁₀ degree", "log₁₀ nodes with at least that", width=560)
    chart.dots(x, y)
    sizes = np.bincount(columns["community"])[1 : MOST_ROWS - 2]
    return render(
        "latentspark.features",
        "features.html",
        shown=shown,
        top=[
            (node, [columns[name][number].item() for name in shown])
            for node, number in zip(findings.graph.ids().take(top).to_pylist(), top, strict=True)
        ],
        degrees=chart,
        communities=[(f"Community {index + 1}", size) for index, size in enumerate(sizes.tolist())],
        metrics=findings.metrics,
        notes=findings.notes,
        edges=edges,
        options=options,
    )
