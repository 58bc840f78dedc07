"""Reading a whole file into a frame."""

import warnings
from collections.abc import Iterable, Sequence

import polars as pl

from oxcart.data.reading.advice import LayoutError, Remedy, TableError, TableWarning
from oxcart.data.reading.cells import Cells, Place
from oxcart.data.reading.extra_rows import Totals
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.inference import Inference
from oxcart.data.reading.numbers import LEADING_ZERO
from oxcart.data.reading.options import ReadOptions, as_list
from oxcart.data.reading.paths import Paths
from oxcart.data.reading.pieces import joined_as_text, joined_in_one_type, types_of
from oxcart.data.reading.plain import PlainValues, plain_text
from oxcart.data.reading.text import as_text
from oxcart.progress import Progress


def read_table(
    path: Paths,
    *,
    columns: Iterable[str] | None = None,
    drop: Iterable[str] = (),
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    skip_rows: int | None = None,
    drop_lines: Iterable[int] = (),
    pad_rows: bool = False,
    decimal: str | None = None,
    day_first: bool | None = None,
    year_first: bool = False,
    missing: Iterable[str] = (),
    not_missing: Iterable[str] = (),
    numeric: Iterable[str] = (),
    text: Iterable[str] = (),
) -> pl.DataFrame:
    """Read a CSV, Excel, JSON, Parquet or Arrow file, compressed or not, into a polars frame.

    Most files need no option. One that is broken or ambiguous raises a ``ValueError`` that names
    the line, the cause and the option that settles it. Rows that are left out get a warning.

    Parameters
    ----------
    path
        A file, a folder, a pattern such as ``"parts/*.csv"``, or a list of these.
    columns
        The columns to read, in this order. All of them by default.
    drop
        Columns to leave out.
    sheet
        A workbook's sheet, by its name or counted from 1. The first table by default.
    separator
        The character between fields. Comma, semicolon, tab and ``|`` are found unaided.
    encoding
        The text's encoding.
    header
        False names the columns ``column_1`` and so on. True accepts names that look like data.
    skip_rows
        The number of lines above the table. A title is usually found unaided.
    drop_lines
        Lines to leave out, counted from 1.
    pad_rows
        Whether to fill short rows with missing values, instead of refusing them.
    decimal
        The decimal mark, ``"."`` or ``","``.
    day_first
        Whether 01/02/2024 is in February.
    year_first
        Whether 24-01-31 is in 2024.
    missing
        More words that mean a missing value.
    not_missing
        Usual markers, such as ``"NA"``, that are real values here.
    numeric
        Columns to read as numbers. A shared unit is dropped, and other words are missing.
    text
        Columns to read as text.

    Examples
    --------
    >>> import oxcart, pathlib
    >>> _ = pathlib.Path("prices.csv").write_text("item;price\\ntea;2,50\\nbun;NA\\njam;3,25\\n")
    >>> oxcart.read_table("prices.csv").rows()
    [('tea', 2.5), ('bun', None), ('jam', 3.25)]
    """
    wanted = [] if columns is None else as_list(columns)
    options = ReadOptions.among(locals())
    notes: list[TableWarning] = []
    file = TableFile(path, options, notes.append)
    names = file.columns if columns is None else file.names.find_all(wanted)
    dropped = set(file.names.find_all(as_list(drop)))
    try:
        frame = read_columns(file, [name for name in names if name not in dropped])
    except TableError as error:
        if error.column is not None:
            error.remedies += (Remedy("drop", [error.column], "to leave the column out"),)
        raise
    for note in notes:
        warnings.warn(note, stacklevel=2)
    # The estimators would take text that spells numbers for numbers again.
    for column in (frame[name] for name in file.text & set(frame.columns)):
        is_numbers = column.cast(pl.Float64, strict=False).null_count() == column.null_count()
        if is_numbers and not column.str.contains(LEADING_ZERO).any():
            frame = frame.with_columns(column.cast(pl.Categorical))
    return frame


def read_columns(file: TableFile, names: Sequence[str], progress: Progress = None) -> pl.DataFrame:
    """The named columns, but for any that has neither a header nor a value."""

    def refuse(totals: Totals) -> None:
        if totals.column not in file.text:
            as_level = Remedy("text", [totals.column], "if that is a level like any other")
            raise LayoutError(totals.finding, totals.remedy, as_level)

    interpreter, stated = file.interpreter, file.text | file.numeric
    pieces: dict[str, list[pl.Series]] = {name: [] for name in names}
    plain = PlainValues(pieces.keys() - file.text, interpreter)
    places, typed = [], True
    for rows in file.rows(list(pieces), refuse, progress):
        for name, piece in (rows.cells.to_dict() | plain.cast(rows)).items():
            pieces[name].append(piece)
        places.append(rows.place)
        typed &= rows.typed

    found, quantities, unread = {}, set(), set(stated if typed else file.text)
    for name in list(pieces):
        # Each column's pieces are freed as soon as it is whole.
        types = types_of(own := pieces.pop(name))
        if (column := joined_in_one_type(own, types)) is None:
            column = joined_as_text(own, interpreter.decimal.of(name))
        del own
        # A fit uses numbers in place if they are in one piece, but it encodes text anyway.
        found[name] = column = column if typed or column.dtype == pl.String else column.rechunk()
        if column.dtype == pl.String and (not typed or len(types) > 1):
            unread.add(name)
            if any(dtype.is_float() or dtype.is_temporal() for dtype in types):
                quantities.add(name)
        elif not typed and (not types or (pl.Float64 in types and column.is_nan().any())):
            found[name] = column.cast(pl.Float64).fill_nan(None)
    plain_words = plain_text((found[name] for name in unread - stated), interpreter.text_markers)
    found, unread = found | plain_words, unread - plain_words.keys()

    inference, place = Inference(interpreter), Place("", parts=places)

    def interpret(name: str) -> pl.Series:
        cells = Cells(as_text(found[name]), place, interpreter.markers, name in quantities)
        if name in file.text:
            return cells.spread(interpreter.text(cells))
        if name in file.numeric:
            return cells.spread(interpreter.forced_numbers(cells))
        return inference.column(cells)

    found |= interpreter.read_all([name for name in found if name in unread], interpret)
    kept = (c for name, c in found.items() if name not in file.unnamed or c.count() or not len(c))
    return pl.DataFrame(interpreter.without_markers(kept))
