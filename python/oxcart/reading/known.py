"""Columns whose kinds a fitted model has already settled."""

from collections import Counter
from collections.abc import Collection

import polars as pl

from oxcart.reading.advice import TableWarning, counted
from oxcart.reading.cells import Cells, Place
from oxcart.reading.columns import Interpreter
from oxcart.reading.text import is_text, text_markers, tidy, without
from oxcart.schema import Column


class KnownColumns:
    """Turns text into the kinds of value that a model was fitted on."""

    def __init__(
        self, columns: dict[str, Column], interpreter: Interpreter, numeric: Collection[str] = ()
    ) -> None:
        self._interpreter = interpreter
        self._numeric = numeric
        self._columns = columns
        self._unseen_rows: Counter[str] = Counter()
        self._first_unseen: dict[str, str] = {}

    def read(self, table: pl.DataFrame, place: Place) -> pl.DataFrame:
        cells = table.to_dict()
        found = self._interpreter.read_all(
            self._columns, lambda name: self._read(cells[name], place)
        )
        return pl.DataFrame({column.name: found[name] for name, column in self._columns.items()})

    def report_unseen(self) -> None:
        for name, rows in self._unseen_rows.items():
            self._interpreter.notify(
                TableWarning(
                    f"{self._first_unseen[name]}, a level that the model never saw "
                    f"({counted(rows, 'row')} with such a level)."
                )
            )

    def _read(self, raw: pl.Series, place: Place) -> pl.Series:
        column, interpreter = self._columns[raw.name], self._interpreter
        sorts = set(map(type, column.levels))
        if sorts == {str} and (raw.dtype.is_integer() or is_text(raw)):
            raw = raw.cast(pl.String)
        if raw.dtype != pl.String or column.kind == "duration":
            return raw
        cells = Cells(raw, place, interpreter.markers)
        if column.kind in ("date", "datetime"):
            return cells.spread(interpreter.moments(cells))
        if column.kind == "boolean" or sorts == {bool}:
            return cells.spread(interpreter.truths(cells))
        if column.kind in ("category", "ordered") and (str in sorts or not sorts):
            text = cells.spread(self._levels(cells, column))
            if len(sorts) <= 1:
                return text
            by_text = {str(level): level for level in column.levels}
            return pl.Series([by_text.get(cell, cell) for cell in text], dtype=pl.Object)
        read = interpreter.forced_numbers if raw.name in self._numeric else interpreter.numbers
        numbers = read(cells)
        if column.levels:
            levels = pl.Series(column.levels, dtype=pl.Float64, strict=False)
            self._count_unseen(cells, ~numbers.cast(pl.Float64).is_in(levels.implode()))
        return cells.spread(numbers)

    def _levels(self, cells: Cells, column: Column) -> pl.Series:
        """Each cell's level: one spelled just like it, or else one that is the same once tidied."""
        levels = pl.Series([str(level) for level in column.levels if level != ""], dtype=pl.String)
        tidied = tidy(levels)
        usable = tidied.is_first_distinct() & (tidied != "")
        exact = cells.distinct.replace_strict(levels, levels, default=None)
        alike = cells.words.replace_strict(
            tidied.filter(usable), levels.filter(usable), default=None
        )
        known = exact.fill_null(alike)
        words = without(cells.words, text_markers(self._interpreter.options))
        self._count_unseen(cells, known.is_null() & words.is_not_null())
        return known.fill_null(words)

    def _count_unseen(self, cells: Cells, unseen: pl.Series) -> None:
        if unseen.any():
            self._first_unseen.setdefault(cells.name, cells.cite(unseen))
            self._unseen_rows[cells.name] += cells.rows(unseen)
