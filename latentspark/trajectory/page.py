"""The report of the trajectory job."""

from collections import Counter

import numpy as np
import pyarrow as pa

from latentspark.report.charts import GRAY, INK, PALETTE, Chart, class_colors
from latentspark.report.page import render
from latentspark.trajectory.options import TrajectoryOptions
from latentspark.trajectory.pipeline import MOST_DRAWN_GENES, Findings, by_test

MOST_ROWS = 25
_DOTS_PER_GENE = 600
_SMOOTHING = 0.06  # of the range of pseudotime
_FEWEST_FOR_CURVE = 5


def render_page(findings: Findings, options: TrajectoryOptions, *, source: str) -> str:
    """Return the report."""
    tables = findings.tables
    branches = tables["branches"].to_pylist()
    for name in findings.labels:
        for branch in branches:
            branch["commonest"] = _commonest(findings, name, branch["branch"])
    tests = []
    for test, genes in by_test(tables["genes"]):
        rows = genes.slice(0, MOST_ROWS).to_pylist()
        ends = [branch["branch"] for branch in branches if branch["is_tip"]]
        if test == "branch" and options.compare:
            ends = list(map(int, options.compare.split(",")))
        lineages = [branches[end - 1]["lineage"] for end in ends]
        drawn = [gene for gene in rows[:MOST_DRAWN_GENES] if gene["q_value"] < 0.05]
        charts = [(gene, _gene_chart(findings, gene["gene"], lineages)) for gene in drawn]
        tests.append({"name": test, "rows": rows, "charts": charts})
    return render(
        "latentspark.trajectory",
        "trajectory.html",
        maps=_maps(findings),
        n_drawn=len(findings.drawn),
        label=next(iter(findings.labels), None),
        branches=branches,
        colors=_branch_colors(findings),
        gray=GRAY,
        tests=tests,
        metrics=findings.metrics,
        notes=findings.notes,
        dropped=findings.rows_dropped,
        options=options,
        source=source,
    )


def _columns(table: pa.Table, *names: str) -> list[np.ndarray]:
    return [table[name].to_numpy() for name in names]


def _branch_colors(findings: Findings) -> dict[str, str]:
    return class_colors(list(map(str, findings.drawn["branch"].to_pylist())))


def _maps(findings: Findings) -> list[tuple[str, Chart]]:
    """Return the tree over the cells: by pseudotime, by branch, and by the user's label."""
    x, y, times, branches = _columns(findings.drawn, "x", "y", "pseudotime", "branch")
    *place, node_branches, is_root = _columns(
        findings.tables["tree_nodes"], "x", "y", "branch", "is_root"
    )
    nodes = np.column_stack(place)
    sources, targets = _columns(findings.tables["tree_edges"], "src", "dst")
    titles = ["pseudotime", "branch", *findings.labels]
    charts = [Chart.around(np.r_[x, nodes[:, 0]], np.r_[y, nodes[:, 1]]) for _ in titles]
    charts[0].dots_by_value(x, y, times)
    charts[1].dots_by_class(x, y, list(map(str, branches)))
    for labels in findings.labels.values():
        charts[2].dots_by_class(x, y, labels)
    root = nodes[is_root][0]
    for chart in charts:
        chart.segments(nodes[sources - 1], nodes[targets - 1])
        chart.dots(root[:1], root[1:], INK, 11)
    charts[0].label(root[0], root[1], "root" if findings.metrics["direction_known"] else "start")
    for branch in np.unique(node_branches):
        own = nodes[node_branches == branch]
        across, up = own[np.linalg.norm(own - own.mean(axis=0), axis=1).argmin()]
        charts[1].label(across, up, str(branch))
    return list(zip(titles, charts, strict=True))


def _commonest(findings: Findings, name: str, branch: int) -> list[tuple[str, float]]:
    """Return the commonest labels among a branch's drawn cells, with their shares."""
    pairs = zip(findings.labels[name], findings.drawn["branch"].to_pylist(), strict=True)
    counts = Counter(label or "none" for label, own in pairs if own == branch)
    return [(label, count / counts.total()) for label, count in counts.most_common(3)]


def _gene_chart(findings: Findings, gene: str, lineages: list[list[int]]) -> Chart:
    """Return a gene's values against pseudotime, with their running mean along each lineage."""
    times, branches = _columns(findings.drawn, "pseudotime", "branch")
    values = findings.expression[gene]
    colors = _branch_colors(findings)
    chart = Chart.around(times, values, "pseudotime", "logged", width=300, height=200)
    some = np.flatnonzero(np.isin(branches, np.concatenate(lineages)))[:_DOTS_PER_GENE]
    chart.dots(times[some], values[some], GRAY, 2.6)
    for lineage in lineages[: len(PALETTE)]:
        is_on = np.isin(branches, lineage)
        if is_on.sum() >= _FEWEST_FOR_CURVE and np.ptp(times[is_on]):
            first, last = np.quantile(times[is_on], [0.01, 0.99])
            grid = np.linspace(first, last, 40)
            gaps = (grid[:, None] - times[is_on]) / (_SMOOTHING * np.ptp(times))
            weights = np.exp(-gaps * gaps / 2)
            means = weights @ values[is_on] / weights.sum(axis=1)
            chart.line(grid, means, colors.get(str(lineage[-1]), INK), f"to {lineage[-1]}")
    return chart
