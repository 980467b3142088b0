"""Random tables, written in random dialects, read back as they were. No Java is needed."""

import csv
import gzip
import io
from collections import Counter

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from latentspark.engine.matrix import dense
from latentspark.engine.spark import SparkEngine
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError
from latentspark.io import cells, delimited
from latentspark.io.files import list_files
from latentspark.io.header import Expected
from latentspark.io.matrices import read_matrix
from latentspark.io.side import read_side_table
from latentspark.options import MatrixOptions, TextOptions

WORDS = ["007", "8E10", "Zoë", "遺伝子", "a b", "x,y", "x;y", "p|q", 'say "so"', "it's", "#7", "5%"]
TITLES = ["", "", "Report", "Sales of March 2024", "# by, for: us\n# on Monday", "% sym", "sep=,"]


@pytest.fixture
def local():
    """An engine for files on this machine, which the driver reads without a session."""
    with open_workspace() as work:
        yield SparkEngine(work, spark=None)


def pick(random, choices):
    return choices[random.integers(len(choices))]


def save(random, folder, rows, sep, titles=TITLES):
    """Write rows with a random title, gaps, quotes, line ends, encoding and compression."""
    quoting = pick(random, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    lines = [title] if (title := pick(random, titles)) else []
    for row in rows:
        csv.writer(line := io.StringIO(), delimiter=sep, quoting=quoting).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n"))
        if random.random() < 0.1:
            lines.append(pick(random, ["", "  ", sep * (len(row) - 1), "# a remark"]))
    text = "\n".join(lines) + pick(random, ["", "\n", "\n\n"])
    encoding = pick(random, ["utf-8", "utf-8", "utf-8-sig", "utf-16"])
    content = text.replace("\n", pick(random, ["\n", "\r\n", "\r"])).encode(encoding)
    file = folder / pick(random, ["a table.csv", "表.TXT", "table.csv.gz"])
    file.write_bytes(gzip.compress(content) if file.suffix == ".gz" else content)
    return file, encoding.removesuffix("-sig")


@pytest.mark.parametrize("seed", range(40))
def test_text_comes_back(local, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(delimited, "_PIECE", 50)
    random = np.random.default_rng(seed)
    header = ["src", "dst", "memo", "more"][: random.integers(2, 5)]
    sep = pick(random, ",;\t| ")
    words = WORDS if sep == " " else [*WORDS, "two\nlines", "a\ttab"]
    rows = [[pick(random, words) for _ in header] for _ in range(pick(random, [1, 3, 30, 1200]))]
    file, encoding = save(random, tmp_path, [header, *rows], sep)
    files, options = list_files(None, str(file)), TextOptions(encoding=encoding)
    text = delimited.open_delimited(files, local, options, Expected(["src", "dst"]))
    batches = list(text.batches(dropped := Counter()))
    assert [list(row.values()) for batch in batches for row in batch.to_pylist()] == rows
    assert text.names == header
    assert set(dropped) <= {"comment"}


@pytest.mark.parametrize("seed", range(40))
def test_a_matrix_comes_back_in_any_form(local, tmp_path, seed):
    random = np.random.default_rng(seed)
    values = (random.normal(size=random.integers(3, 12, 2)) * 10.0 ** random.integers(5)).round(2)
    samples, variables = ([f"{pick(random, WORDS)}_{n}" for n in range(k)] for k in values.shape)
    form = pick(random, ["wide", "R", "transposed", "long"])
    sep, marks = pick(random, ",;\t "), pick(random, [",.", ".,"])
    spelling, swap = pick(random, [".2f", ",.2f", ".10e"]), str.maketrans(",.", marks)
    texts = np.array([[format(value, spelling).translate(swap) for value in r] for r in values])
    if form == "long":
        entries = ([samples[i], variables[j], text] for (i, j), text in np.ndenumerate(texts))
        rows = [[" Sample", "VARIABLE", "value"], *entries]
    elif form == "transposed":
        rows = [["gene", *samples], *np.c_[variables, texts.T]]
    else:
        rows = [["sample", *variables][form == "R" :], *np.c_[samples, texts]]
    file, encoding = save(random, tmp_path, rows, sep, TITLES[-3:] if sep == " " else TITLES)
    given = sep if sep == " " else pick(random, [None, sep])  # the names hold commas, unquoted
    options = MatrixOptions(sep=given, encoding=encoding, transpose=form == "transposed")
    matrix = read_matrix(file, local, options)
    found = np.vstack(matrix.map(local.here(), dense))
    places = (
        [*map(matrix.samples.to_pylist().index, samples)],
        [*map(matrix.symbols.index, variables)],
    )
    assert found.shape == values.shape
    np.testing.assert_allclose(found[np.ix_(*places)], values)


@pytest.mark.parametrize("seed", range(6))
def test_a_sheet_reads_as_its_text_does(local, tmp_path, seed):
    random = np.random.default_rng(seed)
    rows = [[f"{n:03}", pick(random, WORDS), round(random.normal(), 3)] for n in range(8)]
    book, top, left = openpyxl.Workbook(), *random.integers(1, 5, 2).tolist()
    book.active.cell(1, left, "Doses, by mouse" if top > 1 else None)
    for down, row in enumerate([["mouse", "cage", "dose"], *rows]):
        for across, value in enumerate(row):
            cell = book.active.cell(top + down + (down > 4), left + across, value)
            if down and not across and seed % 2:
                cell.value, cell.number_format = int(value), "000"
    book.save(tmp_path / "mice.xlsx")
    options = TextOptions(decimal=pick(random, [None, ".", ","]))
    side = read_side_table(tmp_path / "mice.xlsx", local, options)
    found = side.ids.to_pylist(), side.columns[1].to_pylist(), side.numbers(2, side.ids)
    assert (side.names, list(map(list, zip(*found, strict=True)))) == (
        ["mouse", "cage", "dose"],
        rows,
    )


@pytest.mark.parametrize("seed", range(15))
def test_a_stray_quote_loses_no_row_in_silence(local, tmp_path, seed):
    random = np.random.default_rng(seed)
    rows = [[f"n{n}", pick(random, ["a", '"b"', '"c, d"']), "e"] for n in range(40)]
    row, place = random.integers(39), random.integers(3)
    rows[row][place] = '"oops'
    (tmp_path / "a.csv").write_text("id,x,y\n" + "".join(",".join(row) + "\n" for row in rows))
    with pytest.raises(InputError, match="quote"):
        read_matrix(tmp_path / "a.csv", local, MatrixOptions(drop_bad_rows=True))


@pytest.mark.parametrize("decimal", ".,")
def test_no_text_is_a_number_by_accident(decimal):
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list("0123-+.,e"), random.integers(1, 6))) for _ in range(3000)]
    other = ",."[decimal == ","]
    for text, number in zip(texts, cells.numbers(pa.array(texts), decimal), strict=True):
        if other not in text and not text.endswith("-"):
            try:
                assert number == float(text.replace(",", ".")), text
            except ValueError:
                assert np.isinf(number), text
        elif other in text and np.isfinite(number):
            assert text.rpartition(other)[2][:3].isdigit(), text
