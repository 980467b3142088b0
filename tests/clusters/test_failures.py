"""Whenever a driver dies, and whichever disk fills, the earlier result stays whole."""

import json
import subprocess
import sys
import time

import pytest

from latentspark.engine import leftovers
from latentspark.engine.locations import exists
from latentspark.engine.workspace import open_workspace
from latentspark.io.folder import ResultFolder
from tests.clusters.conftest import ROOT, with_own_disk
from tests.clusters.jobs import arguments, assert_same

FILES = ("table", "report.html", "run.json")
# Dies just before the so-manyth line of io/folder.py that it would run.
DYING = """
import itertools, json, os, sys
from latentspark.engine import stores
from latentspark.io.folder import ResultFolder
stores.use_settings(json.loads(sys.argv[3]))
lines = itertools.count()
def trace(frame, event, _):
    if frame.f_code.co_name in ("new_run", "write", "_unmark", "_make_current", "_link"):
        if event == "line" and next(lines) == int(sys.argv[2]):
            os._exit(9)
        return trace
sys.settrace(trace)
out = ResultFolder(sys.argv[1])
with out.new_run() as run:
    for name in ("table", "report.html", "run.json"):
        out.write(run, name, run)
"""


@pytest.fixture(params=["disk", "store"])
def place(request, tmp_path):
    """A new folder, and the settings that reach it."""
    if request.param == "disk":
        return str(tmp_path), {}
    conf = request.getfixturevalue("store")
    settings = {key.removeprefix("spark.hadoop."): value for key, value in conf.items()}
    return f"s3a://data/{tmp_path.name}", settings


def publish(location):
    with (folder := ResultFolder(location)).new_run() as run:
        for name in FILES:
            folder.write(run, name, run)
    return run


def test_a_driver_killed_at_any_line_leaves_one_whole_result(place, environment):
    parent, settings = place
    for line in range(200):
        publish((folder := ResultFolder(f"{parent}/{line}")).location)
        command = [sys.executable, "-c", DYING, folder.location, str(line), json.dumps(settings)]
        status = subprocess.run(command, env=environment).returncode
        assert {folder.read(folder.current(), name) for name in FILES} == {folder.current()}
        if status != 9:
            break
    assert (status, line > 20) == (0, True)


def test_of_two_runs_at_once_on_a_store_neither_leaves_half_a_result(store):
    folder = ResultFolder("s3a://data/overlap")
    with pytest.raises(RuntimeError, match="A later run"), folder.new_run() as earlier:
        folder.write(earlier, FILES[0], earlier)
        time.sleep(1)
        later = publish(folder.location)
        for name in FILES[1:]:
            folder.write(earlier, name, earlier)
    assert {folder.read(folder.current(), name) for name in FILES} == {later}


def test_another_machines_workspace_is_removed_once_it_is_long_silent(place, monkeypatch):
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr("socket.gethostname", lambda: "elsewhere")
        opened = open_workspace(place[0], on_one_machine=False)
        other = opened.__enter__()
    with open_workspace(place[0], on_one_machine=False):
        assert exists(other.location)
    time.sleep(1.1)
    monkeypatch.setattr(leftovers, "LONGEST_SILENCE", leftovers.LONGEST_SILENCE * 0)
    with open_workspace(place[0], on_one_machine=False) as own:
        assert (exists(own.location), exists(other.location)) == (True, False)
    opened.__exit__(None, None, None)


def test_a_full_disk_gets_one_line_and_the_earlier_result_stays(
    environment, inputs, expected, can_mount, tmp_path
):
    if not can_mount:
        pytest.skip("a small disk cannot be mounted")
    (disk := tmp_path / "disk").mkdir()
    script = 'cp -a "$1" "$2"; a=$2 b=$3; shift 3; "$@"; status=$?; cp -a "$a" "$b"; exit $status'
    job = [sys.executable, "-m", "latentspark", "walks", *arguments("walks", inputs, disk)]
    command = ["sh", "-c", script, "sh", expected / "walks", disk, tmp_path / "after"]
    command = with_own_disk(disk, "1m", [*command, *job, "--walks=200", "--quiet"])
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert "A disk is full" in done.stderr
    assert_same(tmp_path / "after/walks", expected / "walks")
    assert len(list((tmp_path / "after/walks/runs").iterdir())) == 1
