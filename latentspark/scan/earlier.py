"""What pairs and accounts did before the lookback, as sorted arrays that tasks look up.

It arrives as *tallies*, any number for each pair or account, in any order. A pair's has `key`,
`n_transfers`, `volume`, `largest` (inf if unknown), `unit` and `first_time`. An account's has
`account`, `n_transfers` and `first_time`. One with neither key counts rows that are no transfers.
"""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.blocks import ID_ARRAYS, in_blocks, pack_ids, rank_ids, unpack_ids
from latentspark.engine.workspace import Workspace
from latentspark.graph.adjacency import run_starts
from latentspark.units import DAY

_PAIR = np.dtype([("volume", "f8"), ("largest", "f8"), ("first_time", "i8"), ("unit", "i4")])


class Part(NamedTuple):
    """The files of one block of tallies, summed up by key, and the ledger rows that they count."""

    keys: str
    pairs: str
    accounts: str
    n_rows: int


class Accounts(NamedTuple):
    """Accounts in order, with (n_accounts,) int64 arrays."""

    ids: pa.Array
    n_transfers: np.ndarray
    first_time: np.ndarray


def save_parts(work: Workspace, tallies: Iterable[pa.RecordBatch]) -> list[Part]:
    return [_save_part(work, block) for block in in_blocks(tallies)]


def _save_part(work: Workspace, tallies: pa.Table) -> Part:
    is_account = tallies["account"].is_valid()
    n_rows = tallies["n_transfers"].to_numpy()[~is_account.to_numpy()].sum()
    keys, pairs = _by_pair(tallies.drop("account").filter(tallies["key"].is_valid()))
    ids, counts, firsts = _by_account(tallies.filter(is_account))
    accounts = work.save({**pack_ids(ids), "n_transfers": counts, "first_time": firsts})
    return Part(work.save_array(keys), work.save_array(pairs), accounts, int(n_rows))


def _by_pair(tallies: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    keys = tallies["key"].to_numpy()
    order = np.argsort(keys, kind="stable")  # quick on saved statistics, which are in order
    starts = run_starts(keys[order])

    def reduced(how: np.ufunc, name: str) -> np.ndarray:
        return how.reduceat(tallies[name].to_numpy()[order], starts)

    pairs = np.empty(len(starts), _PAIR)
    pairs["volume"], pairs["largest"] = reduced(np.add, "volume"), reduced(np.maximum, "largest")
    pairs["first_time"] = reduced(np.minimum, "first_time")
    pairs["unit"] = reduced(np.minimum, "unit")
    pairs["largest"][pairs["unit"] != reduced(np.maximum, "unit")] = np.inf
    return keys[order[starts]], pairs


def _by_account(tallies: pa.Table) -> Accounts:
    ids, places = rank_ids([tallies["account"].combine_chunks()])
    counts, firsts = np.zeros(len(ids), np.int64), np.full(len(ids), np.iinfo(np.int64).max)
    np.add.at(counts, places, tallies["n_transfers"].to_numpy())
    np.minimum.at(firsts, places, tallies["first_time"].to_numpy())
    return Accounts(ids, counts, firsts)


@dataclass(frozen=True)
class Earlier:
    """The saved tallies of all that came before the lookback."""

    work: Workspace
    parts: list[Part]

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    def of_pairs(self, keys: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Return `Dealings.earlier` for pairs that now deal in these units."""
        order = np.argsort(keys)
        keys, units = keys[order], units[order]
        found = np.full((3, len(keys)), np.nan)
        volume, largest, first_time = found
        for part in self.parts:
            known = self.work.map_array(part.keys)
            if not len(known):
                continue
            start, stop = np.searchsorted(keys, known[0]), np.searchsorted(keys, known[-1], "right")
            places = np.searchsorted(known, keys[start:stop])
            is_known = known[places] == keys[start:stop]
            own = start + np.flatnonzero(is_known)
            pairs = self.work.map_array(part.pairs)[places[is_known]]
            volume[own] = np.nan_to_num(volume[own]) + pairs["volume"]
            comparable = np.where(pairs["unit"] == units[own], pairs["largest"], np.inf)
            largest[own] = np.fmax(largest[own], comparable)
            first_time[own] = np.fmin(first_time[own], pairs["first_time"])
        earlier = np.empty((len(keys), 3))
        earlier[order] = found.T
        return earlier

    def of_accounts(self, low: str | None, high: str | None) -> Accounts:
        """Return the accounts from `low` to before `high`. None stands for no bound."""
        pieces = []
        for part in self.parts:
            arrays = self.work.map([part.accounts], [*ID_ARRAYS, "n_transfers", "first_time"])
            ids = unpack_ids(arrays)
            start, stop = (
                end if name is None else bisect_left(ids, name, key=pa.LargeStringScalar.as_py)
                for name, end in ((low, 0), (high, len(ids)))
            )
            columns = {name: arrays[name] for name in ("n_transfers", "first_time")}
            pieces.append(pa.table({"account": ids, **columns})[start:stop])
        return _by_account(pa.concat_tables(pieces))


def with_past(
    table: pa.Table, first_times: np.ndarray, earlier: Accounts | None, now: int, idle_score: float
) -> pa.Table:
    """Add `age_days` and `n_earlier` to rows of the accounts table, and rows for idle accounts."""
    n_earlier = np.zeros(len(table), np.int64)
    if earlier is not None:
        places = pc.index_in(earlier.ids, table["account"]).fill_null(-1).to_numpy().copy()
        is_idle = places < 0
        n_idle = int(is_idle.sum())
        places[is_idle] = len(table) + np.arange(n_idle)
        idle = dict.fromkeys(table.column_names, np.zeros(n_idle, np.int8))
        idle |= {"account": earlier.ids.filter(is_idle), "score": np.full(n_idle, idle_score)}
        table = pa.concat_tables([table, pa.table(idle).cast(table.schema)])
        n_earlier, first_times = (np.pad(known, (0, n_idle)) for known in (n_earlier, first_times))
        n_earlier[places], first_times[places] = earlier.n_transfers, earlier.first_time
    table = table.append_column("age_days", pa.array((now - first_times) / DAY))
    table = table.append_column("n_earlier", pa.array(n_earlier))
    return table if earlier is None else table.sort_by("account")
