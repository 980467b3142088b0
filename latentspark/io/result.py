"""A job's result: its tables, its report and the record of its run."""

import html
import json
import os
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pyspark.errors import PySparkRuntimeError
from pyspark.sql import DataFrame, SparkSession

from latentspark.engine.cluster import require_reach, share_store_settings
from latentspark.engine.locations import local_path, open_location, spark_path
from latentspark.engine.session import is_on_this_machine, require_delta, start_session
from latentspark.engine.stores import is_s3
from latentspark.errors import InputError
from latentspark.io.catalog import delta_properties, save_tables
from latentspark.io.folder import ResultFolder
from latentspark.io.tables import reading
from latentspark.options import RunOptions

FORMAT_VERSION = 1
WRITE_STEP = "Write the result"


@dataclass(frozen=True, repr=False)
class Result:
    """What a job found. Each table is also an attribute, as in `result.cases`.

    Attributes
    ----------
    tables
        Spark DataFrames, by name.
    report
        One self-contained HTML page, which a notebook shows when the result ends a cell.
    run
        The contents of run.json.
    """

    tables: dict[str, DataFrame]
    report: str
    run: dict[str, Any]

    def __getattr__(self, name: str) -> DataFrame:
        tables: dict[str, DataFrame] = vars(self).get("tables", {})
        if name not in tables:
            raise AttributeError(f"There is no table {name!r}. There are: {', '.join(tables)}.")
        return tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def __repr__(self) -> str:
        return f"<latentspark {self.run['job']} result: {', '.join(self.tables)}>"

    def _repr_html_(self) -> str:
        # In a frame, so that the page's style and the notebook's leave each other alone.
        frame = '<iframe sandbox srcdoc="{}" style="width:100%;height:800px;border:0"></iframe>'
        return frame.format(html.escape(self.report))

    @property
    def metrics(self) -> dict[str, Any]:
        return dict(self.run["metrics"])

    def write(
        self,
        path: str | os.PathLike[str],
        format: str | None = None,
        *,
        files: Mapping[str, Sequence[str]] | None = None,
    ) -> str:
        """Write the result to a folder, replacing any earlier result there in one step.

        `format` is "parquet" or "delta"; by default, the job's own `format` option. `files` are
        Parquet files that already hold some tables, and need not then pass through Spark.
        Returns the folder of this run.
        """
        began = time.perf_counter()
        format = RunOptions.resolve({"format": format or self.run["options"]["format"]}).format
        spark = next(iter(self.tables.values())).sparkSession
        if format == "delta":
            require_delta(spark)
        share_store_settings(spark)
        folder = ResultFolder(os.fspath(path))
        with folder.new_run() as run:
            if local_path(folder.location) and not is_on_this_machine(spark):
                require_reach(spark, folder.within(run), "out")  # or each would write to its own

            def write_table(name: str) -> None:
                ready = (files or {}).get(name) if format == "parquet" else None
                if ready and _place_files(ready, folder.within(run, name)):
                    return
                frame = self.tables[name]
                properties = delta_properties(frame) if format == "delta" else {}
                writer = frame.write.format(format).options(**properties)
                writer.save(spark_path(folder.within(run, name)))

            # Most tables are small, so their writes overlap well.
            with reading("the result"), ThreadPoolExecutor(len(self.tables)) as pool:
                list(pool.map(write_table, self.tables))
            seconds = {**self.run["seconds"], WRITE_STEP: round(time.perf_counter() - began, 2)}
            stored = {"run_id": run, "format": format, "tables": list(self.tables)}
            record = {**self.run, **stored, "seconds": seconds}
            folder.write(run, "report.html", self.report)
            folder.write(run, "run.json", json.dumps(record, indent=2, ensure_ascii=False) + "\n")
        return folder.within(run)

    def save_tables(self, prefix: str) -> None:
        """Write each table to the catalog as Delta: `cases` as main.aml.scan_cases, for example."""
        save_tables(self.tables, prefix, self.run["started"])


def _place_files(files: Sequence[str], folder: str) -> bool:
    """Make a table of some files, or return False unless they and it are on one file system."""
    system, target = open_location(folder)
    if not open_location(files[0])[0].equals(system):
        return False
    system.create_dir(target)

    def place(index: int) -> None:
        source, part = open_location(files[index])[1], f"{target}/part-{index:05}.parquet"
        with suppress(OSError):  # another disk, or one with no links
            if local_path(folder):
                return os.link(source, part)
        return system.copy_file(source, part)  # an object store copies within itself

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(place, range(len(files))))
    return True


def load(path: str | os.PathLike[str], spark: SparkSession | None = None) -> Result:
    """Open the current result in a folder, in the given, the running or a new session."""
    with suppress(PySparkRuntimeError):
        share_store_settings(spark or SparkSession.active())
    folder = ResultFolder(os.fspath(path))
    if (run := folder.current()) is None:
        raise InputError(f"{path} holds no result. Give the folder that a job had as its --out.")
    record = json.loads(folder.read(run, "run.json"))
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} was written by latentspark {record['version']}, in a newer format. "
            "Upgrade latentspark to open it."
        )
    is_delta = record["format"] == "delta"
    spark = spark or start_session(delta=is_delta, s3=is_s3(folder.location))
    if is_delta:
        require_delta(spark)
    tables = {
        name: open_table(spark, folder.within(run, name), record["format"])
        for name in record["tables"]
    }
    return Result(tables, folder.read(run, "report.html"), record)


def open_table(spark: SparkSession, folder: str, format: str) -> DataFrame:
    return spark.read.format(format).load(spark_path(folder, to_read=format != "delta"))
