"""The report of the network job."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from latentspark.matrices.groups import Study
from latentspark.networks.edges import Found, strongest
from latentspark.networks.options import NetworkOptions
from latentspark.report.charts import POSITIVE, Chart
from latentspark.report.figures import Pair
from latentspark.report.networks import draw_signed, place_nodes
from latentspark.report.page import render

MOST_ROWS = 20
MOST_PANELS = 12


def render_page(
    study: Study,
    found: Found,
    metrics: Mapping[str, Any],
    notes: list[str],
    options: NetworkOptions,
) -> str:
    """Return the report."""
    panels = {title: _signed(edges) for title, edges in list(found.panels.items())[:MOST_PANELS]}
    is_profile = options.method == "profiler"
    most, width, height = (60, 1000, 440) if len(panels) == 1 else (28, 320, 300)
    places = place_nodes(_core(panels, most), width, height)
    rows = found.tables["switches"] if is_profile else strongest(list(found.panels.values()))
    nodes = found.tables.get("nodes")
    hubs = nodes and nodes.group_by("id", use_threads=False).aggregate([("degree", "mean")])
    hubs = hubs and hubs.sort_by([("degree_mean", "descending")]).slice(0, MOST_ROWS)
    return render(
        "latentspark.networks",
        "network.html",
        drawings={
            title: draw_signed(places, edges, directed=is_profile)
            for title, edges in panels.items()
            if places
        },
        n_panels=len(found.panels),
        rows=rows.slice(0, MOST_ROWS).to_pylist(),
        hubs=[(row["id"], row["degree_mean"]) for row in hubs.to_pylist()] if hubs else [],
        path=_path_chart(found.tables["path"]) if len(found.tables.get("path", ())) > 1 else None,
        metrics=metrics,
        notes=notes,
        options=options,
        source=study.matrix.source,
        dropped=study.matrix.rows_dropped,
    )


def _signed(edges: pa.Table) -> dict[Pair, float]:
    return {(row["src"], row["dst"]): row["weight"] * row["sign"] for row in edges.to_pylist()}


def _core(panels: Mapping[str, Mapping[Pair, float]], most: int) -> list[Pair]:
    """Choose the edges to lay out: the strongest, in the largest clusters that they form."""
    weighted = sorted((-abs(w), pair) for edges in panels.values() for pair, w in edges.items())
    pairs = list(dict.fromkeys(pair for _, pair in weighted))
    names, ends = np.unique(np.array(pairs, object).reshape(-1, 2), return_inverse=True)
    if len(names) <= most:
        return pairs
    chosen = np.empty(0, int)
    for count in np.unique(np.geomspace(1, len(pairs), 40).round().astype(int)):
        graph = sparse.coo_array((np.ones(count), tuple(ends[:count].T)), (len(names),) * 2)
        labels = connected_components(graph, directed=False)[1]
        sizes = np.bincount(labels)
        order = np.argsort(-sizes, kind="stable")[:8]
        kept = order[np.cumsum(sizes[order]) <= most]
        if not len(kept):
            break
        rows = np.flatnonzero(np.isin(labels[ends[:count, 0]], kept))
        chosen = max(rows, chosen, key=lambda some: len(np.unique(ends[some])))
    return [pairs[row] for row in chosen]


def _path_chart(path: pa.Table) -> Chart:
    penalties, criteria = path["penalty"].to_numpy(), path["bic"].to_numpy()
    above, best = (criteria - criteria.min()) / 1000, [criteria.argmin()]
    chart = Chart.around(penalties, above, "Penalty", "Thousands above the best", height=240)
    chart.line(penalties, above)
    chart.dots(penalties[best], above[best], POSITIVE, 9)
    return chart
