"""Passes: one function, run on every block, shard or reduced problem."""

import math
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module

from threadpoolctl import threadpool_limits

from latentspark.engine.devices import choose_device
from latentspark.engine.locations import open_location
from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError

FEWEST_ROWS = 25_000  # below this, starting a task costs more than its share of the work
MOST_ROWS = 2_500_000  # keeps a task's memory to about a gigabyte


@dataclass
class Engine:
    """Runs passes in this process. `SparkEngine` runs the same ones on executors.

    A pass takes a module-level function, or a `partial` of one. Its answers come back to the
    caller, so they must be small: anything large goes to the workspace.
    """

    work: Workspace
    partitions: int | None = None
    device: str = "auto"
    cores: int = 1
    devices_used: list[str] = field(default_factory=list)
    released: list[str] = field(default_factory=list)  # copies that machines may now remove

    def n_shards(self, n_rows: int) -> int:
        """Say how many tasks should share this many rows: few and large, in whole waves."""
        if self.partitions:
            return self.partitions
        if n_rows < self.cores * FEWEST_ROWS:
            return max(1, n_rows // FEWEST_ROWS)
        return self.cores * math.ceil(n_rows / (self.cores * MOST_ROWS))

    def here(self) -> "Engine":
        """Return an engine for work too small to be worth a Spark round, on the same workspace."""
        return Engine(self.work, self.partitions, self.device, 1, self.devices_used, self.released)

    def release(self, files: Sequence[str]) -> None:
        """Let every machine remove its copies of some work files."""
        self.work.remove_copies(names := self.work.copy_names(files))
        self.released += names

    def discard(self, files: Sequence[str]) -> None:
        """Remove work files that no later pass reads, and their copies."""
        self.release(files)
        for file in files:
            system, path = open_location(file)
            system.delete_file(path)

    def require_room(self, on_each_machine: int, in_workspace: int = 0) -> None:
        """Refuse work for which the disks lack this many bytes."""
        needed, free = on_each_machine + in_workspace * self.work.in_place, self._free_bytes()
        if needed > free:
            remedy = "give --work-dir" if self.work.in_place else "point SPARK_LOCAL_DIRS at"
            raise InputError(
                f"The graph needs {needed / 1e9:,.3g} GB on the disk of each machine, and one has "
                f"{free / 1e9:,.3g} GB free. Make room, or {remedy} a larger disk."
            )

    def _free_bytes(self) -> int:
        return free_bytes(self.work)

    def for_work(self, *, is_small: bool) -> "Engine":
        """Return this engine; or `here` for small work, unless partitions were asked for."""
        return self.here() if is_small and not self.partitions else self

    def for_solving(self, *, is_small: bool) -> "Engine":
        """Return the engine on which to `solve`: as `for_work`, but always where the GPUs are."""
        return self.for_work(is_small=is_small)

    def map[Item, Answer](
        self, function: Callable[[Item], Answer], items: Sequence[Item]
    ) -> list[Answer]:
        """Return `function(item)` for each item, in order."""
        return [function(item) for item in items]

    def map_in_shares[Item, Answer](
        self, function: Callable[[Item], Answer], items: Sequence[Item]
    ) -> list[Answer]:
        """Return what `map` does, for items too slight to be worth a task each."""
        shares = [items[share.start : share.stop] for share in self.shares(len(items))]
        return [one for some in self.map(partial(_each, function), shares) for one in some]

    def shares(self, n_items: int) -> list[range]:
        """Cut some equal items into one range for each task of a single wave."""
        return split(n_items, min(n_items, self.partitions or self.cores))

    def prepare_to_solve(self) -> None:
        """Import PyTorch where `solve` will run, before another thread is given that call.

        Its import and numba's compiler both swap the process's warning filters. Side by side they
        undo each other's, and warnings that were to be hidden are shown.
        """
        import_module("torch")

    def solve[Item, Answer](
        self, solver: Callable[[Item, str], Answer], problems: Sequence[Item]
    ) -> list[Answer]:
        """Return `solver(problem, device)` for each reduced problem, on a GPU if there is one."""
        solved = self._map_on_devices(partial(_solve, solver, self.device), problems)
        self.devices_used += [device for device, _ in solved]
        return [answer for _, answer in solved]

    def _map_on_devices[Item, Answer](
        self, function: Callable[[str | None, Item], Answer], items: Sequence[Item]
    ) -> list[Answer]:
        """Map a function that is also given the address of its task's GPU, or None."""
        return self.map(partial(function, None), items)


def free_bytes(work: Workspace) -> int:
    """Return the room on this machine's disk for a workspace's copies."""
    return shutil.disk_usage(work.local_folder()).free


def one_thread() -> AbstractContextManager[object]:
    """Keep BLAS to one thread, as in a task. On small matrices more only get in the way."""
    return threadpool_limits(1, user_api="blas")


def _each[Item, Answer](function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    return [function(item) for item in items]


def _solve[Item, Answer](
    solver: Callable[[Item, str], Answer], wanted: str, address: str | None, problem: Item
) -> tuple[str, Answer]:
    device = choose_device(wanted, address)
    with one_thread():
        return device, solver(problem, device)


def split(n_items: int, n_parts: int) -> list[range]:
    """Cut 0 .. n_items - 1 into consecutive ranges of nearly equal length."""
    return [
        range(n_items * part // n_parts, n_items * (part + 1) // n_parts) for part in range(n_parts)
    ]
