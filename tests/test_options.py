import inspect
import math
import re
from dataclasses import fields
from importlib import import_module
from pathlib import Path

import pytest

import latentspark
from latentspark.cli import COMMANDS
from latentspark.errors import InputError
from latentspark.options import flag, without_secrets
from latentspark.scan.options import ScanOptions

ROOT = Path(__file__).parents[1]


def test_direct_options_win_over_the_file_and_the_file_over_the_defaults():
    given = {"config": ROOT / "conf/scan.toml", "window": "7d", "conf": ["a.b=c=d"]}
    options = ScanOptions.resolve(given)
    assert (options.window, options.max_cases, options.seed) == ("7d", 200, 0)
    assert options.src == "payer_bank,payer_account"
    assert options.conf == {"spark.sql.session.timeZone": "Europe/Berlin", "a.b": "c=d"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"windw": "3d"}, "Did you mean window"),
        ({"window": "30"}, "--window must be a duration"),
        ({"window": "0d"}, "--window must be a duration"),
        ({"partitions": 0}, "--partitions must be a whole number from 1"),
        ({"seed": 1.5}, "--seed must be a whole number"),
        ({"format": "csv"}, "--format must be 'parquet' or 'delta', not 'csv'"),
        ({"quiet": "no"}, "--quiet must be true or false"),
        ({"sep": "||"}, "--sep must be one plain character"),
        ({"encoding": "base64"}, "--encoding must be a known encoding"),
        ({"conf": ["spark.x"]}, "--conf must be KEY=VALUE"),
        ({"config": "absent.toml"}, "Cannot read --config absent.toml"),
    ],
)
def test_bad_options_are_named(given, message):
    with pytest.raises(InputError, match=message):
        ScanOptions.resolve(given)


@pytest.mark.parametrize("name", [name for name, command in COMMANDS.items() if command.input])
def test_the_function_and_the_manual_show_every_option(name):
    declaration, function = COMMANDS[name].options, COMMANDS[name].function.split(":")[1]
    assert f'main(["{name}"' in (ROOT / f"jobs/{name}.py").read_text()
    parameters = inspect.signature(getattr(latentspark, function)).parameters
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    for option in fields(declaration):
        assert parameters[option.name].default == option.default
        assert f"`{flag(option.name)}" in manual


def documented(heading):
    """Return the rows of a table of docs/limits.md."""
    section = (ROOT / "docs/limits.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    return [line.strip("| ").split(" | ") for line in re.findall(r"(?m)^\|.*", section)[2:]]


def test_every_number_has_the_limits_that_the_manual_states():
    stated = {}
    for jobs, flags, least, most, *_ in documented("Options"):
        for job in re.findall(r"`(\w+)`", jobs) or COMMANDS:
            for name in re.findall("`(.+?)`", flags):
                stated[job, name] = [float(bound.replace(",", "")) for bound in (least, most)]
    declared = {
        (job, flag(option.name)): option.metadata["read"]
        for job, command in COMMANDS.items()
        for option in fields(command.options)
        if re.search("int|float", str(option.type)) and option.name != "seed"
    }
    assert stated.keys() == declared.keys()
    for key, read in declared.items():
        least, most = (
            int(bound) if 1 <= bound < 1e15 or not bound else bound for bound in stated[key]
        )
        assert (read(least), read(most)) == (least, most), key
        for absurd in (least - 1, most + 1 if most < 1e15 else 2 * most, math.nan, "inf", 10**400):
            with pytest.raises(ValueError, match="number from"):
                read(absurd)


SIZES = {
    "Columns of a matrix": "io.streams.MOST_COLUMNS",
    "Columns of edges or transfers in text": "io.tables.MOST_FIELDS",
    "A line of text": "io.dialect.MOST_LINE_BYTES",
    "Lines above the header": "io.header.MOST_TITLE_LINES",
    "A workbook, unzipped": "io.workbooks.MOST_WORKBOOK_BYTES",
    "Nodes or accounts": "engine.shards.MOST_NODES",
    "Types of edge": "io.graphs.MOST_TYPES",
    "Groups": "matrices.groups.MOST_GROUPS",
    "Classes": "classify.labels.MOST_CLASSES",
    "Attributes in `features --nodes`": "features.attributes.MOST_COLUMNS",
    "Variables of `network`": "networks.covariances.MOST_VARIABLES",
    "Batches of `trajectory`": "trajectory.labels.MOST_BATCHES",
}


def test_the_sizes_in_the_manual_are_those_that_are_checked():
    stated = {what: most for what, most, *_ in documented("Sizes")}
    assert stated.keys() == SIZES.keys()
    for what, constant in SIZES.items():
        module, _, name = f"latentspark.{constant}".rpartition(".")
        most = getattr(import_module(module), name)
        assert stated[what] in (f"{most:,}", f"{most >> 20} MB"), what


@pytest.mark.parametrize(
    ("name", "given"),
    [("walks", {"walks": 10**6}), ("tensor", {"method": "deeptensor", "rank": 9})],
)
def test_options_that_are_too_large_together_are_refused_at_once(name, given):
    with pytest.raises(InputError, match="Lower"):
        COMMANDS[name].options.resolve(given)


def test_secrets_are_not_stored():
    given = {
        "conf": {"spark.hadoop.fs.s3a.secret.key": "hunter2"},
        "master": "sc://example:443/;token=hunter2",
        "out": "s3a://me:hunter2@bucket/scans",
        "work_dir": "abfss://work@bank.example/tmp",
        "history": "hdfs://head:8020/user/me@bank.example/cases",
        "rates": "s3a://me:hun@ter/2@bucket/rates",
    }
    assert without_secrets(given) == {
        "conf": ["spark.hadoop.fs.s3a.secret.key"],
        "master": "sc://example:443/",
        "out": "s3a://bucket/scans",
        "history": given["history"],
        "rates": "s3a://bucket/rates",
        "work_dir": "abfss://work@bank.example/tmp",
    }


def test_secrets_are_not_in_messages():
    with pytest.raises(InputError, match="KEY=VALUE") as refusal:
        ScanOptions.resolve({"conf": ["fs.s3a.secret.key=hunter2", "spark.ui.enabled"]})
    assert "hunter2" not in str(refusal.value)
    assert str(InputError("No s3a://me:hunter2@bank/a here")) == "No s3a://bank/a here"
