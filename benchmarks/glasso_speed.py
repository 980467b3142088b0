"""The graphical lasso beside scikit-learn and gglasso: `python -m benchmarks.glasso_speed DATA`.

All run on one thread. A peer is stopped after half a minute.
"""

import contextlib
import io
import signal
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from gglasso.solver.single_admm_solver import block_SGL
from sklearn.covariance import graphical_lasso as sklearn_lasso
from threadpoolctl import threadpool_limits

from latentspark.networks import graphical_lasso

MOST_SECONDS = 30
Solver = Callable[[np.ndarray, float], np.ndarray]


def ours(batch: np.ndarray, penalty: float) -> np.ndarray:
    return graphical_lasso(batch, penalty).precision


def scikit_learn(batch: np.ndarray, penalty: float) -> np.ndarray:
    """With its default inner tolerance it is ten times slower, and often fails."""
    return np.array([sklearn_lasso(one, penalty, enet_tol=1e-8, tol=1e-3)[1] for one in batch])


def gglasso(batch: np.ndarray, penalty: float) -> np.ndarray:
    return np.array([block_SGL(one, penalty, np.eye(len(one)))["Theta"] for one in batch])


def measure(solver: Solver, batch: np.ndarray, penalty: float) -> str:
    """Return the seconds, the objective, and the error in the optimality conditions."""
    signal.alarm(MOST_SECONDS)
    began = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            precisions = solver(batch, penalty)
        seconds = time.process_time() - began
        residuals = np.linalg.inv(precisions) - batch
    except (TimeoutError, FloatingPointError, np.linalg.LinAlgError) as error:
        return type(error).__name__
    finally:
        signal.alarm(0)
    pushes = penalty * np.sign(precisions) * (1 - np.eye(batch.shape[1]))
    objective = np.sum((batch + pushes) * precisions) - np.linalg.slogdet(precisions)[1].sum()
    errors = np.where(precisions != 0, np.abs(residuals - pushes), np.abs(residuals) - penalty)
    return (
        f"{seconds:.3f} s, objective {objective:.4f}, off by {errors.max() / penalty:.1g} penalties"
    )


def _stop(*_: object) -> None:
    raise TimeoutError


def main(data: Path) -> None:
    prices = pd.read_csv(data / "matrices/sp500/prices.csv.gz", index_col=0).to_numpy()
    stocks = np.diff(np.log(prices), axis=0).T
    genes = pd.read_csv(data / "matrices/tcga_brca/expression.csv.gz", index_col=0).to_numpy().T
    windows = [np.corrcoef(stocks[at * 2 :, at * 5 :][:20, :250]) for at in range(200)]
    problems = {
        "compiling": ([np.corrcoef(stocks[:10])], 0.1),
        "450 stocks, 0.1": ([np.corrcoef(stocks[:450])], 0.1),
        "450 stocks, 0.3": ([np.corrcoef(stocks[:450])], 0.3),
        "450 genes, 0.2": ([np.corrcoef(genes[:450])], 0.2),
        "200 batches of 20 stocks, 0.1": (windows, 0.1),
        "30 days of 200 stocks, 0.02": ([np.corrcoef(stocks[:200, 1290:1320])], 0.02),
        "covariances near 1e-12": ([1e-8 * np.cov(stocks[:100])], 2e-13),
        "duplicated stocks, 0.01": ([np.corrcoef(stocks[np.r_[:60, :20]])], 0.01),
        "30 days of 40 stocks, 1e-5": ([np.corrcoef(stocks[:40, :30])], 1e-5),
        "2,000 genes, 0.5": ([np.corrcoef(genes[:2000])], 0.5),
    }
    signal.signal(signal.SIGALRM, _stop)
    with threadpool_limits(1):
        for name, (batch, penalty) in problems.items():
            for solver in (ours, scikit_learn, gglasso):
                print(
                    f"{name}: {solver.__name__}",
                    measure(solver, np.array(batch), penalty),
                    flush=True,
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
