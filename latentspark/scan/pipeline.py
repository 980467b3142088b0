"""The scan as a sequence of passes, the same on Spark and in one process."""

import operator
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pyarrow as pa

from latentspark.engine.blocks import Block
from latentspark.engine.passes import Engine
from latentspark.engine.shards import shard_graph
from latentspark.errors import InputError
from latentspark.scan import unusual
from latentspark.scan.earlier import Earlier
from latentspark.scan.findings import TIME, Findings, tabulate
from latentspark.scan.null import LinkCounts, fit_null, least_score
from latentspark.scan.pairs import Clock, reduce_to_pairs
from latentspark.scan.runs import Habits, fit_habits
from latentspark.scan.significance import ALERT_Q, q_values
from latentspark.scan.tasks import Ledger
from latentspark.units import counted, spell_duration

# The cases listed are those with a q-value up to MOST_Q, and in any event the best FEWEST_CASES.
MOST_Q = 0.5
FEWEST_CASES = 100
_MOST_HERE = 200_000  # transfers, which one process searches sooner than Spark runs 15 stages


def scan_blocks(
    engine: Engine,
    blocks: Sequence[Block],
    *,
    window: int,
    seed: int,
    max_cases: int | None,
    past: Earlier | None = None,
    fewest_cases: int = FEWEST_CASES,
    step: Callable[[str], None] = lambda _: None,
) -> tuple[Findings, list[str]]:
    """Scan blocks of `src`, `dst`, `time` in microseconds and `amount`, with no self-transfers.

    They may also have `unit`, a number for each currency. With a `past`, they must have that and
    each pair's `key`.

    Returns the findings, and the accounts table as Parquet files in the engine's workspace.
    The blocks' files are removed. `step` is told the name of each step as it begins.
    """
    step("Build the graph")
    past = past if past and past.parts else None
    n_transfers = sum(block.n_edges for block in blocks)
    is_small = n_transfers + (past.n_rows // 10 if past else 0) <= _MOST_HERE
    solving, engine = engine.for_solving(is_small=is_small), engine.for_work(is_small=is_small)
    firsts, lasts = zip(*(block.extremes["time"] for block in blocks), strict=True)
    clock = Clock(int(min(firsts)), int(max(lasts)), window)
    graph, summaries = shard_graph(engine, blocks, partial(reduce_to_pairs, clock, past))
    engine.discard([block.file for block in blocks])
    n_pairs = sum(summary.n_pair_ends for summary in summaries) // 2
    if not any(summary.n_go_betweens for summary in summaries):
        raise InputError(
            f"This ledger has no graph to search: none of its {graph.n_nodes:,} accounts both "
            "sends and receives. Check that --src and --dst name accounts in the same way, or "
            "scan a fuller extract."
        )

    step("Fit what is ordinary")
    mass_fans = np.concatenate([summary.mass_fans for summary in summaries])
    ledger = Ledger(graph, clock, seed)
    prepared = engine.map(partial(ledger.prepare_links, mass_fans), graph.shards)
    counts = reduce(operator.add, (part for _, part in prepared))
    ledger = replace(
        ledger,
        link_files=[file for file, _ in prepared],
        n_active=max(counts.n_accounts, 1),
        n_pairs=max(n_pairs - int(mass_fans["n_links"].sum()), counts.n_links, 1),
    )

    step("Search for rings")
    solving.prepare_to_solve()
    with ThreadPoolExecutor(1) as pool:  # the motifs' fit is one task, which leaves cores idle
        learning = pool.submit(_learn_motifs, engine, solving, ledger)
        case_files, ring_scores, runs, n_stopped = _search_rings(engine, ledger, counts)
        model, patches = learning.result()
    habits = fit_habits(ring_scores, runs, ledger.n_active)
    ring_scores, tail = habits.discount(ring_scores, runs), habits.rings

    step("Search for unusual groups")
    survey_files = engine.map(partial(ledger.survey, model), graph.shards)
    floor = least_score(counts.n_accounts)
    (weighed,) = engine.map(partial(ledger.weigh, case_files, habits, floor), [survey_files])

    step("Rank the cases")
    scores = np.sort(np.concatenate([ring_scores, weighed.group_scores]))
    q = q_values(scores, tail)
    n_listed = min(max(int((q <= MOST_Q).sum()), fewest_cases), max_cases or len(q), len(q))
    last_listed = scores[-n_listed] if n_listed else np.inf
    described = engine.map(
        partial(ledger.describe, case_files, habits, weighed.group_file, last_listed), graph.shards
    )
    cases = [case for part in described for case in part]
    list_accounts = partial(ledger.list_accounts, weighed.best_file, survey_files, floor, past)
    findings = Findings(
        *tabulate(cases, lambda score: q[np.searchsorted(scores, score)], n_listed),
        mass_fans=_mass_fan_table(mass_fans, graph.ids()),
        motifs=model.motifs.to_table(),
        patches=patches[1::2],
        metrics={
            "transfers": n_transfers,
            "accounts": graph.n_nodes,
            "first_time": pa.scalar(clock.first, TIME).as_py().isoformat(),
            "last_time": pa.scalar(clock.last, TIME).as_py().isoformat(),
            "pairs": n_pairs,
            "links": counts.n_links,
            "candidates": len(scores),
            "cases": n_listed,
            "cases_under_q_0.1": int(np.count_nonzero(q < ALERT_Q)),
            "tail_scale": tail.scale,
            "patch_error": model.patch_error,
            "partitions": len(graph.shards),
        },
        cut_short={
            "mass_fans": len(mass_fans),
            "rings_at_growth_limit": n_stopped,
            "groups_at_size_limit": weighed.n_largest,
        },
        notes=_cautions(clock, past is not None, len(ring_scores), habits),
    )
    return findings, engine.map(list_accounts, graph.shards)


def _learn_motifs(
    engine: Engine, solving: Engine, ledger: Ledger
) -> tuple[unusual.MotifModel, np.ndarray]:
    """Return the motifs, and the packed patches that were sampled for them."""
    patches = np.concatenate(engine.map(ledger.sample_patches, engine.shares(unusual.N_PATCHES)))
    (model,) = solving.solve(partial(unusual.fit_model, ledger.seed), [patches])
    return model, patches


def _search_rings(
    engine: Engine, ledger: Ledger, counts: LinkCounts
) -> tuple[list[str], np.ndarray, np.ndarray, int]:
    """Return the candidate rings' files, scores and runs, and how many hit the growth limit."""
    if counts.n_links < 2:
        return [], np.empty(0), np.empty(0, np.int8), 0
    null, shards = fit_null(counts), ledger.graph.shards
    seed_files = engine.map(partial(ledger.find_seeds, null), shards)
    (seeds,) = engine.map(ledger.deal_seeds, [seed_files])
    grown = engine.map(partial(ledger.grow_seeds, null, seeds), shards)
    (matches,) = engine.map(ledger.deal_matches, [[file for file, _ in grown]])
    formed = engine.map(partial(ledger.form_cases, null, matches), shards)
    files, scores, runs = zip(*formed, strict=True)
    n_stopped = sum(count for _, count in grown)
    return list(files), np.concatenate(scores), np.concatenate(runs), n_stopped


def _mass_fan_table(fans: np.ndarray, ids: pa.Array) -> pa.Table:
    fans = fans[np.argsort(-fans["n_links"], kind="stable")]
    return pa.table(
        {
            "account": ids.take(fans["side"] // 2).cast(pa.string()),
            "direction": pa.array(["out", "in"]).take(fans["side"] % 2),
            "first_time": pa.array(fans["first"], TIME),
            "last_time": pa.array(fans["last"], TIME),
            "n_counterparties": fans["n_links"],
        }
    )


def _cautions(clock: Clock, has_past: bool, n_candidates: int, habits: Habits) -> list[str]:
    """Say where this ledger strains what the scores and q-values assume."""
    notes = []
    if (history := clock.last - clock.first) < 2 * clock.window and not has_past:
        notes.append(
            f"The ledger covers {spell_duration(history)}, less than twice the window, so many "
            "regular counterparties look new. More history or a shorter --window ranks better."
        )
    if n_candidates < 200:
        notes.append(
            f"The search found only {counted(n_candidates, 'candidate')}, too few to learn what "
            "is ordinary from. Go by the order of the cases, not by their q-values."
        )
    elif habits.rings.scale > 5:
        notes.append(
            "Ordinary traffic in this ledger often comes in bursts that look like rings. Expect "
            "more harmless cases than the q-values say."
        )
    if habits.runs:
        notes.append(
            "Many accounts here deal with a crowd of first-time counterparties on a single day, "
            "as payrolls do. Such a fan ranks high only if it stands out among the others."
        )
    return notes
