"""Delimited text as people save it, converted to Parquet once. Every value stays text."""

import io
import itertools
import os
import re
import shutil
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from pyspark.sql import SparkSession

from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError
from latentspark.io.files import CODECS, Files
from latentspark.options import TextOptions, public_address

# Text up to these sizes on disk passes through the driver, which works out its dialect.
MOST_LOCAL_TEXT = 4 * 2**30
MOST_REMOTE_TEXT = 128 * 2**20

COMMENTS = ("# ", "#\n", "% ")  # as at the top of an edge list
DELIMITERS = "[,;\t|]"
_TITLE_LINES = 50  # the header is looked for this far down


@dataclass(frozen=True)
class Converted:
    """A text file as Parquet, whose columns are named c0, c1, ..."""

    file: str
    names: list[str]
    sep: str
    n_dropped: int


def separator(options: TextOptions) -> str | None:
    return "\t" if options.sep in ("\\t", "tab") else options.sep


def fits_the_driver(files: Files) -> bool:
    return sum(files.sizes.values()) <= (MOST_LOCAL_TEXT if files.is_here else MOST_REMOTE_TEXT)


def open_texts(files: Files, spark: SparkSession) -> Iterator[tuple[str, pa.NativeFile]]:
    """Yield each file's name for messages, and its decompressed bytes."""
    contents: dict[str, Any] = {file: file for file in files.sizes}
    if contents and not files.is_here:
        fetched = spark.read.format("binaryFile").load(list(contents)).collect()
        contents = {file.path: pa.py_buffer(file.content) for file in fetched}
    for name, content in contents.items():
        with pa.input_stream(content, CODECS.get(os.path.splitext(name.lower())[1])) as stream:
            yield public_address(files.source if len(contents) == 1 else name), stream


def is_filled(line: str) -> bool:
    """Say whether a line is neither a comment nor a row of blanks."""
    return bool(line.strip(" ,;|\t\r\n")) and line[:2] not in COMMENTS


def clean_copy(
    name: str,
    stream: pa.NativeFile,
    encoding: str,
    find_start: Callable[[list[str]], int],
    work: Workspace,
) -> tuple[Path, int] | None:
    """Copy a file to this machine as UTF-8, from the line that `find_start` picks in its head.

    Returns the copy and the number of lines above it, or None if nothing is left.
    """
    path = work.local_folder() / f"{uuid.uuid4().hex}.txt"
    try:
        text = io.TextIOWrapper(stream, encoding)
        head = [line.removeprefix("\ufeff") for line in itertools.islice(text, _TITLE_LINES)]
        start = find_start(head)
        with path.open("w", encoding="utf-8") as clean:
            clean.writelines([line.removeprefix("# ") for line in head[start:][:1]])  # as numpy's
            clean.writelines(head[start + 1 :])
            shutil.copyfileobj(text, clean, 1 << 20)
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a known encoding.") from None
    except UnicodeError:
        raise InputError(
            f"{name} is not valid {encoding} text. Give its encoding with --encoding "
            "(cp1252 or utf-16, for example), or save it as UTF-8."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error}. Check that the file is whole.") from None
    return (path, start) if path.stat().st_size else None


def convert_text(
    name: str, stream: pa.NativeFile, options: TextOptions, known: Collection[str], work: Workspace
) -> Converted | None:
    """Convert one file, or return None if it is empty.

    The header is the first line that holds two of the `known` column names, in lower case.
    Lines above it are a title.
    """
    find_header = partial(_first_known_line, () if options.no_header else known)
    if not (copy := clean_copy(name, stream, options.encoding, find_header, work)):
        return None
    with _parsing(name, copy[0]):
        return _parse(name, str(copy[0]), copy[1], options, work)


def find_separator(name: str, lines: list[str], folder: Path, options: TextOptions) -> str:
    """Return the separator of some lines, of which the first may be a field short."""
    if given := separator(options):
        if len(given.encode()) != 1:
            raise InputError(f"--sep must be one plain character or `tab`, not {given!r}.")
        return given
    (path := folder / f"{uuid.uuid4().hex}.txt").write_text("".join(lines), "utf-8")
    with _parsing(name, path), duckdb.connect() as database:
        ((found,),) = database.execute(
            "select Delimiter from sniff_csv(?, all_varchar = true, skip = 0, comment = '', "
            "quote = '\"', ignore_errors = true, max_line_size = 16777216)",
            [str(path)],
        ).fetchall()
    return str(found)


@contextmanager
def _parsing(name: str, copy: Path) -> Iterator[None]:
    """Turn DuckDB's complaints about a copy of a file into one message, and remove the copy."""
    try:
        yield
    except (duckdb.InvalidInputException, duckdb.BinderException) as error:
        cause = str(error).splitlines()[0].replace(str(copy), name)
        raise InputError(
            f"Cannot read {name} as a table ({cause}). Look for an unclosed quote, or give --sep."
        ) from None
    finally:
        copy.unlink()


def _first_known_line(known: Collection[str], head: list[str]) -> int:
    cells = [
        {cell.strip("#\"' \n").lower() for cell in re.split(DELIMITERS, line)} for line in head
    ]
    headers = (index for index, names in enumerate(cells) if len(names.intersection(known)) > 1)
    filled = (index for index, line in enumerate(head) if is_filled(line))
    return next(itertools.chain(headers, filled), len(head))


def _parse(
    name: str, path: str, n_title_lines: int, options: TextOptions, work: Workspace
) -> Converted:
    # Left to itself DuckDB may take rows for a title or for comments, and lose them in silence.
    dialect = {"skiprows": 0, "comment": "", "quotechar": '"'}
    with duckdb.connect(config={"temp_directory": str(work.local_folder())}) as database:
        rows = database.read_csv(
            path,
            header=not options.no_header,
            sep=separator(options),
            all_varchar=True,
            store_rejects=True,
            hive_partitioning=False,
            **dialect,  # type: ignore[arg-type]
        )
        names = [str(index + 1) for index in range(len(rows.columns))]
        plain = ", ".join(f"#{position} as c{index}" for index, position in enumerate(names))
        file = work.save_table(rows.project(plain).to_arrow_reader(250_000))
        broken = database.sql(
            "select line, any_value(csv_line) as text from reject_errors "
            "where not regexp_full_match(csv_line, '[\\s,;|]*') group by line order by line"
        )
        ((n_broken,),) = broken.count("*").fetchall()
        for line, _ in broken.filter("contains(trim(text, chr(10)), chr(10))").limit(1).fetchall():
            raise InputError(  # to drop it would drop the rows that it swallowed as well
                f"The row at line {line + n_title_lines:,} of {name} runs over several lines and "
                "cannot be read. Look there for a quote that is not closed."
            )
        if n_broken and not options.drop_bad_rows:
            ((line, row),) = broken.limit(1).fetchall()
            raise InputError(
                f"Line {line + n_title_lines:,} of {name} is not a row of {len(names)} fields, "
                f"as the first is: {row.strip()[:120]!r}. Mend it, give --sep, or leave such "
                f"rows out with --drop-bad-rows ({n_broken:,} in all)."
            )
        with open(path, encoding="utf-8") as clean:
            sep = separator(options) or max(",;\t|", key=clean.readline().count)
        return Converted(file, names if options.no_header else rows.columns, sep, n_broken)
