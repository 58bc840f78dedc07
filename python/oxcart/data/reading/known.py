"""Columns whose kinds a fitted model has already settled."""

from collections import Counter
from collections.abc import Collection, Sequence

import polars as pl

from oxcart.data.reading.advice import AmbiguityError, Remedy, TableError, TableWarning
from oxcart.data.reading.cells import Cells, Place
from oxcart.data.reading.columns import Interpreter, parse_truths
from oxcart.data.reading.dates import parse_times
from oxcart.data.reading.numbers import is_word
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.text import is_text, without
from oxcart.schema.spelling import spellings
from oxcart.schema.types import Column, Reading
from oxcart.text import counted, quoted


class KnownColumns:
    """Turns text into the kinds of value that a model was fitted on."""

    def __init__(
        self, columns: dict[str, Column], interpreter: Interpreter, numeric: Collection[str] = ()
    ) -> None:
        self._interpreter = interpreter
        self._numeric = numeric
        self._columns = columns
        self._fitted = interpreter.options.fitted
        self._units = units = dict(self._fitted.units)
        for name, column in columns.items():
            if column.name in units:
                interpreter.units[name] = units[column.name]
        self._sorts = {name: set(map(type, column.levels)) for name, column in columns.items()}
        self._spellings: dict[str, tuple[pl.Series, pl.Series]] = {}
        self._levels = {
            name: pl.Series(list(map(str, column.levels)), dtype=pl.String)
            for name, column in columns.items()
        }
        self._unseen_rows: Counter[str] = Counter()
        self._first_unseen: dict[str, str] = {}

    def read(
        self, table: pl.DataFrame, place: Place, has_percent_formats: bool = False
    ) -> pl.DataFrame:
        cells, units = table.to_dict(), self._interpreter.units
        had_unit = set(units)
        found = self._interpreter.read_all(
            self._columns, lambda name: self._read(cells[name], place)
        )
        found = dict(zip(found, self._interpreter.without_markers(found.values()), strict=True))
        for name in self._columns:
            if has_percent_formats and units.get(name) == "%":
                self._require_fitted_percentages(name)
            if units.get(name) == "%" and name not in had_unit:
                finding = f"Column {quoted(name)} holds percentages: 12% is read as 12, not 0.12."
                self._interpreter.notify(TableWarning(finding))
            elif units.get(name) == "%" and name not in self._numeric:
                _refuse_fractions(cells[name], found[name], place)
        return pl.DataFrame({column.name: found[name] for name, column in self._columns.items()})

    def report_unseen(self) -> None:
        for name, rows in self._unseen_rows.items():
            finding = f"{self._first_unseen[name]}, a level that the model never saw"
            count = counted(rows, "row")
            self._interpreter.notify(TableWarning(f"{finding} ({count} with such a level)."))

    def _require_fitted_percentages(self, name: str) -> None:
        """A model without the unit may know a cell that shows 12% as 12, or as the stored 0.12."""
        if name in self._numeric or (self._columns[name].name, "%") in self._fitted.units:
            return
        error = AmbiguityError(
            f"Column {quoted(name)} shows percentages, but the model was fitted on plain numbers. "
            "If it knows 12% as 0.12, as earlier releases read a workbook, fit it again or format "
            "the cells as numbers.",
            Remedy("numeric", [name], "if it knows 12% as 12"),
        )
        error.column = name
        raise error

    def _read(self, raw: pl.Series, place: Place) -> pl.Series:
        column, interpreter = self._columns[raw.name], self._interpreter
        sorts = self._sorts[raw.name]
        if is_text(raw) or (sorts == {str} and raw.dtype.is_numeric()):
            raw = raw.cast(pl.String)
        if raw.dtype != pl.String:
            return raw
        if sorts == {str} and raw.is_in(self._levels[raw.name].implode()).all():
            return raw
        cells = Cells(raw, place, interpreter.markers)
        if column.kind == "time":
            return cells.spread(cells.complete(parse_times(cells.values), "time of day"))
        if column.kind == "duration":
            return cells.spread(cells.complete(interpreter.durations(cells), "duration"))
        if column.kind in ("date", "datetime"):
            moments = cells.complete(interpreter.moments(cells), "date")
            _check_moments(column, cells, moments)
            return cells.spread(moments)
        if column.kind == "boolean" or sorts == {bool}:
            return cells.spread(cells.complete(parse_truths(cells.values, True), "boolean"))
        if column.kind in ("category", "ordered") and (str in sorts or not sorts):
            text = cells.spread(self._matched(cells, column))
            if len(sorts) <= 1:
                return text
            by_text = {str(level): level for level in column.levels}
            return pl.Series([by_text.get(cell, cell) for cell in text], dtype=pl.Object)
        if raw.name in self._numeric or column.name in self._fitted.numeric:
            # A unit that the fit never saw may be another than the numbers were in.
            numbers = interpreter.forced_numbers(cells, finds_unit=raw.name in self._numeric)
        else:
            numbers = self._numbers(cells, column)
        if column.levels:
            levels = pl.Series(column.levels, dtype=pl.Float64, strict=False)
            self._count_unseen(cells, ~numbers.cast(pl.Float64).is_in(levels.implode()))
        return cells.spread(numbers)

    def _numbers(self, cells: Cells, column: Column) -> pl.Series:
        interpreter = self._interpreter
        if is_word(self._units.get(column.name, "")):
            return interpreter.measures(cells, must_parse=True)
        if not (numbers := interpreter.numbers(cells, cells.values)).count():
            numbers = parse_truths(cells.values).cast(pl.Int64)
        return cells.complete(numbers, "number")

    def _matched(self, cells: Cells, column: Column) -> pl.Series:
        """Each cell's level: one spelled just like it, or else the one that it stands for."""
        levels = self._levels[cells.name]
        if cells.name not in self._spellings:
            codes = spellings(column._replace(levels=tuple(levels)))
            texts = pl.Series(list(codes), dtype=pl.String)
            self._spellings[cells.name] = texts, levels.gather(list(codes.values()))
        alike = cells.words.replace_strict(*self._spellings[cells.name], default=None)
        known = cells.distinct.replace_strict(levels, levels, default=None).fill_null(alike)
        words = without(cells.words, self._interpreter.text_markers)
        self._count_unseen(cells, known.is_null() & words.is_not_null())
        return known.fill_null(words)

    def _count_unseen(self, cells: Cells, unseen: pl.Series) -> None:
        if unseen.any():
            self._first_unseen.setdefault(cells.name, cells.cite(unseen))
            self._unseen_rows[cells.name] += cells.rows(unseen)


def read_as_fitted(column: Column, reading: Reading, texts: Sequence[str | None]) -> pl.Series:
    """Text from a frame or a single row, read as it would be in a file."""
    interpreter = Interpreter(ReadOptions().after(reading), reading.separator, lambda _: None)
    cells = pl.DataFrame({column.name: texts}, {column.name: pl.String})
    return KnownColumns({column.name: column}, interpreter).read(cells, Place("A row")).to_series()


def has_kind(values: pl.Series, column: Column) -> bool:
    """Whether plain numbers or dates are what the model expects, with nothing left to check."""
    if isinstance(values.dtype, pl.Datetime):
        zones = values.dtype.time_zone, column.time_zone
        return column.kind == "datetime" and (zones[0] is None) == (zones[1] is None)
    return column.kind in (("date",) if values.dtype == pl.Date else ("number", "float32"))


def _refuse_fractions(raw: pl.Series, numbers: pl.Series, place: Place) -> None:
    """Where percentages belong, a bare 0.5 may be 50% as a spreadsheet stores it."""
    if not numbers.dtype.is_float() or (numbers.fill_nan(None).abs() > 1).any():
        return
    text = raw.cast(pl.String)
    bare_fractions = numbers.abs().is_between(0, 1, "right") & ~text.str.contains("[%\uff05]")
    if len(rows := bare_fractions.arg_true()):
        raise TableError(
            f"{place.of(rows[0])} has {quoted(text[rows[0]])} in column {quoted(raw.name)}, where "
            "the model was fitted on percentages. Write a half as 50% or 50.",
            Remedy("numeric", [raw.name], "if these are percentages already"),
        )


def _check_moments(column: Column, cells: Cells, moments: pl.Series) -> None:
    has_zone = getattr(moments.dtype, "time_zone", None) is not None
    if moments.count() and has_zone != (column.time_zone is not None):
        raise TableError(
            f"{cells.cite(moments.is_not_null())}, but the model was fitted on values "
            f"{'without' if has_zone else 'with'} a time zone."
        )
    # Databases and pandas write a date as its midnight.
    if column.kind == "date" and (timed := moments != moments.dt.truncate("1d")).any():
        raise TableError(f"{cells.cite(timed)}, but the model was fitted on dates without a time.")
