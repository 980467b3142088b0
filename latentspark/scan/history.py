"""Cases from night to night: which are the same, what is news, and what fits the budget.

A *row* is one case on one night, as a dict with the fields of HISTORY and times in microseconds.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from latentspark.errors import InputError
from latentspark.scan.findings import CASES, PAIRS, TIME, Findings
from latentspark.scan.significance import ALERT_Q

NEW, GROWN, UNCHANGED = "new", "grown", "unchanged"

Row = dict[str, Any]

_MEMBER = pa.struct({"account": pa.string(), "role": pa.string()})
_PAIR = pa.struct([*PAIRS.remove(0), pa.field("n_transfers", pa.int64())])
HISTORY = pa.schema(
    {
        "as_of": TIME,
        **{field.name: field.type for field in CASES},
        "status": pa.string(),
        "first_seen": TIME,
        "n_transfers": pa.int64(),
        "amount": pa.float64(),
        "currency": pa.string(),
        "probability": pa.float64(),
        "fingerprint": pa.string(),  # the id that these transfers have without a history
        "members": pa.list_(_MEMBER),
        "pairs": pa.list_(_PAIR),
        "ledger_rows": pa.int64(),
        "scanned_rows": pa.int64(),
        "lookback": pa.int64(),
        "patches": pa.binary(),  # on the row of rank 1
    }
)


def _in_micros(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct({field.name: _in_micros(field.type) for field in kind})
    if pa.types.is_list(kind):
        return pa.list_(_in_micros(kind.value_type))
    return pa.int64() if pa.types.is_timestamp(kind) else kind


def to_rows(table: pa.Table) -> list[Row]:
    return list(table.cast(pa.schema(_in_micros(pa.struct(table.schema)))).to_pylist())


def case_rows(findings: Findings, as_of: int) -> list[Row]:
    """Return a scan's cases as rows, as they stand without a history."""
    rows: dict[str, Row] = {
        row["case_id"]: row
        | {"as_of": as_of, "first_seen": as_of, "status": NEW, "fingerprint": row["case_id"]}
        | {"members": [], "pairs": []}
        for row in to_rows(findings.cases)
    }
    for member in to_rows(findings.members):
        rows[member.pop("case_id")]["members"].append(member)
    # As arrays, which take a sixth of the room of lists.
    features = findings.pairs["features"].to_numpy()
    for pair, own in zip(to_rows(findings.pairs.drop("features")), features, strict=True):
        rows[pair.pop("case_id")]["pairs"].append(pair | {"features": own})
    return list(rows.values())


def add_totals(cases: Sequence[Row], totals: Sequence[Row]) -> None:
    """Add the counts and sums of the evidence, which come by case, pair and `unit`."""
    by_case = defaultdict(list)
    for total in totals:
        by_case[total["case_id"]].append(total)
    for case in cases:
        own, counts = by_case[case["case_id"]], Counter[tuple[str, str]]()
        for total in own:
            counts[total["src"], total["dst"]] += total["n_transfers"]
        if len(counts) < len(case["pairs"]):
            raise InputError(
                "The ledger changed while it was being scanned, so some evidence is gone. Scan a "
                "snapshot of it, or a checkpointed DataFrame."
            )
        for pair in case["pairs"]:
            pair["n_transfers"] = counts[pair["src"], pair["dst"]]
        priced = [total for total in own if total["amount"] is not None]
        unit, *other_units = {total["unit"] for total in priced or own}
        amounts = [total["amount"] for total in priced]
        case["n_transfers"] = counts.total()
        case["amount"] = float(sum(sorted(amounts))) if amounts and not other_units else None
        case["currency"] = None if other_units else unit


def reach(cases: Sequence[Row], window: int) -> tuple[set[str], tuple[int, int]]:
    """Return the accounts of which any kin of these cases has one, and the times that it meets."""
    accounts = {member["account"] for case in cases for member in case["members"]}
    first = min((case["first_time"] for case in cases), default=0)
    last = max((case["last_time"] for case in cases), default=0)
    return accounts, (first - window, last + window)


class _Kin(NamedTuple):
    """Another night's case that is the same ring, and how much the two share."""

    n_pairs: int
    n_accounts: int
    row: Row


def _ends(row: Row) -> set[tuple[str, str]]:
    return {(pair["src"], pair["dst"]) for pair in row["pairs"]}


def _hubs(row: Row) -> set[str]:
    return {member["account"] for member in row["members"] if member["role"] == "hub"}


def _kin(case: Row, homes: dict[str, list[Row]], window: int) -> Iterator[_Kin]:
    """Find the cases of the same time that share a hub, two pairs, or half of their accounts."""
    shared: dict[int, list[Row]] = defaultdict(list)
    for member in case["members"]:
        for row in homes.get(member["account"], ()):
            shared[id(row)].append(row)
    ends, hubs = _ends(case), _hubs(case)
    for rows in shared.values():
        row, n_accounts = rows[0], len(rows)
        gap = max(case["first_time"] - row["last_time"], row["first_time"] - case["last_time"])
        # A standing group's evidence is its busiest window, which may move by any distance.
        if gap > window and not case["typology"] == row["typology"] == "unusual":
            continue
        n_pairs = len(ends & _ends(row)) if n_accounts > 1 else 0
        is_half = n_accounts > 1 and 2 * n_accounts >= min(case["n_accounts"], row["n_accounts"])
        if n_pairs > 1 or is_half or hubs & _hubs(row):
            yield _Kin(n_pairs, n_accounts, row)


def _has_grown(case: Row, earlier: Sequence[Row]) -> bool:
    """Say whether a case holds a transfer that none of its earlier forms did."""
    shown = defaultdict(list)
    for row in earlier:
        for pair in row["pairs"]:
            shown[pair["src"], pair["dst"]].append(pair)
    return not all(
        any(
            old["first_time"] <= pair["first_time"]
            and pair["last_time"] <= old["last_time"]
            and pair.get("n_transfers", 0) <= old.get("n_transfers", 0)
            for old in shown[pair["src"], pair["dst"]]
        )
        for pair in case["pairs"]
    )


def follow(cases: Sequence[Row], past: Sequence[Row], window: int) -> list[Row]:
    """Give a night's cases their lasting ids, their status, and the `parent` that each continues.

    `past` may hold any night. This one's earlier rows only lend their ids. Later nights matter
    to a backfill, which must not announce again what they have announced.
    """
    homes: dict[str, list[Row]] = defaultdict(list)
    for row in past:
        for member in row["members"]:
            homes[member["account"]].append(row)
    followed, claims = [], []
    for index, case in enumerate(cases):
        as_of, kin = case["as_of"], list(_kin(case, homes, window))
        earlier = [one.row for one in kin if one.row["as_of"] < as_of]
        later = [one.row for one in kin if one.row["as_of"] > as_of]
        own = [one.row for one in kin if one.row["as_of"] == as_of]
        is_announced = any(row["status"] == NEW for row in later)
        if earlier:
            status = GROWN if _has_grown(case, earlier) else UNCHANGED
        elif is_announced and not any(row["status"] == NEW for row in own):
            status = UNCHANGED
        else:
            status = NEW
        followed.append(case | {"status": status, "case_id": None, "parent": None})
        for n_pairs, n_accounts, row in kin:
            is_same = row["fingerprint"] == case["fingerprint"]
            is_rerun = is_same and row["as_of"] == as_of
            closeness = not is_rerun, -n_pairs, -n_accounts, not is_same
            claims.append((*closeness, row["first_seen"], row["case_id"], index))

    taken = set()
    for *_, first_seen, case_id, index in sorted(claims):
        case = followed[index]
        case["parent"] = case["parent"] or case_id
        if case["case_id"] is None and case_id not in taken:
            case |= {"case_id": case_id, "first_seen": min(first_seen, case["as_of"])}
            taken.add(case_id)
    for case in followed:
        if case["case_id"] is None:
            case["case_id"] = case["fingerprint"]
            if case["case_id"] in taken:  # by another part of the case that it once was
                salted = f"{case['fingerprint']}{case['as_of']}".encode()
                case["case_id"] = hashlib.blake2b(salted, digest_size=8).hexdigest()
    return followed


def without_closed(cases: Sequence[Row], closed: Collection[str]) -> list[Row]:
    """Leave out the closed cases, and the parts split off from them, unless they have grown."""
    return [
        case
        for case in cases
        if case["status"] == GROWN
        or not (case["case_id"] in closed or case.get("parent") in closed)
    ]


def is_news(case: Row) -> bool:
    """Say whether a case is new or grown, and strong enough to be an alert."""
    probability = case.get("probability")
    is_alert = case["q_value"] < ALERT_Q if probability is None else probability >= 0.5
    return bool(is_alert and case["status"] != UNCHANGED)


def within_budget(cases: Sequence[Row], most: int | None) -> list[Row]:
    """Keep `most` of the ordered cases, and rank them. News has the first claim."""
    order = sorted(range(len(cases)), key=lambda index: not is_news(cases[index]))
    return [cases[index] | {"rank": rank} for rank, index in enumerate(sorted(order[:most]), 1)]
