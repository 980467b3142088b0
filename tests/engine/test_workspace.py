import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from latentspark.engine.devices import choose_device
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError


def test_shards_are_mapped_end_to_end(tmp_path):
    with open_workspace(str(tmp_path)) as work:
        files = [
            work.save({"indptr": np.array(bounds), "pairs": np.full((bounds[-1], 2), shard)})
            for shard, bounds in enumerate([[0, 2, 3], [0], [0, 0, 1]])
        ]
        arrays = work.map(files, ["indptr", "pairs"])
        assert arrays["indptr"].tolist() == [0, 2, 3, 3, 4]
        assert arrays["pairs"].tolist() == [[0, 0]] * 3 + [[2, 2]]
        assert isinstance(arrays["pairs"].base, np.memmap)
        assert Path(work.location).stat().st_mode & 0o077 == 0
    assert not list(tmp_path.iterdir())


def test_a_killed_runs_files_are_swept_and_a_live_runs_are_not(tmp_path):
    script = (
        "import os, sys; from latentspark.engine.workspace import open_workspace\n"
        "with open_workspace(sys.argv[1]): os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=False)
    (leftover,) = tmp_path.iterdir()
    with open_workspace(str(tmp_path)) as live, open_workspace(str(tmp_path)):
        assert not leftover.exists()
        assert Path(live.location).exists()


def test_a_gpu_is_used_only_if_given_or_asked_for():
    import torch

    assert choose_device("auto", None) == choose_device("cpu", "0") == "cpu"
    if torch.cuda.is_available():
        assert choose_device("auto", "0") == choose_device("cuda", None) == "cuda:0"
    else:
        with pytest.raises(InputError, match="sees no GPU"):
            choose_device("cuda", None)


@pytest.mark.parametrize(
    ("visible", "address", "device"),
    [(None, "1", "cuda:1"), ("5,7", "7", "cuda:1"), ("5,7", "0", "cuda:0"), (None, "2", None)],
)
def test_an_address_is_found_among_the_visible_gpus(visible, address, device, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
    if device:
        assert choose_device("auto", address) == device
    else:
        with pytest.raises(InputError, match="does not see it"):
            choose_device("auto", address)


def test_arrays_of_any_shape_and_type_come_back():
    arrays = {
        "records": np.array([(1, 2.5)], [("node", "i4"), ("score", "f8")]),
        "strided": np.arange(12.0).reshape(3, 4).T[::2],
        "empty": np.empty((0, 2), np.int64),
        "one": np.array(True),
    } | {f"{number}/long name": np.arange(number) for number in range(500)}
    with open_workspace() as work:
        found = work.load(file := work.save(arrays))
        assert work.load(file, ["3/long name"])["3/long name"].tolist() == [0, 1, 2]
    for name, array in arrays.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


def test_shared_files_are_mapped_from_a_copy_that_is_fetched_once_and_removed(tmp_path):
    with open_workspace(str(tmp_path), on_one_machine=False) as work:
        file, copies = work.save_array(np.arange(5)), work.local_folder()
        assert Path(work.map_array(file).base.filename).parent == copies != Path(work.location)
        Path(file).write_bytes(b"")
        assert work.map_array(file).tolist() == [0, 1, 2, 3, 4]
        Engine(work).discard([file])
        assert not list(copies.glob("*.npy"))
    assert not copies.exists()
    assert not list(tmp_path.iterdir())
