"""What a supervised model is told about each pair in a case. The history stores these."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from latentspark.scan.pairs import INTRODUCED, KNOWN, REPEATED, SURGE

_MARKS = np.array([REPEATED, INTRODUCED, KNOWN, SURGE])

# Counts are ln(1 + n). Changing this list calls for a new format of the history.
FEATURES = (
    *("score", "n_pairs", "pairs_per_account", "span", "is_unusual"),
    *("payer_pays", "payer_is_paid", "payee_pays", "payee_is_paid"),
    *("repeated", "introduced", "known", "surge", "amount", "place_in_span"),
    *("payer_links", "payee_links", "payer_counterparties", "payee_counterparties"),
    *("share_repeated", "share_introduced", "share_known", "share_surge"),
    *("mean_amount", "amount_spread"),
)


def pair_features(
    score: float, links: np.ndarray, link_indptr: np.ndarray, indptr: np.ndarray, window: int
) -> np.ndarray:
    """Return (k, len(FEATURES)) float32 for a case's (k,) LINK. An unusual case's `kind` is -1.

    The two boundaries are those of the ledger's links by side and of its pairs by account.
    """
    src, dst = links["src"].astype(np.int64), links["dst"].astype(np.int64)
    pays, is_paid = Counter(src.tolist()), Counter(dst.tolist())
    since, span = links["time"] - links["time"].min(), np.ptp(links["time"])
    marks = (links["kind"].clip(0)[:, None] & _MARKS) > 0
    amounts = np.log1p(links["amount"])

    def lengths(bounds: np.ndarray, lists: np.ndarray) -> np.ndarray:
        return np.log1p(bounds[lists + 1] - bounds[lists])

    columns: Sequence[np.ndarray | float] = [
        *(np.arcsinh(score), np.log1p(len(links)), len(links) / len(pays | is_paid)),
        *(span / window, links["kind"][0] < 0),
        *(
            np.log1p([n[one] for one in end.tolist()])
            for end in (src, dst)
            for n in (pays, is_paid)
        ),
        *(*marks.T, amounts, since / max(span, 1)),
        *(lengths(link_indptr, 2 * src), lengths(link_indptr, 2 * dst + 1)),
        *(lengths(indptr, src), lengths(indptr, dst)),
        *(*marks.mean(axis=0), amounts.mean(), amounts.std()),
    ]
    return np.column_stack(np.broadcast_arrays(*columns)).astype(np.float32)
