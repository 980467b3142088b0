"""The Spark session: the user's own if there is one, or else a quiet one on this machine."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import IO, Any, cast

import pyspark
from pyspark.sql import SparkSession

import latentspark
from latentspark.errors import InputError
from latentspark.units import time_zone

_DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
_LISTS = ("spark.jars.packages", "spark.sql.extensions")  # a user's entries add to ours
_GIB = 2**30

# Times with no zone then read the same on every machine, and never fall in a clock change.
_SQL_DEFAULTS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "100000",
}


def _version(library: str, tested: str) -> str:
    """Return a library's version, or the tested one where only the platform's Spark is there."""
    with suppress(PackageNotFoundError):
        return version(library)
    return tested


def delta_package() -> str:
    """Return the Maven coordinates of the Delta JAR for the installed Spark."""
    spark = ".".join(pyspark.__version__.split(".")[:2])
    return f"io.delta:delta-spark_{spark}_2.13:{_version('delta-spark', '4.5.0')}"


def graphframes_package() -> str:
    """Return the Maven coordinates of the JAR for the installed GraphFrames."""
    return f"io.graphframes:graphframes-spark4_2.13:{_version('graphframes-py', '0.12.3')}"


def s3_packages() -> list[str]:
    """Return the Maven coordinates of the S3 connector for Spark's Hadoop, unless Spark has it."""
    jars = Path(os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent, "jars")
    if any(jars.glob("hadoop-aws-*.jar")):
        return []
    hadoop = (jar.stem.rsplit("-", 1)[1] for jar in jars.glob("hadoop-client-api-*.jar"))
    return [f"org.apache.hadoop:hadoop-aws:{number}" for number in hadoop]


def start_session(
    *,
    master: str | None = None,
    conf: Mapping[str, str] | None = None,
    delta: bool = False,
    graphframes: bool = False,
    s3: bool = False,
) -> SparkSession:
    """Return the running session as it is, or start one.

    Parameters
    ----------
    master
        A Spark master, or an sc:// address. By default all of this machine's cores.
    conf
        Spark settings, which win over the defaults.
    delta, graphframes, s3
        Whether a new session loads these libraries. Their JARs come from Maven Central.
    """
    with suppress(pyspark.errors.PySparkRuntimeError):
        return SparkSession.active()
    conf = dict(conf or {})
    if not time_zone(zone := conf.get("spark.sql.session.timeZone", "UTC")):  # pyspark would hang
        raise InputError(f"{zone!r} is no time zone. Write it as in Europe/Berlin or +01:00.")
    master = master or conf.pop("spark.master", None) or os.environ.get("SPARK_REMOTE")
    if master and master.startswith("sc://"):
        return SparkSession.builder.remote(master).config(map=dict(conf)).getOrCreate()
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        return _join_spark_submit(conf)

    _check_java()
    master = master or "local[*]"
    settings = {"spark.app.name": "latentspark", "spark.ui.showConsoleProgress": "false"}
    settings |= _SQL_DEFAULTS | _libraries(delta, graphframes, s3)
    environment = {}
    if master.startswith("local"):
        settings |= _local_defaults()
        environment = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    for key, value in conf.items():
        settings[key] = f"{settings[key]},{value}" if key in _LISTS and key in settings else value
    with tempfile.TemporaryFile() as log, ExitStack() as stack:
        stack.enter_context(_environment(environment))
        if "spark.log.level" not in conf:
            stack.enter_context(_children_write_to(log))
        try:
            return SparkSession.builder.master(master).config(map=dict(settings)).getOrCreate()
        except Exception as error:
            log.seek(0)
            raise InputError(_why_not_started(log.read().decode(errors="replace"), error)) from None


def _join_spark_submit(conf: dict[str, str]) -> SparkSession:
    """Start the session that spark-submit has configured, filling in only what it left unset."""
    spark = SparkSession.builder.config(map=dict(conf)).getOrCreate()
    submitted = spark.sparkContext.getConf()
    for key, value in _SQL_DEFAULTS.items():
        if not submitted.contains(key):
            spark.conf.set(key, value)
    if is_local(spark) and not submitted.contains("spark.log.level"):
        spark.sparkContext.setLogLevel("WARN")
    return spark


def _libraries(delta: bool, graphframes: bool = False, s3: bool = False) -> dict[str, str]:
    packages = [graphframes_package()] if graphframes else []
    settings = {}
    if delta:
        packages.append(delta_package())
        settings = {
            "spark.sql.extensions": _DELTA_EXTENSION,
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            "spark.databricks.delta.snapshotPartitions": "2",
        }
    if s3:
        packages += s3_packages()
        settings["spark.hadoop.fs.s3.impl"] = "org.apache.hadoop.fs.s3a.S3AFileSystem"
    return settings | ({"spark.jars.packages": ",".join(packages)} if packages else {})


def _local_defaults() -> dict[str, str]:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # a container's limit, where there is one
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    homes = [Path(module.__file__ or "").parents[1] for module in (latentspark, pyspark)]
    workers = {"spark.executorEnv.PYTHONPATH": os.pathsep.join(map(str, homes))}
    if all(home.is_dir() for home in homes):
        workers["spark.python.daemon.module"] = "latentspark.engine.daemon"
    return workers | {
        # A quarter: the arrays live in the Python workers and the page cache, not in the JVM.
        "spark.driver.memory": f"{min(max(memory // 4, _GIB), 16 * _GIB) >> 20}m",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.defaultJavaOptions": "-XX:+UseParallelGC",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    }


def _check_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(f"{home}/bin/java" if home else "java"):
        where = f"in JAVA_HOME ({home})" if home else "on the PATH"
        raise InputError(
            f"Spark needs Java, and there is none {where}. Install Java 25, or point JAVA_HOME "
            "at it."
        )


def _why_not_started(log: str, error: Exception) -> str:
    if "UnsupportedClassVersionError" in log:
        return "This Java is too old for Spark. Install Java 25, and point JAVA_HOME at it."
    if "unresolved dependency" in log or "download failed" in log:
        return (
            "Spark could not fetch the JARs that this run needs from Maven Central. To use a "
            "mirror, set DEFAULT_ARTIFACT_REPOSITORY to its address."
        )
    causes = [line for line in [*log.splitlines(), *str(error).splitlines()] if "Exception" in line]
    cause = (causes or log.splitlines() or [str(error)])[0].strip()
    return f"Spark did not start: {cause}. Check --master, --conf, and that Java is 25."


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _children_write_to(log: IO[bytes]) -> Iterator[None]:
    """Let a process started in the block inherit `log` as its output, for its whole life.

    No log setting would do: Java and Ivy print before Spark's logging begins.
    """
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        for descriptor in saved:
            os.dup2(log.fileno(), descriptor)
        yield
    finally:
        for descriptor, copy in saved.items():
            os.dup2(copy, descriptor)
            os.close(copy)


def setting(spark: SparkSession, key: str) -> str:
    """Return a Spark setting, or "" if it is unset or the platform keeps it to itself."""
    with suppress(pyspark.errors.PySparkException):
        return spark.conf.get(key, None) or ""
    return ""


def is_connect(spark: SparkSession) -> bool:
    return type(spark).__module__.startswith("pyspark.sql.connect")


def is_local(spark: SparkSession) -> bool:
    """Say whether tasks run inside the driver's JVM, where there are no resource profiles."""
    return setting(spark, "spark.master").split("[")[0] == "local"


def is_on_this_machine(spark: SparkSession) -> bool:
    """Say whether every task shares this process's disks."""
    if is_connect(spark) and cast(Any, spark).client.host not in ("localhost", "127.0.0.1"):
        return False
    return setting(spark, "spark.master").startswith("local")


def require_delta(spark: SparkSession) -> None:
    """Refuse early if a session cannot read and write Delta tables."""
    is_managed = is_connect(spark) or "DATABRICKS_RUNTIME_VERSION" in os.environ
    if not is_managed and "Delta" not in setting(spark, "spark.sql.extensions"):
        settings = " ".join(
            f"--conf {key}={value}" for key, value in _libraries(delta=True).items()
        )
        raise InputError(
            "This Spark session was started without Delta. Start it with "
            f"latentspark.start_session(delta=True), or give spark-submit: {settings}"
        )
