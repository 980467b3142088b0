"""The scan for a ledger that fits in memory, with no Spark."""

from datetime import UTC

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from latentspark.engine.blocks import Column, as_micros, blocks_in_memory, rank_ids
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace
from latentspark.scan.earlier import Earlier, save_parts
from latentspark.scan.findings import Findings
from latentspark.scan.options import ScanOptions
from latentspark.scan.period import day_of, period_until
from latentspark.scan.pipeline import FEWEST_CASES, scan_blocks
from latentspark.units import read_duration


def find_rings(
    src: Column,
    dst: Column,
    time: Column,
    amount: Column | None = None,
    *,
    window: str = ScanOptions.window,
    as_of: str | None = None,
    lookback: str | None = None,
    max_cases: int | None = ScanOptions.max_cases,
    fewest_cases: int = FEWEST_CASES,
    seed: int = ScanOptions.seed,
    partitions: int | None = 1,
) -> tuple[Findings, pa.Table]:
    """Scan transfers given as columns, and return the findings and the accounts table.

    Parameters
    ----------
    src, dst : (n_transfers,) text or integers
    time : (n_transfers,) timestamps, dates or ISO 8601 text, in UTC unless they have a zone
    amount : (n_transfers,) numbers in one currency, NaN where unknown
    fewest_cases
        How many candidates to list even if their q-values are over 0.5.

    The cases are those that `scan_transfers` finds in the same transfers.
    """
    options = ScanOptions.resolve({"window": window, "as_of": as_of, "lookback": lookback})
    ledger = pa.table(
        {
            "src": pa.array(src).cast(pa.string()),
            "dst": pa.array(dst).cast(pa.string()),
            "time": as_micros(time),
            "amount": np.full(len(time), np.nan) if amount is None else np.asarray(amount, float),
        }
    )
    tallies = None
    if (as_of or lookback) and not any(column.null_count for column in ledger.columns):
        ledger, tallies = _in_period(ledger, options)
    columns = {name: ledger[name].combine_chunks() for name in ledger.column_names}
    with open_workspace() as work:
        findings, files = scan_blocks(
            Engine(work, partitions),
            blocks_in_memory(work, **columns),
            window=read_duration(window),
            seed=seed,
            max_cases=max_cases,
            fewest_cases=fewest_cases,
            past=Earlier(work, save_parts(work, tallies.to_batches())) if tallies else None,
        )
        accounts = pq.read_table(files)
    return findings, accounts.drop(["amount_sent", "amount_received"] if amount is None else [])


def _in_period(ledger: pa.Table, options: ScanOptions) -> tuple[pa.Table, pa.Table | None]:
    """Return the period's transfers, and the tallies of those before it."""
    as_of = options.as_of or day_of(pc.max(ledger["time"]).as_py(), UTC)
    opens, closes = period_until(as_of, options.lookback, UTC)
    ledger = ledger.filter((pc.field("time") <= closes) & (pc.field("src") != pc.field("dst")))
    if opens is None or not len(ledger):
        return ledger, None
    ends = rank_ids([*ledger["src"].chunks, *ledger["dst"].chunks])[1].reshape(2, -1)
    keys = ends.min(axis=0).astype(np.int64) << 32 | ends.max(axis=0)
    ledger = ledger.append_column("key", pa.array(keys))
    ledger = ledger.append_column("unit", pa.array(np.zeros(len(ledger), np.int32)))
    old = ledger.filter(pc.field("time") <= opens)
    sizes = np.abs(old["amount"].to_numpy())
    shared = {"n_transfers": np.ones(len(old), np.int64), "first_time": old["time"]}
    amounts = {"volume": np.nan_to_num(sizes), "largest": np.nan_to_num(sizes, nan=np.inf)}
    tallies = [{"key": old["key"], "unit": old["unit"], **amounts}]
    tallies += [{"account": old[end]} for end in ("src", "dst")]
    joined = pa.concat_tables(
        (pa.table(shared | own) for own in tallies), promote_options="default"
    )
    return ledger.filter(pc.field("time") > opens), joined
