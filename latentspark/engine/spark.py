"""Passes on Spark executors, through DataFrame calls that also work over Spark Connect."""

import pickle
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import PythonException
from pyspark.resource import ResourceProfile, ResourceProfileBuilder, TaskResourceRequests
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from latentspark.engine.blocks import Block, write_blocks
from latentspark.engine.locations import spark_path
from latentspark.engine.passes import Answer, Engine, Item
from latentspark.engine.session import is_connect, is_local, is_on_this_machine
from latentspark.engine.workspace import Workspace, open_workspace
from latentspark.errors import InputError
from latentspark.options import RunOptions

Batches = Iterator[pa.RecordBatch]

_CONNECT_CORES = 8  # a Connect client cannot ask; --partitions says better


@dataclass(kw_only=True)
class SparkEngine(Engine):
    """An engine whose passes are Spark stages, with one task for each item."""

    spark: SparkSession

    def for_solving(self, *, is_small: bool) -> Engine:
        return self.here() if is_small and is_local(self.spark) and not self.partitions else self

    def map(self, function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        return self._stage(function, items, None)

    def _map_on_devices(
        self, function: Callable[[str | None, Item], Answer], items: Sequence[Item]
    ) -> list[Answer]:
        gpus = self.spark.conf.get("spark.executor.resource.gpu.amount", None)
        profile = None
        if self.device != "cpu" and float(gpus or 0) and not is_local(self.spark):
            request = TaskResourceRequests().cpus(1).resource("gpu", 1)
            profile = ResourceProfileBuilder().require(request).build
        return self._stage(partial(_with_gpu_address, function), items, profile)

    def _stage(
        self,
        function: Callable[[Item], Answer],
        items: Sequence[Item],
        profile: ResourceProfile | None,
    ) -> list[Answer]:
        tasks = self.spark.range(0, len(items), 1, max(len(items), 1))
        return _collect(tasks, partial(_apply, function, items), profile)

    def read_edges(self, edges: DataFrame) -> tuple[list[Block], Counter[str]]:
        """Turn rows into blocks, in one pass.

        `edges` has text `src` and `dst`, any numeric columns, and `skip`: null, or the reason to
        leave the row out. Returns the blocks, and the rows left out by reason.
        """
        answers = self.map_rows(edges, partial(_read_partition, self.work))
        blocks = [block for part, _ in answers for block in part]
        return blocks, sum((skipped for _, skipped in answers), Counter())

    def map_rows(self, rows: DataFrame, task: Callable[[Batches], Answer]) -> list[Answer]:
        """Return the answer of `task` on each partition's Arrow batches, in order."""
        return _collect(rows, task, None)

    def small_table(self, table: pa.Table) -> DataFrame:
        """Hand a table that the driver holds to Spark, to be written as one file."""
        return self.spark.createDataFrame(table, from_arrow_schema(table.schema)).coalesce(1)

    def read_files(self, files: Sequence[str]) -> DataFrame:
        """Read Parquet work files. The DataFrame lasts only as long as the workspace."""
        paths = [spark_path(file, to_read=True) for file in files]
        return self.spark.read.parquet(*paths, mergeSchema=True)


@contextmanager
def open_engine(spark: SparkSession, options: RunOptions) -> Iterator[SparkEngine]:
    """Give a job its engine, with a workspace that is removed afterwards."""
    on_one_machine = is_on_this_machine(spark)
    if not on_one_machine and options.work_dir is None:
        raise InputError(
            "On a cluster the job needs a folder that the driver and every executor can reach. "
            "Give --work-dir, for example s3a://bucket/tmp or /Volumes/main/default/work."
        )
    cores = _CONNECT_CORES if is_connect(spark) else spark.sparkContext.defaultParallelism
    with open_workspace(options.work_dir, on_one_machine=on_one_machine) as work:
        yield SparkEngine(work, options.partitions, options.device, cores, spark=spark)


def _collect(
    rows: DataFrame, task: Callable[[Batches], Any], profile: ResourceProfile | None
) -> list[Any]:
    """Return the answer of `task` on each partition, in order."""
    stage = rows.mapInArrow(partial(_answer, task), "answer binary", profile=profile)  # type: ignore[arg-type]
    try:
        answers = [pickle.loads(row.answer) for row in stage.collect()]
    except PythonException as error:
        if not (missing := re.search(r"No module named '\w+", str(error))):
            raise
        raise InputError(
            f"Spark's workers cannot run latentspark ({missing[0]}'). Install it on every "
            "executor, and point PYSPARK_PYTHON at that Python before the session starts."
        ) from None
    for answer in answers:
        if isinstance(answer, InputError):
            raise answer
    return answers


def _answer(task: Callable[[Batches], Any], batches: Batches) -> Batches:
    try:
        answer = task(batches)
    except InputError as error:  # a retry would not help, and Spark would bury the message
        answer = error
    yield pa.record_batch({"answer": pa.array([pickle.dumps(answer)], pa.binary())})


def _apply(function: Callable[[Item], Answer], items: Sequence[Item], batches: Batches) -> Answer:
    (index,) = (index for batch in batches for index in batch["id"].to_pylist())
    return function(items[index])


def _with_gpu_address(function: Callable[[str | None, Item], Answer], item: Item) -> Answer:
    context = TaskContext.get()
    gpu = context.resources().get("gpu") if context else None
    return function(gpu.addresses[0] if gpu else None, item)


def _read_partition(work: Workspace, batches: Batches) -> tuple[list[Block], Counter[str]]:
    skipped: Counter[str] = Counter()

    def kept_rows() -> Batches:
        for batch in batches:
            for entry in batch["skip"].drop_null().value_counts().to_pylist():
                skipped[entry["values"]] += entry["counts"]
            yield batch.drop_columns("skip").filter(batch["skip"].is_null())

    return list(write_blocks(work, kept_rows())), skipped
