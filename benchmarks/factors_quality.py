"""The quality of `factors`, with no Spark: `python -m benchmarks.factors_quality DATA`."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.factor_measures import edge_f1, loading_matrix, match_factors, purity
from latentspark.datasets import make_factors
from latentspark.factors import find_factors, meta_graphical_lasso


def authors_example(folder: Path) -> None:
    samples = pd.read_csv(folder / "samples.csv.gz", index_col=0)
    groups = [rows.drop(columns="group").to_numpy() for _, rows in samples.groupby("group")]
    for _ in range(2):  # the first loads the kernels
        began = time.process_time()
        model = meta_graphical_lasso(groups, rank=10, rotation="l1", penalty=0.09)
        seconds = time.process_time() - began
    truth = np.loadtxt(folder / "true_loadings.csv.gz", delimiter=",")
    cosine = match_factors(truth, model.loadings)[0]
    print(f"example: objective {model.objective:.3f}, cosine {cosine:.3f}, {seconds:.2f} CPU s")
    # The authors' code does not center. Each sample beside its negative has the same effect.
    mirrored = [np.vstack([values, -values]) for values in groups]
    model = meta_graphical_lasso(mirrored, rank=10, rotation="l1", penalty=0.09)
    cosine = match_factors(truth, model.loadings)[0]
    print(f"example, not centered: objective {model.objective:.3f}, cosine {cosine:.3f}")


def planted(seed: int) -> None:
    data = make_factors(seed=seed)
    tables, metrics = find_factors(data.values, data.groups, rotation="saturating", resamples=4)
    cosine, matches = match_factors(data.loadings, loading_matrix(tables["loadings"]))
    shuffled = np.random.default_rng(seed).permutation(data.groups)
    null = find_factors(data.values, shuffled, rotation="saturating", resamples=4)[1]
    print(
        f"planted {seed}: cosine {cosine:.3f}, edge F1 "
        f"{edge_f1(data.precisions, tables['edges'], matches):.3f}, {metrics['changes']} changes, "
        f"identified {metrics['identified']}; shuffled {null['changes']}, {null['identified']}"
    )


def stocks(folder: Path) -> None:
    prices = pd.read_csv(folder / "prices.csv.gz", index_col=0)
    sectors = pd.read_csv(folder / "sectors.csv", index_col=0)["sector"].to_dict()
    for first, last in (("2015", "2021"), ("2015", "2018"), ("2018", "2021")):
        some = prices[first:last]
        tables, metrics = find_factors(some.to_numpy(), some.index.str[:4], returns=True)
        share = purity(loading_matrix(tables["loadings"]), list(prices.columns), sectors)
        print(
            f"sp500 {first} up to {last}: purity {share:.3f}, stability {metrics['stability']:.2f}"
        )


def tumors(folder: Path) -> None:
    values = pd.read_csv(folder / "tcga_brca/expression.csv.gz", index_col=0)
    groups = pd.read_csv(folder / "tcga_brca/groups.csv", index_col=0)["group"][values.index]
    lines = [line.split("\t") for line in (folder / "hallmark.gmt").read_text().splitlines()]
    sets = {line[0]: line[2:] for line in lines}
    tables, _ = find_factors(values.to_numpy(), groups, variables=values.columns, sets=sets)
    print(tables["factors"].to_pandas().to_string())


def main(data: Path) -> None:
    authors_example(data / "matrices/mglasso_example")
    stocks(data / "matrices/sp500")
    tumors(data / "matrices")
    for seed in range(100, 105):
        planted(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
