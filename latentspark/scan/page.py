"""The scan's report."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime, time, tzinfo
from typing import Any

import numpy as np
import pyarrow as pa

from latentspark.motifs.model import pattern_matrices
from latentspark.report.charts import PALETTE
from latentspark.report.figures import draw_flows, time_color
from latentspark.report.formats import money
from latentspark.report.networks import draw_motif
from latentspark.report.page import render
from latentspark.scan.drift import Drift
from latentspark.scan.findings import Findings
from latentspark.scan.groups import LARGEST_GROUP
from latentspark.scan.growth import GROWTH_LIMIT
from latentspark.scan.history import Row, is_news
from latentspark.scan.mass_fans import MOST_LINKS
from latentspark.scan.period import day_of, from_micros
from latentspark.scan.unusual import K

MOST_CASES = 50
MOST_TRANSFERS = 200  # of one case
MOST_MASS_FANS = 200
ROLE_COLORS = {
    "source": "#7fc8ce",
    "hub": "#27345c",
    "intermediary": "#ffffff",
    "sink": "#f3ae7d",
    "member": "#f1d48e",
}


def render_page(
    findings: Findings,
    cases: list[Row],
    evidence: pa.Table,
    *,
    metrics: dict[str, Any],
    last_night: int | None,
    drift: Drift | None,
    source: str,
    window: str,
    zone: tzinfo,
    dropped: Mapping[str, int],
    notes: list[str],
) -> str:
    """Return the report. `evidence` holds the rows to show, numbered by `n` in time order."""
    patterns, rows = pattern_matrices(findings.motifs), defaultdict(list)
    for row in evidence.to_pylist():
        rows[row["case_id"]].append(row)

    def day(moment: datetime) -> str:
        return f"{moment.astimezone(zone):%Y-%m-%d}"

    drawn = [case | _figures(case, rows[case["case_id"]], zone) for case in cases]
    news = [case for case in drawn if is_news(case) and last_night is not None]
    return render(
        "latentspark.scan",
        "scan.html",
        news=news,
        cases=drawn[len(news) :],
        last_night=None if last_night is None else day_of(last_night, zone),
        drift=drift and _drift(drift, zone),
        motifs=[
            motif | {"drawing": draw_motif(pattern, directed=True)}
            for motif, pattern in zip(findings.motifs.to_pylist(), patterns, strict=True)
        ],
        mass_fans=findings.mass_fans.slice(0, MOST_MASS_FANS).to_pylist(),
        metrics=metrics,
        cut_short=findings.cut_short,
        period=" to ".join(
            day(datetime.fromisoformat(findings.metrics[end]))
            for end in ("first_time", "last_time")
        ),
        source=source,
        window=window,
        zone=zone,
        dropped=dropped,
        notes=notes,
        day=day,
        ramp=[time_color(share) for share in (0, 0.5, 1)],
        role_colors=ROLE_COLORS,
        k=K,
        most_links=MOST_LINKS,
        growth_limit=GROWTH_LIMIT,
        largest_group=LARGEST_GROUP,
    )


def _drift(drift: Drift, zone: tzinfo) -> Row:
    """Work out a stacked bar of the motifs' shares for each night, and the largest changes."""
    width = 580 / max(len(drift.nights), 8)
    days = [day_of(night, zone) for night in drift.nights]
    tops = 120 * np.cumsum(drift.mixes, axis=1)
    bars = [
        {
            "x": round(night * width, 1),
            "y": round(120 - tops[night, motif], 1),
            "height": round(120 * share, 1),
            "color": PALETTE[motif % len(PALETTE)],
            "title": f"{days[night]}: motif {motif + 1}, {share:.1%}",
        }
        for (night, motif), share in np.ndenumerate(drift.mixes)
    ]
    movers = np.argsort(-np.abs(drift.mixes[-1] - drift.mixes[0]), kind="stable")[:4]
    return {
        "bars": bars,
        "width": round(width - 2, 1),
        "days": days,
        "moved": [drift.moved(-2), drift.moved(0)],
        "movers": [
            (motif + 1, PALETTE[motif % len(PALETTE)], *drift.mixes[[0, -2, -1], motif])
            for motif in movers
        ],
    }


def _figures(case: Row, rows: list[Row], zone: tzinfo) -> Row:
    """Work out one case's subgraph, timeline and table."""
    first, last = from_micros(case["first_time"]), from_micros(case["last_time"])
    span, is_mixed = last - first, len({row["currency"] for row in rows}) > 1
    has_clock = any(row["time"].astimezone(zone).time() != time() for row in rows)

    def when(moment: datetime) -> str:
        return moment.astimezone(zone).strftime("%Y-%m-%d %H:%M" if has_clock else "%Y-%m-%d")

    # Heights can be compared only in one currency.
    sizes = [0 if is_mixed else abs(row["amount"] or 0) for row in rows]
    flows: dict[tuple[str, str], tuple[float, str, str]] = {}
    for row, size in zip(rows, sizes, strict=True):
        share = (row["time"] - first) / span if span else 0.5
        row["when"], row["color"] = when(row["time"]), time_color(share)
        row["x"] = round(6 + 568 * share, 1)
        row["y"] = round(54 - 48 * (size / max(sizes) if max(sizes) else 0.5), 1)
        amount = money(row["amount"], row["currency"])
        row["title"] = f"{row['when']}: {row['src']} → {row['dst']} {amount}"
        flows.setdefault((row["src"], row["dst"]), (share, str(row["n"]), row["title"]))
    roles = {member["account"]: member["role"] for member in case["members"]}
    counts = Counter(roles.values())
    return {
        "drawing": draw_flows(flows, roles),
        "rows": rows,
        "roles": {role: counts[role] for role in ROLE_COLORS if counts[role]},
        "n_pairs": len(case["pairs"]),
        "is_mixed": is_mixed,
        "began": day_of(case["first_time"], zone),
        "first": when(first),
        "last": when(last),
    }
