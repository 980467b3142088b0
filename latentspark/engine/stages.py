"""One Spark stage that runs a Python function in each task, and brings back the small answers."""

import pickle
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import pyarrow as pa
from pyspark.errors import PythonException
from pyspark.resource import ResourceProfile
from pyspark.sql import DataFrame, SparkSession

from latentspark.engine import stores
from latentspark.errors import InputError

Batches = Iterator[pa.RecordBatch]


def run_tasks[Item, Answer](
    spark: SparkSession,
    function: Callable[[Item], Answer],
    items: Sequence[Item],
    profile: ResourceProfile | None = None,
) -> list[Answer]:
    """Return `function(item)` for each item, from a task each."""
    if not len(items):
        return []
    tasks = spark.range(0, len(items), 1, len(items))
    return run_on_partitions(tasks, partial(_apply, function, items), profile)


def run_on_partitions[Answer](
    rows: DataFrame, task: Callable[[Batches], Answer], profile: ResourceProfile | None = None
) -> list[Answer]:
    """Return the answer of `task` on each partition, in order."""
    answer = partial(_answer, stores.current_settings(), task)
    stage = rows.mapInArrow(answer, "answer binary", profile=profile)  # type: ignore[arg-type]
    try:
        answers = [pickle.loads(row.answer) for row in stage.collect()]
    except PythonException as error:
        if not (missing := re.search(r"No module named '\w+", str(error))):
            raise
        raise InputError(
            f"Spark's workers cannot run latentspark ({missing[0]}'). Install it on every "
            "executor, and point PYSPARK_PYTHON at that Python before the session starts."
        ) from None
    for one in answers:
        if isinstance(one, InputError):
            raise one
    return answers


def _answer(
    settings: Mapping[str, str], task: Callable[[Batches], object], batches: Batches
) -> Batches:
    stores.use_settings(settings)
    try:
        answer = task(batches)
    except InputError as error:  # a retry would not help, and Spark would bury the message
        answer = error
    yield pa.record_batch({"answer": pa.array([pickle.dumps(answer)], pa.binary())})


def _apply[Item, Answer](
    function: Callable[[Item], Answer], items: Sequence[Item], batches: Batches
) -> Answer:
    (index,) = (index for batch in batches for index in batch["id"].to_pylist())
    return function(items[index])
