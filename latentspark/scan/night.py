"""From a scan's cases to the night's list: follow, learn, keep quiet, and cut to the budget."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from latentspark.scan import history
from latentspark.scan.findings import MEMBERS
from latentspark.scan.history import GROWN, HISTORY, NEW, UNCHANGED, Row

_CASE_COLUMNS = (
    *("case_id", "rank", "typology", "score", "q_value", "status", "first_time", "last_time"),
    *("n_accounts", "n_transfers", "amount", "currency", "reason"),
)


@dataclass(frozen=True)
class Night:
    """The cases to list.

    Attributes
    ----------
    probabilities
        By account; None without verdicts, and empty if nothing was learned from them.
    """

    cases: list[Row]
    probabilities: dict[str, float] | None
    metrics: dict[str, Any]
    notes: list[str]

    def case_table(self) -> pa.Table:
        names = [*_CASE_COLUMNS, *(() if self.probabilities is None else ["probability"])]
        return pa.Table.from_pylist(self.cases, pa.schema(map(HISTORY.field, names)))

    def member_table(self) -> pa.Table:
        rows = [{"case_id": c["case_id"], **member} for c in self.cases for member in c["members"]]
        return pa.Table.from_pylist(rows, MEMBERS)

    def id_table(self) -> pa.Table:
        """Return each case's id in the scan, and its lasting one."""
        columns = {"scanned": "fingerprint", "lasting": "case_id"}
        ids = {name: [case[key] for case in self.cases] for name, key in columns.items()}
        return pa.table(ids, pa.schema(dict.fromkeys(columns, pa.string())))

    def shown(self, most: int) -> list[Row]:
        """Return the cases that the report draws: the news that are alerts, and the best others."""
        news = [case for case in self.cases if history.is_news(case)][:most]
        return (news + [case for case in self.cases if not history.is_news(case)])[
            : max(most, len(news) + 10)
        ]

    def history_table(self, facts: Row) -> pa.Table:
        """Return the rows to store, with the facts of the run."""
        plain = facts | {"patches": None}
        rows = [case | (facts if case["rank"] == 1 else plain) for case in self.cases]
        return pa.Table.from_pylist(rows, HISTORY)


def settle(
    cases: Sequence[Row],
    past: Sequence[Row],
    *,
    window: int,
    closed: Collection[str] = (),
    verdicts: Mapping[str, bool] | None = None,
    max_cases: int | None = None,
    seed: int = 0,
) -> Night:
    """Decide what a night lists, from its cases in the order of their scores and other nights'."""
    cases = history.follow(cases, past, window)
    metrics: dict[str, Any] = {}
    notes: list[str] = []
    probabilities = None
    if verdicts is not None:
        from latentspark.scan import learning  # scikit-learn takes a second to import

        cases, metrics, notes = learning.learn(cases, past, verdicts, seed)
        probabilities = learning.account_probabilities(cases if metrics.get("reranked") else [])
    still_open = history.without_closed(cases, closed)
    listed = history.within_budget(still_open, max_cases)
    counts = Counter(case["status"] for case in listed)
    metrics |= {status: counts[status] for status in (NEW, GROWN, UNCHANGED)}
    metrics |= {"cases": len(listed), "closed": len(cases) - len(still_open)}
    alerts = Counter(case["status"] for case in listed if history.is_news(case))
    metrics |= {"new_alerts": alerts[NEW], "grown_alerts": alerts[GROWN]}
    n_waiting = sum(map(history.is_news, still_open)) - alerts.total()
    if n_waiting and past:
        notes.append(f"--max-cases holds back {n_waiting:,} new or grown alerts for a later night.")
    return Night(listed, probabilities, metrics, notes)
