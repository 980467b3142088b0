"""Edge lists as collections publish them, and the sheets of a workbook."""

import openpyxl
import pytest

from latentspark.errors import InputError
from latentspark.io import workbooks
from latentspark.io.edges import read_edges, read_pairs
from latentspark.io.side import read_side_table
from latentspark.options import EdgeOptions

LISTS = {
    "snap": "# Directed graph: a.txt \n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n",
    "spaces": "# a graph\n1 2\n# more\n2 3",
    "konect": "% sym unweighted\n% 2 3 3\n1 2 \n2 3 \n",
    "konect with tabs": "% asym\n1 2\t1\t1082040961\n2 3\t1\t1082155839\n",
    "aligned": "   1    2\n   2    3\n",
    "tight comment": "#made by me\n#from to\n1 2\n2 3\n",
    "header": "Roads of the town\n\nsrc dst\n1 2\n2 3\n",
    "matrix market": "%%MatrixMarket matrix\n%\n1 2\n2 3\n",
    "decimal commas": "1\t2\t1,0\n2\t3\t1,0\n",
    "total": "src,dst,weight\n1,2,1\n2,3,1\nTotal,,2\n",
}


def pairs(rows):
    return sorted(map(tuple, rows.rows().where("skip is null").select("src", "dst").collect()))


@pytest.mark.parametrize("name", LISTS)
def test_lists_need_no_options(engine, tmp_path, name):
    (file := tmp_path / "out.graph").write_text(LISTS[name])
    assert pairs(read_edges(file, engine, EdgeOptions())) == [("1", "2"), ("2", "3")]


def test_names_that_recur_are_no_header(engine, tmp_path):
    (file := tmp_path / "edges.txt").write_text("Ann Lee\tBo\nBo\tCy Twombly\n")
    assert pairs(read_edges(file, engine, EdgeOptions())) == [
        ("Ann Lee", "Bo"),
        ("Bo", "Cy Twombly"),
    ]


@pytest.mark.parametrize(
    ("contents", "options"),
    [
        ("dst;src\nb;a\n", {"no_header": True, "sep": ":"}),
        ("a:b\n", {"no_header": True, "sep": ":"}),
        ("to\tfrom\nb\ta\n", {"src": "from", "dst": "to"}),
    ],
)
def test_pairs_have_their_own_header_or_the_layout_of_the_edges(
    engine, tmp_path, contents, options
):
    (file := tmp_path / "pairs.txt").write_text(contents)
    assert pairs(read_pairs(file, engine, EdgeOptions(**options))) == [("a", "b")]


def test_the_sheets_of_a_workbook(engine, tmp_path, monkeypatch):
    book, file = openpyxl.Workbook(), tmp_path / "my book.xlsx"
    sheets = {
        "Edges": [["src", "dst"], [12345678901234, "007"]],
        "Labels": [["id", "label"], ["007", True]],
        "Sums": [["id", "label"], ["007", "=1+1"]],
    }
    for title, rows in sheets.items():
        list(map(book.create_sheet(title).append, rows))
    book.save(file)
    options = EdgeOptions(sheet="edges")
    assert pairs(read_edges(file, engine, options)) == [("12345678901234", "007")]
    assert read_side_table(f"{file}#Labels", engine, options).columns[1].to_pylist() == ["True"]
    for suffix, message in {
        "": "several sheets with data: 'Edges', 'Labels', 'Sums'.*--sheet",
        "#Nodes": "no sheet 'Nodes'",
        "#Sums": "formula in cell B2",
    }.items():
        with pytest.raises(InputError, match=message):
            read_side_table(f"{file}{suffix}", engine, options)
    monkeypatch.setattr(workbooks, "MOST_WORKBOOK_BYTES", 10_000)
    with pytest.raises(InputError, match="limit for a workbook"):
        read_edges(file, engine, options)
