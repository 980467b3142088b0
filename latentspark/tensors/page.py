"""The report of the tensor job."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.matrices.tables import profiles
from latentspark.report.charts import GRAY, Chart, class_colors, value_colors
from latentspark.report.networks import draw_signed, place_nodes
from latentspark.report.page import render
from latentspark.tensors.head import outputs_of
from latentspark.tensors.pipeline import Findings
from latentspark.tensors.prediction import contributions_of
from latentspark.tensors.tables import mode_loadings

MOST_FACTORS = 8  # of each mode
N_EXAMPLES = 6
_MOST_EDGES = 50
_GRID = 70


def score_rows(metrics: Mapping[str, Any]) -> list[tuple[str, float]]:
    """Return the scores that a run has, each with what it is."""
    measure = "accuracy" if "accuracy" in metrics or "test_accuracy" in metrics else "r_squared"
    spelled = "Accuracy" if measure == "accuracy" else "R²"
    names = {
        measure: f"{spelled} of {metrics['method']}, over {metrics.get('folds')} folds",
        f"baseline_{measure}": f"A linear model on {metrics.get('baseline')}",
        f"constant_{measure}": "One answer for all",
        f"validation_{measure}": "The final fit, on the graphs that picked it",
        f"test_{measure}": f"{spelled} on the labels kept for testing",
        "explained": "Share of the sum of squares that the factors rebuild",
    }
    return [(name, metrics[key]) for key, name in names.items() if key in metrics]


def render_page(findings: Findings, tables: Mapping[str, pa.Table]) -> str:
    """Return the report."""
    enrichment = tables["enrichment"]
    modes = {
        mode: profiles(
            names, loadings[:, :MOST_FACTORS], enrichment.filter(pc.field("mode") == mode)
        )
        for mode, (names, loadings) in mode_loadings(findings.model).items()
    }
    return render(
        "latentspark.tensors",
        "tensor.html",
        chart=_map(findings) if len(findings.sampled) > 1 else None,
        has_surface=findings.model.scale is not None,
        scores=score_rows(findings.metrics),
        modes=modes,
        examples=_examples(findings, tables["predictions"]),
        metrics=findings.metrics,
        notes=findings.notes,
        source=findings.data.source,
        dropped=findings.data.rows_dropped,
    )


def _map(findings: Findings) -> Chart:
    """Draw a sample of the graphs by their first two coordinates, over what the model predicts."""
    scale, places = findings.model.scale, findings.predicted.coordinates[findings.sampled, :2]
    x, y = places.T if places.shape[1] > 1 else (places[:, 0], np.linspace(0, 1, len(places)))
    titles = "Factor 1", "Factor 2" if places.shape[1] > 1 else "The graphs, in order"
    chart = Chart.around(x, y, *titles, width=620, height=480)
    labels = findings.labels.take(findings.sampled)
    if scale is None:
        chart.dots_by_class(x, y, ["graphs"] * len(x))
        return chart
    if labels.null_count == len(labels):
        labels = scale.decode(findings.predicted.outputs[findings.sampled]).cast(pa.string())

    # Each point of the plane stands for the mean core of the graphs that would lie there.
    cores, mean = findings.cores, places.mean(axis=0)
    slopes = np.linalg.lstsq(places - mean, cores - cores.mean(axis=0))[0]
    steps = [
        np.linspace(*limits, 2 * _GRID + 1)[1::2] for limits in (chart.x_limits, chart.y_limits)
    ]
    grid = np.stack(np.meshgrid(*steps), axis=-1).reshape(_GRID**2, 2)[:, : len(mean)]
    (weights, bias), *rest = findings.model.layers
    in_plane = [(slopes @ weights, bias + cores.mean(axis=0) @ weights), *rest]
    surface = scale.decode(outputs_of(in_plane, grid - mean))
    if scale.classes:
        colors = class_colors(names := labels.to_pylist())
        chart.surface(
            np.array([colors.get(name, GRAY) for name in surface.to_pylist()]).reshape(_GRID, -1)
        )
        chart.dots_by_class(x, y, names)
    else:
        values = scale.encode(labels) * scale.deviation + scale.mean
        limits = np.nanmin(values), np.nanmax(values)
        chart.surface(value_colors(surface.to_numpy(), limits).reshape(_GRID, -1))
        chart.dots_by_value(x, y, values)
    return chart


def _examples(findings: Findings, predictions: pa.Table) -> list[dict[str, Any]]:
    """Draw the surest graphs of each class, or those with the most extreme numbers."""
    if (scale := findings.model.scale) is None:
        return []
    outputs = findings.predicted.outputs
    sides = outputs.argmax(axis=1) if scale.classes else outputs[:, 0] > 0
    order = np.lexsort(
        (
            -np.abs(outputs - outputs.mean(axis=1, keepdims=True) * bool(scale.classes)).max(
                axis=1
            ),
            sides,
        )
    )
    turns = np.arange(len(order)) - np.searchsorted(sides[order], sides[order])
    chosen = np.sort(np.argsort(turns, kind="stable")[:N_EXAMPLES])
    rows = predictions.take(order[chosen]).to_pylist()
    edges = contributions_of(findings.predicted.files, [row["graph"] for row in rows])
    edges = edges.filter(pc.field("src") != pc.field("dst"))
    edges = edges.group_by(["graph", "src", "dst"], use_threads=False).aggregate(
        [("contribution", "sum")]
    )
    examples = []
    for row in rows:
        own = edges.filter(pc.field("graph") == row["graph"]).to_pylist()
        own = sorted(own, key=lambda edge: -abs(edge["contribution_sum"]))[:_MOST_EDGES]
        if own and (largest := abs(own[0]["contribution_sum"])):
            shares = {
                (edge["src"], edge["dst"]): edge["contribution_sum"] / largest for edge in own
            }
            places = place_nodes(list(shares), 320, 280)
            examples.append(
                row | {"drawing": draw_signed(places, shares, directed=findings.model.directed)}
            )
    return examples
