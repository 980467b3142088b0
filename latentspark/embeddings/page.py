"""The report of the embed job."""

import numpy as np

from latentspark.embeddings.options import EmbedOptions
from latentspark.embeddings.pipeline import Findings
from latentspark.engine.graphs import Edges
from latentspark.report.charts import Chart
from latentspark.report.page import render
from latentspark.walks.page import describe_walks

_N_EXAMPLES = 10
_N_NEAREST = 5
_NAMES = {"fastrp": "FastRP", "deepwalk": "DeepWalk", "node2vec": "node2vec"}


def render_page(findings: Findings, edges: Edges, options: EmbedOptions) -> str:
    vectors = findings.vectors.astype(np.float64)
    centered = vectors - vectors.mean(axis=0)
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(centered.T @ centered))
    places = centered @ axes[:, :4]
    examples = np.argsort(-findings.degrees, kind="stable")[:_N_EXAMPLES]
    maps = []
    for first in range(0, places.shape[1] - 1, 2):
        x, y = places[:, first], places[:, first + 1]
        chart = Chart.around(x, y, width=560, height=460)
        chart.dots_by_value(x, y, np.log10(findings.degrees))
        share = variances[first : first + 2].sum() / max(variances.sum(), 1e-30)
        maps.append({"chart": chart, "first": first + 1, "share": share})
    nearest = []
    for node in examples:
        cosines = vectors @ vectors[node]
        others = [other for other in np.argsort(-cosines)[: _N_NEAREST + 1] if other != node]
        alike = [(findings.ids[other], cosines[other]) for other in others[:_N_NEAREST]]
        nearest.append((findings.ids[node], int(findings.degrees[node]), alike))
    method = _NAMES[options.method]
    if options.method != "fastrp":
        method += f" · {describe_walks(edges, options)} · window {options.window}"
    return render(
        "latentspark.embeddings",
        "embeddings.html",
        method=method,
        maps=maps,
        nearest=nearest,
        n_shown=len(vectors),
        metrics=findings.metrics,
        notes=findings.notes,
        edges=edges,
        options=options,
    )
