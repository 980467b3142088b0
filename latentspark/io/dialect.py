"""How the lines of a text are rows, worked out from its first lines. Every reader asks here."""

import csv
import itertools
import re
import statistics
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb

from latentspark.errors import InputError
from latentspark.io.header import (
    MOST_TITLE_LINES,
    NUMBER,
    Expected,
    Row,
    find_header,
    header_names,
)
from latentspark.options import TextOptions

MOST_LINE_BYTES = 2**23
MOST_HEAD_LINES = 1000  # from which the dialect is found
_DELIMITERS = "[,;\t|]"
_COMMENT = re.compile(r"[#%]+( |$)|##|%%|```|sep=.$")  # the last is Excel's
_QUOTED = r'"[^"]*(?:""[^"]*)*"'

# The texts without which there is nothing to mend, a pattern, and its replacement.
Mend = tuple[tuple[str, ...], str, str]
_BACKSLASHES: Mend = (('\\"',), r'(?<!\\)((?:\\\\)*)\\"', r'\1""')
_SINGLE_SPACES: list[Mend] = [
    (("  ", "\t"), r'(?<!\S)((?:"[^"\n]*")+)(?:[ \t]+|(?=\n))|\t[ \t]*| [ \t]+', r"\1 "),
    (("\n ", " \n"), r"(?m)^ | $", ""),
]


@dataclass(frozen=True)
class Dialect:
    """The layout of one text.

    Attributes
    ----------
    names
        The header's, or else "1", "2", ...
    n_above
        The lines above the first row: any title, and the header.
    mends
        What makes regular CSV of the text.
    """

    sep: str
    names: list[str]
    has_header: bool
    n_above: int
    mends: list[Mend]

    def mended(self, text: str) -> str:
        """Return some whole lines as regular CSV."""
        return _mended(text, self.mends)


def _mended(text: str, mends: list[Mend]) -> str:
    for signs, pattern, replacement in mends:
        if any(sign in f"\n{text}\n" for sign in signs):
            text = re.sub(pattern, replacement, text)
    return text


def is_filled(line: str) -> bool:
    """Say whether a line is neither a comment nor a row of blanks."""
    return bool(line.strip(' ,;|"\t\n')) and not _COMMENT.match(line.lstrip('"'))


def find_dialect(
    source: str, head: Sequence[str], options: TextOptions, expected: Expected
) -> Dialect | None:
    """Return the dialect of a text that begins with these lines, or None if they hold no table."""
    filled = [index for index, line in enumerate(head) if is_filled(line)]
    if filled[:1] > [MOST_TITLE_LINES] or (not filled and head[MOST_HEAD_LINES - 1 :]):
        raise InputError(
            f"{source} has no table in its first {MOST_TITLE_LINES} lines. Remove the comments "
            "and blank rows above it."
        )
    if not filled:
        return None
    named = None if options.no_header else _named_line(head, filled, expected)
    # A title says nothing of the separator, so a header that is not known is not asked either.
    body = [head[index] for index in filled if named is None or index > named]
    sample = body[_n_whole(body[: min(len(body) // 2, 10)]) :]
    sample = sample if named is None else [_bare(head[named]), *body]
    sep, mends = _punctuation(sample, options, expected)
    start = filled[0] if named is None else named
    rows = _rows([_bare(head[start]), *head[start + 1 :]], start, sep, mends)
    place, has_header = find_header(rows, expected, no_header=options.no_header)
    first = rows[place]
    if has_header:
        names = first.cells if expected.is_list else header_names(rows[place:], expected)
        return Dialect(sep, names, True, first.lines.stop, mends)
    names = [str(number + 1) for number in range(len(first.cells))]
    return Dialect(sep, names, False, first.lines.start, mends)


def too_wide(source: str) -> InputError:
    return InputError(
        f"{source} has a line of over {MOST_LINE_BYTES >> 20} MB. Save it as Parquet, or the "
        "other way round; or look for a quote that is not closed."
    )


def _bare(line: str) -> str:
    return line.removeprefix("# ")


def _words(line: str) -> list[str]:
    """Split a line roughly, before its separator is known: at any usual one, or else at spaces."""
    cells = re.split(_DELIMITERS, line) if _has_delimiter(line) else _spaced(line)
    return [cell.strip("\"' \n") for cell in cells]


def _spaced(line: str) -> list[str]:
    return re.findall(f"{_QUOTED}|\\S+", line)


def _has_delimiter(line: str) -> bool:
    return bool(re.search(_DELIMITERS, re.sub(_QUOTED, "", line)))


def _named_line(head: Sequence[str], filled: list[int], expected: Expected) -> int | None:
    """Find a header by two known names, or as the comment that numpy makes of it."""
    first, above = _words(head[filled[0]]), head[filled[0] - 1] if filled[0] else ""
    if above.startswith("# ") and len(names := _words(_bare(above))) == len(first):
        is_plain = len(names) > 2 and _has_delimiter(above) and ", " not in above
        if expected.n_known(names) > 1 or (is_plain and all(map(NUMBER.fullmatch, first[1:]))):
            return filled[0] - 1
    last = head[filled[-1]]
    widths = len(_words(last)), len(_spaced(last))
    for index in filled[:MOST_TITLE_LINES]:
        line = head[index][:5000]
        is_title = not _has_delimiter(line) and len(_spaced(line)) not in widths
        if not is_title and expected.n_known(_words(line)) > 1:
            return index
    return None


def _n_whole(lines: list[str]) -> int:
    """Count the most lines from the top that do not end within a quoted field."""
    quotes = itertools.accumulate(line.count('"') for line in lines)
    return max((n + 1 for n, count in enumerate(quotes) if not count % 2), default=0)


def _rows(lines: list[str], start: int, sep: str, mends: list[Mend]) -> list[Row]:
    """Split the lines from `start` on, but for blank ones and comments."""
    csv.field_size_limit(2 * MOST_LINE_BYTES)
    reader = csv.reader((_mended(line, mends) for line in lines), delimiter=sep)
    rows: list[Row] = []
    at = 0
    for cells in reader:
        if not rows or is_filled(lines[at]):
            span = range(start + at, start + reader.line_num)
            rows.append(Row([cell.strip() for cell in cells], span, lines[at][0] == '"'))
        at = reader.line_num
    return rows


def _punctuation(
    lines: list[str], options: TextOptions, expected: Expected
) -> tuple[str, list[Mend]]:
    """Return the separator, and the mends for what Arrow's parser does not know."""
    found, escape = _sniff(lines)
    likely = expected.sep if expected.sep and expected.sep in lines[0] else None
    sep = options.separator or likely or found
    mends = [_BACKSLASHES] if escape == "\\" else []
    if _is_spaced(lines[:50], sep, options, expected):
        return " ", [*mends, *_SINGLE_SPACES]
    sep = sep or max(",;\t|", key=lines[0].count)  # one column, or a quote that is not closed
    if sep != " " and re.search(f'{re.escape(sep)} +"', "".join(lines)):
        mends.append(((' "',), f"(?<![^{re.escape(sep)}\n]) *({_QUOTED})", r"\1"))
    return sep, mends


def _is_spaced(lines: list[str], sep: str | None, options: TextOptions, expected: Expected) -> bool:
    """Say whether any run of spaces and tabs is a separator, as in SNAP's and KONECT's lists."""
    if options.separator not in (None, " "):
        return False
    rows = list(map(_spaced, lines))
    usual = statistics.mode(map(len, rows[1:] or rows))
    if options.separator:  # two spaces may then have a blank between them
        has_runs = any(re.search("  |\t|^ | $", line) for line in lines)
        return has_runs and all(len(row) == usual for row in rows[1:])
    if not _has_delimiter("".join(lines[: 1 + lines[0].count('"') % 2])):
        return usual > 1 and len(rows[0]) in (usual, usual - 1) and not expected.is_list
    is_mixed = all(len(line.split("\t")) < usual for line in lines)
    return sep == "\t" and is_mixed and all(NUMBER.fullmatch(w) for row in rows for w in row)


def _sniff(lines: list[str]) -> tuple[str | None, str | None]:
    """Ask DuckDB for the separator, if there are several columns, and for the escape of quotes."""
    sample = "".join(lines[: _n_whole(lines) or None])
    if all(re.search("[;\t]", line) for line in lines):  # decimal commas would win a tie
        sample = re.sub(r"(?<=\d),(?=\d)", ".", sample)
    with tempfile.TemporaryDirectory() as folder, suppress(duckdb.InvalidInputException):
        (file := Path(folder, "head.txt")).write_text(sample, "utf-8")
        with duckdb.connect(config={"threads": 1}) as database:
            # Left to itself it may take rows for a title or for comments.
            ((sep, escape, n_columns),) = database.execute(
                "select Delimiter, Escape, len(Columns) from sniff_csv(?, all_varchar = true, "
                "skip = 0, comment = '', quote = '\"', ignore_errors = true, max_line_size = ?)",
                [str(file), 4 * MOST_LINE_BYTES],
            ).fetchall()
        return sep if n_columns > 1 else None, escape
    return None, None
