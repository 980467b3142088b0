"""Paths and URIs as users give them, for pyarrow and for Spark."""

import os
import re
from urllib.parse import unquote, urlparse

import pyarrow as pa
from pyarrow import fs

from latentspark.errors import InputError


def local_path(location: str) -> str | None:
    """Return the absolute path of a location on this machine's disks, or None if it is remote."""
    if location.startswith("file:"):
        return unquote(urlparse(location).path)
    if re.match(r"[A-Za-z][\w+.-]+:/", location):
        return None
    return os.path.abspath(os.path.expanduser(location))


def open_location(location: str) -> tuple[fs.FileSystem, str]:
    """Return the file system of a location, and the path within it."""
    if (path := local_path(location)) is not None:
        return fs.LocalFileSystem(), path
    if location.startswith("dbfs:"):
        path = "/" + location.removeprefix("dbfs:").lstrip("/")
        return fs.LocalFileSystem(), path if path.startswith("/Volumes/") else "/dbfs" + path
    try:
        return fs.FileSystem.from_uri(re.sub(r"^s3[an]:", "s3:", location).rstrip("/"))
    except (pa.ArrowException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot reach {location} from Python ({cause}). Use a local or mounted path, "
            "or an s3, gs, abfs or hdfs address."
        ) from None


def spark_path(location: str, *, to_read: bool = False) -> str:
    """Spell a location for Spark, whose default file system may not be the local one.

    Spark reads a path as a glob pattern, so for reading a local path's special characters are
    escaped.
    """
    path = local_path(location)
    if path is None:
        return location
    return "file:" + (re.sub(r"([\\*?\[\]{}])", r"\\\1", path) if to_read else path)
