"""The graphical lasso of a whole matrix: screened into components, which tasks solve apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from latentspark.engine.passes import Engine
from latentspark.errors import InputError
from latentspark.matrices.groups import Study
from latentspark.networks.covariances import Covariance
from latentspark.networks.edges import Found, Saved, by_group, save_edges
from latentspark.networks.glasso import components, graphical_lasso
from latentspark.networks.penalties import (
    chance_correlation,
    follow_path,
    neighborhood_bic,
    penalty_grid,
)

MOST_CONNECTED = 5000  # variables in one component, which then needs about 3 GB
_MOST_HERE = 3000**3  # the sum of the components' cubed sizes

Share = list[tuple[int, np.ndarray]]  # groups, each with (n, size) components of one size


@dataclass(frozen=True)
class _Solved:
    """One batch of a group's components. `diagonal` follows their variables, row by row."""

    group: int
    variables: np.ndarray
    diagonal: np.ndarray
    edges: Saved
    n_edges: int
    criterion: float
    objective: float
    gap: float
    n_unconverged: int


def conditional_networks(
    engine: Engine, study: Study, covariances: list[Covariance], penalty: float | None
) -> Found:
    """Solve each group at one penalty: the one given, or else the best of a path."""
    variables, n_variables = study.matrix.variables, study.matrix.shape[1]
    chance = max(
        chance_correlation(one.n_samples, n_variables) * np.median(one.variances[one.variances > 0])
        for one in covariances
        if one.n_samples >= np.median(study.counts)
    )
    forests = _forests(engine, covariances, chance if penalty is None else penalty)
    largest = max(forest.data.max(initial=0) for forest in forests)
    grid = penalty_grid(largest * (1 + 1e-9), chance) if penalty is None else [penalty]
    penalties = [one for one in grid if _largest_component(forests, one) <= MOST_CONNECTED]
    if not penalties:
        raise _too_connected(forests, grid[0])

    def fit(one: float) -> list[_Solved]:
        batches = [
            (group, some)
            for group, forest in enumerate(forests)
            for members in components(forest > one)
            if len(some := members[covariances[group].variances[members[:, 0]] > 0])
        ]
        work = sum(len(some) * some.shape[1] ** 3 for _, some in batches)
        solving = engine.for_solving(is_small=work <= _MOST_HERE)
        names = study.groups if len(study.groups) > 1 else [None]
        solve = partial(_solve, covariances, variables, names, one)
        shares = _balanced(batches, solving.partitions or solving.cores)
        return [part for some in solving.solve(solve, shares) for part in some]

    def criterion(parts: list[_Solved]) -> float:
        return sum(part.criterion for part in parts)

    fits, best = follow_path(penalties, fit, criterion)
    parts = fits[best]
    saved = [[part.edges for part in parts if part.group == g] for g in range(len(covariances))]
    nodes, panels = by_group(variables, study.groups, saved)
    diagonals = np.full(study.variances.shape, np.nan)
    for part in parts:
        diagonals[part.group, part.variables] = part.diagonal
    path: dict[str, Any] = {
        "penalty": np.array(penalties[: len(fits)], np.float64),
        "edges": [sum(part.n_edges for part in some) for some in fits],
        "objective": [sum(part.objective for part in some) for some in fits],
        "bic": [float(criterion(some)) for some in fits],
    }
    n_unconverged = sum(part.n_unconverged for part in parts)
    notes = ["Some components are short of optimal: see the duality gap."] * bool(n_unconverged)
    is_cut = best == len(penalties) - 1 < len(grid) - 1
    notes += [f"A smaller penalty would connect over {MOST_CONNECTED:,} variables."] * is_cut
    nodes = nodes.append_column("precision", pa.array(diagonals.ravel(), from_pandas=True))
    return Found(
        edges=[part.edges for part in parts],
        tables={"nodes": nodes, "path": pa.table(path)},
        panels=panels,
        metrics={
            "edges": path["edges"][best],
            "penalty": float(penalties[best]),
            "objective": path["objective"][best],
            "duality_gap": sum(part.gap for part in parts),
            "largest_component": _largest_component(forests, penalties[best]),
        },
        cut_short={"components_not_converged": n_unconverged, "path_at_limit": int(is_cut)},
        notes=notes,
    )


def _forests(engine: Engine, covariances: list[Covariance], least: float) -> list[sparse.csr_array]:
    """Return each group's maximum spanning forest of the magnitudes above `least`.

    Cut at any penalty from there up, it has the components of the solution.
    """
    tasks = [(group, strip) for group, one in enumerate(covariances) for strip in one.strips()]
    runner = engine if len(tasks) > len(covariances) else engine.here()
    pieces = runner.map_in_shares(partial(_strip_forest, covariances, least), tasks)
    count = len(tasks) // len(covariances)
    return [
        _forest(sum(pieces[at + 1 : at + count], pieces[at])) for at in range(0, len(tasks), count)
    ]


def _forest(magnitudes: sparse.csr_array) -> sparse.csr_array:
    forest = sparse.triu((tree := minimum_spanning_tree(-magnitudes)) + tree.T)
    return -sparse.csr_array(forest)


def _strip_forest(
    covariances: list[Covariance], least: float, task: tuple[int, range]
) -> sparse.csr_array:
    covariance = covariances[task[0]]
    rows, columns, values = covariance.above_diagonal(task[1], least)
    ends = rows.astype(np.int32), columns.astype(np.int32)
    return _forest(sparse.csr_array((np.abs(values), ends), (len(covariance.means),) * 2))


def _largest_component(forests: list[sparse.csr_array], penalty: float) -> int:
    return max(components(forest > penalty)[-1].shape[1] for forest in forests)


def _too_connected(forests: list[sparse.csr_array], penalty: float) -> InputError:
    tried = np.geomspace(max(penalty, 1e-300), max(one.data.max(initial=0) for one in forests), 200)
    enough = next(one for one in tried if _largest_component(forests, one) <= MOST_CONNECTED)
    return InputError(
        f"--penalty {penalty:g} connects {_largest_component(forests, penalty):,} variables, and "
        f"the limit is {MOST_CONNECTED:,}. Give {enough * 1.005:.3g} or more, or fewer variables."
    )


def _balanced(batches: Share, n_tasks: int) -> list[Share]:
    """Deal the batches out, the dearest first, each to the task that has least."""
    pieces = [
        (group, piece)
        for group, some in batches
        for piece in np.array_split(some, len(some) if some.shape[1] > 200 else 1)
    ]
    shares: list[Share] = [[] for _ in range(min(n_tasks, len(pieces)))]
    loads = np.zeros(len(shares))
    for group, piece in sorted(pieces, key=lambda one: -one[1].shape[1]):
        shares[loads.argmin()].append((group, piece))
        loads[loads.argmin()] += len(piece) * piece.shape[1] ** 3
    return shares


def _solve(
    covariances: list[Covariance],
    variables: list[str],
    names: Sequence[str | None],
    penalty: float,
    share: Share,
    device: str,
) -> list[_Solved]:
    solved = []
    for group, members in share:
        covariance = covariances[group]
        is_single = members.shape[1] == 1
        squares = covariance.variances[members, None] if is_single else covariance.squares(members)
        fit = graphical_lasso(squares, penalty, device=device)
        batch, rows, columns = places = np.nonzero(np.triu(fit.precision, 1))
        edges = save_edges(
            covariance.work,
            variables,
            members[batch, rows],
            members[batch, columns],
            fit.partial_correlation[places],
            names[group],
            precision=fit.precision[places],
        )
        joined = zip(squares, fit.precision, strict=True) if len(rows) else ()
        criterion = sum(neighborhood_bic(*pair, covariance.n_samples) for pair in joined)
        diagonal = np.diagonal(fit.precision, axis1=1, axis2=2).ravel()
        totals = (
            float(fit.objective.sum()),
            float(fit.duality_gap.sum()),
            int(np.sum(~fit.converged)),
        )
        solved.append(
            _Solved(group, members.ravel(), diagonal, edges, len(rows), criterion, *totals)
        )
    return solved
