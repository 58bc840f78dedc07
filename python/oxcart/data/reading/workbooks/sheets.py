"""A workbook's sheet, as the text that a spreadsheet would save."""

import csv
import io
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from oxcart.data.reading.advice import FormatError, Notify, Remedy, TableError, TableWarning
from oxcart.data.reading.names import Names
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.workbooks.binary import survey_xls, survey_xlsb
from oxcart.data.reading.workbooks.markup import Package, survey_ods, survey_xlsx
from oxcart.data.reading.workbooks.merges import Grid, find_header, unmerge
from oxcart.data.reading.workbooks.survey import Area, Survey, check_size
from oxcart.text import listed, quoted


class _Sheet(NamedTuple):
    name: str
    rows: Grid
    is_table: bool
    has_percentages: bool


def sheet_as_csv(content: bytes, options: ReadOptions, notify: Notify) -> tuple[bytes, bool]:
    """The text, and whether a cell's format turned a stored 0.12 into 12%.

    A sheet has a text file's titles, markers and totals, so it is read as one, row by row.
    """
    with _naming_damage():
        book = _Book(content, options)
    names = book.names
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    if options.sheet is None:
        sheet = _default_sheet(book, options)
        if other := next((name for name in names if name != sheet.name), None):
            finding = f"Read the sheet {quoted(sheet.name)}. The workbook has {listed(names)}."
            notify(TableWarning(finding, _another(other)))
    elif name := options.sheet if options.sheet in names else by_number.get(str(options.sheet)):
        sheet = book.load(str(name))
    else:
        raise FormatError(f"There is no sheet {quoted(options.sheet)} among {listed(names)}.")

    text, mark = io.StringIO(), options.decimal or "."
    csv.writer(text).writerows(
        [_written(repr(cell), mark) if type(cell) is float else cell for cell in row]
        for row in sheet.rows
    )
    return text.getvalue().encode(), sheet.has_percentages


class _Book:
    """calamine's values, with what a survey adds to them."""

    def __init__(self, content: bytes, options: ReadOptions) -> None:
        self._options, self._survey = options, _surveyor(content)
        self._book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        self.names = self._book.sheet_names
        sheets = self._book.sheets_metadata
        self.visible = [it.name for it in sheets if it.visible == SheetVisibleEnum.Visible]

    def load(self, name: str) -> _Sheet:
        with _naming_damage():
            survey = self._survey(self.names.index(name))
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=survey.merges is None)
            rows: Grid = sheet.to_python(skip_empty_area=False)
        mark, has_percentages = self._options.decimal or ".", False
        for row, column in survey.percentages():
            cells = rows[row] if row < len(rows) else []
            if column < len(cells) and type(cells[column]) in (int, float):
                # A spreadsheet shows 15 digits, which hides the rounding of the product.
                cells[column] = _written(f"{cells[column] * 100:.15g}", mark) + "%"
                has_percentages = True
        if (merges := survey.merges) is None:
            merges = [Area(*start, *end) for start, end in sheet.merged_cell_ranges]
        unmerge(rows, merges, self._options)
        return _Sheet(name, rows, min(sheet.height, sheet.width) > 1, has_percentages)


def _surveyor(content: bytes) -> Callable[[int], Survey]:
    """What gives the survey of the sheet at a place, once its size has been checked."""
    archive = ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
    if archive is None or "content.xml" in archive.namelist():
        # calamine loads every sheet of these formats as it opens the file.
        surveys = survey_ods(archive) if archive else survey_xls(content)
        check_size(surveys)
        return surveys.__getitem__
    package = Package(archive)

    def checked(place: int) -> Survey:
        survey = (survey_xlsb if package.book.endswith(".bin") else survey_xlsx)(package, place)
        check_size({place: survey})
        return survey

    return checked


def _default_sheet(book: _Book, options: ReadOptions) -> _Sheet:
    """The first visible table among those that have the most of the wanted columns."""
    best: tuple[tuple[int, bool, int], _Sheet] | None = None
    for name in book.visible or book.names:
        try:
            sheet = book.load(name)
        except FormatError as error:
            error.remedies += tuple(_another(it) for it in book.names if it != name)[-1:]
            raise
        at = find_header(sheet.rows, options)
        header = Names(
            [str(cell).removesuffix(".0") for row in sheet.rows[at : at + 1] for cell in row]
        )
        found = sum(
            bool(header.matches(item)) or all(map(header.matches, item.split(",")))
            for item in options.wanted
        )
        if sheet.is_table and found == len(options.wanted):
            return sheet
        # A sheet of notes often comes before the table.
        rank = found, sheet.is_table, 0 if sheet.is_table else len(sheet.rows)
        best = (rank, sheet) if best is None or rank > best[0] else best
    if best is None:
        raise FormatError("The workbook has no sheet.")
    return best[1]


def _another(name: str) -> Remedy:
    return Remedy("sheet", name, "(or another name) to read another")


def _written(digits: str, mark: str) -> str:
    # As text, 1.234 might be taken for a thousand and more, which 1.2340 cannot.
    digits = digits + "0" if digits[-4:-3] == "." else digits.removesuffix(".0")
    return digits if mark == "." else digits.replace(".", mark)


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except TableError:
        raise
    except (CalamineError, ValueError, RuntimeError, OSError, ParseError) as error:
        raise FormatError(f"The file is not a readable workbook: {error}.") from None
    except (LookupError, struct.error):
        raise FormatError("The file is not a readable workbook: a part is missing.") from None
    except BaseException as error:
        # calamine panics at some broken records, with a class that cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        raise FormatError("The file is not a readable workbook: a record is broken.") from None
