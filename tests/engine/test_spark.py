import os
import sys

import pytest

import latentspark
from latentspark.errors import InputError


def test_passes_run_in_workers_on_this_python_and_answer_in_order(engine):
    answers = engine.map(lambda item: (item, os.getpid(), sys.prefix), list("abcde"))
    assert [item for item, _, _ in answers] == list("abcde")
    assert all(pid != os.getpid() and prefix == sys.prefix for _, pid, prefix in answers)


def test_an_input_error_in_a_task_arrives_as_itself(engine):
    def refuse(_):
        raise InputError("Mend it.")

    with pytest.raises(InputError, match=r"^Mend it\.$"):
        engine.map(refuse, [1])


def test_a_library_that_the_workers_lack_is_named(engine):
    with pytest.raises(InputError, match=r"No module named 'absent'.*PYSPARK_PYTHON"):
        engine.map(__import__, ["absent"])


def test_a_local_session_listens_on_loopback_and_is_reused(spark):
    assert spark.conf.get("spark.driver.bindAddress") == "127.0.0.1"
    assert spark.sparkContext.uiWebUrl is None
    assert latentspark.start_session(conf={"spark.sql.session.timeZone": "Asia/Tokyo"}) is spark
    assert spark.conf.get("spark.sql.session.timeZone") == "UTC"


def test_the_graphframes_jar_runs(spark):
    from graphframes import GraphFrame

    edges = spark.createDataFrame([(0, 1), (1, 2), (3, 4)], "src long, dst long")
    found = GraphFrame(spark.range(5), edges).connectedComponents(algorithm="graphx")
    components = found.groupBy("component").count().collect()
    assert sorted(row["count"] for row in components) == [2, 3]


def test_cuda_with_no_gpu_is_refused_even_by_a_job_that_solves_nothing(spark):
    import torch

    if torch.cuda.is_available():
        pytest.skip("there is a GPU")
    with pytest.raises(InputError, match="sees no GPU"):
        latentspark.sample_walks("absent.csv", device="cuda")
