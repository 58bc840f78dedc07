"""Reading a whole file into a frame."""

import warnings
from collections.abc import Iterable, Sequence

import polars as pl

from oxcart.data.reading.advice import LayoutError, Remedy, TableError, TableWarning
from oxcart.data.reading.extra_rows import Totals
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.gathering import Gathering
from oxcart.data.reading.numbers import LEADING_ZERO
from oxcart.data.reading.options import ReadOptions, as_list
from oxcart.data.reading.paths import Paths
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
        A workbook's sheet, by its name or counted from 1. By default, the first visible table
        that has the ``columns``.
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
        Columns to read as numbers. Every other word in them is missing.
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

    gathering = Gathering(file, names)
    for rows in file.rows(list(dict.fromkeys(names)), refuse, progress):
        gathering.add(rows)
    columns = gathering.finish()
    return pl.DataFrame(
        [c for c in columns if c.name not in file.unnamed or c.count() or not len(c)]
    )
