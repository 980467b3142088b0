"""The report of the factors job."""

import re
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from latentspark.factors.evidence import CHANGE_Q
from latentspark.factors.options import FactorOptions
from latentspark.factors.pipeline import STABLE, Findings
from latentspark.matrices.tables import Profile
from latentspark.report.networks import draw_signed, place_in_circle
from latentspark.report.page import render

MOST_PANELS = 24
MOST_DRAWN = 30  # factors
MOST_CHANGES = 25


def render_page(
    findings: Findings,
    tables: Mapping[str, pa.Table],
    cards: list[Profile],
    notes: list[str],
    options: FactorOptions,
) -> str:
    """Return the report."""
    factors = tables["factors"].to_pylist()
    labels = {row["factor"]: _label(row["factor"], row["name"]) for row in factors}
    places = place_in_circle(list(labels.values())[:MOST_DRAWN])
    changes = tables["changes"].filter(pc.less(tables["changes"]["q_value"], CHANGE_Q))

    def pairs(rows: pa.Table) -> list[tuple[str, str]]:
        ends = zip(rows["factor_a"].to_pylist(), rows["factor_b"].to_pylist(), strict=True)
        return [(labels[a], labels[b]) for a, b in ends]

    panels = []
    groups = tables["groups"].slice(0, MOST_PANELS).to_pylist()
    for before, row in zip([None, *groups], groups, strict=False):
        edges = tables["edges"].filter(pc.field("group") == row["group"])
        weights = dict(zip(pairs(edges), edges["partial_correlation"].to_pylist(), strict=True))
        since = (pc.field("group_b") == row["group"]) & (pc.field("factor_b") <= MOST_DRAWN)
        marked = before and pairs(changes.filter(since & (pc.field("group_a") == before["group"])))
        panels.append(row | {"drawing": draw_signed(places, weights, marked or ())})
    return render(
        "latentspark.factors",
        "factors.html",
        factors=list(zip(factors, cards, strict=True)),
        names=[row["name"] for row in factors],
        panels=panels,
        n_drawn=len(places),
        changes=changes.slice(0, MOST_CHANGES).to_pylist(),
        change_q=CHANGE_Q,
        stable=STABLE,
        metrics=findings.metrics,
        notes=notes,
        options=options,
        source=findings.study.matrix.source,
        dropped=findings.study.matrix.rows_dropped,
    )


def _label(number: int, name: str | None) -> str:
    """Label a node with its number and the start of its name, without the collection's prefix."""
    plain = re.sub(r"^(HALLMARK|KEGG|REACTOME|GOBP|WP)_", "", name or "").replace("_", " ")
    label = f"{number} {plain.capitalize() if plain.isupper() else plain}".strip()
    return label if len(label) <= 13 else f"{label[:12]}…"
