"""What a session's cluster has: its cores, its GPUs, and the storage that it reaches."""

import os
import re
import socket
from contextlib import suppress
from typing import Any, cast

from pyspark.resource import ResourceProfile, ResourceProfileBuilder, TaskResourceRequests
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

from latentspark.engine import stores
from latentspark.engine.locations import exists
from latentspark.engine.session import is_connect, is_local, setting
from latentspark.engine.stages import run_tasks
from latentspark.errors import InputError, public_address
from latentspark.options import flag

_MOST_CORES = 100_000


def share_store_settings(spark: SparkSession) -> None:
    """Let pyarrow, here and in tasks, reach S3 as the session does."""
    found: dict[str, str] = {}
    # A managed platform may allow neither question, and then has credentials of its own.
    with suppress(Exception):
        hadoop = cast(Any, spark.sparkContext)._jsc.hadoopConfiguration()
        found |= dict(hadoop.getValByRegex(f"^{stores.S3_SETTING}"))
    with suppress(Exception):
        for key, value in sorted(spark.conf.getAll.items(), reverse=True):  # the session's own last
            name = key.removeprefix("spark.hadoop.")
            if re.match(stores.S3_SETTING, name) and "(redacted)" not in value:
                found[name] = value
    stores.use_settings(found)


def count_cores(spark: SparkSession) -> int:
    if not is_connect(spark):
        return spark.sparkContext.defaultParallelism
    # A Connect client cannot ask, but the server cuts a range into that many partitions.
    ((last,),) = spark.range(_MOST_CORES).select(sql.spark_partition_id()).tail(1)
    return int(last) + 1


def count_gpus(spark: SparkSession, n_cores: int, n_machines: int) -> int:
    """Count the GPUs that tasks can ask for. In local mode they can ask for none."""
    each = int(float(setting(spark, "spark.executor.resource.gpu.amount") or 0))
    if not each or is_local(spark):
        return 0
    cores_each = int(setting(spark, "spark.executor.cores") or 0)
    return each * max(n_cores // cores_each if cores_each else n_machines, 1)


def one_gpu() -> ResourceProfile:
    """Return the profile of a stage whose tasks get a GPU each."""
    request = TaskResourceRequests().cpus(1).resource("gpu", 1)
    return ResourceProfileBuilder().require(request).build


def require_reach(spark: SparkSession, folder: str, option: str) -> int:
    """Refuse if the executors cannot see a new folder of the driver's. Return how many looked."""
    looks = run_tasks(spark, _look, [folder] * count_cores(spark))
    for host, _, is_seen in looks:
        if not is_seen:
            raise InputError(
                f"The executor on {host} cannot see {public_address(folder).rsplit('/', 1)[0]}. "
                f"Give {flag(option)} storage that the driver and every executor reach, such as "
                "s3a://bucket/folder or /Volumes/main/default/folder."
            )
    return len(set(looks))


def _look(folder: str) -> tuple[str, str, bool]:
    is_seen = False
    with suppress(OSError):
        is_seen = exists(folder)
    return socket.gethostname(), os.environ.get("SPARK_LOCAL_DIRS", ""), is_seen
