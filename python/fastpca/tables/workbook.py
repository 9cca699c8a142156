"""A sheet of an xlsx workbook, written out as text so that it meets the same rules."""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import IO, BinaryIO

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from fastpca.tables.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from fastpca.tables.options import Options
from fastpca.tables.rules.cells import any_number
from fastpca.tables.text import Text
from fastpca.tables.wording import Notes, no_such, quoted, quoted_list

# A cell that closes its own tag has a style but no value.
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c (?:[^>]*? )?r=["']([A-Z]{1,7})(\d{1,10})["'][^>/]*>""")
_ROWS_JUDGED = 200


def open_sheet(stream: BinaryIO, options: Options, notes: Notes) -> Text:
    try:
        _check_size(stream)
        stream.seek(0)
        with CalamineWorkbook.from_filelike(stream) as book:
            sheet = _choose_sheet(book, options.sheet)
            others = [name for name in book.sheet_names if name != sheet.name]
    except (zipfile.BadZipFile, CalamineError, OSError, RuntimeError) as error:
        raise ValueError(f"it is not a readable xlsx workbook ({error})") from error
    notes.add(
        f"Read sheet {quoted(sheet.name)} of the workbook"
        + (f", and not {quoted_list(others)}." if others else ".")
    )
    written = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    csv.writer(written, lineterminator="\n").writerows(_rows(sheet, options.decimal or "."))
    return Text(written.detach(), "utf-8", ",")


def _check_size(stream: BinaryIO) -> None:
    with zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise ValueError("it is a zip archive, not xlsx; unpack it, or save it as xlsx or CSV")
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_WORKBOOK_BYTES:
            raise ValueError(
                f"it unpacks to {unpacked:,} bytes, and the limit is {MAX_WORKBOOK_BYTES:,}; "
                "save the sheet as CSV"
            )
        for member in archive.infolist():
            with archive.open(member) as content:  # reading it also verifies the size it declares
                _check_extent(content)


def _check_extent(content: IO[bytes]) -> None:
    """Refuse a far-off cell: calamine allocates the whole rectangle, and aborts if it cannot."""
    last_column, last_row, tail = b"A", 1, b""
    while chunk := content.read(1 << 20):
        if cells := _FILLED_CELL.findall(tail + chunk):
            columns, rows = map(set, zip(*cells, strict=True))
            last_column = max(last_column, *columns, key=lambda letters: (len(letters), letters))
            last_row = max(last_row, *map(int, rows))
        tail = chunk[-256:]
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last_column)))
    if width * last_row > MAX_SHEET_CELLS:
        raise ValueError(
            f"a sheet reaches to column {last_column.decode()} and row {last_row:,}, and the limit "
            f"is {MAX_SHEET_CELLS:,} cells; delete what lies outside the table, or save it as CSV"
        )


def _choose_sheet(book: CalamineWorkbook, wanted: str | int | None) -> CalamineSheet:
    def load(name: str) -> CalamineSheet:
        return book.get_sheet_by_name(name, load_merged_cells=False)

    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
        name = (
            str(wanted) if wanted in book.sheet_names else by_number.get(str(wanted), str(wanted))
        )
        if name not in book.sheet_names:
            raise no_such("sheet", name, book.sheet_names)
        return load(name)
    sheets = [
        load(sheet.name)
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    tables = [sheet for sheet in sheets if _holds_table(sheet)] or [s for s in sheets if s.height]
    if len(tables) > 1:
        names = quoted_list([sheet.name for sheet in tables], most=8)
        raise ValueError(f"several sheets hold a table ({names}); choose one with --sheet")
    if not tables:
        raise ValueError("it is empty")
    return tables[0]


def _holds_table(sheet: CalamineSheet) -> bool:
    rows = islice(filter(any, _rows(sheet, ".")), _ROWS_JUDGED)
    return sum(sum(bool(any_number(cell)) for cell in row[:50]) > 1 for row in rows) > 1


def _rows(sheet: CalamineSheet, decimal: str) -> Iterator[list[str]]:
    """Every row from the sheet's first, so that a row has the number that the user sees."""
    if sheet.height:
        for row in sheet.iter_rows(preserve_errors=True):
            yield [_as_text(cell, decimal) for cell in row]


def _as_text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    # One line to a row keeps the numbering; a break in a cell is only the sheet's wrapping.
    return " ".join(str(cell).splitlines())
