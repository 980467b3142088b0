"""A job's result: its tables, its report and the record of its run."""

import html
import json
import os
import re
import shutil
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from latentspark.engine.locations import local_path, spark_path
from latentspark.engine.session import require_delta, start_session
from latentspark.errors import InputError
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
    ) -> None:
        """Write the result to a folder, replacing any earlier result there in one step.

        `format` is "parquet" or "delta"; by default, the job's own `format` option. `files` are
        Parquet files that already hold some tables, and need not then pass through Spark.
        """
        began = time.perf_counter()
        format = RunOptions.resolve({"format": format or self.run["options"]["format"]}).format
        if format == "delta":
            require_delta(next(iter(self.tables.values())).sparkSession)
        folder = ResultFolder(os.fspath(path))
        with folder.new_run() as run:

            def write_table(name: str) -> None:
                ready = (files or {}).get(name) if format == "parquet" else None
                if ready and _place_files(ready, folder.within(run, name)):
                    return
                frame = self.tables[name]
                writer = frame.write.format(format)
                if format == "delta" and re.search(r"[ ,;{}()=\t\n]", "".join(frame.columns)):
                    writer = writer.option("delta.columnMapping.mode", "name")
                writer.save(spark_path(folder.within(run, name)))

            # Most tables are small, so their writes overlap well.
            with reading("the result"), ThreadPoolExecutor(len(self.tables)) as pool:
                list(pool.map(write_table, self.tables))
            seconds = {**self.run["seconds"], WRITE_STEP: round(time.perf_counter() - began, 2)}
            stored = {"run_id": run, "format": format, "tables": list(self.tables)}
            record = {**self.run, **stored, "seconds": seconds}
            folder.write(run, "report.html", self.report)
            folder.write(run, "run.json", json.dumps(record, indent=2, ensure_ascii=False) + "\n")


def _place_files(files: Sequence[str], folder: str) -> bool:
    """Make a table of some files, or return False unless they and it are on mounted disks."""
    target, sources = local_path(folder), [path for file in files if (path := local_path(file))]
    if target is None or len(sources) < len(files):
        return False
    os.mkdir(target)
    for index, source in enumerate(sources):
        part = f"{target}/part-{index:05}.parquet"
        try:
            os.link(source, part)
        except OSError:  # another disk, or one with no links
            shutil.copyfile(source, part)
    return True


def load(path: str | os.PathLike[str], spark: SparkSession | None = None) -> Result:
    """Open the current result in a folder, in the given, the running or a new session."""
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
    spark = spark or start_session(delta=is_delta)
    if is_delta:
        require_delta(spark)
    tables = {
        name: spark.read.format(record["format"]).load(
            spark_path(folder.within(run, name), to_read=not is_delta)
        )
        for name in record["tables"]
    }
    return Result(tables, folder.read(run, "report.html"), record)
