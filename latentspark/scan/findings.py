"""What a scan finds, as tables, and the rows that each kind of case adds to them."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from latentspark.graph.adjacency import take_lists
from latentspark.scan.groups import Groups, Ties, tie_slots
from latentspark.scan.pairs import LINK
from latentspark.scan.reasons import ring_reason, unusual_reason
from latentspark.scan.score import Matches
from latentspark.scan.typology import name_roles, name_shape
from latentspark.scan.unusual import Unusual, busiest_period

Features = Callable[[float, np.ndarray], np.ndarray]  # of a case with this score and these links

TIME = pa.timestamp("us", tz="UTC")
_TEXT = pa.string()
CASES = pa.schema(
    {
        "case_id": _TEXT,
        "rank": pa.int32(),
        "typology": _TEXT,
        "score": pa.float64(),
        "q_value": pa.float64(),
        "first_time": TIME,
        "last_time": TIME,
        "n_accounts": pa.int32(),
        "reason": _TEXT,
    }
)
MEMBERS = pa.schema({"case_id": _TEXT, "account": _TEXT, "role": _TEXT})
PAIRS = pa.schema(
    {"case_id": _TEXT, "src": _TEXT, "dst": _TEXT, "first_time": TIME, "last_time": TIME}
    | {"features": pa.list_(pa.float32())}
)


@dataclass(frozen=True)
class Case:
    """One case. Each of its `pairs` is (src, dst, first time, last time), in microseconds,
    and has a row of `features`.
    """

    typology: str
    score: float
    reason: str
    roles: dict[str, str]
    pairs: list[tuple[str, str, int, int]]
    features: np.ndarray

    @property
    def case_id(self) -> str:
        """A hash of who paid whom and when, so the same transfers always have the same id."""
        return hashlib.blake2b(json.dumps(sorted(self.pairs)).encode(), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Findings:
    """The result of a scan.

    Attributes
    ----------
    cases, members, mass_fans, motifs
        As in docs/scan.md. `cases` lacks the columns that are taken from the ledger's rows.
    pairs
        A case's evidence is every transfer from `src` to `dst` between the two times.
        `features` are those of features.py.
    patches
        A sample of the ledger's patches, packed.
    metrics, cut_short, notes
        Figures on the search; what its limits stopped; and cautions for the reader.
    """

    cases: pa.Table
    members: pa.Table
    pairs: pa.Table
    mass_fans: pa.Table
    motifs: pa.Table
    patches: np.ndarray
    metrics: dict[str, Any]
    cut_short: dict[str, int]
    notes: list[str]


def _names(ids: pa.Array, accounts: list[int]) -> dict[int, str]:
    return {account: ids[account].as_py() for account in accounts}


def describe_rings(
    rings: Matches,
    links: np.ndarray,
    ids: pa.Array,
    n_links_on: Callable[[int], int],
    history: int,
    features: Features,
) -> Iterator[Case]:
    """Name, cast and explain each ring."""
    for index, score in enumerate(rings.scores.tolist()):
        own = links[rings.links[rings.indptr[index] : rings.indptr[index + 1]]]
        own = own[np.argsort(own["time"], kind="stable")]
        rows = own[["src", "dst", "time", "until"]].tolist()
        ends = [(payer, payee) for payer, payee, _, _ in rows]
        shape = name_shape(ends)
        roles = name_roles(ends, shape)
        names = _names(ids, sorted(roles))
        yield Case(
            shape.typology,
            score,
            ring_reason(shape, own, roles, names, n_links_on, history),
            {name: roles[account] for account, name in names.items()},
            [(names[payer], names[payee], first, last) for payer, payee, first, last in rows],
            features(score, own),
        )


def describe_groups(
    groups: Unusual,
    ties: Ties,
    ids: pa.Array,
    time_indptr: np.ndarray,
    times: np.ndarray,
    window: int,
    features: Features,
) -> Iterator[Case]:
    """Explain each unusual group. Its evidence is the window in which it dealt most."""
    for index, score in enumerate(groups.scores.tolist()):
        _, payers, payees, slots = tie_slots(ties, Groups(*groups.take(np.array([index]))[:3])).T
        members = groups.members[index]
        names = list(_names(ids, members[members >= 0].tolist()).values())
        opens, closes = busiest_period(time_indptr, times, slots, window)
        pairs, links = [], []
        for payer, payee, slot in zip(payers, payees, slots, strict=True):
            moments = times[take_lists(time_indptr, np.array([slot]))[1]]
            if len(moments := moments[(opens <= moments) & (moments <= closes)]):
                pairs.append((names[payer], names[payee], int(moments.min()), int(moments.max())))
                links.append((members[payer], members[payee], *pairs[-1][2:], 0, -1, 0, 0))
        reason = unusual_reason(len(names), len(slots) // 2, groups.unexplained[index])
        roles = dict.fromkeys(names, "member")
        yield Case("unusual", score, reason, roles, pairs, features(score, np.array(links, LINK)))


def tabulate(
    cases: list[Case], q_value: Callable[[float], float], most: int | None
) -> tuple[pa.Table, pa.Table, pa.Table]:
    """Rank cases, and return the CASES, MEMBERS and PAIRS tables of the best `most`."""
    ranked = sorted((-case.score, case.case_id, index) for index, case in enumerate(cases))[:most]
    summaries: list[tuple[Any, ...]] = []
    members: list[tuple[Any, ...]] = []
    pairs: list[tuple[Any, ...]] = []
    for rank, (_, case_id, index) in enumerate(ranked, 1):
        case = cases[index]
        period = min(pair[2] for pair in case.pairs), max(pair[3] for pair in case.pairs)
        standing = rank, case.typology, case.score, q_value(case.score)
        summaries.append((case_id, *standing, *period, len(case.roles), case.reason))
        members += [(case_id, *member) for member in case.roles.items()]
        features = case.features.astype(np.float32)
        pairs += [(case_id, *pair, row) for pair, row in zip(case.pairs, features, strict=True)]
    return _table(summaries, CASES), _table(members, MEMBERS), _table(pairs, PAIRS)


def _table(rows: list[tuple[Any, ...]], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_struct_array(pa.array(rows, pa.struct(schema)))
