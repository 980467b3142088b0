"""The motifs job on Spark."""

import re

import pandas as pd
import pytest

import latentspark
from latentspark.cli import main
from latentspark.datasets import make_communities
from latentspark.errors import InputError
from latentspark.io.edges import read_edges
from latentspark.motifs import find_motifs
from latentspark.options import EdgeOptions

SMALL = {"k": 7, "rank": 5, "samples": 5000}
EDGES = pd.DataFrame(make_communities(300), columns=["src", "dst"]).map("<b>{:03}".format)


def frame(table):
    table = table.toArrow() if hasattr(table, "toArrow") else table
    return table.to_pandas().sort_values(table.column_names[:3], ignore_index=True)


@pytest.fixture(scope="module")
def folder(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("motifs")
    EDGES.to_csv(folder / "edges.csv", index=False)
    options = [f"--{name}={value}" for name, value in SMALL.items()]
    main(["motifs", str(folder / "edges.csv"), f"--out={folder}/out", "--partitions=3", *options])
    return folder / "out"


def test_spark_finds_what_one_process_finds(folder):
    result = latentspark.load(folder)
    tables, metrics = find_motifs(EDGES.src, EDGES.dst, **SMALL)
    found = result.metrics
    assert found.pop("effort") == metrics.pop("effort") == "full"
    assert found == pytest.approx(metrics | {"partitions": 3}, rel=0.01)
    assert result.run["devices"] == ["cpu", "cpu"]
    for name in ("edges", "nodes"):
        pd.testing.assert_frame_equal(frame(result.tables[name]), frame(tables[name]), atol=1e-6)
    assert result.links.count() == 100
    assert "&lt;b&gt;0" in result.report
    assert not re.search(r"<b>\d\d\d[<,:]", result.report.partition("Suspect subgraphs")[2])


def test_candidates_are_scored_with_an_earlier_dictionary(folder):
    best = latentspark.load(folder).links.orderBy("score").tail(1)[0]
    pairs = [(best.dst, best.src), ("<b>000", "<b>299"), ("<b>000", "stranger")]
    candidates = pd.DataFrame(pairs, columns=["src", "dst"])
    result = latentspark.learn_motifs(
        EDGES, dictionary=folder, candidates=candidates, samples=100, quiet=True
    )
    scores = {(link.src, link.dst): link.score for link in result.links.collect()}
    assert list(scores) == pairs
    assert scores[pairs[0]] == pytest.approx(best.score, abs=0.05)
    assert scores[pairs[1]] < scores[pairs[0]]
    assert scores[pairs[2]] is None
    assert (result.metrics["k"], result.run["devices"]) == (7, ["cpu"])


@pytest.mark.parametrize(
    ("options", "message"), [({"k": 9}, "--k 7"), ({"directed": True}, "undirected")]
)
def test_a_dictionary_that_does_not_fit_is_refused(folder, options, message):
    with pytest.raises(InputError, match=message):
        latentspark.learn_motifs(EDGES, dictionary=folder, quiet=True, **options)


def test_the_smallest_graph_has_a_report(spark):
    result = latentspark.learn_motifs(EDGES[:1], quiet=True, **SMALL)
    assert (result.edges.count(), result.links.count(), result.subgraphs.count()) == (1, 0, 0)
    assert "too small" in result.report


def read(engine, tmp_path, contents, **options):
    (tmp_path / "edges.txt").write_text(contents)
    edges = read_edges(tmp_path / "edges.txt", engine, EdgeOptions(**options))
    _, dropped = edges.to_blocks(engine, drop_bad_rows=False)
    rows = edges.rows().where("skip is null").select("src", "dst", *edges.values)
    return [tuple(row) for row in rows.collect()], dict(dropped)


@pytest.mark.parametrize(
    ("contents", "options"),
    [
        ("src,dst,weight\n1,1,1\n01,2,0.5\n2,3,0\n", {}),
        ("1,1,1\n01,2,0.5\n2,3,0\n", {}),
        ("# A graph\n# From\tTo\n1\t1\t1\n01\t2\t0.5\n2\t3\t0\n", {}),
        ("# src,dst,weight\n1,1,1\n01,2,0.5\n2,3,0\n", {}),
        ("1 1 1\n01 2 0.5\n2 3 0\n", {"sep": " "}),
        ("w;b;a\n1;1;1\n0,5;2;01\n0;3;2\n", {"src": "a", "dst": "b", "weight": "w"}),
    ],
)
def test_edge_lists(engine, tmp_path, contents, options):
    expected = [("01", "2", 0.5)], {"self-loop": 1, "zero weight": 1}
    assert read(engine, tmp_path, contents, **options) == expected


@pytest.mark.parametrize(
    ("contents", "options", "dropped"),
    [
        ("0,5,0\n", {"no_header": True, "src": "2", "dst": "3"}, {}),
        ("5,0,\n", {}, {}),
        ("5,0,{}\n", {"weight": "none"}, {}),
        ("0,1\n5,0\n", {"src": "0", "dst": "1"}, {}),
        ("#From\tTo\n5\t0\n", {"no_header": True}, {"comment": 1}),
        ("src,dst\n5,0\n", {"no_header": True}, {"header": 1}),
    ],
)
def test_nothing_else_is_taken_for_an_edge_or_a_weight(
    engine, tmp_path, contents, options, dropped
):
    assert read(engine, tmp_path, contents, **options) == ([("5", "0")], dropped)


def test_numbers_above_named_nodes_are_a_header(engine, tmp_path):
    with pytest.raises(InputError, match=r"Its columns are: 0, 1\. Name the column with --src"):
        read(engine, tmp_path, "0,1\nann,bob\n")


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ("-2", "'-2' in column 'weight'.*negative"),
        ("", "an empty value in column 'weight'.*missing"),
    ],
)
def test_a_bad_weight_is_named(engine, tmp_path, weight, message):
    with pytest.raises(InputError, match=message):
        read(engine, tmp_path, f"src,dst,weight\na,b,1\nb,c,{weight}\n")
