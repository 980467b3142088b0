"""The scan's report."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, time, tzinfo
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from latentspark.motifs.model import pattern_matrices
from latentspark.report.figures import draw_flows, time_color
from latentspark.report.formats import money
from latentspark.report.networks import draw_motif
from latentspark.report.page import render
from latentspark.scan.findings import Findings
from latentspark.scan.groups import LARGEST_GROUP
from latentspark.scan.growth import GROWTH_LIMIT
from latentspark.scan.mass_fans import MOST_LINKS
from latentspark.scan.unusual import K
from latentspark.units import time_zone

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

Row = dict[str, Any]


def render_page(
    findings: Findings,
    cases: pa.Table,
    evidence: pa.Table,
    *,
    source: str,
    window: str,
    zone: str,
    dropped: Mapping[str, int],
    notes: list[str],
) -> str:
    """Return the report. `evidence` holds the rows to show, numbered by `n` in time order."""
    local = time_zone(zone) or UTC
    shown, patterns = cases.slice(0, MOST_CASES), pattern_matrices(findings.motifs)
    members, pairs, rows = (
        _by_case(table, shown) for table in (findings.members, findings.pairs, evidence)
    )

    def day(moment: datetime) -> str:
        return f"{moment.astimezone(local):%Y-%m-%d}"

    return render(
        "latentspark.scan",
        "scan.html",
        cases=[
            case
            | _figures(case, members[key], pairs[key], rows[key], local)
            | {"began": day(case["first_time"])}
            for case in shown.to_pylist()
            for key in [case["case_id"]]
        ],
        motifs=[
            motif | {"drawing": draw_motif(pattern, directed=True)}
            for motif, pattern in zip(findings.motifs.to_pylist(), patterns, strict=True)
        ],
        mass_fans=findings.mass_fans.slice(0, MOST_MASS_FANS).to_pylist(),
        metrics=findings.metrics,
        cut_short=findings.cut_short,
        period=" to ".join(
            day(datetime.fromisoformat(findings.metrics[end]))
            for end in ("first_time", "last_time")
        ),
        source=source,
        window=window,
        zone=local,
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


def _by_case(table: pa.Table, cases: pa.Table) -> defaultdict[str, list[Row]]:
    rows = defaultdict(list)
    for row in table.filter(
        pc.is_in(table["case_id"], cases["case_id"].combine_chunks())
    ).to_pylist():
        rows[row["case_id"]].append(row)
    return rows


def _figures(case: Row, members: list[Row], pairs: list[Row], rows: list[Row], zone: tzinfo) -> Row:
    """Work out one case's subgraph, timeline and table."""
    first, span = case["first_time"], case["last_time"] - case["first_time"]
    has_clock = any(row["time"].astimezone(zone).time() != time() for row in rows)

    def when(moment: datetime) -> str:
        return moment.astimezone(zone).strftime("%Y-%m-%d %H:%M" if has_clock else "%Y-%m-%d")

    # Heights can be compared only in one currency, which is when the case has a total.
    sizes = [abs(row["amount"] or 0) if case["amount"] is not None else 0 for row in rows]
    flows: dict[tuple[str, str], tuple[float, str, str]] = {}
    for row, size in zip(rows, sizes, strict=True):
        share = (row["time"] - first) / span if span else 0.5
        row["when"], row["color"] = when(row["time"]), time_color(share)
        row["x"] = round(6 + 568 * share, 1)
        row["y"] = round(54 - 48 * (size / max(sizes) if max(sizes) else 0.5), 1)
        amount = money(row["amount"], row["currency"])
        row["title"] = f"{row['when']}: {row['src']} → {row['dst']} {amount}"
        flows.setdefault((row["src"], row["dst"]), (share, str(row["n"]), row["title"]))
    roles = {member["account"]: member["role"] for member in members}
    counts = Counter(roles.values())
    return {
        "drawing": draw_flows(flows, roles),
        "rows": rows,
        "roles": {role: counts[role] for role in ROLE_COLORS if counts[role]},
        "n_pairs": len(pairs),
        "is_mixed": len({row["currency"] for row in rows}) > 1,
        "first": when(first),
        "last": when(case["last_time"]),
    }
