import gzip
import json

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import io as scipy_io
from scipy import sparse

from latentspark.engine.matrix import dense
from latentspark.errors import InputError
from latentspark.io import text
from latentspark.io.matrices import read_matrix
from latentspark.io.models import model_arrays, model_table
from latentspark.io.sets import read_sets
from latentspark.io.side import read_side_table, sample_column
from latentspark.io.studies import read_study
from latentspark.options import MatrixOptions, StudyOptions

RANDOM = np.random.default_rng(0)
VALUES = (RANDOM.normal(size=(9, 4)) * (RANDOM.random((9, 4)) < 0.7)).round(4)
FRAME = pd.DataFrame(VALUES, [f"00{row}" for row in range(9)], ["Mt1", "MT1", "a|b", "遺伝子"])
LONG = FRAME.stack().rename_axis(["sample", "variable"]).rename("value").reset_index()
LONG = LONG[LONG.value != 0].sample(frac=1, random_state=0)
CSV = FRAME.to_csv(index_label="sample")


def read(data, engine, annotations=(), **options):
    matrix = read_matrix(data, engine, MatrixOptions(**options), annotations)
    values = np.vstack(matrix.map(engine.here(), dense))
    return pd.DataFrame(values, matrix.samples.to_pylist(), matrix.variables), matrix


def assert_same(frame):
    assert frame.shape == FRAME.shape
    np.testing.assert_array_equal(frame.loc[FRAME.index, FRAME.columns], VALUES)


def saved(tmp_path, content, name="my matrix.csv"):
    (tmp_path / name).write_bytes(content.encode())
    return tmp_path / name


TEXTS = {
    "plain": CSV,
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "decimal commas": FRAME.to_csv(sep=";", decimal=","),
    "tabs": FRAME.to_csv(sep="\t"),
    "R": FRAME.to_csv(sep="\t", index_label=False, quoting=2),
    "title": "Expression,,,,\n,,,,\n" + CSV + ",,,,\n\n",
    "comments": "# made on Monday\n" + CSV + "# the end\n",
    "id last": FRAME.assign(sample=FRAME.index).to_csv(index=False),
    "padded": CSV.replace(",", " , "),
    "trailing separator": CSV.replace("\n", ",\n"),
    "R with spaces": FRAME.to_csv(sep=" ", index_label=False, quoting=2),
    "two rows of names": "Mouse,Genes,,,\n" + CSV,
    "details": "Mice, March 2024\nBy,me\n" + CSV.replace("sample", "mouse"),
    "margin": ",Expression,,,,\n" + "".join(f",{line}\n" for line in CSV.splitlines()),
    "total": CSV + "Total,1,2,3,4\n",
    "row numbers": FRAME.reset_index(names="sample").to_csv(),
    "long": LONG.to_csv(index=False),
    "long with row numbers": LONG.to_csv(sep=";", decimal=","),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_as_people_save_it(engine, tmp_path, name):
    assert_same(read(saved(tmp_path, TEXTS[name]), engine)[0])


def test_other_forms_give_the_same_matrix(engine, spark, tmp_path, monkeypatch):
    rows = FRAME.reset_index(names="sample")
    FRAME.to_parquet(tmp_path / "index.parquet")
    rows.sample(frac=1, random_state=1).to_parquet(tmp_path / "rows.parquet", row_group_size=2)
    LONG.to_parquet(tmp_path / "long.parquet")
    lines = "\n".join(json.dumps(row) for row in rows.to_dict("records"))
    frames = [FRAME, rows, LONG, spark.createDataFrame(rows).repartition(2)]
    for data in [*frames, *tmp_path.glob("*.parquet"), saved(tmp_path, lines, "rows.jsonl")]:
        assert_same(read(data, engine)[0])
    for turned in (FRAME.T, LONG.rename(columns={"sample": "feature", "variable": "id"})):
        assert_same(read(turned, engine, transpose=True)[0])
    monkeypatch.setattr(text, "MOST_LOCAL_TEXT", 0)
    assert_same(read(saved(tmp_path, CSV), engine)[0])


def test_arrays_and_long_tables_keep_their_form(engine):
    vectors = pd.DataFrame({"id": FRAME.index, "vector": list(VALUES)})
    frame, _ = read(vectors, engine)
    assert list(frame.columns) == [f"vector_{n}" for n in (1, 2, 3, 4)]
    np.testing.assert_array_equal(frame, VALUES)
    _, matrix = read(LONG.assign(batch=LONG["sample"] + "b"), engine, ["Batch"])
    assert matrix.is_sparse
    assert matrix.n_stored == len(LONG)
    assert matrix.annotations["batch"].to_pylist() == [f"{name}b" for name in FRAME.index]


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata_in_a_file_and_in_memory(engine, tmp_path, form):
    anndata.settings.allow_write_nullable_strings = True
    obs = pd.DataFrame({"kind": pd.Categorical([*"aabbccd", None, "a"]), "day": range(9)})
    var = pd.DataFrame({"feature_types": ["Gene Expression"] * 4 + ["Antibody Capture"]})
    obs.index, var.index = FRAME.index, [*FRAME.columns, "CD3"]
    cells = anndata.AnnData(form(np.c_[VALUES, np.ones(9)]), obs, var)
    cells.layers["twice"] = cells.X * 2
    cells.write_h5ad(tmp_path / "cells.h5ad")
    for data in (cells, tmp_path / "cells.h5ad"):
        frame, matrix = read(data, engine, ["day"])
        assert_same(frame)
        assert matrix.is_sparse == (form is not np.array)
        assert matrix.annotations["kind"].to_pylist() == [*"aabbccd", None, "a"]
        assert matrix.annotations["day"].to_pylist() == list("012345678")
        assert_same(read(data, engine, layer="twice")[0] / 2)


@pytest.mark.parametrize("version", [2, 3])
def test_cell_ranger_folders(engine, tmp_path, version):
    features = [f"E{n}\t{name}" for n, name in enumerate(FRAME.columns)]
    counts = VALUES
    if version == 3:
        features = ["A\tCD3\tAntibody Capture"] + [f"{line}\tGene Expression" for line in features]
        counts = np.c_[np.ones(9), VALUES]
    scipy_io.mmwrite(tmp_path / "matrix.mtx", sparse.coo_array(counts.T), comment="a comment")
    saved(tmp_path, "\n".join(FRAME.index), "barcodes.tsv")
    saved(tmp_path, "\n".join(features), "features.tsv" if version == 3 else "genes.tsv")
    for file in list(tmp_path.iterdir()) * (version == 3):
        file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    frame, matrix = read(tmp_path, engine)
    assert_same(frame)
    assert matrix.is_sparse


def test_text_columns_gaps_and_repeated_names(engine, tmp_path):
    file = saved(tmp_path, 'id,a,kind,a,dose\nx,1,red,NA,5\ny,,"blue, dark",4,6\n,7,red,8,9\n')
    frame, matrix = read(file, engine, ["dose"])
    np.testing.assert_array_equal(frame[["a", "a.1"]], [[1, np.nan], [np.nan, 4]])
    assert matrix.annotations["kind"].to_pylist() == ["red", "blue, dark"]
    assert (matrix.n_missing, matrix.rows_dropped, len(matrix.notes)) == (2, {"no id": 1}, 2)


def test_rows_of_text_in_a_transposed_matrix_describe_its_samples(engine, tmp_path):
    file = saved(tmp_path, "gene,x,y,Total\nGroup,0,1,\nkind,red,blue,\na,1,2,3\nb,3,4,7\n")
    frame, matrix = read(file, engine, ["group"], transpose=True)
    assert frame.to_dict("index") == {"x": {"a": 1, "b": 3}, "y": {"a": 2, "b": 4}}
    texts = {name: column.to_pylist() for name, column in matrix.annotations.items()}
    assert texts == {"Group": ["0", "1"], "kind": ["red", "blue"]}


def test_a_first_column_of_measurements_is_not_lost(engine, tmp_path):
    for data in (saved(tmp_path, FRAME.to_csv(index=False)), FRAME.reset_index(drop=True)):
        np.testing.assert_array_equal(read(data, engine)[0], VALUES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,a,b\nx,1,2\ny,3,4\nz,5,high\n", "'high' at 'z' and 'b'"),
        ("id,a,b\nx,1,2\ny,3,inf\n", "'inf' at 'y' and 'b'"),
        ("id,a,b\nx,1,2\nx,3,4\n", "same id: 'x'"),
        ("Gene,s1,s2\nTP53,1,2\n", "--transpose"),
        ("x,0.5,0.25\ny,1,2\n", "--no-header"),
        ("id,a,b\nx,1,2\ny,3\nz,4,5\n", "--drop-bad-rows"),
        ('id,a,b\nx,1,2\n"y,3,4\nz,4,5\n', "quote"),
        ("id;a\nx;1,234\ny;2,345\n", "--decimal"),
        ("s1,5.1,3.5,1.4\ns2,4.9,3.0,1.4\n", "--no-header"),
        ("id,date,ticker,price\n1,2020-01-02,A,5\n", "could play the same part"),
        ("id,a,b\n1,2,0,5\n1,3,1,5\n", "not a row of 3 fields"),
        ("id,a\n", "is empty"),
        ("id,kind\nx,red\n", "no columns of numbers"),
        ("sample,variable,value\nx,a,1\nx,a,2\n", "several values of 'a' for 'x'"),
    ],
)
def test_bad_matrices_are_named(engine, tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, content), engine)


def test_a_frame_of_counts_keeps_its_first_column(engine):
    counts = pd.DataFrame(RANDOM.poisson(1, (9, 4)))
    for frame in (counts, counts.add_prefix("gene")):
        np.testing.assert_array_equal(read(frame, engine)[0], counts)


def test_returns_follow_the_dates_or_are_refused(engine):
    months = pd.period_range("2020-01", periods=14, freq="M")
    prices = pd.DataFrame({"a": 1.01 ** np.arange(14), "b": 2.0}, months.strftime("%m/%Y"))[::-1]
    options = StudyOptions(returns=True)
    for ids in (prices.index, [f"day {day}" for day in range(14, 0, -1)]):
        returns = read_study(prices.set_axis(ids), engine, options)[0]
        np.testing.assert_allclose(returns.map(engine, dense)[0][:, 0], np.log(1.01))
    with pytest.raises(InputError, match="not dates"):
        read_study(prices.set_axis(months.strftime("week %m of %Y")), engine, options)


def test_sets_are_the_column_with_few_values(engine):
    table = pd.DataFrame({"Symbol": [*"abc"], "Name": [*"xyz"], "GICS Sector": [*"ssr"]})
    assert read_sets(table, engine, MatrixOptions(), [*"abc"]) == {"s": ["a", "b"], "r": ["c"]}


def test_side_tables_follow_the_samples(engine, tmp_path):
    _, matrix = read(FRAME, engine)
    options = MatrixOptions()
    side = read_side_table(saved(tmp_path, "ID;Dose\n001;0,5\n1;7\n002;NA\n"), engine, options)
    assert sample_column("dose", "group_by", matrix, side).to_pylist()[:3] == [None, "0,5", None]
    np.testing.assert_array_equal(side.numbers(1, matrix.samples)[:3], [np.nan, 0.5, np.nan])
    bare = read_side_table(saved(tmp_path, "000,a\n001,b\n"), engine, options, matrix.samples)
    assert bare.texts(bare.usual("group"), matrix.samples).to_pylist()[:3] == ["a", "b", None]
    for content, message in {
        "id,g\n000,a\n000,b\n": "several",
        "id,g\nMT1,a\n": "transpose",
    }.items():
        side = read_side_table(saved(tmp_path, content), engine, options)
        with pytest.raises(InputError, match=message):
            sample_column("g", "group_by", matrix, side)


def test_a_model_comes_back_from_its_table():
    arrays = {
        "weights": RANDOM.normal(size=(600, 500)).astype(np.float32),
        "rank": np.array(3),
        "classes": np.array(["007", "b"]),
        "none": np.empty((0, 2)),
    }
    table = model_table(arrays)
    for name, array in model_arrays(table.take(np.arange(len(table))[::-1])).items():
        np.testing.assert_array_equal(array, arrays[name], strict=name != "classes")


def test_a_split_is_not_taken_for_the_label(engine, tmp_path):
    file = saved(tmp_path, "id,split,class\na,train,x\nb,test,y\n")
    with pytest.raises(InputError, match="no column `label`"):
        read_side_table(file, engine, MatrixOptions()).usual("label")


def test_ids_with_a_line_break_or_in_binary(engine, tmp_path):
    file = saved(tmp_path, 'id,x,y\na,1,2\nb,3,4\n"c\nd e",5,6\nf,7,8\n')
    assert list(read(file, engine)[0].index) == ["a", "b", "c\nd e", "f"]
    binary = pd.DataFrame({"id": [b"\xab\x01", b"\xff\xfe"], "x": [1.5, 2.5]})
    assert list(read(binary, engine)[0].index) == ["AB01", "FFFE"]


def test_a_first_column_named_id_stays_the_id(engine, tmp_path):
    file = saved(tmp_path, "id,date,x\n1.1,2024-01-13,5\n1.2,2024-01-14,6\n")
    assert list(read(file, engine)[0].index) == ["1.1", "1.2"]
