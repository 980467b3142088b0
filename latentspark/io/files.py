"""Which files a path stands for, and what they hold."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import SparkSession

from latentspark.engine.locations import local_path, spark_path
from latentspark.errors import InputError, public_address

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_KINDS = {"parquet": "parquet", "pq": "parquet", "json": "json", "jsonl": "json", "ndjson": "json"}
_KINDS |= dict.fromkeys(("csv", "tsv", "txt"), "text") | {"xlsx": "workbook", "xlsm": "workbook"}


@dataclass(frozen=True)
class Files:
    """The files under a path, all of one kind: "parquet", "json", "text" or "workbook"."""

    source: str
    kind: str
    sizes: dict[str, int]
    is_here: bool
    sheet: str | None = None

    def folders_of(self, file: str) -> tuple[str, ...]:
        """Return the folders between the source and one of its files."""
        root = (local_path(self.source) if self.is_here else None) or self.source
        inner = file.partition(root.split("://")[-1].rstrip("/") + "/")[2]
        return PurePosixPath(inner).parts[:-1]

    def partition(self, file: str) -> dict[str, str]:
        """Return the columns that a file's folders stand for, as `day=2024-01-31` does."""
        pairs = (folder.partition("=") for folder in self.folders_of(file))
        return {key: unquote(value) for key, sign, value in pairs if sign}

    def for_spark(self) -> list[str]:
        """Return what Spark must be given to read every file.

        Given a folder, it passes over subfolders that are not partitions, and over files that
        lie beside partitions.
        """
        depths = {(len(self.folders_of(file)), len(self.partition(file))) for file in self.sizes}
        is_regular = len(depths) == 1 and len(set(*depths)) == 1
        paths = [self.source] if is_regular else list(self.sizes)
        if not self.is_here:
            return paths
        if any(":" in file or Path(file).name[0] in "._" for file in self.sizes):
            raise InputError(
                f"Spark cannot read {self.source}: a file's path may not hold ':', nor its name "
                "begin with '_' or '.'. Rename it."
            )
        return [spark_path(path, to_read=True) for path in paths]


def is_here(source: str) -> bool:
    return os.path.exists(local_path(source) or "")


def may_be_delta(data: Any) -> bool:
    """Say, before there is a session to ask, whether an input may need Delta."""
    if not isinstance(data, str | os.PathLike):
        return False
    path = local_path(os.fspath(data))
    return os.path.isdir(f"{path}/_delta_log") if path else _kind(os.fspath(data)) is None


def is_delta(spark: SparkSession, source: str) -> bool:
    if is_here(source) or _kind(source):
        return may_be_delta(source)
    with suppress(PySparkException, Py4JJavaError):
        log = f"{source.rstrip('/')}/_delta_log/*.json"
        return bool(spark.read.format("binaryFile").load(log).inputFiles())
    return False


def is_in_catalog(spark: SparkSession, source: str) -> bool:
    with suppress(AnalysisException):
        return "/" not in source and not is_here(source) and spark.catalog.tableExists(source)
    return False


def list_files(spark: SparkSession, source: str) -> Files:
    """List a file or folder: directly if it is on this machine, or else through Spark."""
    source, sheet = _without_sheet(source)
    here = is_here(source)
    sizes = _list_here(local_path(source) or "") if here else _list_remote(spark, source)
    kinds = {
        _kind(file) or _kind(source) or (_sniff(file) if here else "parquet") for file in sizes
    }
    if len(kinds) > 1:
        raise InputError(f"{source} holds files of several formats. Give a folder of one kind.")
    return Files(source, kinds.pop() if kinds else "text", sizes, here, sheet)


def empty(source: str) -> InputError:
    return InputError(
        f"{public_address(source)} is empty: it has no rows. Check the export that wrote it."
    )


def unlike(file: str) -> InputError:
    return InputError(
        f"{public_address(file)} has other columns than the files before it. Give files with the "
        "same columns, and --no-header if they are text that has none."
    )


def _without_sheet(source: str) -> tuple[str, str | None]:
    """Split `book.xlsx#Sheet`."""
    parts = re.fullmatch(r"(?i)(.+\.xls[xm])#([^/]+)", source)
    return (parts[1], parts[2]) if parts else (source, None)


def _kind(file: str) -> str | None:
    name, suffix = os.path.splitext(_without_sheet(file)[0].lower().rstrip("/"))
    return _KINDS.get((os.path.splitext(name)[1] if suffix in CODECS else suffix)[1:])


def _sniff(file: str) -> str:
    """Tell Parquet from text, in a file whose name does not."""
    with open(file, "rb") as stream:
        magic = stream.read(4)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{file} is an archive, or a workbook that is not .xlsx. Save the table as CSV, "
            "Parquet or .xlsx."
        )
    return "parquet" if magic == b"PAR1" else "text"


def _list_here(path: str) -> dict[str, int]:
    """Return the sizes of the files with data. Spark's own, and Excel's, are passed over."""
    if not os.path.isdir(path):
        return {path: size} if (size := os.path.getsize(path)) else {}
    sizes: dict[str, int] = {}
    for name in sorted(os.listdir(path)):
        if not name.startswith((".", "_", "~$")) or "=" in name:
            sizes |= _list_here(os.path.join(path, name))
    return sizes


def _list_remote(spark: SparkSession, source: str) -> dict[str, int]:
    try:
        files = spark.read.format("binaryFile").option("recursiveFileLookup", True).load(source)
    except (PySparkException, Py4JJavaError) as error:
        if "://" in source and "PATH_NOT_FOUND" not in str(error):
            raise
        raise InputError(f"There is no file, folder or table {source}. Check the name.") from None
    return dict(sorted(files.select("path", "length").collect()))
