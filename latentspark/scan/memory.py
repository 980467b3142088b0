"""The scan for a ledger that fits in memory, with no Spark."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from latentspark.engine.blocks import write_blocks
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError
from latentspark.scan.findings import Findings
from latentspark.scan.options import ScanOptions
from latentspark.scan.pipeline import scan_blocks
from latentspark.units import read_duration

Column: TypeAlias = Sequence[Any] | np.ndarray | pa.Array


def find_rings(
    src: Column,
    dst: Column,
    time: Column,
    *,
    window: str = ScanOptions.window,
    max_cases: int | None = ScanOptions.max_cases,
    seed: int = ScanOptions.seed,
    partitions: int | None = 1,
) -> tuple[Findings, pa.Table]:
    """Scan transfers given as columns, and return the findings and the accounts table.

    Parameters
    ----------
    src, dst : (n_transfers,) text or integers
    time : (n_transfers,) timestamps, dates or ISO 8601 text

    The cases are those that `scan_transfers` finds in the same transfers.
    """
    if isinstance(time, np.ndarray) and time.dtype.kind == "M":
        time = time.astype("datetime64[us]")  # Arrow has no hours or minutes
    times = pa.array(time)
    unit = pa.timestamp("us", getattr(times.type, "tz", None))
    if pa.types.is_integer(times.type) or pa.types.is_floating(times.type):
        raise InputError("`time` holds numbers. Convert them to timestamps first.")
    ledger = pa.table(
        {
            "src": pa.array(src).cast(pa.string()),
            "dst": pa.array(dst).cast(pa.string()),
            "time": times.cast(unit, safe=False).cast(pa.int64()),
            "amount": np.zeros(len(times)),
        }
    )
    if any(column.null_count for column in ledger.columns):
        raise InputError("Some accounts or times are missing. Leave those transfers out first.")
    ledger = ledger.filter(pc.field("src") != pc.field("dst"))
    if not len(ledger):
        raise InputError("There are no transfers between different accounts.")
    with open_workspace() as work:
        blocks = list(write_blocks(work, ledger.to_batches(max_chunksize=100_000)))
        findings, files = scan_blocks(
            Engine(work, partitions),
            blocks,
            window=read_duration(window),
            seed=seed,
            max_cases=max_cases,
        )
        return findings, pq.read_table(files).drop(["amount_sent", "amount_received"])
