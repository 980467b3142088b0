"""What a run saw of the ledger: the facts that the history keeps, and signs of a faulty feed."""

from collections import Counter
from collections.abc import Sequence

from latentspark.engine.blocks import Block
from latentspark.errors import InputError
from latentspark.scan.history import Row
from latentspark.scan.options import ScanOptions
from latentspark.scan.period import Period, from_micros
from latentspark.units import DAY, spell_duration


def run_facts(
    source: str, blocks: list[Block], dropped: Counter[str], period: Period, options: ScanOptions
) -> Row:
    """Return the facts of a run, with no earlier rows counted yet. An empty period is refused."""
    opens, closes = period
    if not blocks:
        within = f" in the {options.lookback}" if options.lookback else ""
        until = f" up to {options.as_of}" if options.as_of else ""
        raise InputError(
            f"{source} is empty{within}{until}: it has no transfers. Check "
            f"{'--as-of, and ' if until else ''}the export that wrote it."
        )
    n_rows = sum(block.n_edges for block in blocks) + dropped.total()
    return {
        "as_of": closes or 0,
        "lookback": None if opens is None or closes is None else closes - opens,
        "ledger_rows": n_rows,
        "scanned_rows": n_rows,
    }


def check_size(past: Sequence[Row], night: Row) -> None:
    """Refuse a ledger of under half the size that the latest run up to this one saw."""
    earlier = [row for row in past if row["as_of"] <= night["as_of"]]
    if not earlier:
        return
    last = max(earlier, key=lambda row: row["as_of"])
    sizes = {"ledger_rows": "The ledger"}
    if last["lookback"] == night["lookback"]:
        sizes["scanned_rows"] = "The period to search"
    for size, what in sizes.items():
        if 2 * night[size] < last[size]:
            raise InputError(
                f"{what} has {night[size]:,} rows, far fewer than the {last[size]:,} of the scan "
                f"as of {from_micros(last['as_of']):%Y-%m-%d %H:%M} UTC. Check the export that "
                "wrote it, or give --allow-shrink if that is right."
            )


def feed_notes(
    blocks: list[Block], dropped: Counter[str], period: Period, options: ScanOptions, is_mixed: bool
) -> list[str]:
    notes = []
    if options.exclude is not None and not dropped["excluded account"]:
        notes.append(
            "No account in the --exclude list is in this ledger. Check how ids are spelled."
        )
    if is_mixed:
        notes.append(
            "This ledger has several currencies. Give --rates, so that their amounts can be "
            "compared: until then a small payment back in another currency can hide a pair."
        )
    last = int(max(block.extremes["time"][1] for block in blocks))
    if period.closes is not None and (idle := period.closes - last) > 4 * DAY:
        notes.append(
            f"The last transfer is {spell_duration(idle)} before --as-of. Check that the ledger "
            "is still being fed."
        )
    return notes
