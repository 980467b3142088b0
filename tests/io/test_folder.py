import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from latentspark.errors import InputError
from latentspark.io.folder import ResultFolder


def publish(path, text, names=("run.json", "report.html")):
    folder = ResultFolder(str(path))
    with folder.new_run() as run:
        for name in names:
            folder.write(run, name, text)
    return run


def current_text(path):
    folder = ResultFolder(str(path))
    return folder.read(folder.current(), "run.json")


def test_a_new_run_replaces_the_old_which_still_opens(tmp_path):
    first = publish(tmp_path, "first", names=("run.json", "old table"))
    kept = {first, publish(tmp_path, "second"), publish(tmp_path, "third")}
    assert (tmp_path / "run.json").read_text() == current_text(tmp_path) == "third"
    assert set(os.listdir(tmp_path)) == {"current", "runs", "run.json", "report.html"}
    assert set(os.listdir(tmp_path / "runs")) == kept
    assert current_text(tmp_path / "runs" / first) == "first"


def test_a_failed_or_killed_run_leaves_the_old_result_and_is_cleared(tmp_path):
    first = publish(tmp_path, "first")
    with pytest.raises(ZeroDivisionError), ResultFolder(str(tmp_path)).new_run():
        raise ZeroDivisionError
    script = (
        "import os, sys; from latentspark.io.folder import ResultFolder\n"
        "folder = ResultFolder(sys.argv[1])\n"
        "with folder.new_run() as run: folder.write(run, 'report.html', 'half'); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=False)
    assert (tmp_path / "run.json").read_text() == "first"
    assert len(os.listdir(tmp_path / "runs")) == 2
    second = publish(tmp_path, "second")
    assert set(os.listdir(tmp_path / "runs")) == {first, second}


@pytest.mark.parametrize("name", ["notes.txt", "run.json", "current", "runs", "runs/mine/data"])
def test_a_folder_with_anything_else_is_refused_and_untouched(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match="not part of a result"):
        publish(tmp_path, "first")
    assert sorted(tmp_path.rglob("*")) == before


def test_a_file_system_without_links_gets_a_pointer(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError("Operation not supported")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    publish(tmp_path, "first")
    run = publish(tmp_path, "second")
    assert (tmp_path / "current").read_text() == run
    assert current_text(tmp_path) == "second"


@pytest.mark.parametrize("keep_links", [True, False])
def test_a_copy_of_a_result_opens(tmp_path, keep_links):
    publish(tmp_path / "here", "first")
    shutil.copytree(tmp_path / "here", tmp_path / "there", symlinks=keep_links)
    shutil.rmtree(tmp_path / "here")
    assert current_text(tmp_path / "there") == "first"
