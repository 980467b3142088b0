"""Run jobs in one session of any kind: `python -m tests.clusters.driver PLAN_AS_JSON`."""

import itertools
import json
import os
import signal
import sys
from functools import partial
from pathlib import Path

from pyspark import TaskContext
from pyspark.sql import SparkSession

from latentspark import start_session
from latentspark.cli import main
from latentspark.engine.spark import SparkEngine, _with_gpu_address
from latentspark.io.result import Result


def kill_executor():
    """Kill the JVM above this worker's daemon, and the worker with it."""
    stat = Path(f"/proc/{os.getppid()}/stat").read_text()
    os.kill(int(stat.rpartition(")")[2].split()[1]), signal.SIGKILL)
    os._exit(1)


def dying(function, item):
    """Do a task's work, and at its first attempt die before answering."""
    answer, task = function(item), TaskContext.get()
    if task.partitionId() == 0 and task.attemptNumber() == 0:
        kill_executor()
    return answer


def kill_executors(every):
    """Kill an executor in every so many stages, and one more just before a result is written."""
    stage, write, numbers = SparkEngine._stage, Result.write, itertools.count(1)

    def deadly_stage(engine, function, items, profile):
        is_due = next(numbers) % every == 0
        return stage(engine, partial(dying, function) if is_due else function, items, profile)

    def deadly_write(result, *arguments, **options):
        from latentspark.engine.stages import run_tasks

        run_tasks(SparkSession.active(), partial(dying, str), [0])
        return write(result, *arguments, **options)

    SparkEngine._stage, Result.write = deadly_stage, deadly_write


def watch_gpus(log):
    """Note, for each task, whether it belongs to a solving stage and which GPUs it was given."""
    stage = SparkEngine._stage

    def noting(function, item):
        gpu = TaskContext.get().resources().get("gpu")
        is_solving = getattr(function, "func", None) is _with_gpu_address
        with open(log, "a") as file:
            print(is_solving, gpu and gpu.addresses[0], file=file)
        return function(item)

    SparkEngine._stage = lambda engine, function, *rest: stage(
        engine, partial(noting, function), *rest
    )


def run(master, commands, conf, connect=False, kill_every=None, gpu_log=None):
    if connect:
        conf |= {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.ui.enabled": "false"}
        conf |= {"spark.sql.session.timeZone": "UTC"}
        spark = SparkSession.builder.remote(master).config(map=conf).getOrCreate()
    else:
        spark = start_session(master=master, conf=conf)
    if kill_every:
        kill_executors(kill_every)
    if gpu_log:
        watch_gpus(gpu_log)
    for command in commands:
        main(command)
    if not connect:
        print(f"Executors: {spark.sparkContext._jsc.sc().statusStore().executorList(False).size()}")
    spark.stop()


if __name__ == "__main__":
    run(**json.loads(sys.argv[1]))
