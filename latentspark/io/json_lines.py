"""JSON Lines of any width, as Arrow batches."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from latentspark.errors import InputError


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
