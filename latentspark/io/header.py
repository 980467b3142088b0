"""Which of the first rows of a text is the header, below any title, and which names it gives."""

import re
import statistics
from collections.abc import Callable, Collection
from dataclasses import dataclass

from latentspark.io.spelling import NO_NUMBER, folded

NUMBER = re.compile(r"[-+]?[\d.,]*\d\.?([eE][-+]?\d+)?")
MOST_TITLE_LINES = 100  # the header is looked for this far down
_JUDGED = 50  # cells of a row


@dataclass(frozen=True)
class Expected:
    """What a reader knows of its table beforehand.

    Attributes
    ----------
    names
        Usual names of columns. A line with two of them is the header, and above it is a title.
    starts_with_data
        Given some rows, says whether the first is data, so that there is no header.
    is_list
        Whether one column will do, so that a space may be part of a name.
    sep
        A separator to take if the lines hold it.
    """

    names: Collection[str] = ()
    starts_with_data: Callable[[list[list[str]]], bool] = lambda _: False
    is_list: bool = False
    sep: str | None = None

    def n_known(self, cells: list[str]) -> int:
        return len(
            set(map(folded, self.names)) & {folded(cell.lstrip("#")) for cell in cells[:200]}
        )


@dataclass(frozen=True)
class Row:
    """A row that is not blank, and the lines that it takes."""

    cells: list[str]
    lines: range
    is_quoted: bool


def usual_width(rows: list[Row]) -> int:
    """Return the commonest number of fields. In a tie, later rows count for more than a title."""
    return statistics.mode(len(row.cells) for row in reversed(rows))


def find_header(rows: list[Row], expected: Expected, *, no_header: bool) -> tuple[int, bool]:
    """Return the place of the table's first row, and whether it is a header."""
    width = usual_width(rows)
    for place, row in enumerate(rows[:MOST_TITLE_LINES]):
        cells = row.cells
        if _is_remark(rows[place:], expected):
            continue
        if len(cells) == width and expected.starts_with_data([row.cells for row in rows[place:]]):
            return place, False
        if sum(map(bool, cells)) >= min(width, 2) or (len(cells) == width == 2 and cells[1]):
            break
        if expected.is_list and " " not in cells[0]:  # an entry, which must not pass for a title
            break
        if width == 2 and not no_header and _is_rs_header(row, rows[place + 1 :], expected):
            return place, True
    else:
        place = 0
    if no_header:
        return place, False
    return place + _n_title_rows(rows[place:], expected), True


def _is_remark(rows: list[Row], expected: Expected) -> bool:
    """Recognize a comment with no space after its mark. `#id` and `#7` may begin a table."""
    cells = rows[0].cells
    is_marked = cells[0].startswith(("#", "%")) and not rows[0].is_quoted
    if not is_marked or not rows[1:] or expected.n_known(cells) > 1:
        return False
    return len(cells) != usual_width(rows) or expected.n_known(rows[1].cells) > 1


def _is_rs_header(row: Row, below: list[Row], expected: Expected) -> bool:
    """Recognize the one name that R writes above row names and one column."""
    is_name = len(row.cells) == 1 and " " not in row.cells[0]
    is_adjacent = bool(below) and below[0].lines.start == row.lines.stop
    return is_name and is_adjacent and (row.is_quoted or expected.n_known(row.cells) > 0)


def _n_title_rows(rows: list[Row], expected: Expected) -> int:
    """Count the rows of several cells above the header: details of the export, or group names."""
    first, width = rows[0].cells, usual_width(rows)
    used = [at for at in range(1, min(width, _JUDGED)) if any(_cell(r, at) for r in rows[1:20])]
    is_prose = any(" " in cell for cell in first) or any(map(NUMBER.fullmatch, first))
    is_rs = len(first) == width - 1 and all(first) and not is_prose
    is_rs = is_rs and len(rows[1].cells) == width
    begins_as_usual = len(first) == width and expected.n_known(first[:1])
    if is_rs or begins_as_usual or expected.n_known(first) > 1:
        return 0
    for place, row in enumerate(rows[:MOST_TITLE_LINES]):
        names = [_cell(row, at) for at in used]
        if len(row.cells) != width or not all(names) or (not place and first[0][:1] == "#"):
            continue
        are_words = not any(NUMBER.fullmatch(name) or name in NO_NUMBER for name in names)
        below = [_cell(later, at) for later in rows[place + 1 : place + 3] for at in used]
        is_apart = row.lines.start > rows[place - 1].lines.stop
        is_header = are_words and (is_apart or any(map(NUMBER.fullmatch, below)))
        return place if is_header else 0
    return 0


def _cell(row: Row, place: int) -> str:
    return row.cells[place] if place < len(row.cells) else ""


def header_names(rows: list[Row], expected: Expected) -> list[str]:
    """Give the header, which is the first row, as many names as the others have fields."""
    names, width = rows[0].cells, usual_width(rows)
    if width != len(names) + 1:
        return names if any(names[width:]) else names[:width]
    below = [row.cells for row in rows[1:] if len(row.cells) == width]
    if not any(cells[-1] for cells in below):  # a separator at the end of each row
        return [*names, ""]
    # R writes no name above its row names, which differ. A decimal comma also adds a field.
    may_be_split = expected.n_known(names) > 1 and not rows[0].is_quoted
    may_be_split = may_be_split and all(
        cells[-1].isdigit() and cells[0].isdigit() for cells in below
    )
    are_names = len({cells[0] for cells in below}) == len(below)
    return ["", *names] if are_names and not may_be_split else names
