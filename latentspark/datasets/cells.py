"""Cells that differentiate along a known tree."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

# Each branch's parent. The first is the trunk.
SHAPES = {
    "line": (-1,),
    "fork": (-1, 0, 0),
    "two forks": (-1, 0, 0, 1, 1),
    "three forks": (-1, 0, 0, 1, 1, 2, 2),
}
_CELLS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Cells:
    """Expression, and the truth behind it.

    Attributes
    ----------
    values : (n_cells, n_genes)
    time, branch, batch : (n_cells,)
        Each branch takes one unit of time.
    gene_branch : (n_genes,)
        The branch on which a gene changes, or -1 if it never does.
    """

    values: np.ndarray
    time: np.ndarray
    branch: np.ndarray
    batch: np.ndarray
    gene_branch: np.ndarray

    @property
    def early(self) -> np.ndarray:
        """The earliest twentieth of the cells, as a mask."""
        return self.time <= np.quantile(self.time, 0.05)


def make_cells(
    n_cells: int = 1000,
    n_genes: int = 200,
    *,
    shape: str = "fork",
    values: str = "counts",
    changing: float = 0.5,
    effect: float = 2.0,
    depth: float = 2.0,
    dispersion: float = 0.2,
    dropout: float = 0.0,
    nuisance: float = 0.0,
    n_batches: int = 1,
    n_stages: int | None = None,
    seed: int = 0,
) -> Cells:
    """Draw cells. On its branch a changing gene switches on or off, ramps, or pulses.

    Parameters
    ----------
    shape
        One of `SHAPES`.
    values
        "counts" are negative binomial, with library sizes that vary severalfold. "logged" are
        those counts over their cell's total, logged. "gaussian" are log means plus unit noise.
    changing, effect
        The share of genes that change (0 gives pure noise), and their typical natural log ratio.
    depth, dispersion, dropout
        The median gene's mean count, its dispersion (0 is Poisson), and the share of values lost.
    nuisance
        The log amplitude of a cell cycle and of four other programs, which ignore the time. Each
        moves a tenth of the genes.
    n_stages
        If given, cells crowd around this many times, as in a time course.
    """
    random = np.random.default_rng(seed)
    parents = SHAPES[shape]
    # Row b marks the branches that a cell on branch b has finished.
    finished = np.zeros((len(parents), len(parents)))
    for child, parent in enumerate(parents[1:], 1):
        finished[child] = finished[parent] + np.eye(len(parents))[parent]
    shares = random.uniform(1, 2, len(parents))
    branch = random.choice(len(parents), n_cells, p=shares / shares.sum())
    progress = random.random(n_cells)
    if n_stages:
        per_branch = -(-n_stages // int(finished.sum(axis=1).max() + 1))
        stage = np.floor(progress * per_branch) + 0.5 + random.normal(0, 0.2, n_cells)
        progress = np.clip(stage / per_branch, 0, 1)
    batch = random.integers(n_batches, size=n_cells)

    gene_branch = random.integers(len(parents), size=n_genes)
    gene_branch[random.random(n_genes) >= changing] = -1
    size = effect * random.uniform(0.5, 1.5, n_genes) * random.choice([-1, 1], n_genes)
    size[gene_branch < 0] = 0
    pattern = random.choice(3, n_genes, p=[0.5, 0.3, 0.2])
    middle = random.uniform(0.15, 0.85, n_genes)
    base = np.log(depth) + random.normal(0, 1, n_genes) - size / 2
    shifts = random.normal(0, 0.7 * (n_batches > 1), (n_batches, n_genes))
    programs = nuisance * random.normal(size=(6, n_genes)) * (random.random((6, n_genes)) < 0.1)

    drawn = np.empty((n_cells, n_genes), np.float32)
    for start in range(0, n_cells, _CELLS_AT_ONCE):
        rows = slice(start, start + _CELLS_AT_ONCE)
        along = finished[branch[rows]] + np.eye(len(parents))[branch[rows]] * progress[rows, None]
        along = along[:, gene_branch]
        switch = expit(10 * (along - middle))
        level = np.choose(pattern, [switch, along, 4 * switch * (1 - switch)])
        phase = random.uniform(0, 2 * np.pi, len(along))
        states = np.column_stack(
            [np.cos(phase), np.sin(phase), random.normal(size=(len(along), 4))]
        )
        log_means = base + size * level + shifts[batch[rows]] + states @ programs
        drawn[rows] = _measure(log_means, values, dispersion, dropout, random)
    return Cells(drawn, finished.sum(axis=1)[branch] + progress, branch, batch, gene_branch)


def _measure(
    log_means: np.ndarray,
    values: str,
    dispersion: float,
    dropout: float,
    random: np.random.Generator,
) -> np.ndarray:
    if values == "gaussian":
        return log_means + random.normal(size=log_means.shape)
    means = np.exp(log_means + random.normal(0, 0.4, (len(log_means), 1)))
    if dispersion:
        means *= random.gamma(1 / dispersion, dispersion, means.shape)
    counts = random.poisson(means)
    if dropout:
        counts *= random.random(means.shape) >= dropout
    if values == "counts":
        return counts
    return np.log1p(counts * (10 * counts.shape[1]) / np.maximum(counts.sum(axis=1)[:, None], 1))
