"""The report of the classify job."""

import numpy as np

from latentspark.classify.options import ClassifyOptions
from latentspark.classify.pipeline import Findings
from latentspark.engine.graphs import Edges
from latentspark.report.page import render

MOST_CLASSES = 40
MOST_CONFUSED = 12


def render_page(findings: Findings, edges: Edges, options: ClassifyOptions) -> str:
    classes, confusion = findings.model.classes, []
    if findings.judged_on:
        shown = np.sort(np.argsort(-findings.confusion[:-1].sum(axis=1))[:MOST_CONFUSED])
        for row in shown:
            counts = findings.confusion[row]
            cells = [(int(count), count / max(counts.sum(), 1)) for count in counts[shown]]
            confusion.append((classes[row], cells))
    return render(
        "latentspark.classify",
        "classify.html",
        split=findings.judged_on,
        classes=findings.tables["classes"].slice(0, MOST_CLASSES).to_pylist(),
        confusion=confusion,
        has_features=findings.model.has_features,
        metrics=findings.metrics,
        notes=findings.notes,
        edges=edges,
        options=options,
    )
