"""A sheet of an .xlsx workbook as comma-separated text, which is then read like any other."""

import csv
import io
import warnings
import zipfile
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa

from latentspark.errors import InputError
from latentspark.units import listed

MOST_WORKBOOK_BYTES = 100 * 2**20  # unzipped: about 2 million cells


def sheet_as_text(
    name: str, stream: pa.NativeFile, sheet: str | None, decimal: str | None
) -> io.StringIO:
    """Return the sheet that is named, or the only visible one with data."""
    content = stream.read(min(stream.size(), MOST_WORKBOOK_BYTES + 1))
    try:
        parts = [] if stream.read(1) else zipfile.ZipFile(io.BytesIO(content)).infolist()
        if max(len(content), sum(part.file_size for part in parts)) > MOST_WORKBOOK_BYTES:
            raise InputError(
                f"{name} is over {MOST_WORKBOOK_BYTES >> 20} MB when unzipped, which is the limit "
                "for a workbook. Save the table as CSV or Parquet."
            )
        with warnings.catch_warnings(action="ignore"):  # about styles and charts that it skips
            rows = _rows(name, content, sheet, decimal or ".")
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise InputError(
            f"Cannot read {name} as an .xlsx workbook ({str(error)[:120]}). Check that it is whole "
            "and has no password, or save the table as CSV."
        ) from None
    # A table may begin in any column, and the rows end where their cells do.
    places = [place for place in range(max(map(len, rows), default=0)) if _is_used(rows, place)]
    text = io.StringIO(newline=None)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([row[at] if at < len(row) else "" for at in places] for row in rows)
    text.seek(0)
    return text


def _is_used(rows: list[list[str]], place: int) -> bool:
    return any(row[place] for row in rows if place < len(row))


def _rows(name: str, content: bytes, wanted: str | None, decimal: str) -> list[list[str]]:
    sheets = _sheets(content, values=True)
    sheet = _chosen(name, sheets, wanted)
    rows, blanks = [], set()
    for cells in sheet.iter_rows():
        rows.append([_spelled(cell, decimal) for cell in cells])
        stored = (cell for cell in cells if cell.value is None and hasattr(cell, "row"))
        blanks |= {(cell.row, cell.column) for cell in stored if cell.data_type == "n"}
    for cells in _sheets(content, values=False)[sheet.title].iter_rows() if blanks else ():
        for cell in cells:
            if cell.data_type == "f" and (cell.row, cell.column) in blanks:
                raise InputError(
                    f"The formula in cell {cell.coordinate} of {name} has never been worked out. "
                    "Open the workbook in a spreadsheet program and save it again."
                )
    return rows


def _sheets(content: bytes, *, values: bool) -> dict[str, Any]:
    """Open a workbook's sheets, with the formulas or with the values that they last gave."""
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(content), read_only=True, data_only=values, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs state too few rows
    return {sheet.title: sheet for sheet in book.worksheets}


def _chosen(name: str, sheets: dict[str, Any], wanted: str | None) -> Any:
    if wanted:
        titles = [title for title in sheets if title.strip().lower() == wanted.strip().lower()]
        if not titles:
            raise InputError(
                f"{name} has no sheet {wanted!r}. Name one of {listed([*sheets], 30)}."
            )
        return sheets[titles[0]]
    titles = [
        title
        for title, sheet in sheets.items()
        if sheet.sheet_state == "visible"
        and any(value is not None for row in sheet.values for value in row)
    ]
    if titles[1:]:
        raise InputError(
            f"{name} has several sheets with data: {listed(titles, 30)}. Name one with --sheet, "
            f"or for a side table as in FILE.xlsx#{titles[0]}."
        )
    return sheets[(titles or [*sheets])[0]]


def _spelled(cell: Any, decimal: str) -> str:
    """Return a cell's whole value, with the leading zeros that a format such as 00000 shows."""
    value = cell.value
    if isinstance(value, datetime):
        if value.microsecond in (1000, 999_000):  # a fraction of a day is not exact
            value = (value + timedelta(milliseconds=1)).replace(microsecond=0)
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if value % 1 or abs(value) > 2**63:
        return repr(float(value)).replace(".", decimal)
    shown = cell.number_format or ""
    return str(int(value)).zfill(0 if shown.strip("0") else len(shown))
