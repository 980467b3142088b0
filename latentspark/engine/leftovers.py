"""Telling a live run's folder from a killed one's, so that the next run can remove the latter."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from latentspark.engine.locations import open_location

HEARTBEAT = "heartbeat"
LONGEST_SILENCE = timedelta(hours=3)
_BEAT_SECONDS = 300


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
def claimed(folder: Path) -> Iterator[None]:
    """Mark a local folder as this process's, for as long as the block or the process lasts."""
    with locked(folder):
        (folder / "claimed").touch()
        yield


def is_abandoned(folder: Path) -> bool | None:
    """Say whether the process that claimed a local folder is gone, or None if none claimed it."""
    if not os.path.exists(folder / "claimed"):
        return None
    with suppress(OSError), locked(folder, wait=False):
        return True
    return False


@contextmanager
def beating(location: str) -> Iterator[None]:
    """Rewrite a file in a folder every few minutes, for machines that cannot see our locks."""
    system, path = open_location(f"{location}/{HEARTBEAT}")
    stopped = threading.Event()

    def beat() -> None:
        with system.open_output_stream(path) as stream:
            stream.write(b".")

    def go_on() -> None:
        while not stopped.wait(_BEAT_SECONDS):
            with suppress(OSError):
                beat()

    beat()
    (thread := threading.Thread(target=go_on, daemon=True)).start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def has_gone_silent(location: str, beside: str) -> bool:
    """Say whether one folder's heart stopped long before another's, by the storage's own clock."""
    system, _ = open_location(location)
    paths = [open_location(f"{folder}/{HEARTBEAT}")[1] for folder in (location, beside)]
    last, now = (info.mtime for info in system.get_file_info(paths))
    return bool(last and now and now - last > LONGEST_SILENCE)
