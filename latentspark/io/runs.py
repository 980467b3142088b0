"""What every job does around its own work: check, start Spark, record, write."""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from typing import Any

from pyspark import StorageLevel
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from latentspark import __version__
from latentspark.engine.cluster import require_reach, share_store_settings
from latentspark.engine.locations import local_path, spark_path
from latentspark.engine.progress import Steps
from latentspark.engine.session import is_local, is_on_this_machine, require_delta, start_session
from latentspark.engine.spark import SparkEngine, open_engine
from latentspark.engine.stores import is_s3
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError, public_address
from latentspark.io.catalog import check_prefix
from latentspark.io.files import may_be_delta
from latentspark.io.folder import ResultFolder
from latentspark.io.result import FORMAT_VERSION, WRITE_STEP, Result, open_table
from latentspark.io.tables import reading, session_of
from latentspark.options import RunOptions, without_secrets


@dataclass(frozen=True)
class Outcome:
    """What a job hands back. Its tables may read work files, but not the input.

    A large table is better given in `files`, as Parquet work files that have one schema. These go
    into the result's folder as they are, if they can.
    """

    tables: dict[str, DataFrame]
    report: str
    inputs: dict[str, Any]
    metrics: dict[str, Any]
    rows_dropped: dict[str, int]
    cut_short: dict[str, int]
    notes: list[str]
    files: dict[str, list[str]] = field(default_factory=dict)


def run_job[Options: RunOptions](
    name: str,
    job: Callable[[Any, SparkEngine, Options, Steps], Outcome],
    data: Any,
    options: Options,
    also_reads: Sequence[Any] = (),
    *,
    graphframes: bool = False,
) -> Result:
    """Run a job on its input. All that can be refused without it is refused first.

    `also_reads` are its other inputs, any of which may call for Delta. With `graphframes`, a new
    session loads that library.
    """
    started = datetime.now(UTC)
    if options.out:
        if local_path(options.out):
            ResultFolder(options.out).check()
        if options.work_dir and f"{spark_path(options.work_dir)}/".startswith(
            f"{spark_path(options.out)}/"
        ):
            raise InputError("--work-dir lies inside --out. Give it a folder of its own.")
    given = {declared.name: getattr(options, declared.name) for declared in fields(options)}
    with Steps(quiet=options.quiet) as step, ExitStack() as stack:
        step("Start Spark", spinner=False)
        writes_delta = options.format == "delta" or options.tables is not None
        spark = session_of(data) or start_session(
            master=options.master,
            conf=options.conf,
            delta=writes_delta or any(map(may_be_delta, [data, *also_reads])),
            graphframes=graphframes,
            s3=any(isinstance(place, str) and is_s3(place) for place in [data, *given.values()]),
        )
        _check_out(spark, options)
        engine = stack.enter_context(open_engine(spark, options))
        outcome = job(data, engine, options, step)
        record = {
            "format_version": FORMAT_VERSION,
            "job": name,
            "version": __version__,
            "spark_version": spark.version,
            "started": started.isoformat(timespec="seconds"),
            "inputs": outcome.inputs,
            "options": without_secrets(given),
            "devices": engine.devices_used,
            "metrics": outcome.metrics,
            "rows_dropped": outcome.rows_dropped,
            "cut_short": outcome.cut_short,
            "notes": outcome.notes,
            "seconds": step.seconds,
        }
        large = {name: engine.read_files(files) for name, files in outcome.files.items()}
        result = Result(large | outcome.tables, outcome.report, record)
        return _finish(result, outcome.files, engine, options, step)


def _check_out(spark: SparkSession, options: RunOptions) -> None:
    """Refuse, before the work, what only the session can tell about where the result goes."""
    if options.format == "delta":
        require_delta(spark)
    if options.tables:
        check_prefix(spark, options.tables)
    if options.out and not local_path(options.out):
        share_store_settings(spark)
        with reading(public_address(options.out)):
            ResultFolder(options.out).check()
            # Only Spark's connector will do for the tables, so see now that there is one.
            with suppress(AnalysisException):
                spark.read.text(f"{spark_path(options.out, to_read=True)}/runs/none").inputFiles()
    elif options.out and options.work_dir and not is_on_this_machine(spark):
        with open_workspace(f"{options.out}/runs", on_one_machine=False) as trial:
            require_reach(spark, trial.location, "out")


def _finish(
    result: Result,
    files: Mapping[str, list[str]],
    engine: SparkEngine,
    options: RunOptions,
    step: Steps,
) -> Result:
    """Write a result where it is wanted, and return it with tables that outlive the workspace."""
    spark, workspace = engine.spark, engine.work.location.rsplit("-", 1)[-1]
    fleeting = [
        name
        for name, frame in result.tables.items()
        if name in files or any(workspace in file for file in frame.inputFiles())
    ]
    if options.out:
        step(WRITE_STEP)
        written = result.write(options.out, files=files)
        lasting = {
            name: open_table(spark, f"{written}/{name}", options.format) for name in fleeting
        }
    else:
        level = None if is_local(spark) else StorageLevel.MEMORY_AND_DISK_2
        lasting = {name: result.tables[name].localCheckpoint(True, level) for name in fleeting}
    result = replace(result, tables=result.tables | lasting)
    if options.tables:
        step("Write to the catalog")
        result.save_tables(options.tables)
    return result


def takes_options[Function: Callable[..., Result]](
    declaration: type[RunOptions],
) -> Callable[[Function], Function]:
    """Show a job function's `**options` by name, in its signature and its docstring."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        data, _ = signature.parameters.values()
        declared = fields(declaration)[::-1]
        keyword = inspect.Parameter.KEYWORD_ONLY
        named = [inspect.Parameter(f.name, keyword, default=f.default) for f in declared]
        function.__signature__ = signature.replace(parameters=[data, *named])  # type: ignore[attr-defined]
        entries = (f"{f.name}\n{textwrap.indent(f.metadata['help'], '    ')}" for f in declared)
        heading = "\n\nOther Parameters\n----------------\n"
        function.__doc__ = (inspect.getdoc(function) or "") + heading + "\n".join(entries)
        return function

    return decorate
