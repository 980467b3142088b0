"""The Spark side of the motifs job."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from latentspark.engine.blocks import Block
from latentspark.engine.progress import Steps
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io.edges import read_edges, read_pairs
from latentspark.io.result import Result, load
from latentspark.io.runs import Outcome, run_job, takes_options
from latentspark.motifs.model import Motifs
from latentspark.motifs.options import MotifOptions
from latentspark.motifs.page import render_page
from latentspark.motifs.pipeline import analyze_blocks


@takes_options(MotifOptions)
def learn_motifs(edges: Any, **options: Any) -> Result:
    """Learn a graph's latent motifs, rebuild it from them, and score its edges and missing links.

    Parameters
    ----------
    edges
        A path, a catalog table's name, a Spark or pandas DataFrame, or a GraphFrame, with the
        columns `src` and `dst`, and optionally `weight`.

    Returns
    -------
    Result
        With the tables `motifs`, `edges`, `links`, `subgraphs` and `nodes`.
    """
    settings = MotifOptions.resolve(options)
    earlier = settings.dictionary and f"{settings.dictionary}/motifs"
    return run_job("motifs", _motifs, edges, settings, also_reads=[settings.candidates, earlier])


def _motifs(data: Any, engine: SparkEngine, options: MotifOptions, step: Steps) -> Outcome:
    step("Read the graph")
    motifs = _earlier_motifs(options.dictionary, options, engine) if options.dictionary else None
    edges = read_edges(data, engine, options)
    blocks, dropped = edges.to_blocks(engine, drop_bad_rows=options.drop_bad_rows)
    inputs = {"edges": edges.describe()}
    candidates: Sequence[Block] = ()
    if options.candidates is not None:
        pairs = read_pairs(options.candidates, engine, options)
        candidates, left_out = pairs.to_blocks(engine, drop_bad_rows=options.drop_bad_rows)
        dropped += Counter({f"candidate: {reason}": count for reason, count in left_out.items()})
        inputs["candidates"] = pairs.describe()
    findings = analyze_blocks(
        engine, blocks, options, motifs=motifs, candidates=candidates, step=step
    )

    step("Draw the report")
    report = render_page(findings, options, source=edges.table.source, dropped=dropped)
    tables = {name: engine.small_table(getattr(findings, name)) for name in ("motifs", "subgraphs")}
    return Outcome(
        tables,
        report,
        inputs,
        findings.metrics,
        dict(dropped),
        findings.cut_short,
        findings.notes,
        findings.files,
    )


def _earlier_motifs(path: str, options: MotifOptions, engine: SparkEngine) -> Motifs:
    earlier = load(path, engine.spark)
    if earlier.run["job"] != "motifs":
        raise InputError(
            f"{path} is a result of {earlier.run['job']}. Give --dictionary one of motifs."
        )
    if earlier.run["options"]["directed"] != options.directed:
        raise InputError(
            f"The motifs in {path} are {'un' * options.directed}directed, and this graph is not. "
            "Give both runs --directed, or neither."
        )
    for name in ("k", "rank"):
        if getattr(options, name) not in (getattr(MotifOptions, name), earlier.metrics[name]):
            raise InputError(
                f"The motifs in {path} have --{name} {earlier.metrics[name]}. Leave it out."
            )
    return Motifs.from_table(earlier.motifs.toArrow(), options.directed)
