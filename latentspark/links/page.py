"""The report of the links job."""

from latentspark.engine.graphs import Edges
from latentspark.links.options import LinkOptions
from latentspark.links.pipeline import Findings
from latentspark.report.page import render


def render_page(findings: Findings, edges: Edges, options: LinkOptions) -> str:
    verdicts = findings.metrics["held_out"].items()
    links, shown = [], set()
    for link in findings.best.to_pylist():
        if options.directed or options.bipartite or (link["dst"], link["src"]) not in shown:
            links.append(link)
            shown.add((link["src"], link["dst"]))
    return render(
        "latentspark.links",
        "links.html",
        aucs=[(method, scores["auc"]) for method, scores in verdicts],
        recalls=[(method, scores["recall_at_10"]) for method, scores in verdicts],
        links=links,
        metrics=findings.metrics,
        notes=findings.notes,
        edges=edges,
        options=options,
    )
