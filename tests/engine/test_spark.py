import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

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


def run_script(text, *arguments, **environment):
    """Run a script in a process of its own, for a session of another kind; return its JSON."""
    command = [sys.executable, "-c", textwrap.dedent(text), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.jvm
def test_only_the_solving_stage_is_given_the_gpu(tmp_path):
    import pyspark

    home = tmp_path / "spark"  # executors write their logs under SPARK_HOME
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    discover = tmp_path / "gpus.sh"
    discover.write_text("""#!/bin/sh\necho '{"name": "gpu", "addresses": ["3"]}'\n""")
    discover.chmod(0o755)
    script = """
        import json, sys
        from pyspark import TaskContext
        from latentspark import start_session
        from latentspark.engine.spark import open_engine
        from latentspark.options import RunOptions

        conf = {
            "spark.worker.resource.gpu.amount": "1",
            "spark.worker.resource.gpu.discoveryScript": sys.argv[1],
            "spark.executor.resource.gpu.amount": "1",
            "spark.executor.memory": "1g",
        }
        spark = start_session(master="local-cluster[1,2,1024]", conf=conf)
        with open_engine(spark, RunOptions()) as engine:
            plain = engine.map(lambda _: list(TaskContext.get().resources()), [0])
            solving = engine._map_on_devices(lambda address, _: address, [0])
        spark.stop()
        print(json.dumps([plain, solving]))
    """
    assert run_script(script, discover, SPARK_HOME=str(home)) == [[[]], ["3"]]


@pytest.mark.jvm
def test_a_scan_over_spark_connect_finds_the_same_cases(bank, tmp_path):
    from benchmarks.measures import scan

    bank.transfers.to_csv(tmp_path / "bank.csv", index=False)
    script = """
        import json, sys
        from pyspark.sql import SparkSession
        import latentspark

        builder = SparkSession.builder.remote("local[2]").config("spark.ui.enabled", "false")
        builder = builder.config("spark.connect.grpc.binding.address", "127.0.0.1")
        spark = builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()
        latentspark.scan_transfers(sys.argv[1] + "/bank.csv", out=sys.argv[1] + "/out")
        cases = latentspark.load(sys.argv[1] + "/out").cases.orderBy("rank").collect()
        print(json.dumps([case.case_id for case in cases]))
    """
    found = run_script(script, tmp_path, PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    assert found == scan(bank.transfers)[0].cases["case_id"].to_pylist()
