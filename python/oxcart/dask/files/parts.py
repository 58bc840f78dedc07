"""On workers: reading the files of one table, and joining their columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from oxcart.data.reading.advice import TableWarning
from oxcart.data.reading.centuries import recorded_start, window_start
from oxcart.data.reading.columns import shared_reading
from oxcart.data.reading.files import Header, TableFile
from oxcart.data.reading.numbers import units
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.paths import TablePath
from oxcart.data.reading.pieces import joined_in_one_type, types_of
from oxcart.data.reading.table import read_columns
from oxcart.schema.types import Reading


@dataclass(frozen=True)
class Part:
    """Some columns of one file."""

    path: TablePath
    frame: pl.DataFrame
    notes: list[TableWarning]
    reading: Reading

    def __sizeof__(self) -> int:
        """Dask places and spills data by this."""
        return int(self.frame.estimated_size())


def read_part(path: TablePath, options: ReadOptions, names: Sequence[str], header: Header) -> Part:
    """The columns ``names``, as `read_table` gives them. ``header`` is the first file's."""
    notes: list[TableWarning] = []
    file = TableFile(path, options, notes.append, header)
    return Part(path, read_columns(file, names), notes, file.reading())


def cut(names: Sequence[str], part: Part) -> Part:
    frame = part.frame.select(pl.selectors.by_name(names, require_all=False))
    own = tuple(unit for unit in part.reading.units if unit[0] in frame.schema)
    return replace(part, frame=frame, reading=part.reading._replace(units=own))


class Joiner:
    """Joins whole columns, and gathers the ``notes`` and the `reading` of their files."""

    def __init__(self, parts: list[Part], options: ReadOptions) -> None:
        self._parts, self._options = parts, options
        self.notes = [note for part in parts for note in part.notes]
        self.reading = shared_reading([part.reading for part in parts])

    def columns(self, names: Iterable[str]) -> list[pl.Series]:
        """Without those that have neither a header nor a value in any file."""
        found = (name for name in names if any(name in part.frame.schema for part in self._parts))
        return [self._joined(name).rechunk() for name in found]

    def _joined(self, name: str) -> pl.Series:
        pieces = [
            part.frame.get_column(name, default=pl.Series(name).clear(part.frame.height))
            for part in self._parts
        ]
        column = joined_in_one_type(pieces, types_of(pieces) or {pl.Float64()})
        unit, *others = {dict(part.reading.units).get(name, "") for part in self._parts}
        if column is not None and not others and _holds_for_all_rows(column, unit):
            return column
        # Where the files disagree, one reading of them all decides, as it does in a local fit.
        whole = TableFile([part.path for part in self._parts], self._options, self.notes.append)
        column = read_columns(whole, [name])[name]
        kept = tuple(pair for pair in self.reading.units if pair[0] != name)
        self.reading = shared_reading([self.reading._replace(units=kept), whole.reading()])
        return column


def _holds_for_all_rows(column: pl.Series, unit: str) -> bool:
    """Whether the files together would be read in the way that each was alone."""
    if column.dtype.is_temporal() and (start := recorded_start(unit)):
        return window_start(column.dt.year().drop_nulls().unique().to_list()) == start
    if column.dtype != pl.String:
        return True
    # A file with only two values such as 60 months keeps them as text, but all may hold more. NA
    # alone in its file is missing, but beside DE it is a level.
    first = column.drop_nulls().head(1)
    return not (
        units(first).count() or (column.has_nulls() and first.str.contains("^[A-Z]{2}$").any())
    )
