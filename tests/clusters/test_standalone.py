"""spark-submit against two workers that share nothing with the driver but an S3 store."""

import os
import signal
import subprocess
import time

import pytest
from pyarrow import fs

from latentspark.engine.locations import open_location
from tests.clusters.conftest import KEYS, ROOT, without_java_frames
from tests.clusters.jobs import JOBS, arguments, assert_same, record_of

INPUTS = "s3a://data/inputs"


def objects(location):
    system, path = open_location(location)
    found = system.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True))
    return [info.path.removeprefix(f"{path}/") for info in found if info.is_file]


@pytest.fixture(scope="module")
def connector(environment):
    """The class path of the S3 connector, as a cluster's machines would have it installed."""
    script = "import latentspark as l; print(l.start_session(s3=True).conf.get('spark.jars'))"
    fetch = [environment["PYSPARK_PYTHON"], "-c", script]
    jars = subprocess.run(fetch, env=environment, capture_output=True, text=True, check=True).stdout
    return jars.strip().replace("file://", "").replace(",", os.pathsep)


@pytest.fixture(scope="module")
def submit(environment, standalone, store, connector, drivers_disk):
    conf = store | {
        "spark.driver.extraClassPath": connector,
        "spark.executor.extraClassPath": connector,
        "spark.executor.cores": "1",
        "spark.executor.memory": "1g",
        "spark.ui.enabled": "false",
    }
    command = [f"{environment['SPARK_HOME']}/bin/spark-submit", "--master", standalone[0]]
    command += ["--properties-file", ROOT / "conf/cluster.conf"]
    command += [word for key, value in conf.items() for word in ("--conf", f"{key}={value}")]

    def submit(job, *words, before=()):
        return subprocess.Popen(
            [*command, *before, ROOT / f"jobs/{job}.py", *words],
            cwd=drivers_disk,
            env=environment | {"TMPDIR": str(drivers_disk)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    return submit


def finish(process, status=0):
    said = process.communicate()[0]
    assert process.returncode == status, without_java_frames(said)
    return said


@pytest.mark.parametrize("job", JOBS)
def test_every_job_runs_from_the_store_to_the_store(submit, expected, drivers_disk, job):
    out = f"s3a://data/my results/{job}"
    said = finish(submit(job, *arguments(job, INPUTS, "s3a://data/my results"), "--partitions=2"))
    assert_same(out, expected / job)
    run = record_of(out)
    assert all(
        name == "current" or name.startswith(f"runs/{run['run_id']}/") for name in objects(out)
    )
    assert not list(drivers_disk.glob("*latentspark-work-*"))
    assert KEYS["MINIO_ROOT_PASSWORD"] not in said + str(run)


def test_the_package_may_be_shipped_as_a_zip(submit, expected, standalone):
    subprocess.run(["make", "--silent", "dist/latentspark.zip"], cwd=ROOT, check=True)
    words = [*arguments("walks", INPUTS, "s3a://data/zipped"), "--work-dir=s3a://data/work"]
    shipped = ["--py-files", ROOT / "dist/latentspark.zip"]
    finish(submit("walks", *words, "--partitions=2", before=shipped))
    assert_same("s3a://data/zipped/walks", expected / "walks")
    assert list(standalone[1].glob("worker-*/numba/**/*.nbi"))  # where a zip's kernels are kept
    assert not objects("s3a://data/work")


def test_a_killed_driver_leaves_the_result_whole_and_the_next_clears_up(submit, expected):
    out, words = "s3a://data/killed/walks", arguments("walks", INPUTS, "s3a://data/killed")
    finish(submit("walks", *words))
    first, process = record_of(out)["run_id"], submit("walks", *words, "--seed=1")
    while not any(name.endswith(".writing") for name in objects(out)):
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert_same(out, expected / "walks")
    assert any("latentspark-work-" in name for name in objects(out))
    finish(submit("walks", *words))
    runs = {name.split("/")[1] for name in objects(out) if name != "current"}
    assert runs == {first, record_of(out)["run_id"]}


def test_a_folder_that_only_the_driver_sees_is_refused(submit, drivers_disk, can_mount):
    if not can_mount:
        pytest.skip("the workers cannot be kept from the driver's disk")
    words = [*arguments("walks", INPUTS, drivers_disk), "--work-dir=s3a://data/work"]
    assert "cannot see" in (said := finish(submit("walks", *words), 2))
    assert "Give --out storage" in said
