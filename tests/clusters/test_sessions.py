"""Every job gives what it gives on local Spark: on executors, over Connect, and after kills."""

import pytest

from tests.clusters.jobs import JOBS, arguments, assert_same, record_of

CLUSTER = "local-cluster[2,1,1024]"


def commands(names, inputs, out, partitions):
    return [[job, *arguments(job, inputs, out), f"--partitions={partitions}"] for job in names]


@pytest.fixture(scope="module")
def on_executors(drive, inputs, tmp_path_factory):
    """The results of executors that each have a stand-in GPU."""
    out = tmp_path_factory.mktemp("executors")
    (discover := out / "gpus.sh").write_text(
        """#!/bin/sh\necho '{"name": "gpu", "addresses": ["3"]}'\n"""
    )
    discover.chmod(0o755)
    conf = {
        "spark.worker.resource.gpu.amount": "1",
        "spark.worker.resource.gpu.discoveryScript": str(discover),
        "spark.executor.resource.gpu.amount": "1",
        "spark.executorEnv.CUDA_VISIBLE_DEVICES": "",
    }
    drive(CLUSTER, commands(JOBS, inputs, out, 3), conf, gpu_log=out / "gpus.txt")
    return out


@pytest.fixture(scope="module")
def over_connect(drive, inputs, tmp_path_factory):
    out = tmp_path_factory.mktemp("connect")
    drive("local[2]", commands(JOBS, inputs, out, 2), connect=True)
    return out


@pytest.mark.parametrize("job", JOBS)
def test_executors_and_three_shards_change_nothing(on_executors, expected, job):
    assert_same(on_executors / job, expected / job)


def test_the_solving_stages_alone_are_given_the_gpu(on_executors):
    assert set((on_executors / "gpus.txt").read_text().splitlines()) == {"True 3", "False None"}
    assert set(record_of(on_executors / "motifs")["devices"]) == {"cpu"}  # it is only a stand-in


@pytest.mark.parametrize("job", JOBS)
def test_spark_connect_changes_nothing(over_connect, expected, job):
    assert_same(over_connect / job, expected / job)


def test_killed_executors_change_nothing(drive, inputs, expected, tmp_path):
    names = ["scan", "motifs", "embed", "factors"]
    said = drive(CLUSTER, commands(names, inputs, tmp_path, 2), kill_every=7)
    assert int(said.rpartition("Executors: ")[2]) >= 3 + 2 * len(names)
    for job in names:
        assert_same(tmp_path / job, expected / job)
