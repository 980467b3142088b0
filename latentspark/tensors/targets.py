"""The labels: classes or numbers, dealt into folds."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.errors import InputError
from latentspark.units import counted, natural_order

FEWEST_LABELS = 8
MOST_CLASSES = 1000
MOST_JUDGED = 4000  # graphs that a fold holds out, or validates on
_MOST_WHOLE_CLASSES = 20


@dataclass(frozen=True)
class Scale:
    """What a network's outputs mean: the logits of classes, or else a standardized number."""

    classes: list[str]
    mean: float = 0.0
    deviation: float = 1.0

    @property
    def n_outputs(self) -> int:
        return len(self.classes) or 1

    @property
    def measure(self) -> str:
        return "accuracy" if self.classes else "r_squared"

    def encode(self, labels: pa.Array) -> np.ndarray:
        """Return classes' places or standardized numbers; NaN if missing, -1 for another class."""
        if not self.classes:
            return (_as_numbers(labels) - self.mean) / self.deviation
        places = pc.index_in(labels, pa.array(self.classes, labels.type)).fill_null(-1).to_numpy()
        return np.where(labels.is_valid(), places, np.nan)

    def decode(self, outputs: np.ndarray) -> pa.Array:
        """Return the predictions of (n, n_outputs) outputs, and null for a row of NaN."""
        is_missing = np.isnan(outputs[:, 0])
        if not self.classes:
            return pa.array(outputs[:, 0] * self.deviation + self.mean, pa.float64(), is_missing)
        return pa.array(self.classes).take(pa.array(outputs.argmax(axis=1), mask=is_missing))

    def score(self, outputs: np.ndarray, truth: np.ndarray) -> float:
        if self.classes:
            return float(np.mean(outputs.argmax(axis=1) == truth))
        return float(1 - np.mean((outputs[:, 0] - truth) ** 2) / max(truth.var(), 1e-12))


@dataclass(frozen=True)
class Targets:
    """The labelled graphs, in an order that their names and the seed alone decide.

    Attributes
    ----------
    rows, truth, fold : (n_labelled,)
        Each one's row in the input, its encoded label, and the fold that holds it out.
    n_folds
        The fit with this number holds nothing out: it is the final one.
    """

    scale: Scale
    rows: np.ndarray
    truth: np.ndarray
    fold: np.ndarray
    n_folds: int

    def training(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.fold != fold)

    def held_out(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.fold == fold)[:MOST_JUDGED]

    def validating(self, fold: int) -> np.ndarray:
        """Return a tenth to a fifth of a fold's training graphs, spread over the labels."""
        some = self.training(fold)
        step = max(int(np.clip(len(some) / 200, 5, 10)), len(some) // MOST_JUDGED)
        return some[np.argsort(self.truth[some], kind="stable")[step // 2 :: step]]


def make_targets(
    labels: pa.Array, ranks: np.ndarray, kind: str, n_folds: int, seed: int
) -> Targets:
    """Take (n_graphs,) labels as text, which are null where there is none to learn from."""
    known = labels.drop_null()
    if len(known) < FEWEST_LABELS:
        raise InputError(
            f"There are labels for {counted(len(known), 'graph')}, and {FEWEST_LABELS} are needed."
        )
    if len(distinct := known.unique()) < 2:
        raise InputError(f"Every graph has the label {known[0].as_py()!r}. Give two or more.")
    if kind == "number" or (kind == "auto" and _look_like_numbers(distinct)):
        numbers = _as_numbers(known)
        scale = Scale([], float(numbers.mean()), float(numbers.std()) or 1.0)
    elif len(distinct) > min(MOST_CLASSES, 0.9 * len(known)):
        raise InputError(
            f"There are {len(distinct):,} classes among {len(known):,} labels, which is too many "
            "to learn. Check that the label is the column after the id, or is named `label`."
        )
    else:
        scale = Scale(sorted(distinct.to_pylist(), key=natural_order))
    truth = scale.encode(labels)
    rows = np.flatnonzero(~np.isnan(truth))
    rows = np.random.default_rng(seed).permutation(rows[np.argsort(ranks[rows])])
    n_folds, fold = min(n_folds, len(rows)), np.full(len(rows), -1)
    if n_folds:
        fold[np.argsort(truth[rows], kind="stable")] = np.arange(len(rows)) % n_folds
    return Targets(scale, rows, truth[rows], fold, n_folds)


def _as_numbers(labels: pa.Array) -> np.ndarray:
    try:
        numbers = labels.cast(pa.float64())
    except pa.ArrowInvalid as error:
        raise InputError(
            f"The labels are not all numbers ({error}). Give --target class."
        ) from None
    if pc.any(pc.is_inf(numbers)).as_py():
        raise InputError("Some labels are infinite. Mend them, or leave those graphs unlabelled.")
    return numbers.to_numpy(zero_copy_only=False)


def _look_like_numbers(distinct: pa.Array) -> bool:
    try:
        numbers = distinct.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return False
    return len(numbers) > (2 if np.any(numbers % 1) else _MOST_WHOLE_CLASSES)
