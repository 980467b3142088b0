"""A result's folder: runs side by side under `runs/`, and one small write that picks the current.

On a local disk that write swaps the link `current`, through which the links to each table, the
report and run.json lead. Where there are no links, `current` is a file with the run's id.
"""

import errno
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from pyarrow import fs

from latentspark.engine.leftovers import locked
from latentspark.engine.locations import open_location
from latentspark.engine.workspace import PREFIX
from latentspark.errors import InputError

_RUN_ID = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{8}")
_DESKTOP_FILES = {".DS_Store", "Thumbs.db"}  # left by merely looking at the folder
_NEXT = ".next"  # the new link or file, before it replaces `current`
_WRITING = ".writing"  # in a run's folder, until the run ends or another begins to remove it


class ResultFolder:
    """The folder given as `--out`."""

    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/") or "/"
        self._system, self._path = open_location(self.location)
        self._local = Path(self._path) if isinstance(self._system, fs.LocalFileSystem) else None

    def _entries(self, folder: str = "") -> list[str]:
        if self._local:  # pyarrow would not list a dangling link
            return os.listdir(self._local / folder) if (self._local / folder).is_dir() else []
        selector = fs.FileSelector(f"{self._path}/{folder}".rstrip("/"), allow_not_found=True)
        return [info.base_name for info in self._system.get_file_info(selector)]

    def _has(self, file: str) -> bool:
        return bool(self._system.get_file_info(f"{self._path}/{file}").is_file)

    def _is_own_link(self, name: str) -> bool:
        link = self._local / name if self._local else None
        if not link or not link.is_symlink():
            return False
        return os.readlink(link).startswith("runs/" if name in ("current", _NEXT) else "current/")

    def check(self) -> None:
        """Refuse a place that cannot be written, or that holds anything but results."""
        if self._system.get_file_info(self._path).is_file:
            raise InputError(f"{self.location} is a file. Give --out a new or empty folder.")
        if self._local:
            if ":" in self._path:
                raise InputError("Spark cannot read a path with ':' in it. Give --out another.")
            nearest = next(path for path in (self._local, *self._local.parents) if path.exists())
            if not nearest.is_dir() or not os.access(nearest, os.W_OK):
                raise InputError(f"Cannot write in {nearest}. Give --out another folder.")
        own = {"current", f"{_NEXT}-id"} if self.current() else {f"{_NEXT}-id"}
        if not self._has("runs"):
            own.add("runs")
        foreign = [
            name for name in self._entries() if name not in own and not self._is_own_link(name)
        ]
        foreign += [
            f"runs/{name}"
            for name in self._entries("runs")
            if not _RUN_ID.fullmatch(name) and not name.startswith(PREFIX)
        ]
        if foreign := sorted(name for name in foreign if Path(name).name not in _DESKTOP_FILES):
            raise InputError(
                f"{self.location} holds {foreign[0]}, which is not part of a result. Give --out a "
                "new or empty folder, or one that holds only an earlier result."
            )

    def current(self) -> str | None:
        """Return the id of the current run."""
        name = ""
        if self._local and self._is_own_link("current"):
            name = os.readlink(self._local / "current").removeprefix("runs/")
        elif self._has("current"):
            with self._system.open_input_stream(f"{self._path}/current") as stream:
                name = stream.read(100).decode(errors="replace")
        elif self._has("current/run.json"):
            return "../current"  # a copy that followed the links, as an upload does
        elif _RUN_ID.fullmatch(os.path.basename(self._path)) and self._has("run.json"):
            return ".."  # the folder of one run
        return name if _RUN_ID.fullmatch(name) else None

    def within(self, run: str, name: str = "") -> str:
        """Return the location of a run's folder, or of a table or file in it."""
        return f"{self.location}/{os.path.normpath(f'runs/{run}/{name}')}"

    def read(self, run: str, name: str) -> str:
        with self._system.open_input_stream(open_location(self.within(run, name))[1]) as stream:
            return str(stream.read().decode())

    def write(self, run: str, name: str, text: str) -> None:
        with self._system.open_output_stream(f"{self._path}/runs/{run}/{name}") as stream:
            stream.write(text.encode())

    @contextmanager
    def new_run(self) -> Iterator[str]:
        """Give a new run's id; when the block ends without an error, make that run current.

        Earlier runs stay. Those that were killed before they wrote run.json are removed.
        """
        run = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:8]}"
        with ExitStack() as stack:
            self.check()
            self._system.create_dir(self._path)
            if self._local:
                with suppress(OSError):  # mounted object stores have no locks
                    stack.enter_context(locked(self._local))
            self._system.create_dir(f"{self._path}/runs/{run}")
            try:
                self.write(run, _WRITING, "")
                yield run
                if not self._unmark(run):
                    raise RuntimeError(
                        f"A later run finished in {self.location} first, and its result stands."
                    )
            except BaseException:
                self._remove(run)
                raise
            self._make_current(run)
            for other in filter(_RUN_ID.fullmatch, self._entries("runs")):
                # Ids begin with the time, and a later one may belong to a run still writing.
                is_over = other < run or self._is_own_link("current")
                if is_over and not self._has(f"runs/{other}/run.json"):
                    # With no locks an earlier one may too. It writes run.json and then looks for
                    # its mark, so either it sees that the mark is gone or we see its run.json.
                    self._unmark(other)
                    if not self._has(f"runs/{other}/run.json"):
                        self._remove(other)

    def _unmark(self, run: str) -> bool:
        try:
            self._system.delete_file(f"{self._path}/runs/{run}/{_WRITING}")
        except FileNotFoundError:
            return False
        return True

    def _remove(self, run: str) -> None:
        with suppress(OSError):
            self._system.delete_dir(f"{self._path}/runs/{run}")

    def _make_current(self, run: str) -> None:
        if not self._local:  # an object appears whole or not at all
            with self._system.open_output_stream(f"{self._path}/current") as stream:
                stream.write(run.encode())
        elif not self._link(self._local, run):
            (pointer := self._local / f"{_NEXT}-id").write_text(run)
            pointer.replace(self._local / "current")

    def _link(self, root: Path, run: str) -> bool:
        """Swap the link `current`, or return False on a file system that has no links."""
        (root / _NEXT).unlink(missing_ok=True)
        try:
            (root / _NEXT).symlink_to(f"runs/{run}")
        except OSError as error:
            if (root / "current").is_symlink() or error.errno == errno.ENOSPC:
                raise
            return False
        names = self._entries(f"runs/{run}")
        for name in names:
            with suppress(FileExistsError):
                (root / name).symlink_to(f"current/{name}")
        (root / _NEXT).replace(root / "current")
        for name in set(self._entries()) - {"current", *names}:
            if self._is_own_link(name):
                (root / name).unlink()
        return True
