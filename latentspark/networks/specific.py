"""A network for each sample, from regressions that tasks fit to shares of the targets."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.stats import rankdata

from latentspark.engine.matrix import RowBlock, dense
from latentspark.engine.partitioned import by_block
from latentspark.engine.passes import Engine, split
from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError
from latentspark.matrices.groups import Study
from latentspark.networks.edges import Found, Saved, edge_table, save_edges
from latentspark.networks.profiler import N_POINTS, default_bandwidth, kernel_weights, profile

MOST_SAMPLES = 20_000  # that are regressed on
MOST_GRAPHS = 2000
MOST_REGULATORS = 3000
N_REGULATORS = 500
_TARGET_VALUES = 400_000  # coefficients at one point, in one piece of work
_N_SWITCHES = 60  # in the report


@dataclass(frozen=True)
class _Design:
    """What every task needs. `positions` and `ids` belong to the samples that get a graph."""

    work: Workspace
    blocks: list[RowBlock]
    variables: list[str]
    scales: np.ndarray
    regulators: np.ndarray
    is_used: np.ndarray
    used_positions: np.ndarray
    positions: np.ndarray
    ids: pa.Array
    bandwidth: float
    penalty: float | None

    def columns(self, wanted: np.ndarray) -> np.ndarray:
        pieces = by_block(self.blocks, self.is_used)
        parts = [dense(block.open(self.work)[:, wanted][rows]) for block, rows in pieces]
        return np.concatenate(parts) * self.scales[wanted]


def set_scores(engine: Engine, study: Study, members: np.ndarray) -> np.ndarray:
    """Return each sample's mean z-score over the variables in a (n_variables,) mask."""
    weights = members * study.scales(True) / members.sum()
    return study.matrix.times(engine, weights) - study.grand_means @ weights


def specific_networks(
    engine: Engine,
    study: Study,
    modulator: np.ndarray,
    regulators: np.ndarray | None,
    *,
    unit: bool,
    bandwidth: float | None,
    penalty: float | None,
) -> Found:
    """Fit networks along a (n_samples,) modulator, known for every sample of the one group."""
    matrix, notes = study.matrix, []
    variables, is_known = matrix.variables, study.group == 0
    if np.ptp(modulator[is_known]) == 0:
        raise InputError("--modulator is the same in every sample. Name one that varies.")
    if regulators is None:
        regulators = np.sort(np.argsort(-study.pooled_variances, kind="stable")[:N_REGULATORS])
        if len(variables) > N_REGULATORS:
            notes.append(f"With no --regulators, the {N_REGULATORS} that vary most were taken.")
    if len(regulators) > MOST_REGULATORS:
        raise InputError(
            f"There are {len(regulators):,} regulators, and the limit is {MOST_REGULATORS:,}."
        )
    positions = np.full(len(modulator), np.nan)
    positions[is_known] = (rankdata(modulator[is_known]) - 0.5) / is_known.sum()
    ordered = np.lexsort((matrix.ranks, positions))[: is_known.sum()]
    shown = ordered[
        np.linspace(0, len(ordered) - 1, min(len(ordered), MOST_GRAPHS)).round().astype(int)
    ]
    if len(shown) < len(ordered):
        notes.append(
            f"Only {MOST_GRAPHS:,} samples, evenly spread along the modulator, got a graph."
        )
    is_used = study.subsample(MOST_SAMPLES)
    design = _Design(
        matrix.work,
        matrix.blocks,
        variables,
        study.scales(unit),
        regulators,
        is_used,
        positions[is_used],
        positions[shown],
        matrix.samples.take(shown).cast(pa.string()),
        bandwidth or default_bandwidth(int(is_used.sum())),
        penalty,
    )
    n_pieces = -(-len(variables) * max(len(regulators), int(is_used.sum()) // 20) // _TARGET_VALUES)
    runner = engine if n_pieces > 1 or engine.partitions else engine.here()
    pieces = split(
        len(variables), min(len(variables), max(n_pieces, runner.partitions or runner.cores))
    )
    saved, profiles = zip(*runner.map_in_shares(partial(_fit, design), pieces), strict=True)
    switches = pa.concat_tables(profiles).sort_by([("change", "descending"), ("dst", "ascending")])
    weights = [kernel_weights(design.used_positions, at, design.bandwidth) for at in (0, 0.5, 1)]
    return Found(
        edges=list(saved),
        tables={
            "graphs": pa.table({"graph": design.ids, "label": modulator[shown]}),
            "switches": switches,
        },
        panels=_panels(switches.slice(0, _N_SWITCHES)),
        metrics={
            "edges": int(sum(part.degrees.sum() for part in saved)) // 2,
            "graphs": len(shown),
            "regulators": len(regulators),
            "bandwidth": design.bandwidth,
            "effective_samples": round(min(1 / float(one @ one) for one in weights), 1),
        },
        cut_short={"samples_without_a_graph": len(ordered) - len(shown)},
        notes=[
            *notes,
            "These networks are a function of the modulator, so they predict it by construction.",
        ],
    )


def _fit(design: _Design, share: range) -> tuple[Saved, pa.Table]:
    """Save the edges into some targets; return also how each pair changes."""
    targets, regulators = np.array(share), design.regulators
    places = np.minimum(np.searchsorted(regulators, targets), len(regulators) - 1)
    coefficients = profile(
        design.columns(regulators),
        design.columns(targets),
        np.where(regulators[places] == targets, places, -1),
        design.used_positions,
        design.bandwidth,
        design.penalty,
    )
    rows, columns = np.nonzero(coefficients.any(axis=0))
    src, dst, curves = (
        regulators[columns],
        targets[rows],
        coefficients[:, rows, columns].astype(float),
    )
    steps = design.positions * (N_POINTS - 1)
    below = np.minimum(steps.astype(int), N_POINTS - 2)
    blend = (steps - below)[:, None]
    graphs, pairs, values = [], [], []
    for point in np.unique(below):
        live, near = (
            np.flatnonzero(curves[point : point + 2].any(axis=0)),
            np.flatnonzero(below == point),
        )
        between = (1 - blend[near]) * curves[point, live] + blend[near] * curves[point + 1, live]
        graph, pair = np.nonzero(between)
        graphs.append(near[graph])
        pairs.append(live[pair])
        values.append(between[graph, pair])
    pair, ids = np.concatenate(pairs), design.ids.take(np.concatenate(graphs))
    saved = save_edges(
        design.work, design.variables, src[pair], dst[pair], np.concatenate(values), ids
    )
    names = pa.array(design.variables, pa.string())
    low, middle, high = (third.mean(axis=0) for third in np.array_split(curves, 3))
    thirds = {"low": low, "middle": middle, "high": high}
    change = np.ptp([low, middle, high], axis=0)
    return saved, pa.table(
        {"src": names.take(src), "dst": names.take(dst), **thirds, "change": change}
    )


def _panels(switches: pa.Table) -> dict[str, pa.Table]:
    names = switches["src"].to_pylist() + switches["dst"].to_pylist()
    panels = {}
    for third in ("low", "middle", "high"):
        values = switches[third].to_numpy()
        rows = np.flatnonzero(values)
        panels[f"Modulator {third}"] = edge_table(names, rows, rows + len(values), values[rows])
    return panels
