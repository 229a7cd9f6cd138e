"""A workbook's sheets as rows of text, as their writer saw them."""

import io
import re
import zipfile
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from xml.etree import ElementTree

import python_calamine as calamine

from ...basics import decimals, human
from ...basics.errors import InputError, listed

MOST_SHEET_BYTES = 200_000_000  # of a workbook, once unzipped
MOST_COLUMNS = 2000
_DAY_ZERO = datetime(1899, 12, 31)
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

Corners = tuple[tuple[int, int], tuple[int, int]]  # the first and the last cell, each as row and column


class Sheet(NamedTuple):
    """rows: the cells as text. merged: the rows and the columns of each merged cell."""

    rows: list[list[str]]
    merged: list[tuple[range, range]]


def read_sheets(content: bytes, only: str | None) -> dict[str, Sheet]:
    try:
        if zipfile.is_zipfile(file := io.BytesIO(content)):
            unzipped_bytes = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
            if unzipped_bytes > MOST_SHEET_BYTES:
                raise InputError(
                    f"the workbook unzips to over {human.size(MOST_SHEET_BYTES)}; save it as CSV"
                )
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [each.name for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
        if only is not None and only not in names:
            raise InputError(f"the workbook has no sheet {only!r}; it has {listed(names)}")
        in_ods = _merged_in_ods(file)
        sheets = {}
        for name in [only] if only else names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=in_ods is None)
            corners = sheet.merged_cell_ranges if in_ods is None else in_ods.get(name)
            sheets[name] = _sheet(sheet, corners or [])
        return sheets
    except (calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise InputError(f"this is not a readable workbook: {error}") from None


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"the table has {columns:,} columns, over the limit of {MOST_COLUMNS:,}")


def _merged_in_ods(file: io.BytesIO) -> dict[str, list[Corners]] | None:
    """Each sheet's merged cells, which calamine does not give for this format. None for any other."""
    if not zipfile.is_zipfile(file) or "content.xml" not in (archive := zipfile.ZipFile(file)).namelist():
        return None

    def number(element: ElementTree.Element, what: str) -> int:
        text = element.get(f"{_ODS}number-{what}", "")
        return int(text) if text.isdecimal() else 1

    merged: dict[str, list[Corners]] = {}
    if b"-spanned" in (content := archive.read("content.xml")):
        for table in ElementTree.fromstring(content).iter(f"{_ODS}table"):
            corners, top = merged.setdefault(table.get(f"{_ODS}name", ""), []), 0
            for row in table.iter(f"{_ODS}table-row"):
                left = 0
                for cell in row:
                    down, across = number(cell, "rows-spanned"), number(cell, "columns-spanned")
                    if down * across > 1:
                        corners.append(((top, left), (top + down - 1, left + across - 1)))
                    left += number(cell, "columns-repeated")
                top += number(row, "rows-repeated")
    return merged


def _sheet(sheet: calamine.CalamineSheet, corners: list[Corners]) -> Sheet:
    """Without the blank rows and columns that a stray space adds after the table."""
    cells = sheet.to_python(skip_empty_area=False)
    filled = [
        {column: text for column, cell in enumerate(row) if cell != "" and (text := _as_text(cell)).strip()}
        if row.count("") < len(row)
        else {}
        for row in cells
    ]
    while filled and not filled[-1]:
        filled.pop()
    width = max((max(row) + 1 for row in filled if row), default=0)
    check_width(width)
    merged = [
        (range(top, min(bottom + 1, len(filled))), range(left, min(right + 1, width)))
        for (top, left), (bottom, right) in corners
        if top < len(filled) and left in filled[top]
    ]
    return Sheet([[row.get(column, "") for column in range(width)] for row in filled], merged)


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        text = str(int(cell) if cell.is_integer() else cell)
        # The number 1.125 has one reading, and so must its text.
        has_two = re.fullmatch(decimals.TWO_READINGS, text.removeprefix("-"))
        return decimals.respell(text, ".") if has_two else text
    if isinstance(cell, date) and not isinstance(cell, datetime):
        cell = datetime.combine(cell, time())
    if isinstance(cell, datetime) and cell.year == 1900:  # a time of 24 hours or more
        cell -= _DAY_ZERO
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds()), 3), 60)
        clock = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return f"-{clock}" if cell < timedelta() else clock
    return str(cell)


def join_header(sheet: Sheet, header: int, is_heading: Callable[[str], bool]) -> int:
    """Make one row of a header that merged cells spread over two, and say which row that is."""
    rows = sheet.rows
    for top in (header, header - 1):
        if top < 0 or top + 1 >= len(rows):
            continue
        upper, lower = rows[top], rows[top + 1]
        starting = [(down, across) for down, across in sheet.merged if down.start == top]
        groups = {column: upper[across.start] for _, across in starting for column in across if across[1:]}
        tall = any(down[1:] for down, _ in starting)
        is_title = sum(map(bool, upper)) < 2 and bool(upper[0] or not lower[0])
        below = [column for column, cell in enumerate(lower) if cell]
        is_data = top == header and not tall and not groups.keys() >= set(below)
        if is_title or is_data or not (groups or tall) or any(lower[c][0].isdigit() for c in below):
            continue
        joined = [own or above for above, own in zip(upper, lower, strict=True)]
        for column in below:
            own, group = lower[column], groups.get(column, upper[column])
            if group and (lower.count(own) > 1 or not is_heading(own) or is_heading(f"{group} {own}")):
                joined[column] = f"{group} {own}"
        rows[top + 1] = joined
        return top + 1
    return header


def fill_merged(sheet: Sheet, header: int) -> list[str]:
    """Give each cell under the header the value of the merged cell that covers it. Returns notes."""
    rows, names = sheet.rows, sheet.rows[header]
    first = next(column for column, name in enumerate(names) if name)
    headings: dict[str, None] = {}
    for down, across in sheet.merged:
        if down.start <= header:
            continue
        # A label that runs on from the first column is no value of the others.
        columns = [column for column in (across[:1] if across.start <= first else across) if names[column]]
        for row in down:
            if any(rows[row]) and (row > down.start or columns[1:]):
                for column in columns:
                    rows[row][column] = rows[down.start][across.start]
                    headings[names[column]] = None
    return [f"Merged cells under {listed(headings)} count for each row that they cover."] if headings else []
