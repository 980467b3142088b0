"""Values with several keys of text, numbered in order of name by passes that hold a chunk each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.blocks import pack_ids, rank_ids, unpack_ids
from latentspark.engine.partitioned import engine_for
from latentspark.engine.passes import Engine
from latentspark.engine.reshape import Entries, save_entries
from latentspark.engine.workspace import Workspace


@dataclass(frozen=True)
class Chunk:
    """Saved values, with keys numbered by the chunk's own lists of names."""

    file: str
    lists: list[str]
    count: int


def save_chunk(
    work: Workspace, keys: Sequence[Sequence[pa.ChunkedArray]], values: np.ndarray
) -> Chunk:
    """Save values with their keys. The columns in one item of `keys` share a list of names."""
    arrays, lists = {"values": values}, []
    for place, columns in enumerate(keys):
        names, codes = rank_ids([chunk for column in columns for chunk in column.chunks])
        arrays[str(place)] = codes.reshape(len(columns), -1)
        lists.append(work.save(pack_ids(names)))
    return Chunk(work.save(arrays), lists, len(values))


def all_names(work: Workspace, chunks: Sequence[Chunk], place: int) -> pa.Array:
    """Return, in order, the names in one of the lists of all the chunks."""
    names = pa.array([], pa.large_string())
    for chunk in chunks:
        names = pa.concat_arrays([names, unpack_ids(work.load(chunk.lists[place]))]).unique()
    return names.sort()


def renumber(engine: Engine, chunks: Sequence[Chunk], lists: Sequence[pa.Array]) -> list[Entries]:
    """Return entries of each key column, as places in these lists, and then the values."""
    files = [engine.work.save(pack_ids(names)) for names in lists]
    runner = engine_for(engine, sum(chunk.count for chunk in chunks))
    return runner.map_in_shares(partial(_renumber, engine.work, files), chunks)


def _renumber(work: Workspace, lists: list[str], chunk: Chunk) -> Entries:
    saved, columns = work.load(chunk.file), []
    for place, files in enumerate(zip(chunk.lists, lists, strict=True)):
        places = pc.index_in(*(unpack_ids(work.load(file)) for file in files)).to_numpy()
        columns += list(places[saved[str(place)]])
    return save_entries(work, *columns, saved["values"])
