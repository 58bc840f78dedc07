"""Parsing text as numbers, dates or times, in the way that its file writes them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import polars as pl

from oxcart.data.reading import centuries, dates, numbers
from oxcart.data.reading.advice import AmbiguityError, Notify, Remedy, TableError, TableWarning
from oxcart.data.reading.cells import Cells
from oxcart.data.reading.conventions import AnyConvention, Convention
from oxcart.data.reading.markers import plain_spellings, without_marked
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.text import without
from oxcart.schema.spelling import BOOLEANS, MINUTES, TEXT_MARKERS, VALUE_MARKERS
from oxcart.schema.types import Reading
from oxcart.text import quoted

_TRUTHS = {"true": True, "false": False}
# A model keeps this way of writing a column among its units.
_YEAR_FIRST = "yy-mm-dd"


def parse_truths(values: pl.Series, expected: bool = False) -> pl.Series:
    """Where booleans are ``expected``, yes, no, 1 and 0 count too."""
    spellings = BOOLEANS if expected else _TRUTHS
    return values.str.to_lowercase().replace_strict(spellings, default=None)


def shared_reading(readings: Sequence[Reading]) -> Reading:
    """How several files, or several of their columns, were read as a whole."""
    # A model keeps the habits of one separator: the first whose files show any.
    shown = (each for each in readings if (each.decimal, each.day_first) != (None, None))
    first = next(shown, readings[0])
    alike = [each for each in readings if each.separator == first.separator]
    decimals = {each.decimal for each in alike} - {None}
    orders = {each.day_first for each in alike} - {None}
    return first._replace(
        missing=tuple(dict.fromkeys(marker for each in readings for marker in each.missing)),
        units=tuple(sorted(dict(unit for each in readings for unit in each.units).items())),
        decimal=decimals.pop() if len(decimals) == 1 else None,
        day_first=orders.pop() if len(orders) == 1 else None,
    )


class Interpreter:
    """Reads the columns of files of one dialect, and learns how they write numbers and dates.

    Each method gives a result for each distinct cell, which is null where it does not parse.
    """

    def __init__(
        self, options: ReadOptions, separator: str, notify: Notify, takes_any_habit: bool = False
    ) -> None:
        self.options = options
        self._separator = separator
        self._notify = notify
        self.n_notes = 0
        self._doubted: set[str] = set()
        self._may_assume = False
        self.markers = options.markers(VALUE_MARKERS)
        self.text_markers = options.markers(TEXT_MARKERS)
        self.units: dict[str, str] = {}
        # A file with another separator comes from another program, which has its own habits.
        alike = options.fitted if options.fitted.separator == separator else Reading()
        habit: type[Convention[Any]] = AnyConvention if takes_any_habit else Convention
        marks = {".": "if a half is 0.5", ",": "if a half is 0,5"}
        self.decimal: Convention[str] = habit(
            "decimal", marks, options.decimal, alike.decimal, notify
        )
        orders = {True: "if the day comes first", False: "if the month comes first"}
        self.day_first: Convention[bool] = habit(
            "day_first", orders, options.day_first, alike.day_first, notify
        )

    def notify(self, note: TableWarning) -> None:
        self.n_notes += 1
        self._notify(note)

    def reading(self, numeric: Iterable[str]) -> Reading:
        """What a model should keep of how its file was read."""
        return Reading(
            missing=self._with_plain_spellings(self.options.missing),
            not_missing=tuple(self.options.not_missing),
            numeric=tuple(sorted(numeric)),
            units=tuple(sorted(self.units.items())),
            separator=self._separator,
            decimal=self.decimal.known,
            day_first=self.day_first.known,
        )

    def _year_first(self) -> bool:
        return self.options.year_first or any(_YEAR_FIRST in unit for unit in self.units.values())

    def _with_plain_spellings(self, typed: Collection[str]) -> tuple[str, ...]:
        habits = bool(self.day_first.in_force), self._year_first(), self.decimal.in_force or "."
        plain = {spelling for marker in typed for spelling in plain_spellings(marker, *habits)}
        return (*typed, *sorted(plain.difference(typed)))

    def without_markers(self, columns: Iterable[pl.Series]) -> list[pl.Series]:
        """-999 is missing even as -999,00 or $-999, and 1900/01/01 even as 1 Jan 1900."""
        if not (stated := self.options.missing):
            return list(columns)
        # A model's own markers of times were typed for another file, so the model applies them.
        new = [marker for marker in stated if marker not in self.options.fitted.missing]
        for_numbers = self.reading(())._replace(decimal=self.decimal.in_force)
        for_times = for_numbers._replace(
            missing=self._with_plain_spellings(new), day_first=self.day_first.in_force
        )

        def cleared(column: pl.Series) -> pl.Series:
            if column.dtype in (pl.Date, pl.Datetime) and self.day_first.in_force is None:
                self._refuse_two_readings(new)
            if column.dtype.is_temporal():
                return without_marked(column, for_times)
            return without_marked(column, for_numbers) if column.dtype.is_numeric() else column

        return list(map(cleared, columns))

    def _refuse_two_readings(self, markers: list[str]) -> None:
        for marker in markers:
            one, other = (plain_spellings(marker, it, self._year_first()) for it in (True, False))
            if one != other:
                finding = f"The missing value {quoted(marker)} is a date that reads in two ways."
                raise AmbiguityError(f"{finding} Write it as 2024-01-31.")

    def read_all(
        self, names: Iterable[str], read: Callable[[str], pl.Series]
    ) -> dict[str, pl.Series]:
        """Call ``read`` for each name. Ambiguous columns come last, as others may settle them."""
        columns, pending = {}, list(names)
        for may_assume in (False, True):
            self._may_assume = may_assume
            for name in pending:
                try:
                    columns[name] = read(name)
                except TableError as error:
                    if may_assume or not isinstance(error, AmbiguityError):
                        error.column = name
                        raise
            pending = [name for name in pending if name not in columns]
        return columns

    def text(self, cells: Cells) -> pl.Series:
        text = without(cells.words, self.text_markers)
        codes = text.drop_nulls()
        # Among other two-letter codes, NA is Namibia or North America.
        if len(codes) > 1 and codes.str.contains("^[A-Z]{2}$").all():
            return without(cells.words, {*self.text_markers} - {"NA"} | {*self.options.missing})
        return text

    def measures(
        self, cells: Cells, must_parse: bool = False, finds_unit: bool = True
    ) -> pl.Series:
        """Numbers without the unit that they share."""
        values, unit = cells.values, self.units.get(cells.name, "")
        if finds_unit or unit:
            unit = self._one_unit(cells, numbers.units(values)) or unit
        if has_word := numbers.is_word(unit):
            # A program that adds the unit to every value also writes "null kg".
            values = without(numbers.without_unit(values, unit), self.markers)
        # Beside 800m, 5k is in another unit.
        parsed = self.numbers(cells, values, multiples=not has_word)
        is_whole = parsed.count() == values.count()
        return cells.complete(parsed, "number") if must_parse and not is_whole else parsed

    def forced_numbers(self, cells: Cells, finds_unit: bool = True) -> pl.Series:
        """The `measures`, with every other word as a missing value."""
        parsed = self.measures(cells, finds_unit=finds_unit)
        if (failed := cells.failed(parsed)).any():
            self.notify(cells.read_as_missing(failed))
        return parsed

    def numbers(
        self, cells: Cells, values: pl.Series, *remedies: Remedy, multiples: bool = True
    ) -> pl.Series:
        bare = numbers.undecorated(values)
        digits = numbers.multiplied(bare) if multiples else bare
        marks = self.decimal.stated or ".,"
        readings = {mark: numbers.parse_numbers(digits, mark) for mark in marks}
        parsed = self.decimal.choose(cells, readings, self._may_assume, self._usual_decimal(bare))
        if not bare.equals(values) and not cells.failed(parsed).any():
            signs = numbers.symbols(values)
            self._one_unit(cells, signs, *remedies)
            fractions = signs.is_null() & (parsed != 0) & (parsed.abs() <= 1)
            if (signs == "%").any() and fractions.any():
                raise TableError(f"{cells.cite(fractions)}, among percentages. Write them alike.")
        return parsed

    def sure_decimal(self, has_commas: bool) -> str | None:
        """The decimal mark, if the options or the separator leave no doubt about 1.234."""
        only_separate = self._separator == "," and not has_commas and self.decimal.inherited != ","
        return self.decimal.stated or ("." if only_separate else None)

    def _usual_decimal(self, bare: pl.Series) -> str | None:
        """Where decimals have commas, semicolons separate the fields, or tabs do."""
        if self._separator == ",":
            return "."
        may_be_comma = self._separator == ";" or self.options.fitted.decimal == ","
        return None if may_be_comma or bare.str.contains(",").any() else "."

    def moments(self, cells: Cells, is_new: bool = False) -> pl.Series:
        """A column that ``is_new`` shows the place and the century of its years by itself."""
        days, clocks = dates.split_moments(cells.values)
        readings = {order: dates.parse_dates(days, order) for order in (True, False)}
        year_first = self.options.year_first or _YEAR_FIRST in self.units.get(cells.name, "")
        if days.str.contains(dates.SHORT_DATE).any() and (
            year_first or (is_new and self._shows_year_first(cells, days, readings))
        ):
            self.units.setdefault(cells.name, _YEAR_FIRST)
            readings = dict.fromkeys(readings, dates.parse_dates(days, None))
        parsed = self.day_first.choose(cells, readings, self._may_assume)
        if (is_short := parsed.is_not_null() & ~days.str.contains(r"\d{4}")).any():
            parsed = self._with_centuries(cells, parsed, is_short, is_new)
        zoned = parsed.is_not_null() & dates.has_zone(clocks)
        if zoned.any() and (zoneless := parsed.is_not_null() & ~zoned).any():
            raise TableError(f"{cells.cite(zoneless)}, without the time zone that others have.")
        return dates.with_times(parsed, clocks)

    def _with_centuries(
        self, cells: Cells, parsed: pl.Series, is_short: pl.Series, is_new: bool
    ) -> pl.Series:
        """A new column gets a window of its own. A model's column has that of its fit."""
        unit = self.units.get(cells.name, "")
        start = centuries.recorded_start(unit) or centuries.UNRECORDED_START
        if is_new and not cells.failed(parsed).any():
            start = centuries.window_start(parsed.filter(is_short).dt.year().unique().to_list())
            self.units[cells.name] = centuries.recorded(unit, start)
        moved = centuries.in_window(parsed, is_short, start)
        # Nothing in the text settles the century of a year from 30 to 69.
        doubtful = is_short & (moved.dt.year() % 100).is_between(30, 69)
        is_kept = not is_new and centuries.recorded_start(unit)
        if doubtful.any() and not is_kept and cells.name not in self._doubted:
            self._doubted.add(cells.name)
            year = moved.filter(doubtful).dt.year()[0]
            finding = f"{cells.cite(doubtful)}, which is read as in {year}."
            self.notify(TableWarning(f"{finding} If it is not, write years with four digits."))
        return moved

    def keep_centuries(self, columns: Iterable[pl.Series]) -> None:
        """Dates from before 1970 need a window, in case a later file gives them two digits."""
        for column in columns:
            is_open = column.dtype in (pl.Date, pl.Datetime) and column.name not in self.units
            if is_open and (column.to_physical() < 0).any():
                years = column.dt.year().drop_nulls().unique().to_list()
                self.units[column.name] = centuries.recorded("", centuries.window_start(years))

    def _shows_year_first(
        self, cells: Cells, days: pl.Series, readings: dict[bool, pl.Series]
    ) -> bool:
        """Whether 24-01-31 starts with its year. Both readings fit most short dates."""
        short = days.str.contains(dates.SHORT_DATE)
        if self.options.day_first is not None:
            return False
        unfit = dates.parse_dates(days, None).null_count()
        others = min(reading.null_count() for reading in readings.values())
        # A table has more days of the month than years, unless it is of months or of years.
        firsts, lasts = (days.filter(short).str.slice(at, 2).n_unique() for at in (0, 6))
        if unfit == others and firsts < lasts:
            raise AmbiguityError(
                f"{cells.cite(short)}, whose year may come first or last.",
                Remedy("year_first", True, "if the year comes first"),
                *self.day_first.remedies.values(),
            )
        return unfit < others

    def times_or_durations(self, cells: Cells) -> pl.Series:
        """Times of day, unless a value such as 26:10:00 shows that they are durations."""
        values = cells.values
        # Beside 1:02:03, 4:13 is a little over four minutes.
        is_mixed = {1, 2} <= set(values.str.count_matches(":").unique())
        times, durations = dates.parse_times(values), dates.parse_clocks(values, is_mixed)
        wins_ties = is_mixed and values.str.contains(r"^\d:\d\d:").any()
        if durations.count() + wins_ties <= times.count():
            return times
        if is_mixed and not cells.failed(durations).any():
            self.units[cells.name] = MINUTES
        return durations

    def durations(self, cells: Cells) -> pl.Series:
        return dates.parse_durations(cells.values, self.units.get(cells.name) == MINUTES)

    def _one_unit(self, cells: Cells, units: pl.Series, *remedies: Remedy) -> str | None:
        """The unit of those values that have one, which must be the column's so far."""
        if not len(found := units.drop_nulls()):
            return None
        unit = self.units.setdefault(cells.name, found[0])
        if (other := numbers.singular(units) != numbers.singular(pl.Series([unit]))[0]).any():
            finding = f"{cells.cite(other)}, where earlier values are in {quoted(unit)}."
            raise TableError(f"{finding} Write them all in one unit.", *remedies)
        return unit
