"""On workers: reading the files of one table, and joining their columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from oxcart.data.reading.advice import TableWarning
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
        own_units = {dict(part.reading.units).get(name) for part in self._parts}
        if column is not None and len(own_units) == 1 and not _may_be_measures(column):
            return column
        # Where the files disagree, one reading of them all decides, as it does in a local fit.
        whole = TableFile([part.path for part in self._parts], self._options, self.notes.append)
        column = read_columns(whole, [name])[name]
        others = tuple(unit for unit in self.reading.units if unit[0] != name)
        self.reading = shared_reading([self.reading._replace(units=others), whole.reading()])
        return column


def _may_be_measures(column: pl.Series) -> bool:
    """A file with only two values such as 60 months keeps them as text, but all may hold more."""
    return column.dtype == pl.String and units(column.drop_nulls().head(1)).count() > 0
