"""`pytest tests/gpu` needs no Java and no pyspark."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks.gpu import SOLVERS


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("solver", SOLVERS)
def test_a_gpu_agrees_with_the_cpu(solver):
    solve = solver(True)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    errors = np.abs(solve("cuda") - solve("cpu"))
    assert errors.max() < 1e-4 if "precision" in solver.__name__ else errors.mean() < 0.03
    assert torch.cuda.max_memory_allocated() > before


def test_the_solvers_run_with_no_pyspark():
    script = (
        "import sys; sys.modules['pyspark'] = sys.modules['py4j'] = None\n"
        "from benchmarks.gpu import SOLVERS\n"
        "print(*(solver(True)('cpu').mean() for solver in SOLVERS))"
    )
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert np.isfinite(figures := np.array(done.stdout.split(), float)).all()
    assert len(figures) == len(SOLVERS)
