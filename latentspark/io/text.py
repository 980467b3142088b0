"""Delimited text as people save it, converted to Parquet once. Every value stays text."""

import io
import itertools
import re
import shutil
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from typing import IO

import duckdb
import pyarrow as pa

from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError
from latentspark.options import TextOptions

_COMMENTS = ("# ", "#\n", "% ")  # as at the top of an edge list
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


def convert_text(
    name: str, stream: pa.NativeFile, options: TextOptions, known: Collection[str], work: Workspace
) -> Converted | None:
    """Convert one file, or return None if it is empty.

    The header is the first line that holds two of the `known` column names, in lower case.
    Lines above it are a title.
    """
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=work.local_folder()) as clean:
        try:
            text = io.TextIOWrapper(stream, options.encoding)
            n_title_lines = _copy_table(text, clean, () if options.no_header else known)
        except LookupError:
            raise InputError(f"--encoding {options.encoding} is not a known encoding.") from None
        except UnicodeError:
            raise InputError(
                f"{name} is not valid {options.encoding} text. Give its encoding with --encoding "
                "(cp1252 or utf-16, for example), or save it as UTF-8."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot read {name}: {error}. Check that the file is whole."
            ) from None
        if not clean.tell():
            return None
        clean.flush()
        try:
            return _parse(name, clean.name, n_title_lines, options, work)
        except (duckdb.InvalidInputException, duckdb.BinderException) as error:
            cause = str(error).splitlines()[0].replace(clean.name, name)
            raise InputError(
                f"Cannot read {name} as a table ({cause}). Look for an unclosed quote, or give "
                "--sep."
            ) from None


def _copy_table(text: IO[str], clean: IO[str], known: Collection[str]) -> int:
    """Copy a file from its header or first row on, and count the lines above that."""
    head = [line.removeprefix("\ufeff") for line in itertools.islice(text, _TITLE_LINES)]
    cells = [{cell.strip("#\"' \n").lower() for cell in re.split("[,;\t|]", line)} for line in head]
    headers = (index for index, names in enumerate(cells) if len(names.intersection(known)) > 1)
    filled = (
        index for index, line in enumerate(head) if line.strip() and line[:2] not in _COMMENTS
    )
    start = next(itertools.chain(headers, filled), len(head))
    clean.writelines([line.removeprefix("# ") for line in head[start : start + 1]])  # as numpy's
    clean.writelines(head[start + 1 :])
    shutil.copyfileobj(text, clean, 1 << 20)
    return start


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
