"""Options, declared once for the command line, spark-submit, Python and `--config` files."""

import difflib
import math
import operator
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from latentspark.errors import InputError, public_address

# A reader takes a value as text or as a Python object. It returns the value in its one form, or
# raises ValueError with a description of what it expects.
Reader = Callable[[Any], Any]

_TABS = ("tab", "\\t")


def text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | os.PathLike) or value == "":
        raise ValueError("text")
    return str(value)


def columns(value: Any) -> str:
    """Read one column's name, or several for a compound key."""
    return ",".join(map(text, value)) if isinstance(value, list | tuple) else text(value)


def table(value: Any) -> Any:
    """Read a side table: its path, or in Python a DataFrame."""
    if hasattr(value, "columns") or isinstance(value, str | os.PathLike):
        return value if hasattr(value, "columns") else text(value)
    raise ValueError("a path or a DataFrame")


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def character(value: Any) -> str:
    if value not in _TABS and not (
        len(text(value).encode()) == 1 and value not in ('"', "\n", "\r")
    ):
        raise ValueError("one plain character, or `tab`")
    return str(value)


def codec(value: Any) -> str:
    try:
        "".encode(text(value))
    except (LookupError, ValueError):
        raise ValueError("a known encoding, such as utf-8, cp1252 or utf-16") from None
    return str(value)


def settings(value: Any) -> dict[str, str]:
    """Read Spark settings: a mapping, which TOML nests at each dot, or KEY=VALUE texts."""
    if not isinstance(value, Mapping):
        pairs = [text(item).split("=", 1) for item in (value if type(value) is list else [value])]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError("KEY=VALUE")
        return dict(pairs)
    flat: dict[str, str] = {}
    for key, setting in value.items():
        if isinstance(setting, Mapping):
            flat |= {f"{key}.{rest}": inner for rest, inner in settings(setting).items()}
        else:
            flat[key] = str(setting).lower() if isinstance(setting, bool) else str(setting)
    return flat


def whole(least: int, most: int) -> Reader:
    def read(value: Any) -> int:
        try:
            number = int(value) if isinstance(value, str) else operator.index(value)
        except (TypeError, ValueError):
            number = least - 1
        if isinstance(value, bool) or not least <= number <= most:
            raise ValueError(f"a whole number from {least:,} to {most:,}")
        return number

    return read


def number(least: float, most: float) -> Reader:
    def read(value: Any) -> float:
        try:
            amount = float(value)
        except (TypeError, ValueError, OverflowError):
            amount = math.nan
        if isinstance(value, bool) or not least <= amount <= most:
            raise ValueError(f"a number from {least:g} to {most:g}")
        return amount

    return read


def several(value: Any) -> tuple[str, ...]:
    """Read an option that may be repeated: one text, or a list of them."""
    return tuple(map(text, value if isinstance(value, list | tuple) else [value]))


def one_of(*choices: str) -> Reader:
    def read(value: Any) -> str:
        if value not in choices:
            raise ValueError(" or ".join(map(repr, choices)))
        return str(value)

    return read


def option(default: Any, read: Reader, placeholder: str, about: str) -> Any:
    """Declare an option: its default, its reader, and what `--help` shows."""
    return field(default=default, metadata={"read": read, "metavar": placeholder, "help": about})


def without_secrets(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return options fit to be stored. Any Spark setting may be a key, so only their names are."""
    stored = {}
    for name, value in options.items():
        if isinstance(value, Mapping):
            value = sorted(value)
        elif isinstance(value, str):
            value = public_address(value)
        elif hasattr(value, "columns"):
            value = "a DataFrame"
        stored[name] = value
    return stored


def flag(name: str) -> str:
    """Spell an option's name as on the command line."""
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Running and results"""

    out: str | None = option(None, text, "DIR", "Folder for the result.")
    format: str = option(
        "parquet", one_of("parquet", "delta"), "parquet|delta", "Format of the result's tables."
    )
    tables: str | None = option(
        None, text, "PREFIX", "Also write the tables to the catalog, as in main.aml.scan_cases."
    )
    config: str | None = option(
        None, text, "FILE.toml", "Options from a file. Those given directly win."
    )
    seed: int = option(0, whole(0, 2**63 - 1), "N", "Seed of all sampling.")
    device: str = option(
        "auto",
        one_of("auto", "cpu", "cuda"),
        "auto|cpu|cuda",
        "Where PyTorch solves. auto takes a GPU if the executors have one.",
    )
    partitions: int | None = option(
        None, whole(1, 10_000), "N", "Tasks in each pass. By default, from the cores and the rows."
    )
    work_dir: str | None = option(
        None, text, "DIR", "Folder for work files. On a cluster, by default within --out."
    )
    master: str | None = option(
        None, text, "URL", "Spark master or sc:// address for a new session. By default, local[*]."
    )
    conf: Mapping[str, str] | None = option(
        None, settings, "KEY=VALUE", "A Spark setting for a new session. May be repeated."
    )
    quiet: bool = option(False, switch, "", "Print nothing but errors.")

    @classmethod
    def resolve(cls, given: Mapping[str, Any]) -> Self:
        """Check the options given, over those of their `config` file, over the defaults."""
        values = cls._read(given)
        if "config" in values:
            try:
                with open(values["config"], encoding="utf-8-sig") as file:
                    stored = tomllib.loads(file.read())
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot read --config {values['config']}: {error}") from None
            base = cls._read({name.replace("-", "_"): value for name, value in stored.items()})
            conf = base.get("conf", {}) | values.get("conf", {})
            values = base | values | {"conf": conf or None}
        return cls(**values)

    @classmethod
    def _read(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        readers = {declared.name: declared.metadata["read"] for declared in fields(cls)}
        values = {}
        for name, value in given.items():
            if name not in readers:
                close = difflib.get_close_matches(name, readers, 1)
                remedy = f"Did you mean {close[0]}?" if close else f"Known: {', '.join(readers)}."
                raise InputError(f"There is no option {name}. {remedy}")
            if value is not None:
                try:
                    values[name] = readers[name](value)
                except ValueError as expected:
                    shown = f"a {type(value).__name__}" if "\n" in repr(value) else repr(value)
                    if readers[name] is settings:  # some of which are secrets
                        shown = "a key or a value alone"
                    raise InputError(f"{flag(name)} must be {expected}, not {shown}.") from None
        return values


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    """Reading text files and workbooks"""

    sep: str | None = option(None, character, "CHAR", "Field separator. By default, detected.")
    no_header: bool = option(False, switch, "", "There is no header: columns are 1, 2, 3...")
    decimal: str | None = option(
        None, one_of(".", ","), ".|,", "Decimal mark. By default, what the numbers show."
    )
    encoding: str = option("utf-8", codec, "NAME", "Text encoding.")
    sheet: str | None = option(None, text, "NAME", "The input's sheet, if its .xlsx has several.")
    drop_bad_rows: bool = option(
        False, switch, "", "Count and leave out rows that cannot be read, instead of stopping."
    )

    @property
    def separator(self) -> str | None:
        return "\t" if self.sep in _TABS else self.sep

    def for_side_table(self) -> "TextOptions":
        """Return the options that a side table shares with the input. Its dialect is its own."""
        return TextOptions(encoding=self.encoding, decimal=self.decimal)


@dataclass(frozen=True, kw_only=True)
class MatrixOptions(TextOptions):
    """The matrix"""

    transpose: bool = option(False, switch, "", "The variables are in rows, as genes often are.")
    layer: str | None = option(None, text, "NAME", "The layer of an AnnData to read, instead of X.")


@dataclass(frozen=True, kw_only=True)
class StudyOptions(MatrixOptions):
    """Samples and variables"""

    groups: Any = option(None, table, "FILE", "The group of each sample, with its id first.")
    group_by: str | None = option(
        None, text, "COLUMN", "A column of --groups, or else of the input. By default, `group`."
    )
    period: str | None = option(
        None, one_of("year", "quarter", "month"), "year|quarter|month", "Group by the id, a date."
    )
    time_format: str | None = option(None, text, "FORMAT", "Spelling of those dates, as %d/%m/%Y.")
    returns: bool = option(False, switch, "", "The values are prices: use their log returns.")
    scale: str = option(
        "unit", one_of("unit", "none"), "unit|none", "Whether variables get a variance of 1."
    )
    sets: Any = option(None, table, "FILE", "Sets of variables: GMT, or a table of variable, set.")

    def __post_init__(self) -> None:
        if self.period and (self.group_by or self.groups is not None):
            raise InputError("--period makes the groups. Leave out --groups and --group-by, or it.")


@dataclass(frozen=True, kw_only=True)
class PairOptions(TextOptions):
    """The two ends of a row"""

    src: str | None = option(None, columns, "COLUMN", "From whom; bank,account is a compound key.")
    dst: str | None = option(None, columns, "COLUMN", "To whom; may be compound too.")


@dataclass(frozen=True, kw_only=True)
class EdgeOptions(PairOptions):
    """The graph"""

    weight: str | None = option(None, text, "COLUMN", "Weight of the edge; none ignores any.")
    directed: bool = option(False, switch, "", "An edge from a to b is not one from b to a.")


@dataclass(frozen=True, kw_only=True)
class CollectionOptions(EdgeOptions):
    """Many graphs"""

    graph: str | None = option(None, text, "COLUMN", "The graph that an edge is in.")
    mode: tuple[str, ...] | None = option(
        None,
        several,
        "COLUMN",
        "A further mode, or none; may be repeated. By default type, feature and time, if present.",
    )
    nodes: Any = option(None, table, "FILE", "Graph, id and kind of each node.")


@dataclass(frozen=True, kw_only=True)
class TransferOptions(PairOptions):
    """The ledger"""

    time: str | None = option(None, text, "COLUMN", "Time of the transfer.")
    amount: str | None = option(None, text, "COLUMN", "Amount, if there is one.")
    currency: str | None = option(None, text, "COLUMN", "Currency, if there is one.")
    id: str | None = option(None, text, "COLUMN", "The transfer's own id, if there is one.")
    time_unit: str | None = option(
        None, one_of("s", "ms", "h", "d"), "s|ms|h|d", "Unit of numeric times, counted from 1970."
    )
    time_format: str | None = option(
        None, text, "FORMAT", "Spelling of times, as in %d/%m/%Y or dd/MM/yyyy."
    )
