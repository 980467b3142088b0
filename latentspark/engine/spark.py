"""Passes on Spark executors, through DataFrame calls that also work over Spark Connect."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
from pyspark import TaskContext
from pyspark.resource import ResourceProfile
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from latentspark.engine.blocks import Block, write_blocks
from latentspark.engine.cluster import (
    count_cores,
    count_gpus,
    one_gpu,
    require_reach,
    share_store_settings,
)
from latentspark.engine.devices import choose_device
from latentspark.engine.locations import spark_path
from latentspark.engine.passes import Engine, free_bytes
from latentspark.engine.session import is_local, is_on_this_machine
from latentspark.engine.stages import Batches, run_on_partitions, run_tasks
from latentspark.engine.workspace import Workspace, open_workspace
from latentspark.errors import InputError
from latentspark.options import RunOptions

_MOST_ROWS_DIRECT = 50_000  # Spark reads more than these sooner from a file


@dataclass(kw_only=True)
class SparkEngine(Engine):
    """An engine whose passes are Spark stages, with one task for each item.

    `n_gpus` counts those that the solving stage may ask Spark for.
    """

    spark: SparkSession
    n_gpus: int = 0

    def for_solving(self, *, is_small: bool) -> Engine:
        if self.n_gpus:  # each takes its share of the problems as one batch
            return replace(self, cores=self.n_gpus)
        return self.for_work(is_small=is_small and (self.device != "cuda" or is_local(self.spark)))

    def map[Item, Answer](
        self, function: Callable[[Item], Answer], items: Sequence[Item]
    ) -> list[Answer]:
        return self._stage(function, items, None)

    def prepare_to_solve(self) -> None:
        """Do nothing: each task imports PyTorch in a process of its own."""

    def _map_on_devices[Item, Answer](
        self, function: Callable[[str | None, Item], Answer], items: Sequence[Item]
    ) -> list[Answer]:
        profile = one_gpu() if self.n_gpus else None
        return self._stage(partial(_with_gpu_address, function), items, profile)

    def _stage[Item, Answer](
        self,
        function: Callable[[Item], Answer],
        items: Sequence[Item],
        profile: ResourceProfile | None,
    ) -> list[Answer]:
        if not self.work.in_place and self.released:
            function = partial(_after_removing, self.work, self.released, function)
        return run_tasks(self.spark, function, items, profile)

    def _free_bytes(self) -> int:
        if self.work.in_place:
            return super()._free_bytes()
        return min(self.map(free_bytes, [self.work] * self.cores))

    def read_edges(self, edges: DataFrame) -> tuple[list[Block], Counter[str]]:
        """Turn rows into blocks, in one pass.

        `edges` has text `src` and `dst`, any numeric columns, and `skip`: null, or the reason to
        leave the row out. Returns the blocks, and the rows left out by reason.
        """
        answers = self.map_rows(edges, partial(_read_partition, self.work))
        blocks = [block for part, _ in answers for block in part]
        return blocks, sum((skipped for _, skipped in answers), Counter())

    def map_rows[Answer](self, rows: DataFrame, task: Callable[[Batches], Answer]) -> list[Answer]:
        """Return the answer of `task` on each partition's Arrow batches, in order."""
        return run_on_partitions(rows, task)

    def small_table(self, table: pa.Table) -> DataFrame:
        """Hand a table that the driver holds to Spark, to be written as one file."""
        if len(table) > _MOST_ROWS_DIRECT:
            return self.read_files([self.work.save_table(table.to_reader())])
        return self.spark.createDataFrame(table, from_arrow_schema(table.schema)).coalesce(1)

    def read_files(self, files: Sequence[str]) -> DataFrame:
        """Read Parquet work files. The DataFrame lasts only as long as the workspace."""
        paths = [spark_path(file, to_read=True) for file in files]
        return self.spark.read.parquet(*paths, mergeSchema=True)

    def hold(self, frame: DataFrame) -> DataFrame:
        """Compute a frame once, and keep it where no lost executor takes it along."""
        if is_local(self.spark):
            return frame.localCheckpoint()
        folder = f"{self.work.location}/{uuid.uuid4().hex}"
        frame.write.parquet(spark_path(folder))
        return self.spark.read.schema(frame.schema).parquet(spark_path(folder, to_read=True))


@contextmanager
def open_engine(spark: SparkSession, options: RunOptions) -> Iterator[SparkEngine]:
    """Give a job its engine, with a workspace that is removed afterwards."""
    share_store_settings(spark)
    on_one_machine, parent = is_on_this_machine(spark), options.work_dir
    if not on_one_machine and parent is None:
        if options.out is None:
            raise InputError(
                "On a cluster the job needs a folder that the driver and every executor can reach. "
                "Give --work-dir, for example s3a://bucket/tmp or /Volumes/main/default/work."
            )
        parent = f"{options.out.rstrip('/')}/runs"
    with open_workspace(parent, on_one_machine=on_one_machine) as work:
        n_machines = 1
        if not on_one_machine:
            n_machines = require_reach(
                spark, work.location, "work_dir" if options.work_dir else "out"
            )
        cores = count_cores(spark)
        n_gpus = 0 if options.device == "cpu" else count_gpus(spark, cores, n_machines)
        engine = SparkEngine(
            work, options.partitions, options.device, cores, spark=spark, n_gpus=n_gpus
        )
        if options.device == "cuda":  # before the work, and also if the job has nothing to solve
            engine.for_solving(is_small=True)._map_on_devices(_require_cuda, [None])
        yield engine
        if not work.in_place:
            with suppress(Exception):  # a machine that is missed does it in its next job
                run_tasks(spark, Workspace.remove_copies, [work] * cores)


def _require_cuda(address: str | None, _: None) -> str:
    return choose_device("cuda", address)


def _after_removing[Item, Answer](
    work: Workspace, names: list[str], function: Callable[[Item], Answer], item: Item
) -> Answer:
    work.remove_copies(names)
    return function(item)


def _with_gpu_address[Item, Answer](
    function: Callable[[str | None, Item], Answer], item: Item
) -> Answer:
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
