"""The Databricks bundle, against Databricks' own classes, which are generated from its schema."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml
from databricks.bundles.jobs import Job

from latentspark import cli

ROOT = Path(__file__).parents[1]
TEXT = (ROOT / "conf/databricks/databricks.yml").read_text()
BUNDLE = yaml.safe_load(TEXT)
NIGHTLY = BUNDLE["resources"]["jobs"]["nightly"]


def test_the_job_fits_the_schema():
    job = Job.from_dict(NIGHTLY)
    assert job.as_dict() == NIGHTLY
    assert {task.job_cluster_key for task in job.tasks} == {"cpu", "gpu"}
    assert set(re.findall(r"\$\{var\.(\w+)}", TEXT)) == BUNDLE["variables"].keys()
    with pytest.raises(ValueError, match="Unexpected field"):
        Job.from_dict(NIGHTLY | {"shedule": {}})


@pytest.mark.parametrize("task", NIGHTLY["tasks"], ids=lambda task: task["task_key"])
def test_each_task_is_a_valid_command(task):
    given = vars(cli._parser().parse_args(task["python_wheel_task"]["parameters"]))
    command = cli.COMMANDS[given.pop("command")]
    assert given.pop("input") == "${var.ledger}"
    assert command.options.resolve(given).tables == f"${{var.schema}}.{task['task_key']}"


def test_its_wheel_leaves_spark_to_the_runtime(tmp_path):
    shutil.copytree(ROOT / "latentspark", tmp_path / "latentspark")
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    (folder := tmp_path / "conf/databricks").mkdir(parents=True)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    build = BUNDLE["artifacts"]["latentspark"]["build"]
    subprocess.run(build, shell=True, cwd=folder, env=os.environ | path, check=True)
    with zipfile.ZipFile(*folder.glob(NIGHTLY["tasks"][0]["libraries"][0]["whl"])) as wheel:
        metadata, entries = (
            wheel.read(name).decode()
            for end in ("METADATA", "entry_points.txt")
            for name in wheel.namelist()
            if name.endswith(end)
        )
    needed = re.findall(r"^Requires-Dist: ([\w-]+)[^;]*?$", metadata, re.MULTILINE)
    assert "numba" in needed
    assert not {"pyspark", "delta-spark", "graphframes-py"} & set(needed)
    assert "latentspark = latentspark.cli:main" in entries
