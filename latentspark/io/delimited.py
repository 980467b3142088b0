"""Delimited text of any width, and workbooks, as Arrow batches. Every value stays text."""

import io
import itertools
import re
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from latentspark.engine.spark import Batches, SparkEngine
from latentspark.errors import InputError
from latentspark.io.columnar import with_partition
from latentspark.io.dialect import (
    MOST_HEAD_LINES,
    MOST_LINE_BYTES,
    Dialect,
    find_dialect,
    is_filled,
    too_wide,
)
from latentspark.io.files import Files, empty, unlike
from latentspark.io.header import Expected
from latentspark.io.text import decoding, open_files
from latentspark.io.workbooks import sheet_as_text
from latentspark.options import TextOptions

BROKEN_LINE = "unreadable line"
_PIECE = 2**22  # characters that are copied at a time
_HEAD = 2**19  # characters from which the dialect is found, if they make a dozen lines


@dataclass(frozen=True)
class Lines:
    """The rows of one text as regular CSV in UTF-8, with nothing above them."""

    source: str
    dialect: Dialect
    content: Path | pa.Buffer
    n_lines: int
    drop_bad_rows: bool

    def read(self, dropped: Counter[str]) -> Batches:
        """Yield the rows in columns named c0, c1, ..., and count those that are left out."""
        fields = [f"c{index}" for index in range(len(self.dialect.names))]
        skipped: list[str] = []

        def on_broken(row: csv.InvalidRow) -> str:
            skipped.append(row.text)
            # A row of several lines has swallowed others, which must not be lost with it.
            may_go = self.drop_bad_rows or not _is_row(row.text)
            return "skip" if may_go and "\n" not in row.text.strip() else "error"

        parsing = csv.ParseOptions(
            delimiter=self.dialect.sep,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_broken,
        )
        reading = csv.ReadOptions(
            use_threads=False, block_size=2 * MOST_LINE_BYTES, column_names=fields
        )
        as_text = csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(fields, pa.string())
        )
        n_rows = 0
        try:
            with pa.input_stream(self.content, compression=None) as stream:
                for batch in (
                    csv.open_csv(stream, reading, parsing, as_text) if self.n_lines else ()
                ):
                    n_rows += len(batch)
                    yield self._only_rows(batch, dropped)
        except pa.ArrowInvalid:
            self._check_quotes()
            broken = [text for text in skipped if _is_row(text) or "\n" in text.strip()]
            raise self._complaint(broken[-1]) if broken else too_wide(self.source) from None
        if n_rows + len(skipped) < self.n_lines:
            self._check_quotes()
        dropped += Counter({BROKEN_LINE: sum(map(_is_row, skipped))})

    def remove(self) -> None:
        """Free the disk of a copy that will not be read again."""
        if isinstance(self.content, Path):
            self.content.unlink()

    def _only_rows(self, batch: pa.RecordBatch, dropped: Counter[str]) -> pa.RecordBatch:
        """Leave out blank rows, comments that have a row's commas, and the header if it recurs."""
        names, first = self.dialect.names, pc.utf8_trim_whitespace(batch[0])
        is_comment = pc.starts_with(batch[0], "# ")
        if self.dialect.sep == " ":
            is_comment = pc.is_in(first, pa.array(["#", "%"]))
        kept = pc.invert(is_comment)
        dropped += Counter({"comment": is_comment.true_count * (self.dialect.sep != " ")})
        for wanted in [[""] * len(names), names][: 1 + self.dialect.has_header]:
            same = pc.equal(first, wanted[0])
            for place in range(1, len(names)):
                if not same.true_count:
                    break
                same = pc.and_(same, pc.equal(pc.utf8_trim_whitespace(batch[place]), wanted[place]))
            kept = pc.and_not(kept, same)
        return batch.filter(kept) if kept.false_count else batch

    def _bytes(self) -> pa.Buffer:
        if isinstance(self.content, Path):
            with pa.memory_map(str(self.content)) as mapped:
                return mapped.read_buffer()
        return self.content

    def _check_quotes(self) -> None:
        """Refuse a field that runs over several lines and does not end as a quoted one must."""
        sep = re.escape(self.dialect.sep)
        quoted = f'(?<![^{sep}\n])"([^"]*+(?:""[^"]*+)*+)(" *(?=[{sep}\n]))?'.encode()
        for field in re.finditer(quoted, self._bytes()):
            if not field[2] and b"\n" in field[1]:
                shown = field[0][:60].decode(errors="ignore").partition("\n")[0]
                raise InputError(
                    f"{self._line_at(field.start())} has a quote that is not closed, at {shown!r}. "
                    "Close it, or remove it."
                )

    def _complaint(self, row: str) -> InputError:
        found = re.search(b"(?m)^" + re.escape(row.encode()) + b"$", self._bytes())
        return InputError(
            f"{self._line_at(found and found.start())} is not a row of "
            f"{len(self.dialect.names):,} fields, as the first is: {row[:120]!r}. Mend it or its "
            "quotes, give --sep, or leave such rows out with --drop-bad-rows."
        )

    def _line_at(self, offset: int | None) -> str:
        if offset is None or not isinstance(self.content, Path):
            return f"A line of {self.source}"
        n_before = sum(1 for _ in re.finditer(b"\n", self._bytes()[:offset]))
        return f"Line {self.dialect.n_above + n_before + 1:,} of {self.source}"


def _is_row(line: str) -> bool:
    """Say of a line with the wrong number of fields whether it was meant as a row."""
    return is_filled(line) and line[0] not in "#%"


def read_lines(
    source: str, dialect: Dialect, drop_bad_rows: bool, lines: list[str], dropped: Counter[str]
) -> Batches:
    """Yield the rows in some lines of a text."""
    text = dialect.mended("".join(f"{line}\n" for line in lines))
    content = pa.py_buffer(text.encode())
    return Lines(source, dialect, content, len(lines), drop_bad_rows).read(dropped)


@dataclass(frozen=True)
class Delimited:
    """The text files of one table, each with the columns that its folders stand for."""

    names: list[str]
    dialect: Dialect
    parts: list[tuple[Lines, dict[str, str]]]

    def batches(self, dropped: Counter[str]) -> Batches:
        """Yield the rows in columns named c0, c1, ..., and count those that are left out."""
        for lines, partition in self.parts:
            columns = {f"c{self.names.index(key)}": value for key, value in partition.items()}
            for batch in lines.read(dropped):
                yield with_partition(columns, batch)


def open_delimited(
    files: Files, engine: SparkEngine, options: TextOptions, expected: Expected
) -> Delimited:
    """Copy text or workbooks to this machine's disk, and find their dialect."""
    parts: list[tuple[Lines, dict[str, str]]] = []
    for file, name, stream in open_files(files, engine.spark):
        copy = engine.work.local_folder() / f"{uuid.uuid4().hex}.txt"
        if files.kind == "workbook":
            sheet = sheet_as_text(name, stream, files.sheet or options.sheet, options.decimal)
            lines = _copied(name, sheet, copy, replace(options, sep=","), expected)
        else:
            with decoding(name, options.encoding):
                text = io.TextIOWrapper(stream, options.encoding)
                lines = _copied(name, text, copy, options, expected)
        if lines:
            own = lines.dialect.names
            parts.append((lines, {k: v for k, v in files.partition(file).items() if k not in own}))
            if own != parts[0][0].dialect.names or list(parts[-1][1]) != list(parts[0][1]):
                raise unlike(name)
    if not parts:
        raise empty(files.source)
    first, partition = parts[0]
    return Delimited([*first.dialect.names, *partition], first.dialect, parts)


def _copied(
    name: str, text: TextIO, copy: Path, options: TextOptions, expected: Expected
) -> Lines | None:
    head: list[str] = []
    size = 0
    while line := text.readline(MOST_LINE_BYTES + 1):
        head.append(line.removeprefix("\ufeff"))
        size += len(line) * is_filled(line)
        if len(line) > MOST_LINE_BYTES:
            raise too_wide(name)
        if len(head) == MOST_HEAD_LINES or size > max(_HEAD, 11 * len(line)):
            break
    if not (dialect := find_dialect(name, head, options, expected)):
        return None
    n_lines = 0
    rest: Iterator[str] = iter(lambda: text.read(_PIECE) + text.readline(MOST_LINE_BYTES), "")
    with copy.open("wb") as clean:
        for piece in filter(None, itertools.chain(["".join(head[dialect.n_above :])], rest)):
            lines = dialect.mended(piece if piece[-1] == "\n" else f"{piece}\n").encode()
            n_lines += lines.count(b"\n")
            clean.write(lines)
    return Lines(name, dialect, copy, n_lines, options.drop_bad_rows)
