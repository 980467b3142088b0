"""A ledger reads the same however it was saved, or stops with a message that names the cause."""

import gzip
from datetime import UTC, datetime

import pandas as pd
import pytest

from latentspark.errors import InputError
from latentspark.io.transfers import read_transfers
from latentspark.io.verdicts import read_closed, read_verdicts
from latentspark.options import TransferOptions

ROWS = [
    ("007", "8000E10", datetime(2024, 1, 13, 9, 30, tzinfo=UTC), 1234.5),
    ("8000E10", "Zoë", datetime(2024, 2, 1, 17, 5, tzinfo=UTC), -20.0),
    ("#7", "007", datetime(2024, 2, 2, tzinfo=UTC), None),
]
FRAME = pd.DataFrame(ROWS, columns=["src", "dst", "time", "amount"])
HEADER = "src,dst,time,amount\n"


def text(header=HEADER, sep=",", time="%Y-%m-%d %H:%M:%S", amounts=("1234.5", "-20", "")):
    lines = [
        sep.join([src, dst, time(when) if callable(time) else when.strftime(time), amount])
        for (src, dst, when, _), amount in zip(ROWS, amounts, strict=True)
    ]
    return header.replace(",", sep) + "\n".join(lines) + "\n"


def read(engine, data, exclude=None, **options):
    """Return the rows kept, and the counts of those left out."""
    transfers = read_transfers(data, engine, TransferOptions(**options), exclude)
    _, dropped = transfers.to_blocks(engine, drop_bad_rows=options.get("drop_bad_rows", False))
    rows = transfers.rows().where("skip is null").select(*FRAME.columns).orderBy("time").toArrow()
    return [tuple(row.values()) for row in rows.to_pylist()], dict(dropped)


def saved(folder, contents, name="my ledger [1].csv"):
    (folder / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return folder / name


SAME = {
    "plain": (text(), {}),
    "windows": ("\ufeff" + text().replace("\n", "\r\n"), {}),
    "tabs": (text(sep="\t"), {}),
    "german": (text(sep=";", time="%d.%m.%Y %H:%M", amounts=("1.234,50", "-20,00", "")), {}),
    "american": (text(time="%m/%d/%Y %I:%M %p", amounts=('"1,234.50"', "-20", "")), {}),
    "day first": (text(time="%d/%m/%Y %H:%M"), {}),
    "accounts": (text(amounts=('"$1,234.50"', "($20.00)", "NULL")), {}),
    "minutes": (text(time="%Y-%m-%dT%H:%MZ"), {}),
    "basic": (text(time="%Y%m%dT%H%M%SZ"), {}),
    "slashes": (text(time="%Y/%m/%d %H:%M"), {}),
    "zoned": (text(time=lambda when: f"{when + pd.Timedelta('2h'):%Y-%m-%dT%H:%M}:00+02:00"), {}),
    "epoch": (text(time=lambda when: str(when.timestamp())), {}),
    "milliseconds": (text(time=lambda when: str(int(when.timestamp()) * 1000)), {}),
    "hours": (text(time=lambda when: str(when.timestamp() / 3600)), {"time_unit": "h"}),
    "month names": (text(time="%d %b %Y at %H:%M"), {"time_format": "%d %b %Y at %H:%M"}),
    "compact": (text(time="%Y%m%d%H%M"), {"time_format": "%Y%m%d%H%M"}),
    "spark pattern": (text(time="%d-%m-%y %H.%M"), {"time_format": "dd-MM-yy HH.mm"}),
    "short month": (text(time="%d-%b-%y %H:%M").upper().replace("ZOË", "Zoë"), {}),
    "long month": (text(time='"%B %-d, %Y %-I:%M %p"'), {}),
    "mail": (text(time='"%a, %d %b %Y %H:%M:%S +0000"'), {}),
    "unix date": (text(time="%a %b %e %H:%M:%S UTC %Y"), {}),
    "packed": (text(time="%Y%m%d%H%M"), {}),
    "short year": (text(time="%-m/%-d/%y %H:%M"), {}),
    "japanese": (text(time="%Y年%-m月%-d日 %H:%M"), {}),
    "zone name": (text(time=lambda when: f"{when + pd.Timedelta('1h'):%Y-%m-%d %H:%M} BST"), {}),
    "spaces": (text(sep="  ", time="%Y-%m-%dT%H:%M", amounts=("1234.5", "-20", "NA")), {}),
    "quotes after spaces": (text(sep='", "').replace("\n", '"\n"').join('""')[:-2], {}),
    "comments": ("#exported\n" + text() + "#end\n,,,\n" + HEADER, {}),
    "title": ("Ledger, 2024\nBy: finance,,,\n\n" + text(), {}),
    "padded": (text(header=" Src,DST ,Time,Amount\n", sep=", "), {}),
    "blank lines": (text().replace("\n", "\n\n"), {}),
    "renamed": (
        text(header="a.b,`c`,when,sum\n"),
        {"src": "A.B", "dst": "`c`", "time": "when", "amount": "sum"},
    ),
    "no header": (text(header=""), {"no_header": True, "time": "3", "amount": "4"}),
    "cp1252": (text().encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": (text(sep="\t").encode("utf-16"), {"encoding": "utf-16"}),
}


@pytest.mark.parametrize("name", SAME)
def test_text_as_people_save_it(engine, tmp_path, name):
    contents, options = SAME[name]
    assert read(engine, saved(tmp_path, contents), **options) == (ROWS, {})


def test_every_kind_of_table(engine, spark, tmp_path):
    nanos = FRAME.assign(time=FRAME.time.dt.as_unit("ns"))
    nanos.to_parquet(tmp_path / "zoned [ns].parquet")
    nanos.assign(time=nanos.time.dt.tz_localize(None)).to_parquet(tmp_path / "no suffix")
    FRAME.to_json(tmp_path / "rows.jsonl", orient="records", lines=True, date_format="iso")
    frame = spark.createDataFrame(FRAME)
    frame.write.format("delta").save(str(tmp_path / "delta"))
    frame.limit(0).write.format("delta").mode("overwrite").save(str(tmp_path / "delta"))
    frame.write.format("delta").mode("append").save(str(tmp_path / "delta"))
    frame.repartition(5).write.csv(str(tmp_path / "parts"), header=True)
    frame.write.partitionBy("dst").parquet(str(tmp_path / "hive"))
    frame.write.saveAsTable("ledger")
    FRAME.assign(time=FRAME.time.dt.tz_localize(None)).to_excel(tmp_path / "a.xlsx", startrow=2)
    frame.write.partitionBy("src").csv(str(tmp_path / "hive text"), header=True)
    saved(tmp_path, gzip.compress(text(sep="\t").encode()), "rows.tsv.gz")
    sources = [*tmp_path.iterdir(), "default.ledger", frame, nanos, nanos.set_index("time")]
    for source in sources:
        assert read(engine, source) == (ROWS, {}), source


def test_no_file_of_a_folder_is_lost_or_misread(engine, tmp_path):
    (tmp_path / "old").mkdir()
    FRAME[:1].astype({"time": "datetime64[ns, UTC]"}).to_parquet(tmp_path / "old/a.parquet")
    FRAME[1:2].assign(clock=FRAME.time.dt.time).to_parquet(tmp_path / "b.parquet")
    FRAME[2:].drop(columns="amount").to_parquet(tmp_path / "a.parquet")
    assert read(engine, tmp_path) == (ROWS, {})
    FRAME[:2].to_parquet(tmp_path / "old/a.parquet")
    (tmp_path / "b.parquet").unlink()
    assert read(engine, tmp_path) == (ROWS, {})


@pytest.mark.parametrize("memo", ['"a \\"b\\", c"', '"a ""b"", c"', '"two\nlines"', '55" tv'])
@pytest.mark.parametrize("n_before", [0, 30_000])
def test_quoted_text(engine, tmp_path, memo, n_before):
    if n_before and "\\" in memo:
        memo = memo.replace("\\", '"')  # a backslash escape must show in the first rows
    row = "a,b,2024-01-01,"
    contents = "src,dst,time,memo\n" + f'{row}"x"\n' * n_before + f"{row}{memo}\n{row}y\n"
    rows, dropped = read(engine, saved(tmp_path, contents))
    assert (len(rows), dropped) == (n_before + 2, {})


def test_an_unclosed_quote_is_never_dropped_as_one_row(engine, tmp_path):
    rows = "a,b,2024-01-01,1\n" * 30_000
    with pytest.raises(InputError, match="quote"):
        read(engine, saved(tmp_path, f'{HEADER}{rows}"{rows[:1700]}'), drop_bad_rows=True)


@pytest.mark.parametrize("spelling", ["dd/mm/yyyy", "%d/%M/%Y", "dd/MM/yyyy hh:mm", "%Q", "ii"])
def test_a_time_format_that_would_misread_is_refused(engine, tmp_path, spelling):
    with pytest.raises(InputError, match="is not a format"):
        read(engine, saved(tmp_path, text(time="%d/%m/%Y")), time_format=spelling)


def test_a_file_system_that_only_spark_reaches(engine, spark, tmp_path):
    spark.conf.set("fs.viewfs.mounttable.bank.link./data", tmp_path.as_uri())
    spark.conf.set("fs.viewfs.impl.disable.cache", "true")
    saved(tmp_path, SAME["german"][0], "rows.csv")
    FRAME.to_parquet(tmp_path / "rows.parquet", coerce_timestamps="us")  # whatever pandas this is
    for name in ("rows.csv", "rows.parquet"):
        assert read(engine, f"viewfs://bank/data/{name}") == (ROWS, {})


def test_text_too_large_for_the_driver(engine, tmp_path, monkeypatch):
    monkeypatch.setattr("latentspark.io.text.MOST_LOCAL_TEXT", 0)
    assert read(engine, saved(tmp_path, text(), "a.csv")) == (ROWS, {})
    with pytest.raises(InputError, match="a,b,2024-01-01,1,extra"):
        read(engine, saved(tmp_path, text() + "a,b,2024-01-01,1,extra\n", "b.csv"))
    with pytest.raises(InputError, match="--encoding"):
        read(engine, saved(tmp_path, text().encode("cp1252"), "c.csv"))


def test_a_late_value_that_is_spelled_otherwise_is_still_read(engine, tmp_path, monkeypatch):
    monkeypatch.setattr("latentspark.io.delimited.MOST_LINE_BYTES", 2000)  # several batches
    rows = "a,b,1999-01-01,1.5\n" * 400 + 'a,b,2024/01/02,"1,234.5"\n'
    last = read(engine, saved(tmp_path, HEADER + rows))[0][-1]
    assert last == ("a", "b", datetime(2024, 1, 2, tzinfo=UTC), 1234.5)


def test_a_short_year_may_lie_in_the_last_century(engine, tmp_path):
    file = saved(tmp_path, HEADER + "a,b,31.12.99,1\na,b,01.01.00,1\n")
    for data, options in ((pd.read_csv(file), {}), (file, {"time_format": "%d.%m.%y"})):
        assert [row[2].year for row in read(engine, data, **options)[0]] == [1999, 2000]


def test_numeric_ids_and_compound_keys(engine, tmp_path):
    frame = pd.DataFrame({"src": [1, 2, None], "dst": [2, 3, 1], "time": "2024-01-01"})
    rows, dropped = read(engine, frame.assign(notes=[{}] * 3))
    assert read(engine, saved(tmp_path, frame.to_csv())) == (rows, dropped)
    assert (sorted(row[:2] for row in rows), dropped) == (
        [("1", "2"), ("2", "3")],
        {"no counterparty": 1},
    )
    frame = pd.DataFrame([("a:b", "c", "a", "b:c", "2024-01-01")], columns=[*"pqrs", "time"])
    assert read(engine, frame, src="p,q", dst="r,s")[0][0][:2] == ("a\\:b:c", "a:b:c")


@pytest.mark.parametrize("listing", ["007\n", "account\n007\n", "account,why\n007,payroll\n"])
def test_an_exclusion_list_needs_no_header(engine, tmp_path, listing):
    assert read(engine, FRAME, saved(tmp_path, listing)) == (ROWS[1:2], {"excluded account": 2})


@pytest.mark.parametrize(
    ("row", "message", "reason"),
    [
        ("a,b,yesterday,1", "'yesterday' in column 'time'", "unreadable time"),
        ("a,b,2024,1", "'2024' in column 'time'", "unreadable time"),
        ("a,b,2024-02-30,1", "'2024-02-30' in column 'time'", "unreadable time"),
        ("a,b,,1", "an empty value in column 'time'", "unreadable time"),
        ("a,b,2024-01-01,5d", "'5d' in column 'amount'", "unreadable amount"),
        ("a,b,2024-01-01,inf", "'inf' in column 'amount'", "unreadable amount"),
        ("a,b,2024-01-01,1,2", "Line 5 .* 'a,b,2024-01-01,1,2'", "unreadable line"),
        ("a,b", "Line 5 .* 'a,b'", "unreadable line"),
    ],
)
def test_a_bad_row_stops_the_run_unless_it_may_be_dropped(engine, tmp_path, row, message, reason):
    file = saved(tmp_path, text() + row + "\n")
    with pytest.raises(InputError, match=f"{message}.*--drop-bad-rows"):
        read(engine, file)
    assert read(engine, file, drop_bad_rows=True) == (ROWS, {reason: 1})


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\n\n", "is empty"),
        ("a.csv", HEADER, "is empty"),
        ("a.parquet", "", "is empty"),
        ("a.parquet", "PAR1 and then nonsense", "Cannot read"),
        ("a.csv.gz", gzip.compress(text().encode(), mtime=0)[:-20], "Cannot read"),
        ("a.jsonl", '{"src":"a","dst":"b","time":"2024-01-01"}\n{"src', "as a row"),
        ("a.xlsx", b"PK\x03\x04", "not a zip file.*save the table as CSV"),
        ("a.csv", text(header="src,to,time,amount\n"), "no column 'dst'.*src, to, time.*--dst"),
        ("a.csv", text(header=""), "--no-header"),
        ("a.csv", text().encode("cp1252"), "not valid utf-8.*--encoding"),
        ("a.csv", HEADER + "a,b,01/02/2024,1\n", "day or the month first.*--time-format"),
        ("a.csv", HEADER + "a,b,24-01-30,1\na,b,24-01-31,1\n", "day or the year first"),
        ("a.csv", HEADER + "a,b,17,1\n", "--time-unit"),
        ("a.csv", HEADER + 'a,b,2024-01-01,"1,234"\n', "--decimal"),
        ("a.csv", HEADER + "a,a,2024-01-01,1\n", "no transfers.*1 self-transfer"),
    ],
)
def test_refusals_name_the_cause(engine, tmp_path, name, contents, message):
    with pytest.raises(InputError, match=message):
        read(engine, saved(tmp_path, contents, name))


def test_a_missing_input_is_named(engine, tmp_path):
    for source in (
        tmp_path / "absent.csv",
        "absent.csv",
        "absent",
        "no such-thing",
        "C:\\a.csv",
        "x[1.csv",
    ):
        with pytest.raises(InputError, match="no file, folder or table"):
            read(engine, source)


@pytest.mark.parametrize(
    ("name", "options", "n_rows", "row"),
    [
        (
            "amlworld_sample",
            {},
            28_374,
            ("3208:8000F4580", "1:8000F5340", "2022-09-01 00:20", 0.01),
        ),
        ("amlsim_1k", {}, 52_202, ("723", "951", "2021-01-01", 649.5)),
        ("paysim_sample", {}, 5000, ("C206326859", "C1615443145", "1970-01-01 10:00", 326170.67)),
        (
            "bitcoin_otc",
            {"no_header": True, "time": "4", "amount": "3"},
            35_592,
            ("6", "2", "2010-11-08 18:45:11.72836", 4),
        ),
    ],
)
def test_published_layouts(engine, ledgers, name, options, n_rows, row):
    rows, dropped = read(engine, ledgers / f"layouts/{name}.csv.gz", **options)
    assert len(rows) + sum(dropped.values()) == n_rows
    assert (*row[:2], pd.Timestamp(row[2], tz="UTC"), row[3]) in rows


def test_verdicts_are_dated_in_any_spelling(engine, tmp_path):
    file = saved(tmp_path, "Case ID;Verdict;Time\ra;yes;13.01.2024\rb;no;14.01.2024 09:30\r")
    seen = []
    assert read_verdicts(file, engine, TransferOptions(), seen.append) == {}
    assert seen == ["2024-01-13", "2024-01-14T09:30:00.000000Z"]


@pytest.mark.parametrize(
    ("name", "contents"),
    [("a.csv", "Owner,Case ID\nann,C1\n"), ("a.jsonl", '{"case_id": "c1"}'), ("a.txt", "c1\n")],
)
def test_one_closed_case_is_read(engine, tmp_path, name, contents):
    assert read_closed(str(saved(tmp_path, contents, name)), engine, TransferOptions()) == {"c1"}
