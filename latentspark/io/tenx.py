"""A Cell Ranger folder: a Matrix Market file of genes by cells, with the lists of both."""

import io
import os
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyarrow import csv, fs

from latentspark.engine.locations import open_location
from latentspark.engine.matrix import Matrix
from latentspark.engine.passes import Engine
from latentspark.engine.reshape import Entries, from_entries, save_entries
from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError, public_address
from latentspark.io.text import decoding
from latentspark.units import counted, listed

GENES = "Gene Expression"
_PARTS = {
    "matrix.mtx": (".mtx",),
    "barcodes.tsv": ("barcodes.tsv",),
    "features.tsv": ("features.tsv", "genes.tsv"),
}


def tenx_files(source: str) -> list[str] | None:
    """Return the matrix, barcodes and features of a folder, if it holds a Matrix Market file."""
    folder = os.path.dirname(source) if source.endswith((".mtx", ".mtx.gz")) else source
    try:
        system, path = open_location(folder or ".")
        names = [info.base_name for info in system.get_file_info(fs.FileSelector(path))]
    except (InputError, OSError):  # no folder, or not one that Python can list
        return None
    plain = {name.removesuffix(".gz"): name for name in names if not name.startswith(".")}
    if not any(name.endswith(".mtx") for name in plain):
        return None
    files = []
    for part, endings in _PARTS.items():
        found = [name for bare, name in plain.items() if bare.endswith(endings)]
        if len(found) != 1:
            raise InputError(
                f"{public_address(folder)} holds {len(found)} files named like {part}. A 10x "
                f"folder has one each of {', '.join(_PARTS)}."
            )
        files.append(f"{folder or '.'}/{found[0]}")
    return files


def only_genes(kinds: list[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Say which features are genes, and which were left out. With no genes, all are kept."""
    kept = np.array(kinds) == GENES if GENES in kinds else np.ones(len(kinds), bool)
    others = sorted(set(kinds) - {GENES})
    note = (
        f"Left out {counted(int(np.sum(~kept)), 'feature')} that are not genes: {listed(others)}."
    )
    return kept, () if kept.all() else (note,)


def read_tenx(source: str, files: list[str], engine: Engine, encoding: str) -> Matrix:
    """Read the genes of a folder, a piece at a time."""
    source = public_address(source)
    try:
        barcodes, features = (_rows(file, encoding) for file in files[1:])
        kept, notes = only_genes([fields[2] if fields[2:] else GENES for fields in features])
        entries = _read_entries(files[0], kept, len(barcodes), engine.work)
    except InputError:
        raise
    except (ValueError, OSError) as error:
        raise InputError(
            f"Cannot read {source}: {error}. Check that its files are whole."
        ) from None
    samples = pa.array([fields[0] for fields in barcodes], pa.large_string())
    symbols = [features[place][:2][-1] for place in np.flatnonzero(kept)]
    return replace(from_entries(engine, entries, samples, symbols, source), notes=notes)


def _rows(file: str, encoding: str) -> list[list[str]]:
    with decoding(public_address(file), encoding), _open(file) as stream:
        lines = stream.read().decode(encoding).removeprefix("\ufeff").splitlines()
    return [[cell.strip(' "') for cell in line.split("\t")] for line in lines if line.strip()]


def _open(file: str) -> io.BufferedReader:
    system, path = open_location(file)
    return io.BufferedReader(system.open_input_stream(path))


def _read_entries(file: str, kept: np.ndarray, n_cells: int, work: Workspace) -> list[Entries]:
    with _open(file) as stream:
        banner = stream.readline().lower().split()
        if banner[2:3] != [b"coordinate"] or banner[4:] != [b"general"] or b"pattern" in banner:
            raise ValueError("its matrix is not a general coordinate matrix of numbers")
        *shape, count = map(int, next((x for x in stream if x.strip()[:1].isdigit()), b"0").split())
        if shape not in ([len(kept), n_cells], [n_cells, len(kept)]):
            raise ValueError(
                f"its matrix is {shape}, for {len(kept):,} features and {n_cells:,} barcodes"
            )
        axes = ["gene", "cell"] if shape[0] == len(kept) else ["cell", "gene"]
        types = {**dict.fromkeys(axes, pa.int32()), "value": pa.float64()}
        places, entries, n_read = np.cumsum(kept) - 1, [], 0
        for batch in (
            ()
            if not count
            else csv.open_csv(
                stream,
                csv.ReadOptions(block_size=2**24, column_names=list(types)),
                csv.ParseOptions(delimiter=" "),
                csv.ConvertOptions(column_types=types),
            )
        ):
            gene, cell, value = (batch[name].to_numpy() for name in ("gene", "cell", "value"))
            is_inside = (gene >= 1) & (gene <= len(kept)) & (cell >= 1) & (cell <= n_cells)
            if not (is_inside.all() and np.isfinite(value).all()):
                raise ValueError("an entry lies outside the matrix, or is not finite")
            rows, n_read = kept[gene - 1], n_read + len(batch)
            entries.append(save_entries(work, cell[rows] - 1, places[gene[rows] - 1], value[rows]))
    if n_read != count:
        raise ValueError(f"its matrix has {n_read:,} entries of {count:,}")
    return entries
