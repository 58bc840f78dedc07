"""A workbook's sheet, as the text that a spreadsheet would save."""

import csv
import io
import re
from functools import partial

from oxcart.data.reading.advice import FormatError, Notify, Remedy, TableWarning
from oxcart.data.reading.options import ReadOptions
from oxcart.text import listed, quoted


def sheet_as_csv(content: bytes, options: ReadOptions, notify: Notify) -> bytes:
    """A sheet has a text file's titles, markers and totals, so it is read as one, row by row."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names, load = book.sheet_names, partial(book.get_sheet_by_name, load_merged_cells=False)
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        if options.sheet is None:
            # A sheet of notes often comes before the table.
            tables = (sheet for sheet in map(load, names) if min(sheet.height, sheet.width) > 1)
            sheet = next(tables, None) or max(map(load, names), key=lambda sheet: sheet.height)
        elif name := options.sheet if options.sheet in names else by_number.get(str(options.sheet)):
            sheet = load(str(name))
        else:
            raise FormatError(f"There is no sheet {quoted(options.sheet)} among {listed(names)}.")
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise FormatError(f"The file is not a readable workbook: {error}.") from None
    if options.sheet is None and len(names) > 1:
        other = next(name for name in names if name != sheet.name)
        finding = f"Read the sheet {quoted(sheet.name)}. The workbook has {listed(names)}."
        notify(TableWarning(finding, Remedy("sheet", other, "(or another name) to read another")))

    def written(cell: object) -> object:
        if not isinstance(cell, float):
            return cell
        # As text, 1.234 might be taken for a thousand and more, which 1.2340 cannot.
        digits = re.sub(r"(\.\d{3})$", r"\g<1>0", repr(cell).removesuffix(".0"))
        return digits.replace(".", options.decimal or ".")

    text = io.StringIO()
    csv.writer(text).writerows(map(written, row) for row in rows)
    return text.getvalue().encode()
