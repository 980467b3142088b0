"""The edges that a task has found: saved where it is, with a summary for the driver."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.workspace import Workspace

N_STRONGEST = 600


@dataclass(frozen=True)
class Saved:
    """A Parquet work file of edges, its strongest rows, and each variable's count of them."""

    file: str
    strongest: pa.Table
    degrees: np.ndarray


@dataclass(frozen=True)
class Found:
    """What a method found.

    Attributes
    ----------
    tables
        Its tables other than the edges.
    panels
        The edges of the networks that the report draws, by title.
    """

    edges: list[Saved]
    tables: dict[str, pa.Table]
    panels: dict[str, pa.Table]
    metrics: dict[str, Any]
    cut_short: dict[str, int]
    notes: list[str]


def edge_table(
    variables: Sequence[str],
    src: np.ndarray,
    dst: np.ndarray,
    signed: np.ndarray,
    graph: pa.Array | str | None = None,
    **more: np.ndarray,
) -> pa.Table:
    """Return edges as in the table `edges`: their weights are magnitudes."""
    names = pa.array(variables, pa.string())
    columns = {"src": names.take(src), "dst": names.take(dst), "weight": np.abs(signed)}
    columns |= {"sign": np.sign(signed).astype(np.int32), **more}
    if graph is not None:
        columns["graph"] = pa.repeat(graph, len(src)) if isinstance(graph, str) else graph
    return pa.table(columns)


def save_edges(
    work: Workspace,
    variables: Sequence[str],
    src: np.ndarray,
    dst: np.ndarray,
    *rest: Any,
    **more: Any,
) -> Saved:
    """Save the edges that `edge_table` makes of these arguments."""
    table = edge_table(variables, src, dst, *rest, **more)
    degrees = np.bincount(np.r_[src, dst], minlength=len(variables))
    return Saved(work.save_table(table.to_reader()), strongest([table]), degrees)


def strongest(tables: Sequence[pa.Table]) -> pa.Table:
    table = pa.concat_tables(tables)
    keys = [("weight", "descending"), ("src", "ascending"), ("dst", "ascending")]
    return table.take(pc.select_k_unstable(table, N_STRONGEST, keys)) if len(table) else table


def by_group(
    variables: Sequence[str], groups: Sequence[str], saved: Sequence[Sequence[Saved]]
) -> tuple[pa.Table, dict[str, pa.Table]]:
    """Return the table `nodes`, and each group's strongest edges."""
    nodes = {
        "id": pa.array(list(variables) * len(groups), pa.string()),
        "degree": np.concatenate([sum(part.degrees for part in some) for some in saved]),
    }
    if len(groups) > 1:
        nodes["graph"] = pa.array(groups).take(np.repeat(np.arange(len(groups)), len(variables)))
    tops = [strongest([part.strongest for part in some]) for some in saved]
    return pa.table(nodes), dict(zip(groups, tops, strict=True))
