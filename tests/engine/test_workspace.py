import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from latentspark.engine.devices import choose_device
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
