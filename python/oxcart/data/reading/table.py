"""Reading a whole file into a frame."""

import os
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from oxcart.data.reading.advice import Remedy, TableError, TableWarning, counted
from oxcart.data.reading.blocks import Progress
from oxcart.data.reading.cells import Cells
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.plain import Marks, cast_plain, plain_type
from oxcart.data.reading.text import as_text, without_stated_numbers
from oxcart.data.reading.totals import find_totals

_MOST_JOINS_AT_ONCE = 4


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Iterable[str] | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    skip_rows: int | None = None,
    drop_lines: Iterable[int] = (),
    pad_rows: bool = False,
    decimal: str | None = None,
    day_first: bool | None = None,
    missing: Iterable[str] = (),
    not_missing: Iterable[str] = (),
    numeric: Iterable[str] = (),
    text: Iterable[str] = (),
) -> pl.DataFrame:
    """Read a CSV, TSV, gzipped or Parquet file into a polars frame.

    Most files need no option. One that is broken or ambiguous raises a ``ValueError`` that names
    the line, the cause and the option that settles it. Rows that are left out get a warning.

    Parameters
    ----------
    columns : the columns to read, in this order. All of them by default.
    separator : the character between fields. Comma, semicolon, tab and ``|`` are found unaided.
    encoding : the text's encoding.
    header : False names the columns ``column_1`` and so on. True accepts names that look like data.
    skip_rows : the number of lines above the table. A title is usually found unaided.
    drop_lines : lines to leave out, counted from 1.
    pad_rows : fill short rows with gaps, instead of refusing them.
    decimal : the decimal mark, ``"."`` or ``","``.
    day_first : whether 01/02/2024 is in February.
    missing : more words that mean a gap.
    not_missing : usual markers, such as ``"NA"``, that are real values here.
    numeric : columns to read as numbers. A shared unit is dropped, and other words become gaps.
    text : columns to read as text.
    """
    options = ReadOptions(
        separator=separator,
        encoding=encoding,
        header=header,
        skip_rows=skip_rows,
        drop_lines=frozenset(drop_lines),
        pad_rows=pad_rows,
        decimal=decimal,
        day_first=day_first,
        missing=_words(missing),
        not_missing=_words(not_missing),
        numeric=_words(numeric),
        text=_words(text),
    )
    notes: list[TableWarning] = []
    file = TableFile(path, options, notes.append)
    names = file.columns if columns is None else file.names.find_all(_words(columns))
    frame = read_columns(file, names)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return frame


def _words(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, given))


def read_columns(
    file: TableFile,
    names: Sequence[str],
    progress: Progress | None = None,
) -> pl.DataFrame:
    """The named columns, but for any that has neither a header nor a value."""
    names = list(dict.fromkeys(names))
    if file.layout:
        found, lines = _read_text(file, names, progress)
        unread = [name for name in names if found[name].dtype == pl.String]
    else:
        with file.parquet() as scan:
            frame = file.with_stated_gaps(scan.select(names).collect())
        found, lines = frame.to_dict(), pl.int_range(1, frame.height + 1, eager=True)
        unread = [name for name in names if name in file.numeric or name in file.text]

    def interpret(name: str) -> pl.Series:
        cells = Cells(as_text(found[name]), file.place(lines), file.interpreter.markers)
        if name in file.text:
            return cells.spread(file.interpreter.text(cells))
        if name in file.numeric:
            return cells.spread(file.interpreter.forced_numbers(cells))
        return cells.spread(file.interpreter.infer(cells))

    found |= file.interpreter.read_all(unread, interpret)
    unnamed = file.layout.unnamed if file.layout and len(lines) else ()
    kept = (found.pop(name) for name in names if name not in unnamed or found[name].count())
    return pl.DataFrame([without_stated_numbers(column, file.options) for column in kept])


def _read_text(
    file: TableFile, names: list[str], progress: Progress | None
) -> tuple[dict[str, pl.Series], pl.Series]:
    """Each column as plain numbers or else as text, and each row's line."""
    marks = file.plain_columns([name for name in names if name not in file.text])
    found, lines, empty_rows = _gather(file, names, marks, progress)
    if surprises := [name for name in names if name not in found]:
        found |= _gather(file, surprises, {}, progress)[0]
    if empty_rows:
        file.notify(TableWarning(f"Left out {counted(empty_rows, 'empty row')}."))
    return found, lines


def _gather(
    file: TableFile, names: list[str], marks: Marks, progress: Progress | None
) -> tuple[dict[str, pl.Series], pl.Series, int]:
    """One pass over the file. A column that turns out not to have its plain type is left out."""
    marks = dict(marks)
    pieces = {
        name: [pl.Series(name, dtype=plain_type(marks[name]) if name in marks else pl.String)]
        for name in names
    }
    lines, empty_rows, last = [pl.Series(dtype=pl.Int64)], 0, None
    for block in file.blocks(names, marks, progress):
        if not (filled := block.filled_rows()).all():
            empty_rows += len(filled) - int(filled.sum())
            block = block.filter(filled)
        plain = cast_plain(block.cells, marks, file.interpreter.markers)
        for name in marks.keys() - plain.keys():
            del marks[name], pieces[name]
        for column in block.cells:
            if column.name in pieces:
                pieces[column.name].append(plain.get(column.name, column))
        lines.append(block.lines)
        last = block if block.cells.height else last
    if last and (totals := find_totals(last)) and totals.column not in file.text:
        as_level = Remedy("text", [totals.column], "if that is a level like any other")
        raise TableError(totals.finding, totals.remedy, as_level)
    # Each column's pieces are freed as soon as it is whole.
    with ThreadPoolExecutor(min(pl.thread_pool_size(), _MOST_JOINS_AT_ONCE)) as pool:
        columns = pool.map(lambda name: _joined(pieces.pop(name)), list(pieces))
        found = {column.name: column for column in columns}
    return found, pl.concat(lines), empty_rows


def _joined(pieces: list[pl.Series]) -> pl.Series:
    column = pl.concat(pieces, rechunk=True)
    return column.fill_nan(None) if column.dtype == pl.Float64 and column.is_nan().any() else column
