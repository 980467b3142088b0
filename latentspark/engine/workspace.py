"""A run's work files: arrays that tasks write once, and that later tasks read or map."""

import hashlib
import os
import shutil
import socket
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from latentspark.engine.archives import Arrays, read_arrays, write_arrays
from latentspark.engine.leftovers import beating, claimed, has_gone_silent, is_abandoned, locked
from latentspark.engine.locations import exists, is_on_disk, local_path, open_location
from latentspark.errors import InputError, public_address

PREFIX = "latentspark-work-"


def _digest(texts: Sequence[str]) -> str:
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Workspace:
    """A folder that the driver and every task can reach.

    Each file gets a new name and is never renamed or rewritten. A retried task therefore cannot
    harm an earlier attempt's file, and an object store serves as well as a disk. It is `in_place`
    if it lies on a disk of the one machine that runs everything, and so needs no local copies.
    """

    location: str
    in_place: bool

    def _new_file(self, suffix: str) -> tuple[str, pa.NativeFile]:
        file = f"{self.location}/{uuid.uuid4().hex}{suffix}"
        system, path = open_location(file)
        return file, system.open_output_stream(path)

    def save(self, arrays: Mapping[str, np.ndarray]) -> str:
        """Write named arrays, and return the file's location."""
        file, stream = self._new_file(".arrays")
        with stream:
            write_arrays(stream, arrays)
        return file

    def save_array(self, array: np.ndarray) -> str:
        """Write one array for `map_array`, and return the file's location."""
        file, stream = self._new_file(".npy")
        with stream:
            np.save(stream, array, allow_pickle=False)
        return file

    def save_table(
        self, batches: pa.RecordBatchReader, group_rows: int = 250_000, **options: object
    ) -> str:
        """Write rows as Parquet that Spark can read, and return the file's location.

        The options are those of a ParquetWriter.
        """
        file, stream = self._new_file(".parquet")
        options |= {"coerce_timestamps": "us", "allow_truncated_timestamps": True}
        with stream, pq.ParquetWriter(stream, batches.schema, **options) as writer:
            for batch in batches:
                writer.write_batch(batch, row_group_size=group_rows)
        return file

    def load(self, file: str, names: Iterable[str] | None = None) -> Arrays:
        """Read a file's arrays. If they are named, only their bytes are fetched."""
        system, path = open_location(file)
        with system.open_input_file(path) as stream:
            return read_arrays(stream, names)

    def map(self, files: Sequence[str], names: Iterable[str]) -> Arrays:
        """Memory-map the named arrays of some shards, each joined end to end.

        The first task on a machine to ask for an array copies it to the machine's own disk, and
        all tasks there then share its pages. An array whose name ends in "indptr" holds the
        boundaries of lists, which are shifted so that they run on from shard to shard.
        """
        folder = self.local_folder() / _digest(files)
        folder.mkdir(exist_ok=True)
        arrays = {}
        for name in names:
            target = folder / f"{name}.npy"
            with locked(target.with_suffix(".lock")):
                if not target.exists():
                    self._join(files, name, target)
            # Copy-on-write, because numba would compile each kernel again for read-only arrays.
            arrays[name] = np.asarray(np.load(target, mmap_mode="c"))
        return arrays

    def map_array(self, file: str) -> np.ndarray:
        """Memory-map an array: in place, or else from a copy on this machine's disk."""
        target = self.local_folder() / file.rsplit("/", 1)[-1]
        if not target.exists():
            with locked(target.with_suffix(".lock")):
                if not target.exists():
                    system, path = open_location(file)
                    partial = target.with_suffix(".partial")
                    with system.open_input_stream(path) as source, partial.open("wb") as copy:
                        shutil.copyfileobj(source, copy, 1 << 24)
                    partial.rename(target)
        return np.asarray(np.load(target, mmap_mode="c"))

    def local_folder(self) -> Path:
        """Return this workspace's private folder on the disk of the machine that asks."""
        folder = self._local_path()
        if not self.in_place and not folder.exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for other in folder.parent.glob(f"{folder.name.partition(PREFIX)[0]}{PREFIX}*"):
                name = other.name[other.name.index(PREFIX) :]
                with suppress(OSError):  # the copies of a run that ended while we were idle
                    if not exists(f"{self.location.rsplit('/', 1)[0]}/{name}"):
                        shutil.rmtree(other)
        return folder

    def _local_path(self) -> Path:
        if self.in_place:
            return Path(self.location)
        # Above an executor's own folder is one that its machine's executors share, and that
        # Spark removes when the application ends.
        own = Path(os.environ.get("SPARK_LOCAL_DIRS", tempfile.gettempdir()).split(",")[0])
        parent, name = self.location.rsplit("/", 1)
        scratch = own.parent if own.name.startswith("blockmgr-") else own
        return scratch / f"{_digest([parent])[:8]}-{name}"

    def copy_names(self, files: Sequence[str]) -> list[str]:
        """Name what `map` and `map_array` make of some files in a machine's local folder."""
        return [_digest(files), *(() if self.in_place else map(os.path.basename, files))]

    def remove_copies(self, names: Iterable[str] = ("",)) -> None:
        """Remove some of this machine's copies, or all. A task that has them mapped goes on."""
        for name in names:
            with suppress(OSError):
                copy = self._local_path() / name
                shutil.rmtree(copy) if copy.is_dir() else copy.unlink()

    def size(self, files: Sequence[str]) -> int:
        system, _ = open_location(self.location)
        paths = [open_location(file)[1] for file in files]
        return sum(info.size for info in system.get_file_info(paths))

    def _join(self, files: Sequence[str], name: str, target: Path) -> None:
        partial = target.with_suffix(".partial")
        length = base = 0
        with partial.open("wb") as stream:
            for index, file in enumerate(files):
                shard = self.load(file, [name])[name]
                if name.endswith("indptr"):
                    shard, base = shard[index > 0 :] + base, base + shard[-1]
                header = np.lib.format.header_data_from_array_1_0(shard)
                if index == 0:
                    np.lib.format.write_array_header_1_0(stream, header)
                shard.tofile(stream)
                length += len(shard)
            stream.seek(0)  # the format pads its header so that the first axis can grow in place
            header.update(shape=(length, *shard.shape[1:]), fortran_order=False)
            np.lib.format.write_array_header_1_0(stream, header)
        partial.rename(target)


@contextmanager
def open_workspace(
    parent: str | None = None, *, on_one_machine: bool = True
) -> Iterator[Workspace]:
    """Make a workspace under `parent` or the temporary folder, and remove it afterwards."""
    parent = (parent or tempfile.gettempdir()).rstrip("/")
    parent = local_path(parent) or parent
    location = f"{parent}/{PREFIX}{socket.gethostname()}-{uuid.uuid4().hex}"
    work = Workspace(location, on_one_machine and is_on_disk(parent))
    system, path = open_location(location)
    with ExitStack() as stack:
        try:
            system.create_dir(path)
            stack.callback(_remove, work)
            if work.in_place:
                os.chmod(path, 0o700)
            stack.enter_context(beating(location))
        except OSError as error:
            raise InputError(
                f"Cannot write work files in {public_address(parent)} ({error}). Check the access "
                "to it, or change --work-dir."
            ) from None
        stack.enter_context(claimed(work.local_folder()))
        with suppress(OSError):
            _sweep(work)
        yield work


def read_saved(files: Mapping[str, list[str]]) -> dict[str, pa.Table]:
    """Read tables from their work files, for a caller who has no Spark."""
    return {name: pq.read_table(some) for name, some in files.items()}


def _remove(work: Workspace) -> None:
    system, path = open_location(work.location)
    with suppress(OSError):  # or it would hide the job's own error; a later run will try again
        system.delete_dir(path)
    work.remove_copies()


def _sweep(work: Workspace) -> None:
    """Remove killed runs' workspaces: at once if they ran here, and else when long silent."""
    parent = work.location.rsplit("/", 1)[0]
    system, path = open_location(parent)
    for entry in system.get_file_info(fs.FileSelector(path)):
        if entry.base_name.startswith(PREFIX):
            other = replace(work, location=f"{parent}/{entry.base_name}")
            ran_here = entry.base_name.rsplit("-", 1)[0] == PREFIX + socket.gethostname()
            with suppress(OSError):
                is_dead = is_abandoned(other._local_path()) if ran_here else None
                if is_dead is None:  # a lock outranks a heartbeat, which stops in sleep
                    is_dead = has_gone_silent(other.location, beside=work.location)
                if is_dead:
                    _remove(other)
