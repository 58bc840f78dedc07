"""On workers: reading the files of one table, and joining their columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from oxcart.data.reading.advice import TableError, TableWarning
from oxcart.data.reading.cells import Cells, Place
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.inference import infer
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.pieces import joined_in_one_type, types_of
from oxcart.data.reading.table import read_columns
from oxcart.schema.types import Reading
from oxcart.text import listed, quoted


@dataclass(frozen=True)
class Part:
    """Some columns of one file."""

    path: Path
    frame: pl.DataFrame
    notes: list[TableWarning]
    reading: Reading

    def __sizeof__(self) -> int:
        """Dask places and spills data by this."""
        return int(self.frame.estimated_size())


@contextmanager
def opened(path: Path, options: ReadOptions, notes: list[TableWarning]) -> Iterator[TableFile]:
    """The file. Its errors and ``notes`` say which file it is."""

    def notify(note: TableWarning) -> None:
        notes.append(TableWarning(f"{path}: {note.finding}", *note.remedies))

    try:
        yield TableFile(path, options, notify)
    except TableError as error:
        error.finding = f"{path}: {error.finding}"
        raise


def read_part(path: Path, options: ReadOptions, names: Sequence[str], header: set[str]) -> Part:
    """The columns ``names``, as `read_table` gives them. ``header`` is the first file's."""
    notes: list[TableWarning] = []
    with opened(path, options, notes) as file:
        own = set(file.columns)
        if absent := [name for name in names if name not in own]:
            raise TableError(f"This file lacks {listed(absent)}, which the first file has.")
        if extra := [name for name in file.columns if name not in header]:
            file.notify(TableWarning(f"Left out {listed(extra)}, which the first file lacks."))
        return Part(path, read_columns(file, names), notes, file.reading())


def cut(names: Sequence[str], part: Part) -> Part:
    return replace(part, frame=part.frame.select(pl.selectors.by_name(names, require_all=False)))


def shared_reading(readings: Sequence[Reading]) -> Reading:
    """How several files, or several of their columns, were read as a whole."""
    decimals = {reading.decimal for reading in readings} - {None}
    orders = {reading.day_first for reading in readings} - {None}
    units = dict(unit for reading in readings for unit in reading.units)
    return readings[0]._replace(
        missing=tuple(dict.fromkeys(marker for each in readings for marker in each.missing)),
        units=tuple(sorted(units.items())),
        decimal=decimals.pop() if len(decimals) == 1 else None,
        day_first=orders.pop() if len(orders) == 1 else None,
    )


def joined(
    name: str, parts: list[Part], options: ReadOptions, notes: list[TableWarning]
) -> pl.Series | None:
    """A whole column, or None if it has neither a header nor a value in any file."""
    if all(name not in part.frame.schema for part in parts):
        return None
    _check_one_unit(name, parts)
    pieces = [
        part.frame.get_column(name, default=pl.Series(name).clear(part.frame.height))
        for part in parts
    ]
    column = joined_in_one_type(pieces, types_of(pieces) or {pl.Float64()})
    if column is None:
        return _read_as_one(name, [part.path for part in parts], options, notes)
    return column.rechunk()


def _check_one_unit(name: str, parts: list[Part]) -> None:
    paths = {dict(part.reading.units).get(name): part.path for part in parts}
    if len(units := [unit for unit in paths if unit]) > 1:
        first, second = (f"{quoted(unit)} in {paths[unit]}" for unit in units[:2])
        raise TableError(
            f"Column {quoted(name)} is in {first} and in {second}. Write them all in one unit."
        )


def _read_as_one(
    name: str, paths: list[Path], options: ReadOptions, notes: list[TableWarning]
) -> pl.Series:
    """Where files disagree on a column's type, its text in all of them decides."""
    as_text, pieces = replace(options, text=[name]), []
    for path in paths:
        with opened(path, as_text, []) as file:
            pieces.append(read_columns(file, [name])[name])
    text = pl.concat(pieces)
    interpreter = TableFile(paths[0], options, notes.append).interpreter
    place = Place("Counting through all files, row", pl.int_range(1, len(text) + 1, eager=True))
    cells = Cells(text, place, interpreter.markers)
    return interpreter.read_all([name], lambda _: cells.spread(infer(cells, interpreter)))[name]
