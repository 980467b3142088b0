"""The demo: scan a generated bank, and hold the cases against the rings planted in it."""

from typing import Any

from latentspark.datasets import make_bank
from latentspark.datasets.truth import match_rings
from latentspark.io.result import Result
from latentspark.options import RunOptions
from latentspark.scan import summary
from latentspark.scan.job import scan_transfers

TOP = 50


def run_demo(**options: Any) -> Result:
    return scan_transfers(make_bank(seed=RunOptions.resolve(options).seed).transfers, **options)


def print_summary(result: Result) -> None:
    truth = make_bank(seed=result.run["options"]["seed"]).truth
    cases = result.cases.where(f"rank <= {TOP}").select("case_id", "typology")
    evidence = result.evidence.join(cases, "case_id", how="inner")
    rings = match_rings(evidence.toArrow().to_pandas(), truth)
    summary.print_summary(
        result,
        f"Found {rings.named.count()} of the {len(rings)} planted rings in the top {TOP} cases, "
        f"and named {(rings.named == rings.typology).sum()} rightly.",
    )
