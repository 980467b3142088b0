"""A run's work files: arrays that tasks write once, and that later tasks read or map."""

import fcntl
import hashlib
import os
import shutil
import socket
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from latentspark.engine.locations import local_path, open_location
from latentspark.errors import InputError

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Workspace:
    """A folder that the driver and every task can reach.

    Each file gets a new name and is never renamed or rewritten. A retried task therefore cannot
    harm an earlier attempt's file, and an object store serves as well as a disk.
    """

    location: str
    on_one_machine: bool

    def _new_file(self, suffix: str) -> tuple[str, pa.NativeFile]:
        file = f"{self.location}/{uuid.uuid4().hex}{suffix}"
        system, path = open_location(file)
        return file, system.open_output_stream(path)

    def save(self, arrays: Mapping[str, np.ndarray]) -> str:
        """Write named arrays, and return the file's location."""
        file, stream = self._new_file(".npz")
        with stream:
            np.savez(stream, allow_pickle=False, **arrays)
        return file

    def save_array(self, array: np.ndarray) -> str:
        """Write one array for `map_array`, and return the file's location."""
        file, stream = self._new_file(".npy")
        with stream:
            np.save(stream, array, allow_pickle=False)
        return file

    def save_table(self, batches: pa.RecordBatchReader, **options: object) -> str:
        """Write rows as Parquet that Spark can read, and return the file's location.

        The options are those of a ParquetWriter.
        """
        file, stream = self._new_file(".parquet")
        options |= {"coerce_timestamps": "us", "allow_truncated_timestamps": True}
        with stream, pq.ParquetWriter(stream, batches.schema, **options) as writer:
            for batch in batches:
                writer.write_batch(batch, row_group_size=250_000)
        return file

    def load(self, file: str, names: Iterable[str] | None = None) -> Arrays:
        """Read a file's arrays. If they are named, only their bytes are fetched."""
        system, path = open_location(file)
        with system.open_input_file(path) as stream, np.load(stream) as archive:
            return {name: archive[name] for name in (archive.files if names is None else names)}

    def map(self, files: Sequence[str], names: Iterable[str]) -> Arrays:
        """Memory-map the named arrays of some shards, each joined end to end.

        The first task on a machine to ask for an array copies it to the machine's own disk, and
        all tasks there then share its pages. An array whose name ends in "indptr" holds the
        boundaries of lists, which are shifted so that they run on from shard to shard.
        """
        folder = self.local_folder() / hashlib.sha256("".join(files).encode()).hexdigest()[:32]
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
        """Memory-map an array: in place on one machine, or else from a copy on this one's disk."""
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
        if self.on_one_machine and (path := local_path(self.location)):
            return Path(path)
        # Spark removes an executor's local folders when the executor ends.
        scratch = os.environ.get("SPARK_LOCAL_DIRS", tempfile.gettempdir()).split(",")[0]
        folder = Path(scratch) / self.location.rsplit("/", 1)[-1]
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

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
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock on a local file or folder. The system frees it if the process is killed."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


@contextmanager
def open_workspace(
    parent: str | None = None, *, on_one_machine: bool = True
) -> Iterator[Workspace]:
    """Make a workspace under `parent` or the temporary folder, and remove it afterwards."""
    parent = (parent or tempfile.gettempdir()).rstrip("/")
    prefix = f"latentspark-work-{socket.gethostname()}-"
    location = f"{local_path(parent) or parent}/{prefix}{uuid.uuid4().hex}"
    system, path = open_location(location)
    with ExitStack() as stack:
        try:
            system.create_dir(path)
        except OSError as error:
            raise InputError(f"Cannot write work files ({error}). Change --work-dir.") from None
        if on_one_machine and local_path(location):
            os.chmod(path, 0o700)
            stack.enter_context(locked(Path(path)))
            Path(path, "claimed").touch()
            _sweep(Path(path).parent, prefix)
        stack.callback(system.delete_dir, path)  # before the lock is freed for another's sweep
        yield Workspace(location, on_one_machine)


def _sweep(parent: Path, prefix: str) -> None:
    """Remove the workspaces of this machine's killed runs: those claimed but no longer locked."""
    for folder in parent.glob(f"{prefix}*"):
        with suppress(OSError):
            if (folder / "claimed").exists():
                with locked(folder, wait=False):
                    shutil.rmtree(folder)
