"""Surveys of the workbooks that are binary records: .xls ([MS-XLS]) and .xlsb ([MS-XLSB])."""

from array import array
from collections.abc import Iterator, Sequence
from io import BytesIO
from struct import unpack_from
from typing import IO

import numpy as np
import polars as pl
from olefile import OleFileIO

from oxcart.data.reading.workbooks.markup import Package
from oxcart.data.reading.workbooks.survey import Survey, percent_styles, single_cells

_XLS_BEGIN, _XLS_END, _XLS_PASSWORD, _XLS_SHEET = 0x809, 0x0A, 0x2F, 0x85
_XLS_FORMAT, _XLS_STYLE, _XLS_NUMBERS = 0x41E, 0xE0, 0xBD
_XLS_VALUES = {0x06, 0xD6, 0xFD, 0x203, 0x204, 0x205, 0x27E}
_XLSB_ROW, _XLSB_BLANK, _XLSB_LAST_CELL, _XLSB_LAST_SHORT_CELL = 0, 1, 11, 18
_XLSB_FORMAT, _XLSB_STYLE, _XLSB_SHEET, _XLSB_CELL_STYLES = 44, 47, 156, 617


def survey_xls(content: bytes) -> dict[int, Survey]:
    stream = _workbook_stream(content)
    sheets: dict[int, array[int]] = {}
    formats, custom, cells, depth, at = [], {}, array("q"), 0, 0
    while at + 4 <= len(stream):
        kind, size = unpack_from("<HH", stream, at)
        start, at = at + 4, at + 4 + size
        # A chart inside a sheet has records of values too.
        if kind in _XLS_VALUES and depth == 1:
            cells.extend(unpack_from("<HHH", stream, start))
        elif kind == _XLS_NUMBERS and depth == 1:
            row, first = unpack_from("<HH", stream, start)
            for column, place in enumerate(range(start + 4, at - 2, 6), first):
                cells.extend((row, column, stream[place] | stream[place + 1] << 8))
        elif kind == _XLS_BEGIN:
            cells, depth = (sheets[start - 4], 1) if start - 4 in sheets else (cells, depth + 1)
        elif kind == _XLS_END:
            depth -= 1
        elif kind == _XLS_SHEET:
            sheets[unpack_from("<I", stream, start)[0]] = array("q")
        elif kind == _XLS_STYLE:
            formats.append(unpack_from("<H", stream, start + 2)[0])
        elif kind == _XLS_FORMAT:
            # Excel 97 has a longer head before the text than Excel 5, with a flag for UTF-16.
            is_97 = stream[5] == 6
            encoding = "utf-16-le" if is_97 and stream[start + 4] & 1 else "latin-1"
            code = stream[start + (5 if is_97 else 3) : at].decode(encoding, "replace")
            custom[unpack_from("<H", stream, start)[0]] = code
        elif kind == _XLS_PASSWORD:
            raise ValueError("it is protected by a password")
    scaling = percent_styles(formats, custom)
    return {place: _survey(cells, scaling) for place, cells in enumerate(sheets.values())}


def _workbook_stream(content: bytes) -> bytes:
    """An .xls file is a small file system, of which one file holds the records."""
    with OleFileIO(BytesIO(content)) as files:
        if not (name := next(filter(files.exists, ("Workbook", "Book")), None)):
            raise ValueError("it is protected by a password, or is another kind of Office file")
        return bytes(files.openstream(name).read())


def survey_xlsb(package: Package, place: int) -> Survey:
    formats: list[int] = []
    custom = {}
    for kind, record in _records(package.open("styles.bin")) if package.has("styles.bin") else ():
        if kind == _XLSB_FORMAT:
            custom[unpack_from("<H", record)[0]] = _text(record, 2)
        elif kind == _XLSB_CELL_STYLES:
            # The styles so far were the named ones, which cells do not refer to.
            formats.clear()
        elif kind == _XLSB_STYLE:
            formats.append(unpack_from("<H", record, 2)[0])
    book = _records(package.open(package.book, "/"))
    links = [_text(record, 8) for kind, record in book if kind == _XLSB_SHEET]
    cells, row, column = array("q"), 0, -1
    for kind, record in _records(package.linked(links[place])):
        if kind == _XLSB_ROW:
            [row], column = unpack_from("<I", record), -1
        elif kind <= _XLSB_LAST_SHORT_CELL:
            if kind <= _XLSB_LAST_CELL:
                column, style = unpack_from("<IH", record)
            else:
                # A short record is for the next column.
                [style], column, kind = (
                    unpack_from("<H", record),
                    column + 1,
                    kind - _XLSB_LAST_CELL,
                )
            if kind != _XLSB_BLANK:
                cells.extend((row, column, style))
    return _survey(cells, percent_styles(formats, custom))


def _records(part: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each record's kind and content. Kinds and sizes are written seven bits to a byte."""
    with part:
        data, at = part.read(), 0
    while at < len(data):
        kind = data[at]
        if kind > 127:
            kind, at = kind & 127 | data[at + 1] << 7, at + 1
        size, shift, at = data[at + 1] & 127, 7, at + 2
        while data[at - 1] > 127 and shift < 28:
            size, shift, at = size | (data[at] & 127) << shift, shift + 7, at + 1
        yield kind, data[at : (at := at + size)]


def _text(record: bytes, at: int) -> str:
    [length] = unpack_from("<I", record, at)
    return record[at + 4 : at + 4 + 2 * length].decode("utf-16-le", "replace")


def _survey(cells: "array[int]", scaling: Sequence[int]) -> Survey:
    frame = pl.DataFrame(np.asarray(cells).reshape(-1, 3), ["top", "left", "style"], orient="row")
    return Survey(single_cells(frame, scaling), None)
