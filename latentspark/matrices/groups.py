"""Samples in groups, made fit for covariances: no gaps, no constants, and their moments known."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from latentspark.engine.matrix import Matrix, Values, with_numbers
from latentspark.engine.passes import Engine
from latentspark.errors import InputError
from latentspark.graph.adjacency import slot_owners
from latentspark.units import counted, listed, natural_order

MOST_GROUPS = 1000
EVERYONE = "all"


@dataclass(frozen=True)
class Study:
    """A matrix whose samples are in groups.

    Attributes
    ----------
    group : (n_samples,) int
        An index into `groups`, or `len(groups)` for a sample that is in none.
    counts : (n_groups,)
    means, variances : (n_groups, n_variables)
        A variance has the divisor n, and is exactly 0 where a variable is constant.
    """

    matrix: Matrix
    groups: list[str]
    group: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @property
    def pooled_variances(self) -> np.ndarray:
        return self.counts @ self.variances / self.counts.sum()

    @property
    def grand_means(self) -> np.ndarray:
        return self.counts @ self.means / self.counts.sum()

    def scales(self, unit: bool) -> np.ndarray:
        """Return what gives each variable a variance of 1 within the groups; or else ones."""
        return self.pooled_variances ** (-0.5 if unit else 0.0)

    def subsample(self, most: int) -> np.ndarray:
        """Mark up to `most` samples of each group, by a draw that no row order changes."""
        keys = np.random.default_rng(0).permutation(len(self.group))[self.matrix.ranks]
        order = np.lexsort((keys, self.group))
        places = np.arange(len(order)) - np.searchsorted(self.group[order], self.group[order])
        chosen = np.zeros(len(order), bool)
        chosen[order[places < most]] = True
        return chosen & (self.group < len(self.groups))


def prepare(engine: Engine, matrix: Matrix, labels: pa.Array | None, fewest: int) -> Study:
    """Group samples by (n_samples,) labels, and mend or leave out what has no covariance.

    A group needs `fewest` samples. What is done is added to the matrix's notes and counts.
    """
    dropped, notes = Counter(matrix.rows_dropped), list(matrix.notes)
    if matrix.n_missing:
        is_filled = np.concatenate(matrix.map(engine, _gaps_by_row)) < matrix.shape[1]
        if not is_filled.any():
            raise InputError(f"Every value of {matrix.source} is missing.")
        dropped["no values"] += int(np.sum(~is_filled))
        matrix, labels = matrix.keep_samples(engine, is_filled), labels and labels.filter(is_filled)
    groups, group = _number_groups(labels, matrix, fewest, dropped, notes)
    counts = np.bincount(group)[: len(groups)]

    means, variances, gaps = measure(engine, matrix, group, counts)
    if not np.all(variances < 1e100):
        raise InputError(f"{matrix.source} holds values over 1e50. Rescale them, or blank them.")
    observed = counts[:, None] - gaps
    is_patchy = observed.sum(axis=0) < counts.sum() / 2
    is_constant = ~variances.any(axis=0) & ~is_patchy
    for why, which in (("that do not vary", is_constant), ("that are mostly missing", is_patchy)):
        if names := list(compress(matrix.variables, which)):
            notes.append(f"Left out variables {why} ({len(names):,}): {listed(names)}.")
    if (kept := ~is_patchy & ~is_constant).sum() < 2:
        raise InputError(
            f"{matrix.source} has {counted(int(kept.sum()), 'variable')} to work on, and needs "
            f"two. {' '.join(notes)}"
        )
    for flat in np.flatnonzero(~variances[:, kept].any(axis=1)):
        raise InputError(f"No variable varies in the group {groups[flat]!r}. Leave it out.")
    if n_gaps := int(gaps[:, kept].sum()):
        share = n_gaps / (counts.sum() * kept.sum())
        notes.append(
            f"Filled {counted(n_gaps, 'missing value')} ({100 * share:.2g}%) with the variable's "
            "mean in its group, which weakens its correlations."
        )
    if matrix.n_missing:
        matrix = matrix.transform(engine, partial(_filled, means), group)
    matrix = replace(
        matrix.keep_variables(engine, kept), notes=tuple(notes), rows_dropped=dict(+dropped)
    )
    return Study(matrix, groups, group, counts, means[:-1, kept], variances[:, kept])


def measure(
    engine: Engine, matrix: Matrix, group: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each group's means, variances and counts of gaps. The last means are everyone's."""
    sums, gaps = matrix.sum(engine, partial(_sums, len(counts)), group)
    observed = counts[:, None] - gaps
    overall = sums.sum(axis=0) / np.maximum(observed.sum(axis=0), 1)
    means = np.vstack([np.where(observed > 0, sums / np.maximum(observed, 1), overall), overall])
    variances = matrix.sum(engine, partial(_squares, means), group) / counts[:, None]
    variances[variances <= (1e-13 * means[:-1]) ** 2] = 0
    return means, variances, gaps


def _number_groups(
    labels: pa.Array | None, matrix: Matrix, fewest: int, dropped: Counter[str], notes: list[str]
) -> tuple[list[str], np.ndarray]:
    labels = pa.repeat(EVERYONE, len(matrix.samples)) if labels is None else labels
    sizes = {row["values"]: row["counts"] for row in labels.drop_null().value_counts().to_pylist()}
    groups = sorted((name for name, size in sizes.items() if size >= fewest), key=natural_order)
    small = sorted(sizes.keys() - groups, key=natural_order)
    if not groups:
        which = "The largest group" if len(sizes) > 1 else matrix.source
        raise InputError(
            f"{which} has {counted(max(sizes.values(), default=0), 'sample')}, and at least "
            f"{fewest} are needed. Use larger groups, or a lower --rank where there is one; if "
            "the samples are in the columns, give --transpose."
        )
    if len(groups) > MOST_GROUPS:
        raise InputError(f"There are {len(groups):,} groups, and the limit is {MOST_GROUPS:,}.")
    if small:
        dropped["group too small"] += sum(sizes[name] for name in small)
        notes.append(
            f"Left out groups of under {fewest} samples ({len(small):,}): {listed(small)}."
        )
    if labels.null_count:
        dropped["no group"] += labels.null_count
        absent = listed(matrix.samples.filter(labels.is_null()).to_pylist(), 3)
        notes.append(f"Left out samples that have no group ({labels.null_count:,}): {absent}.")
    places = pc.index_in(labels, pa.array(groups, labels.type)).fill_null(len(groups))
    return groups, places.to_numpy().astype(np.int16)


def _gaps_by_row(values: Values) -> np.ndarray:
    return np.asarray((values != values).sum(axis=1))


def _members(group: np.ndarray, n_groups: int) -> sparse.csr_array:
    """Return the (n_groups, n_rows) matrix that sums rows by group."""
    entries = (np.ones(len(group)), (group, np.arange(len(group))))
    return sparse.csr_array(entries, (n_groups + 1, len(group)))[:-1]


def _by_group(members: sparse.csr_array, values: Values) -> np.ndarray:
    sums = members @ values
    return sums.toarray() if sparse.issparse(sums) else sums


def _stored(values: Values, means: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers that a block stores, and the mean that goes with each."""
    if sparse.issparse(values):
        return values.data, means[group[slot_owners(values.indptr)], values.indices]
    return values, means[group]


def _sums(n_groups: int, values: Values, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    members = _members(group, n_groups)
    if not np.isnan(sums := _by_group(members, values)).any():
        return sums, np.zeros(sums.shape)
    numbers = values.data if sparse.issparse(values) else values
    parts = (np.nan_to_num(numbers), np.isnan(numbers).astype(np.float32))
    sums, gaps = (_by_group(members, with_numbers(values, part)) for part in parts)
    return sums, gaps


def _squares(means: np.ndarray, values: Values, group: np.ndarray) -> np.ndarray:
    members = _members(group, len(means) - 1)
    numbers, squares = _stored(values, means, group)
    np.square(np.subtract(numbers, squares, out=squares), out=squares)
    sums = _by_group(members, with_numbers(values, np.fmax(squares, 0, out=squares)))
    if sparse.issparse(values):
        n_stored = _by_group(members, with_numbers(values, np.ones(len(numbers))))
        sums += (members.sum(axis=1)[:, None] - n_stored) * means[:-1] ** 2
    return sums


def _filled(means: np.ndarray, values: Values, group: np.ndarray) -> Values:
    numbers, usual = _stored(values, means, group)
    return with_numbers(values, np.where(np.isnan(numbers), usual, numbers))
