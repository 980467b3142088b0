"""The strongest correlations, found a strip of the matrix at a time."""

from functools import partial

import numpy as np

from latentspark.engine.passes import Engine
from latentspark.matrices.groups import Study
from latentspark.networks.covariances import Covariance
from latentspark.networks.edges import Found, by_group, save_edges
from latentspark.networks.options import MOST_EDGES
from latentspark.networks.penalties import chance_correlation

Pairs = tuple[np.ndarray, ...]  # rows, columns and values


def marginal_networks(
    engine: Engine,
    study: Study,
    correlations: list[Covariance],
    least: float | None,
    top: int | None,
) -> Found:
    """Keep each group's `top` pairs above `least`. With neither, those beyond chance."""
    variables, n_variables = study.matrix.variables, study.matrix.shape[1]
    most = top or (10 * n_variables if least is None else MOST_EDGES)
    saved, n_edges, n_cut = [], 0, 0
    for name, correlation in zip(study.groups, correlations, strict=True):
        floor = least or 0.0
        if least is None and top is None:
            floor = chance_correlation(correlation.n_samples, n_variables)
        strips = correlation.strips()
        runner = engine if len(strips) > 1 else engine.here()
        n_tasks = len(runner.shares(len(strips)))
        shares = [strips[task::n_tasks] for task in range(n_tasks)]  # later strips are shorter
        files = runner.map(partial(_strongest_of, correlation, floor, most + 1), shares)
        pairs = _best([], 0)
        for file in files:
            pairs = _best([pairs, tuple(engine.work.load(file).values())], most + 1)
        n_cut += len(pairs[0]) > most and top is None and least is not None
        rows, columns, values = _best([pairs], most)
        graph = name if len(study.groups) > 1 else None
        saved.append(save_edges(engine.work, variables, rows, columns, values.clip(-1, 1), graph))
        n_edges += len(rows)
    nodes, panels = by_group(variables, study.groups, [[one] for one in saved])
    notes = [f"Only the {MOST_EDGES:,} strongest pairs of a network are kept."] * bool(n_cut)
    cut_short = {"networks_at_limit": n_cut}
    return Found(saved, {"nodes": nodes}, panels, {"edges": n_edges}, cut_short, notes)


def _strongest_of(correlation: Covariance, floor: float, most: int, strips: list[range]) -> str:
    pairs = _best([], 0)
    for strip in strips:
        pairs = _best([pairs, correlation.above_diagonal(strip, floor)], most)
        if len(pairs[0]) == most:
            floor = max(floor, np.abs(pairs[2]).min() - 1e-11)
    return correlation.work.save(dict(zip(("rows", "columns", "values"), pairs, strict=True)))


def _best(parts: list[Pairs], most: int) -> Pairs:
    """Keep the strongest pairs. Ties go to the earlier pair, whatever rounding there was."""
    empty = np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0)
    rows, columns, values = map(np.concatenate, zip(empty, *parts, strict=True))
    weakness = -np.abs(values).round(12)
    cutoff = np.partition(weakness, most)[most] if len(values) > most else 0
    kept = np.flatnonzero(weakness <= cutoff)
    kept = kept[np.lexsort((columns[kept], rows[kept], weakness[kept]))[:most]]
    return rows[kept].astype(np.int32), columns[kept].astype(np.int32), values[kept]
