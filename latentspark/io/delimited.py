"""Text of any width, as Arrow batches of text: a matrix, or a table whose names are not known."""

import csv
import io
import itertools
import json
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pyarrow import csv as arrow_csv

from latentspark.errors import InputError
from latentspark.io.rows import BROKEN_LINE
from latentspark.io.text import COMMENTS, DELIMITERS, find_separator, is_filled
from latentspark.options import TextOptions

MOST_LINE_BYTES = 2**24
_SNIFFED_LINES = 12


def first_wide_line(head: Sequence[str]) -> int:
    """Find the header below a title, which fills far fewer cells than the rows do."""
    widths = {
        index: sum(bool(cell.strip('" \n')) for cell in re.split(DELIMITERS, line))
        for index, line in enumerate(head)
        if is_filled(line)
    }
    usual = statistics.median_low(widths.values()) if widths else 0
    for index, width in widths.items():
        lacks_a_name = re.match(f'(""|){DELIMITERS}', head[index]) is not None
        if width + lacks_a_name >= max(min(usual, 2), usual / 3):
            above = head[index - 1] if index else ""
            is_numpys = above[:2] in COMMENTS and len(re.split(DELIMITERS, above)) == width > 2
            return index - is_numpys
    return len(head)


@dataclass(frozen=True)
class Dialect:
    """How the lines of a text are rows."""

    source: str
    sep: str
    names: list[str]
    has_header: bool
    drop_bad_rows: bool

    @classmethod
    def of(cls, source: str, path: Path, options: TextOptions) -> "Dialect":
        """Find the dialect of a clean text, which begins with its header if it has one."""
        with path.open(encoding="utf-8") as clean:
            lines = list(itertools.islice(filter(is_filled, clean), _SNIFFED_LINES))
        if max(map(len, lines)) > MOST_LINE_BYTES // 2:
            raise InputError(
                f"{source} has lines of over {MOST_LINE_BYTES >> 21} MB. Save it as Parquet, or "
                "the other way round."
            )
        sep = find_separator(source, lines, path.parent, options)
        csv.field_size_limit(MOST_LINE_BYTES)
        names, *rows = csv.reader(lines, delimiter=sep)
        if options.no_header:
            names = [str(index + 1) for index in range(len(names))]
        elif rows and statistics.mode(map(len, rows)) == len(names) + 1:
            # R writes no name above the row names. Other programs end each row with a separator.
            names = ["", *names] if any(row[-1] for row in rows) else [*names, ""]
        names = [name.strip() for name in names]
        return cls(source, sep, names, not options.no_header, options.drop_bad_rows)

    def read(
        self, text: Path | pa.Buffer, dropped: Counter[str], *, skip_header: bool
    ) -> Iterator[pa.RecordBatch]:
        """Yield the rows of a clean file, or of some of its lines."""
        fields = [f"c{index}" for index in range(len(self.names))]
        broken: list[str] = []

        def on_broken(row: arrow_csv.InvalidRow) -> str:
            if not is_filled(row.text):
                return "skip"
            broken.append(row.text)
            # A row of several lines has swallowed others, which must not be lost with it.
            return "skip" if self.drop_bad_rows and "\n" not in row.text.strip() else "error"

        with pa.input_stream(text, compression=None) as stream:
            if skip_header and self.has_header:
                stream.seek(_header_bytes(stream, self.sep))
            if stream.tell() == stream.size():
                return
            try:
                yield from arrow_csv.open_csv(
                    stream,
                    arrow_csv.ReadOptions(block_size=MOST_LINE_BYTES, column_names=fields),
                    arrow_csv.ParseOptions(
                        delimiter=self.sep, newlines_in_values=True, invalid_row_handler=on_broken
                    ),
                    arrow_csv.ConvertOptions(
                        check_utf8=False, column_types=dict.fromkeys(fields, pa.string())
                    ),
                )
            except pa.ArrowInvalid as error:
                raise InputError(self._complaint(broken, error)) from None
        dropped[BROKEN_LINE] += len(broken)

    def read_lines(self, lines: list[str], dropped: Counter[str]) -> Iterator[pa.RecordBatch]:
        return self.read(pa.py_buffer("\n".join(lines).encode()), dropped, skip_header=False)

    def _complaint(self, broken: list[str], error: Exception) -> str:
        if not broken or "\n" in broken[-1].strip():
            where = f"at {broken[-1][:60]!r}" if broken else f"({str(error)[:120]})"
            return f"Cannot read {self.source} {where}. Look there for a quote that is not closed."
        return (
            f"A line of {self.source} is not a row of {len(self.names):,} fields, as the first "
            f"is: {broken[-1][:120]!r}. Mend it, give --sep, or leave such rows out with "
            "--drop-bad-rows."
        )


def _header_bytes(stream: pa.NativeFile, sep: str) -> int:
    """Measure the first row, whose quoted names may run over several lines."""
    start = stream.read(MOST_LINE_BYTES).decode(errors="ignore")
    lines = io.StringIO(start)
    next(csv.reader(iter(lines.readline, ""), delimiter=sep))
    return len(start[: lines.tell()].encode())


@dataclass(frozen=True)
class JsonLines:
    """How JSON objects are rows. Every number stays text until it is known to be no id."""

    source: str
    names: list[str]

    @classmethod
    def of(cls, source: str, lines: list[str]) -> "JsonLines":
        rows = _objects(source, lines)
        return cls(source, list(dict.fromkeys(name for row in rows for name in row)))

    def read_lines(self, lines: list[str], dropped: Counter[str]) -> Iterator[pa.RecordBatch]:
        rows = _objects(self.source, lines)
        if unknown := set().union(*rows).difference(self.names):
            raise InputError(
                f"The key {min(unknown)!r} is not in the first lines of {self.source}. Give every "
                "line the same keys, or save it as sample, variable and value."
            )
        try:
            columns = [pa.array([row.get(name) for row in rows]) for name in self.names]
        except pa.ArrowException:
            raise InputError(f"A key of {self.source} holds values of several kinds.") from None
        yield pa.record_batch(columns, self.names)


def _objects(source: str, lines: list[str]) -> list[dict[str, object]]:
    rows = []
    for line in filter(str.strip, lines):
        try:
            row = json.loads(
                line.lstrip("\ufeff"), parse_float=str, parse_int=str, parse_constant=str
            )
        except ValueError:
            row = None
        if not isinstance(row, dict):
            raise InputError(
                f"A line of {source} is not a JSON object: {line[:120]!r}. Save it as JSON Lines, "
                "one object a line, and in UTF-8."
            )
        rows.append(row)
    return rows
