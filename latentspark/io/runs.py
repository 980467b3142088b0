"""What every job does around its own work: check, start Spark, record, write."""

import inspect
import textwrap
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from pyspark.sql import DataFrame

from latentspark import __version__
from latentspark.engine.locations import spark_path
from latentspark.engine.progress import Steps
from latentspark.engine.session import require_delta, start_session
from latentspark.engine.spark import SparkEngine, open_engine
from latentspark.errors import InputError
from latentspark.io.files import may_be_delta
from latentspark.io.folder import ResultFolder
from latentspark.io.result import FORMAT_VERSION, WRITE_STEP, Result, load
from latentspark.io.tables import session_of
from latentspark.options import RunOptions, without_secrets

Options = TypeVar("Options", bound=RunOptions)
Function = TypeVar("Function", bound=Callable[..., Result])


@dataclass(frozen=True)
class Outcome:
    """What a job hands back. Its tables must not depend on the workspace any more.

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


def run_job(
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
        ResultFolder(options.out).check()
        if options.work_dir and f"{spark_path(options.work_dir)}/".startswith(
            f"{spark_path(options.out)}/"
        ):
            raise InputError("--work-dir lies inside --out. Give it a folder of its own.")
    given = {declared.name: getattr(options, declared.name) for declared in fields(options)}
    with Steps(quiet=options.quiet) as step, ExitStack() as stack:
        step("Start Spark", spinner=False)
        needs_delta = options.format == "delta" or any(map(may_be_delta, [data, *also_reads]))
        spark = session_of(data) or start_session(
            master=options.master, conf=options.conf, delta=needs_delta, graphframes=graphframes
        )
        if options.format == "delta":
            require_delta(spark)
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
        if options.out:
            step(WRITE_STEP)
            result.write(options.out, files=outcome.files)
        if large:  # which must outlive the workspace
            if options.out:
                lasting = load(options.out, spark).tables
            else:
                lasting = {name: frame.localCheckpoint() for name, frame in large.items()}
            result = replace(result, tables=lasting | outcome.tables)
    return result


def takes_options(declaration: type[RunOptions]) -> Callable[[Function], Function]:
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
