"""Paths and URIs as users give them, for pyarrow and for Spark."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlparse

import pyarrow as pa
from pyarrow import fs

from latentspark.engine.stores import is_s3, open_s3
from latentspark.errors import InputError, public_address


def local_path(location: str) -> str | None:
    """Return the absolute path of a location on this machine's disks, or None if it is remote."""
    if location.startswith("file:"):
        return unquote(urlparse(location).path)
    if re.match(r"[A-Za-z][\w+.-]+:/", location):
        return None
    return os.path.abspath(os.path.expanduser(location))


def is_on_disk(location: str) -> bool:
    """Say whether a location is on a real disk, and not an object store, even a mounted one."""
    if (path := local_path(location)) is None:
        return False
    real, kind = Path(path).resolve(), ""
    with suppress(OSError):  # as on macOS
        mounts = [line.split()[1:3] for line in Path("/proc/mounts").read_text().splitlines()]
        above = {point: name for point, name in mounts if real.is_relative_to(point)}
        kind = above[max(above, key=len)] if above else ""
    return not kind.startswith("fuse") or kind in ("fuseblk", "fuse.fuse-overlayfs")


def open_location(location: str) -> tuple[fs.FileSystem, str]:
    """Return the file system of a location, and the path within it."""
    if (path := local_path(location)) is not None:
        return fs.LocalFileSystem(), path
    if location.startswith("dbfs:"):
        path = "/" + location.removeprefix("dbfs:").lstrip("/")
        return fs.LocalFileSystem(), path if path.startswith("/Volumes/") else "/dbfs" + path
    try:
        if is_s3(location):
            return open_s3(location)
        return fs.FileSystem.from_uri(location.rstrip("/"))
    except (pa.ArrowException, OSError) as error:
        cause = str(error).partition("\n")[0].replace(location, "it")
        raise InputError(
            f"Cannot reach {public_address(location)} from Python ({cause}). Use a local or "
            "mounted path, or an s3, gs, abfs or hdfs address."
        ) from None


def exists(location: str) -> bool:
    system, path = open_location(location)
    return bool(system.get_file_info(path).type != fs.FileType.NotFound)


def spark_path(location: str, *, to_read: bool = False) -> str:
    """Spell a location for Spark, whose default file system may not be the local one.

    Spark reads a path as a glob pattern, so for reading its special characters are escaped.
    """
    if (path := local_path(location)) is not None:
        # On Databricks these are cloud storage, which the JVM does not see as files.
        is_mounted = "DATABRICKS_RUNTIME_VERSION" in os.environ and re.match(
            "/(dbfs|Volumes)/", path
        )
        location = f"dbfs:{path.removeprefix('/dbfs')}" if is_mounted else f"file:{path}"
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", location) if to_read else location
