"""How the lines of a text are rows, worked out from its first lines. Every reader asks here."""

import csv
import itertools
import re
import statistics
import tempfile
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb

from latentspark.errors import InputError
from latentspark.io.spelling import folded
from latentspark.options import TextOptions

MOST_LINE_BYTES = 2**23
MOST_TITLE_LINES = 100  # the header is looked for this far down
_DELIMITERS = "[,;\t|]"
_COMMENT = re.compile(r"[#%]+( |$)|##|%%|```|sep=.$")  # the last is Excel's
_NUMBER = re.compile(r"[-+]?[\d.,]*\d\.?([eE][-+]?\d+)?")
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_SINGLE_SPACES = [
    (r'(?<!\S)((?:"[^"\n]*")+)(?:[ \t]+|(?=\n))|\t[ \t]*| [ \t]+', r"\1 "),
    (r"(?m)^ | $", ""),
]


@dataclass(frozen=True)
class Expected:
    """What a reader knows of its table beforehand.

    Attributes
    ----------
    names
        Usual names of columns. A line with two of them is the header, and above it is a title.
    starts_with_data
        Given the first rows, says whether the very first is no header.
    is_list
        Whether one column will do, so that a space may be part of a name.
    sep
        A separator to take if the first line holds it.
    """

    names: Collection[str] = ()
    starts_with_data: Callable[[list[list[str]]], bool] | None = None
    is_list: bool = False
    sep: str | None = None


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
        Patterns and their replacements, which make regular CSV of the text.
    """

    sep: str
    names: list[str]
    has_header: bool
    n_above: int
    mends: list[tuple[str, str]]

    def mended(self, text: str) -> str:
        """Return some whole lines as regular CSV."""
        for pattern, replacement in self.mends:
            text = re.sub(pattern, replacement, text)
        return text


def is_filled(line: str) -> bool:
    """Say whether a line is neither a comment nor a row of blanks."""
    return bool(line.strip(' ,;|"\t\n')) and not _COMMENT.match(line.lstrip('"'))


def find_dialect(
    source: str, head: Sequence[str], options: TextOptions, expected: Expected
) -> Dialect | None:
    """Return the dialect of a text that begins with these lines, or None if they hold no table."""
    known = set() if options.no_header else set(map(folded, expected.names))
    if (start := _first_line(head, known, options.separator)) is None:
        if len(head) > MOST_TITLE_LINES and any(map(str.strip, head[MOST_TITLE_LINES:])):
            raise InputError(
                f"{source} has no table in its first {MOST_TITLE_LINES} lines. Remove the "
                "comments and blank rows above it."
            )
        return None
    lines = [head[start].removeprefix("# "), *head[start + 1 :]]  # as numpy writes a header
    sep, mends = _punctuation([lines[0], *filter(is_filled, lines[1:])], options, expected)
    csv.field_size_limit(2 * MOST_LINE_BYTES)
    reader = csv.reader(map(Dialect(sep, [], False, 0, mends).mended, lines), delimiter=sep)
    rows: list[list[str]] = []
    ends = []
    for row in reader:
        if not rows or is_filled(sep.join(row)):
            rows.append([cell.strip() for cell in row])
            ends.append(start + reader.line_num)
    if not options.no_header and _spans_columns(rows, known):
        start, rows, ends = ends[0], rows[1:], ends[1:]
    if options.no_header or (expected.starts_with_data and expected.starts_with_data(rows)):
        return Dialect(sep, [str(n + 1) for n in range(len(rows[0]))], False, start, mends)
    return Dialect(sep, rows[0] if expected.is_list else _names(rows), True, ends[0], mends)


def too_wide(source: str) -> InputError:
    return InputError(
        f"{source} has a line of over {MOST_LINE_BYTES >> 20} MB. Save it as Parquet, or the "
        "other way round; or look for a quote that is not closed."
    )


def _cells(line: str) -> list[str]:
    """Split a line roughly, before its separator is known: at any usual one, or else at spaces."""
    masked = re.sub(_QUOTED, lambda field: re.sub(f"{_DELIMITERS}| ", "_", field[0]), line)
    cells = re.split(_DELIMITERS, masked)
    return [cell.strip("\"' \n") for cell in (cells if cells[1:] else masked.split())]


def _first_line(head: Sequence[str], known: set[str], sep: str | None) -> int | None:
    """Find the table below a title: by two known names, or as filling far more cells."""
    filled = [index for index, line in enumerate(head[:MOST_TITLE_LINES]) if is_filled(line)]
    if sep:  # then no other mark is one
        marks = str.maketrans(dict.fromkeys(",;\t|", ".") | {sep: sep if sep == " " else ","})
        head = [line.translate(marks) for line in head[:MOST_TITLE_LINES]]
    rows = {index: _cells(head[index]) for index in filled}
    if not rows:
        return None
    widths = {index: sum(map(bool, cells)) for index, cells in rows.items()}
    usual, first = statistics.median_low(widths.values()), min(rows)
    is_spaced = 2 * sum(_has_delimiter(head[index]) for index in rows) < len(rows)
    lines = [index for index in rows if is_spaced or _has_delimiter(head[index])]
    above = _cells(head[first - 1].removeprefix("# ")) if first else []
    if len(above) == len(rows[first]) and _are_known(above, known):
        return first - 1  # numpy writes its header as a comment
    for index, names in rows.items():
        is_wide = len(names) >= usual / 2
        if is_wide and _are_known(names, known):
            return index
    for index, width in widths.items():
        line = head[index]
        if usual == 2 and (re.fullmatch(r'"\S+"\n', line) or folded(line) in known):
            return index  # R's header for one column
        if is_spaced:  # a title has any number of words
            if not known or usual == 1 or width in (usual, usual - 1):
                return index
        elif index in lines:
            lacks_a_name = bool(re.match(f'(""|){_DELIMITERS}', line))
            if width + lacks_a_name >= max(min(usual, 2), usual / 3):
                is_numpys = index == first and len(above) == width > 2 and head[index - 1][0] == "#"
                return index - (is_numpys and all(map(_NUMBER.fullmatch, rows[index][1:])))
    return first


def _has_delimiter(line: str) -> bool:
    return bool(re.search(_DELIMITERS, re.sub(_QUOTED, "", line)))


def _are_known(names: list[str], known: set[str]) -> bool:
    return len(known.intersection(folded(name.lstrip("#")) for name in names[:200])) > 1


def _punctuation(
    lines: list[str], options: TextOptions, expected: Expected
) -> tuple[str, list[tuple[str, str]]]:
    """Return the separator, and the mends for what Arrow's parser does not know."""
    found, escape = _sniff(lines)
    likely = expected.sep if expected.sep and expected.sep in lines[0] else None
    sep = options.separator or likely or found
    mends = [(r'(?<!\\)((?:\\\\)*)\\"', r'\1""')] if escape == "\\" else []
    if _is_spaced(lines[:50], sep, options, expected):
        return " ", [*mends, *_SINGLE_SPACES]
    sep = sep or max(",;\t|", key=lines[0].count)  # one column, or a quote that is not closed
    if sep != " " and re.search(f'{re.escape(sep)} +"', "".join(lines)):
        mends.append((f"(?<![^{re.escape(sep)}\n]) *({_QUOTED})", r"\1"))
    return sep, mends


def _is_spaced(lines: list[str], sep: str | None, options: TextOptions, expected: Expected) -> bool:
    """Say whether any run of spaces and tabs is a separator, as in SNAP's and KONECT's lists."""
    if options.separator not in (None, " "):
        return False
    rows = [re.findall(f"{_QUOTED}|\\S+", line) for line in lines]
    usual = statistics.mode(map(len, rows[1:] or rows))
    if options.separator:  # two spaces may then have a blank between them
        has_runs = any(re.search("  |\t|^ | $", line) for line in lines)
        return has_runs and all(len(row) == usual for row in rows[1:])
    if not _has_delimiter(lines[0]):
        fits = len(rows[0]) == usual or (len(rows[0]) == usual - 1 and (usual > 2 or not sep))
        return fits and usual > 1 and not expected.is_list
    is_mixed = all(len(line.split("\t")) < usual for line in lines)
    return sep == "\t" and is_mixed and all(_NUMBER.fullmatch(w) for row in rows for w in row)


def _sniff(lines: list[str]) -> tuple[str | None, str | None]:
    """Ask DuckDB for the separator, if there are several columns, and for the escape of quotes."""
    # A field of several lines must not be cut short, and R's header may be a single name.
    quotes = itertools.accumulate(line.count('"') for line in lines)
    whole = max((n + 1 for n, count in enumerate(quotes) if not count % 2), default=len(lines))
    sample = "".join(lines[whole > 1 and not _has_delimiter(lines[0]) : whole])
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


def _spans_columns(rows: list[list[str]], known: set[str]) -> bool:
    """Recognize a line of group names, with gaps, above a header that has none."""
    if len(rows) < 3 or _are_known(rows[0], known):
        return False
    first, second, third = (row[1:] for row in rows[:3])
    is_wordy = all(second) and not any(map(_NUMBER.fullmatch, second))
    return not all(first) and is_wordy and any(map(_NUMBER.fullmatch, third))


def _names(rows: list[list[str]]) -> list[str]:
    """Give the header as many names as the rows have fields."""
    names, *rest = rows
    usual = statistics.mode(map(len, rest)) if rest else len(names)
    if usual == len(names) + 1:
        # R writes no name above the row names. Other programs end each row with a separator.
        return ["", *names] if any(row[-1] for row in rest) else [*names, ""]
    return names[:usual] if not any(names[usual:]) else names
