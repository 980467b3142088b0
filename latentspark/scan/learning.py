"""Learning from outcomes: a ranking of cases from investigators' verdicts on earlier ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from latentspark.scan.history import Row

FEWEST_VERDICTS = 5  # of each kind
HELD_OUT = 0.3  # the latest share of the judged cases, on which a model is tried


@dataclass(frozen=True)
class Ranker:
    """Boosted trees and a logistic regression, averaged. The second steadies few verdicts."""

    models: tuple[Any, ...]

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """Return, for (n_pairs, n_features), the probability that each pair is a ring's."""
        with threadpool_limits(1):
            return np.mean([model.predict_proba(features)[:, 1] for model in self.models], axis=0)


def fit_ranker(
    features: np.ndarray, is_true: np.ndarray, weights: np.ndarray, seed: int = 0
) -> Ranker:
    """Learn from pairs' features. `weights` should add up to the number of verdicts."""
    trees = HistGradientBoostingClassifier(
        learning_rate=0.05,
        max_depth=3,
        l2_regularization=1.0,
        early_stopping=False,
        random_state=seed % 2**32,
    )
    line = make_pipeline(StandardScaler(), LogisticRegression(alpha=1 / 0.3, max_iter=1000))
    with threadpool_limits(1):  # threads only slow so small a fit
        trees.fit(features, is_true, sample_weight=weights)
        line.fit(features, is_true, logisticregression__sample_weight=weights)
    return Ranker((trees, line))


class Lesson(NamedTuple):
    """A night's cases in their new order, the figures of the trial, and what to tell the reader."""

    cases: list[Row]
    metrics: dict[str, Any]
    notes: list[str]


def _features(case: Row) -> np.ndarray:
    return np.array([pair["features"] for pair in case["pairs"]], np.float32)


def _fit(forms: Sequence[Sequence[Row]], verdicts: Mapping[str, bool], seed: int) -> Ranker | None:
    """Learn from every form that the judged cases took. Each case weighs the same."""
    n_true = sum(verdicts[rows[0]["case_id"]] for rows in forms)
    if min(n_true, len(forms) - n_true) < FEWEST_VERDICTS:
        return None
    examples = [
        (_features(row), verdicts[row["case_id"]], 1 / len(rows) / len(row["pairs"]))
        for rows in forms
        for row in rows
    ]
    features, is_true, weights = zip(*examples, strict=True)
    sizes = [len(part) for part in features]
    return fit_ranker(
        np.vstack(features), np.repeat(is_true, sizes), np.repeat(weights, sizes), seed
    )


def _with_probabilities(ranker: Ranker, cases: Sequence[Row]) -> list[Row]:
    """Give each pair its probability, and each case their mean."""
    values = ranker.probabilities(np.vstack([_features(case) for case in cases]))
    parts = np.split(values, np.cumsum([len(case["pairs"]) for case in cases])[:-1])
    return [
        case | {"probability": float(part.mean()), "pair_probabilities": part.tolist()}
        for case, part in zip(cases, parts, strict=True)
    ]


def _trial(
    forms: Sequence[Sequence[Row]], verdicts: Mapping[str, bool], seed: int
) -> dict[str, float]:
    """Learn from the earlier cases as they then stood, and rank the later ones at first sight."""
    cut = round((1 - HELD_OUT) * len(forms))
    later = [rows[0] for rows in forms[cut:]]
    is_true = [verdicts[row["case_id"]] for row in later]
    if len(set(is_true)) < 2:
        return {}
    known = [[row for row in rows if row["as_of"] <= later[0]["as_of"]] for rows in forms[:cut]]
    if (ranker := _fit(known, verdicts, seed)) is None:
        return {}
    tried = _with_probabilities(ranker, later)
    return {
        f"forward_pr_auc_{name}": float(average_precision_score(is_true, [r[key] for r in tried]))
        for name, key in (("learned", "probability"), ("unlearned", "score"))
    }


def learn(
    cases: Sequence[Row], past: Sequence[Row], verdicts: Mapping[str, bool], seed: int
) -> Lesson:
    """Re-rank a night's cases, unless the verdicts are too few or the model fails its trial."""
    if not cases:
        return Lesson([], {}, [])
    earlier = [row for row in past if row["as_of"] < cases[0]["as_of"]]
    judged: dict[str, dict[str, Row]] = {}
    for row in sorted([*earlier, *cases], key=lambda r: (r["as_of"], r["last_time"], r["case_id"])):
        if row["case_id"] in verdicts and row["pairs"][0]["features"] is not None:
            judged.setdefault(row["case_id"], {}).setdefault(row["fingerprint"], row)
    forms = [list(rows.values()) for rows in judged.values()]
    n_true = sum(verdicts[case_id] for case_id in judged)
    metrics: dict[str, Any] = {"verdicts": len(forms), "true_verdicts": n_true, "reranked": False}
    notes = []
    if n_unknown := len(verdicts) - len(forms):
        notes.append(f"{n_unknown:,} of the verdicts are on cases that are unknown, or too old.")
    if (ranker := _fit(forms, verdicts, seed)) is None:
        notes.append(
            f"Learning needs {FEWEST_VERDICTS} true and {FEWEST_VERDICTS} false verdicts, and has "
            f"{n_true:,} and {len(forms) - n_true:,}. The cases are in the order of their scores."
        )
        return Lesson(list(cases), metrics, notes)
    metrics |= (trial := _trial(forms, verdicts, seed))
    if not trial:
        notes.append("There are too few verdicts to try the learned ranking on later cases.")
    elif trial["forward_pr_auc_learned"] < trial["forward_pr_auc_unlearned"] - 0.02:
        notes.append(
            "On the latest verdicts the learned ranking did worse than the scores, so the cases "
            "are in the order of their scores."
        )
        return Lesson(list(cases), metrics, notes)
    ranked = sorted(_with_probabilities(ranker, cases), key=lambda case: -case["probability"])
    return Lesson(ranked, metrics | {"reranked": True}, notes)


def account_probabilities(cases: Sequence[Row]) -> dict[str, float]:
    """Give each member of a re-ranked case the probability of its likeliest pair."""
    best: dict[str, float] = {}
    for case in cases:
        for pair, value in zip(case["pairs"], case["pair_probabilities"], strict=True):
            for account in (pair["src"], pair["dst"]):
                best[account] = max(best.get(account, 0.0), value)
    return best
