"""The scan's Spark side: the ledger in, and the cases with their original rows out."""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from datetime import UTC, tzinfo
from functools import partial
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from latentspark.engine.locations import spark_path
from latentspark.engine.progress import Steps
from latentspark.engine.session import setting
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io.evidence import earliest_rows, gather_evidence, pair_totals, relabeled
from latentspark.io.files import empty
from latentspark.io.history import History, Outline, Wanted
from latentspark.io.ledgers import amended_accounts, in_common_currency, ledger_blocks
from latentspark.io.money import read_money
from latentspark.io.result import Result
from latentspark.io.rows import Rows
from latentspark.io.runs import Outcome, run_job, takes_options
from latentspark.io.statistics import Statistics, open_saved
from latentspark.io.tables import reading
from latentspark.io.transfers import between, listed_accounts, read_transfers
from latentspark.io.verdicts import read_closed, read_verdicts
from latentspark.scan.drift import MOST_NIGHTS, measure_drift, store_patches
from latentspark.scan.earlier import Earlier, save_parts
from latentspark.scan.feed import check_size, feed_notes, run_facts
from latentspark.scan.history import HISTORY, Row, add_totals, case_rows, reach, to_rows
from latentspark.scan.night import Night, settle
from latentspark.scan.options import ScanOptions
from latentspark.scan.page import MOST_CASES, MOST_TRANSFERS, render_page
from latentspark.scan.period import Period, day_of, from_micros, last_micro, period_until
from latentspark.scan.pipeline import scan_blocks
from latentspark.units import read_duration, time_zone

_ATTEMPTS = 5  # to write the history while other runs do
_A_DELTA_TABLE = "delta://history"  # tells `run_job` to load Delta for a table yet to be made


@takes_options(ScanOptions)
def scan_transfers(transfers: Any, **options: Any) -> Result:
    """Rank the rings in a ledger, with their evidence. No labels are needed.

    Parameters
    ----------
    transfers
        A path, a catalog table's name, a Spark or pandas DataFrame, or a GraphFrame, with the
        columns `src`, `dst` and `time`, and optionally `amount`, `currency` and `id`.

    Returns
    -------
    Result
        With the tables `cases`, `members`, `evidence`, `accounts`, `mass_fans` and `motifs`.
    """
    settings = ScanOptions.resolve(options)
    others = [settings.exclude, settings.rates, settings.closed, settings.outcomes]
    if settings.history:
        others.append(_A_DELTA_TABLE)
        paths = [
            f"{spark_path(path).rstrip('/')}/" for path in (settings.history, settings.out) if path
        ]
        if len(paths) == 2 and max(paths).startswith(min(paths)):
            raise InputError("--history and --out lie one in the other. Give each its own folder.")
    return run_job("scan", _scan, transfers, settings, also_reads=others)


def _scan(data: Any, engine: SparkEngine, options: ScanOptions, step: Steps) -> Outcome:
    # Delta and small queries spend most of their time in one thread, so a few overlap well.
    with ThreadPoolExecutor() as pool:
        return _scan_with(pool, data, engine, options, step)


def _scan_with(
    pool: Executor, data: Any, engine: SparkEngine, options: ScanOptions, step: Steps
) -> Outcome:
    step("Read the ledger")
    spark, window = engine.spark, read_duration(options.window)
    zone = _zone(setting(spark, "spark.sql.session.timeZone"), options)
    history = History(spark, options.history, HISTORY) if options.history else None
    outlining = pool.submit(history.outline if history else Outline)
    opening = pool.submit(open_saved, spark, options.history if options.lookback else None)
    ledger = read_transfers(data, engine, options, options.exclude)
    period = _period(ledger, engine, options, zone)
    transfers = between(ledger, *period)
    money = read_money(transfers, options.rates, engine, options)
    closed = set() if options.closed is None else read_closed(options.closed, engine, options)
    verdicts = _verdicts(engine, options, period, zone)
    blocks, dropped = ledger_blocks(
        transfers,
        money,
        engine,
        with_keys=bool(options.lookback),
        drop_bad_rows=options.drop_bad_rows,
    )
    facts = run_facts(ledger.table.source, blocks, dropped, period, options)
    outline = outlining.result()
    sizes = [] if options.allow_shrink else outline.nights

    def look_back(tallies: DataFrame) -> Earlier:
        saving = partial(save_parts, engine.work)
        parts = engine.map_rows(in_common_currency(tallies, money), saving)
        earlier = Earlier(engine.work, [part for some in parts for part in some])
        facts["ledger_rows"] += earlier.n_rows
        check_size(sizes, facts)  # before the statistics of a faulty ledger are saved
        return earlier

    earlier = None
    metrics: dict[str, Any] = {"statistics": "none"}
    if period.opens is None:
        check_size(sizes, facts)
    else:
        step("Sum up the earlier transfers")
        statistics = Statistics(engine, data, ledger, _excluded(engine, options), period.opens)
        with reading(ledger.table.source):
            earlier, metrics = statistics.read(opening.result(), look_back)
    findings, account_files = scan_blocks(
        engine,
        blocks,
        window=window,
        seed=options.seed,
        # Otherwise the best scores need not be the cases to list.
        max_cases=None if history or closed or verdicts else options.max_cases,
        past=earlier,
        step=step,
    )

    step("Gather the evidence")
    found = case_rows(findings, facts["as_of"])
    wanted = Wanted(facts["as_of"], *reach(found, window), verdicts or (), MOST_NIGHTS)
    recalling = pool.submit(history.read, outline, wanted) if history else None
    pairs = spark.createDataFrame(findings.pairs.drop("features"))
    evidence = engine.hold(gather_evidence(transfers, pairs))
    add_totals(found, pair_totals(evidence, money).to_pylist())
    decide = partial(
        settle,
        found,
        window=window,
        closed=closed,
        verdicts=verdicts,
        max_cases=options.max_cases,
        seed=options.seed,
    )
    past = to_rows(recalling.result()) if recalling else []
    night = decide(past)
    facts["patches"] = store_patches(findings.patches)
    drift = measure_drift(findings.motifs, past, facts)
    if history:
        step("Write the history")
        night = _commit(history, outline, wanted, night, facts, decide)

    step("Draw the report")
    if [case["case_id"] for case in night.cases] != [case["case_id"] for case in found]:
        evidence = relabeled(evidence, spark.createDataFrame(night.id_table()))
    cases, members = night.case_table(), night.member_table()
    tables = {
        "cases": engine.small_table(cases),
        "members": engine.small_table(members),
        "evidence": evidence,
        "mass_fans": engine.small_table(findings.mass_fans),
        "motifs": engine.small_table(findings.motifs),
    }
    files = {"accounts": account_files}
    has_amounts = "amount" in transfers.columns and not money.is_mixed
    if night.probabilities is not None or not has_amounts:
        accounts = engine.read_files(files.pop("accounts"))
        tables["accounts"] = amended_accounts(accounts, has_amounts, night.probabilities)
    metrics = findings.metrics | night.metrics | metrics
    if period.closes is not None:
        metrics["as_of"] = from_micros(period.closes).astimezone(zone).isoformat()
    if drift:
        metrics["motif_drift"] = drift.moved(-2)
    notes = [
        *findings.notes,
        *night.notes,
        *feed_notes(blocks, dropped, period, options, money.is_mixed),
        *money.notes,
    ]
    last_night = max((r["as_of"] for r in past if r["as_of"] < facts["as_of"]), default=None)
    shown = night.cases[:MOST_CASES] if last_night is None else night.shown(MOST_CASES)
    report = render_page(
        findings,
        shown,
        earliest_rows(evidence, [case["case_id"] for case in shown], MOST_TRANSFERS),
        metrics=metrics,
        last_night=last_night,
        drift=drift,
        source=transfers.table.source,
        window=options.window,
        zone=zone,
        dropped=dropped,
        notes=notes,
    )
    inputs = {"transfers": transfers.describe()}
    return Outcome(tables, report, inputs, metrics, dict(dropped), findings.cut_short, notes, files)


def _zone(name: str, options: ScanOptions) -> tzinfo:
    """Return the session's zone. Without a schedule it only spells the times in the report."""
    zone = time_zone(name or "UTC")
    if zone is None and (options.as_of or options.lookback or options.history):
        raise InputError(
            f"Days cannot be told apart in the session's time zone {name!r}. Set "
            "spark.sql.session.timeZone as in America/Los_Angeles or +01:00."
        )
    return zone or UTC


def _period(ledger: Rows, engine: SparkEngine, options: ScanOptions, zone: tzinfo) -> Period:
    """A schedule with no --as-of runs through the day of the ledger's last transfer."""
    as_of = options.as_of
    if as_of is None and (options.lookback or options.history):
        with reading(ledger.table.source):
            (last,) = ledger.rows().select(sql.unix_micros(sql.max("time"))).collect()[0]
        if last is None:
            ledger.to_blocks(engine, drop_bad_rows=False)  # names a time that cannot be read
            raise empty(ledger.table.source)
        as_of = day_of(last, zone)
    return Period() if as_of is None else period_until(as_of, options.lookback, zone)


def _verdicts(
    engine: SparkEngine, options: ScanOptions, period: Period, zone: tzinfo
) -> dict[str, bool] | None:
    def is_known(time: str) -> bool:
        return period.closes is None or last_micro(time, zone) <= period.closes

    if options.outcomes is None:
        return None
    return read_verdicts(options.outcomes, engine, options, is_known)


def _commit(
    history: History,
    outline: Outline,
    wanted: Wanted,
    night: Night,
    facts: Row,
    decide: Callable[[list[Row]], Night],
) -> Night:
    """Write the night. If another run has written meanwhile, decide again in the light of it."""
    for _ in range(_ATTEMPTS):
        if history.commit(wanted.as_of, night.history_table(facts), outline):
            return night
        outline = history.outline()
        night = decide(to_rows(history.read(outline, wanted)))
    raise RuntimeError(f"Other runs keep writing to {history.location}. This one wrote nothing.")


def _excluded(engine: SparkEngine, options: ScanOptions) -> DataFrame | None:
    return None if options.exclude is None else listed_accounts(options.exclude, engine, options)
