import inspect
from dataclasses import fields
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


def test_secrets_are_not_stored():
    given = {
        "conf": {"spark.hadoop.fs.s3a.secret.key": "hunter2"},
        "master": "sc://example:443/;token=hunter2",
        "out": "s3a://me:hunter2@bucket/scans",
        "work_dir": "abfss://work@bank.example/tmp",
    }
    assert without_secrets(given) == {
        "conf": ["spark.hadoop.fs.s3a.secret.key"],
        "master": "sc://example:443/",
        "out": "s3a://bucket/scans",
        "work_dir": "abfss://work@bank.example/tmp",
    }
