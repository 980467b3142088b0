"""How good predictions are, overall and by class."""

import numpy as np
import pyarrow as pa


def confusion(truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    """Count [true class, predicted class]. A last row is for classes that the model lacks."""
    cells = truth % (n_classes + 1) * n_classes + predicted
    return np.bincount(cells, minlength=(n_classes + 1) * n_classes).reshape(-1, n_classes)


def f1_scores(counts: np.ndarray) -> np.ndarray:
    """Return each class's F1, or NaN if it is neither present nor predicted."""
    return _share(2 * np.diag(counts), counts.sum(axis=0) + counts.sum(axis=1)[:-1])


def overall(truth: np.ndarray, chances: np.ndarray) -> dict[str, float]:
    counts = confusion(truth, chances.argmax(axis=1), chances.shape[1])
    return {
        "accuracy": float(np.trace(counts) / len(truth)),
        "macro_f1": float(np.nanmean(f1_scores(counts))),
    }


def by_class(truth: np.ndarray, chances: np.ndarray) -> dict[str, pa.Array]:
    """Return columns with a value for each class, which is null where it has no meaning."""
    counts = confusion(truth, chances.argmax(axis=1), chances.shape[1])
    support = counts.sum(axis=1)[:-1]
    columns = {
        "support": support,
        "precision": _share(np.diag(counts), counts.sum(axis=0)),
        "recall": _share(np.diag(counts), support),
        "f1": f1_scores(counts),
        "average_precision": [average_precision(truth == c, s) for c, s in enumerate(chances.T)],
    }
    return {name: pa.array(np.array(values), from_pandas=True) for name, values in columns.items()}


def average_precision(is_true: np.ndarray, scores: np.ndarray) -> float:
    """Return the mean precision at each true item's score, or NaN if there is none."""
    if not is_true.any():
        return np.nan
    of_true = np.sort(scores[is_true])
    hits, called = (len(s) - np.searchsorted(s, of_true) for s in (of_true, np.sort(scores)))
    return float(np.mean(hits / called))


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)
