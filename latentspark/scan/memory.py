"""The scan for a ledger that fits in memory, with no Spark."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from latentspark.engine.blocks import Column, blocks_in_memory
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError
from latentspark.scan.findings import Findings
from latentspark.scan.options import ScanOptions
from latentspark.scan.pipeline import scan_blocks
from latentspark.units import read_duration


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
    micros = times.cast(unit, safe=False).cast(pa.int64())
    with open_workspace() as work:
        blocks = blocks_in_memory(work, src, dst, time=micros, amount=np.zeros(len(times)))
        findings, files = scan_blocks(
            Engine(work, partitions),
            blocks,
            window=read_duration(window),
            seed=seed,
            max_cases=max_cases,
        )
        return findings, pq.read_table(files).drop(["amount_sent", "amount_received"])
