"""The command, spark-submit and the installed package, each in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from benchmarks import measures

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


def run(folder, *command, **environment):
    inherited = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(
        command, cwd=folder, env=inherited | environment, capture_output=True, text=True
    )


def assert_refused(done, message):
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1
    assert message in done.stderr


def test_help_needs_none_of_the_heavy_libraries(tmp_path):
    done = run(tmp_path, sys.executable, "-X", "importtime", "-m", "latentspark", "scan", "--help")
    assert "--window SPAN" in done.stdout
    assert not [name for name in ("numpy", "pyspark", "torch") if name in done.stderr]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "required: COMMAND"),
        (["scan", "a.csv"], "Give --out"),
        (["scan", "a.csv", "--out", "o", "--windows", "3d"], "--windows"),
        (["scan", "a.csv", "--out", "o", "--window", "soon"], "'soon'"),
        (["scan", "a.csv", "--out", str(ROOT)], "not part of a result"),
    ],
)
def test_bad_options_get_one_line_and_status_2(tmp_path, arguments, message):
    assert_refused(run(tmp_path, "latentspark", *arguments), message)


def test_no_java_gets_one_line(tmp_path):
    done = run(tmp_path, "latentspark", "demo", "--quiet", PATH=str(BIN), JAVA_HOME="")
    assert_refused(done, "Install Java 25")


@pytest.mark.jvm
def test_a_missing_column_gets_one_line(tmp_path):
    (tmp_path / "a.csv").write_text("src,to,time\na,b,2024-01-01\n")
    done = run(tmp_path, "latentspark", "scan", "a.csv", "--out", "o", "--quiet")
    assert_refused(done, "no column 'dst'")
    assert os.listdir(tmp_path) == ["a.csv"]


@pytest.mark.jvm
def test_spark_submit_takes_the_same_options(bank, tmp_path):
    bank.transfers.rename(columns={"time": "booked"}).to_parquet(tmp_path / "bank.parquet")
    (tmp_path / "scan.toml").write_text('time = "booked"\nmax-cases = 12\n')
    submit = ["spark-submit", "--properties-file", ROOT / "conf/local.conf", ROOT / "jobs/scan.py"]
    done = run(
        tmp_path, *submit, "bank.parquet", "--out", "o", "--config", "scan.toml", TZ="Asia/Tokyo"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    expected = measures.scan(bank.transfers)[0].cases["case_id"][:12].to_pylist()
    assert list(pd.read_parquet(tmp_path / "o/cases").case_id) == expected


@pytest.mark.jvm
def test_the_demo_runs_from_a_wheel(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "latentspark", source / "latentspark")
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    built = run(tmp_path, sys.executable, "-m", "pip", "wheel", "--no-deps", "--quiet", source)
    assert built.returncode == 0, built.stderr
    shutil.rmtree(source)
    zipfile.ZipFile(*tmp_path.glob("*.whl")).extractall(tmp_path / "site")
    done = run(tmp_path, "latentspark", "demo", PYTHONPATH=str(tmp_path / "site"))
    assert done.returncode == 0, done.stderr
    assert list((tmp_path / "site").rglob("*.nbi"))  # it was the wheel's code that was compiled
    assert "Found 25 of the 25 planted rings" in done.stdout
    assert f"Report: {tmp_path}/latentspark-demo/report.html" in done.stdout
    steps = json.loads((tmp_path / "latentspark-demo/run.json").read_text())["seconds"]
    shown = [line.rpartition(" s  ")[2] for line in done.stderr.splitlines()]
    assert shown == list(steps), done.stderr
