"""On workers: reading the files of one table, and joining their columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from oxcart.data.reading.advice import TableWarning
from oxcart.data.reading.files import Header, TableFile
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.pieces import joined_in_one_type, types_of
from oxcart.data.reading.table import read_columns
from oxcart.schema.types import Reading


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


def read_part(path: Path, options: ReadOptions, names: Sequence[str], header: Header) -> Part:
    """The columns ``names``, as `read_table` gives them. ``header`` is the first file's."""
    notes: list[TableWarning] = []
    file = TableFile(path, options, notes.append, header)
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
    pieces = [
        part.frame.get_column(name, default=pl.Series(name).clear(part.frame.height))
        for part in parts
    ]
    units = {dict(part.reading.units).get(name) for part in parts} - {None}
    column = joined_in_one_type(pieces, types_of(pieces) or {pl.Float64()})
    if column is None or len(units) > 1:
        # Where the files disagree, one reading of them all decides, as it does in a local fit.
        whole = TableFile([part.path for part in parts], options, notes.append)
        column = read_columns(whole, [name])[name]
    return column.rechunk()
