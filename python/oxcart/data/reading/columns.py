"""Giving a column of text its type."""

from collections.abc import Callable, Iterable

import polars as pl

from oxcart.data.reading import dates, numbers
from oxcart.data.reading.advice import (
    AmbiguityError,
    Notify,
    Remedy,
    TableError,
    TableWarning,
    counted,
    quoted,
)
from oxcart.data.reading.cells import Cells
from oxcart.data.reading.conventions import Convention
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.text import loosened, without
from oxcart.model.schema import Reading
from oxcart.model.spelling import TEXT_MARKERS, VALUE_MARKERS

_TRUTHS = {"true": True, "false": False}
_TRUTHS_IF_EXPECTED = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
}
_MOST_MARKERS_OFFERED = 3
_MOST_NUMBERED_LEVELS = 20
MOST_LEVELS_COMPARED = 10_000
# A model keeps these two ways of writing a column among its units.
_MINUTES, _YEAR_FIRST = "m:ss", "yy-mm-dd"


class Interpreter:
    """Reads the columns of one file, and learns how that file writes numbers and dates.

    Each method gives a result for each distinct cell; ``Cells.spread`` makes a column of it.
    """

    def __init__(
        self, options: ReadOptions, separator: str, notify: Notify, has_points: bool = False
    ) -> None:
        self._has_points = has_points
        self.options = options
        self._separator = separator
        self.notify = notify
        self._may_assume = False
        self.markers = options.markers(VALUE_MARKERS)
        self.text_markers = options.markers(TEXT_MARKERS)
        self.units: dict[str, str] = {}
        # A file with another separator comes from another program, which has its own habits.
        alike = options.fitted if options.fitted.separator == separator else Reading()
        self.decimal = Convention(
            "decimal",
            {".": "if a half is 0.5", ",": "if a half is 0,5"},
            options.decimal,
            alike.decimal,
            notify,
        )
        self.day_first = Convention(
            "day_first",
            {True: "if the day comes first", False: "if the month comes first"},
            options.day_first,
            alike.day_first,
            notify,
        )

    def reading(self, numeric: Iterable[str]) -> Reading:
        """What a model should keep of how its file was read."""
        return Reading(
            missing=tuple(self.options.missing),
            not_missing=tuple(self.options.not_missing),
            numeric=tuple(sorted(numeric)),
            units=tuple(sorted(self.units.items())),
            separator=self._separator,
            decimal=self.decimal.known,
            day_first=self.day_first.known,
        )

    def read_all(
        self, names: Iterable[str], read: Callable[[str], pl.Series]
    ) -> dict[str, pl.Series]:
        """Call ``read`` for each name, leaving the ambiguous columns until the rest have spoken."""
        columns, pending = {}, list(names)
        for self._may_assume in (False, True):
            for name in pending:
                try:
                    columns[name] = read(name)
                except TableError as error:
                    if self._may_assume or not isinstance(error, AmbiguityError):
                        error.column = name
                        raise
            pending = [name for name in pending if name not in columns]
        return columns

    def infer(self, cells: Cells) -> pl.Series:
        values = cells.values
        if values.null_count() == len(values):
            text = self.text(cells)
            return text.cast(pl.Float64) if text.null_count() == len(text) else text
        truths = self._truths(cells)
        if not cells.failed(truths).any():
            return truths
        if values.str.contains(numbers.MAY_BE_A_VALUE).any():
            if (quantities := self._quantities(cells)) is not None:
                return quantities
            self._note_units(cells)
        self._note_variants(cells)
        return self.text(cells)

    def _quantities(self, cells: Cells) -> pl.Series | None:
        """Numbers, dates or times, or None for a column of text."""
        values = cells.values
        if not cells.holds_quantities and self._are_codes(cells):
            return None
        as_text = Remedy("text", [cells.name], "if the column holds categories")
        # 2B is a seat or a base, unless other values in the column are plainly amounts.
        is_amount = values.str.contains(r"[0-9] ?([kKM]|bn)\b|[.,][0-9]|\p{Sc}").any()
        parsers = {
            "number": lambda: self._numbers(cells, values, as_text, multiples=is_amount),
            "date": lambda: self._moments(cells, may_ask=True),
            "time": lambda: self._times_or_durations(cells),
        }
        # Only numbers lack a colon, so timestamps are spared the numbers' long patterns.
        for kind in list(parsers)[values.str.contains(":", literal=True).all() :]:
            parsed = parsers[kind]()
            if not cells.failed(parsed).any():
                return parsed
            if cells.mostly(parsed):
                if kind == "number" and self._are_codes_among_digits(cells, parsed):
                    return None
                raise self._stray(cells, parsed, kind, as_text)
        return None

    def text(self, cells: Cells) -> pl.Series:
        text = without(cells.words, self.text_markers)
        codes = text.drop_nulls()
        # Among other two-letter codes, NA is Namibia or North America.
        if len(codes) > 1 and codes.str.contains("^[A-Z]{2}$").all():
            return without(cells.words, {*self.text_markers} - {"NA"} | {*self.options.missing})
        return text

    def numbers(self, cells: Cells) -> pl.Series:
        parsed = self._numbers(cells, cells.values)
        if not parsed.count() and not cells.failed(truths := self._truths(cells)).any():
            return truths.cast(pl.Int64)
        return self._complete(cells, parsed, "number")

    def moments(self, cells: Cells) -> pl.Series:
        return self._complete(cells, self._moments(cells), "date")

    def times(self, cells: Cells) -> pl.Series:
        return self._complete(cells, dates.parse_times(cells.values), "time of day")

    def durations(self, cells: Cells) -> pl.Series:
        parsed = dates.parse_durations(cells.values, self.units.get(cells.name) == _MINUTES)
        return self._complete(cells, parsed, "duration")

    def truths(self, cells: Cells) -> pl.Series:
        return self._complete(cells, self._truths(cells, _TRUTHS_IF_EXPECTED), "boolean")

    def forced_numbers(self, cells: Cells) -> pl.Series:
        """Numbers without the unit that they share. Other words are missing."""
        values = cells.values
        if unit := self._one_unit(cells, numbers.units(values)) or self.units.get(cells.name):
            values = values.str.strip_suffix(unit).str.strip_chars()
        parsed = self._numbers(cells, values)
        if (failed := cells.failed(parsed)).any():
            gaps = counted(cells.rows(failed), "such value")
            self.notify(TableWarning(f"{cells.cite(failed)}: read {gaps} as missing."))
        return parsed

    def _truths(self, cells: Cells, spellings: dict[str, bool] = _TRUTHS) -> pl.Series:
        lower = cells.values.str.to_lowercase()
        return lower.replace_strict(spellings, default=None, return_dtype=pl.Boolean)

    def _numbers(
        self, cells: Cells, values: pl.Series, *remedies: Remedy, multiples: bool = True
    ) -> pl.Series:
        bare = numbers.undecorated(values)
        digits = numbers.multiplied(bare) if multiples else bare
        readings = {
            mark: numbers.parse_numbers(digits, mark) for mark in self.decimal.stated or ".,"
        }
        parsed = self.decimal.choose(cells, readings, self._may_assume, self._usual_decimal(bare))
        if not bare.equals(values) and not cells.failed(parsed).any():
            signs = numbers.symbols(values)
            self._one_unit(cells, signs, *remedies)
            fractions = signs.is_null() & (parsed != 0) & (parsed.abs() <= 1)
            if (signs == "%").any() and fractions.any():
                raise TableError(
                    f"{cells.cite(fractions)}, among percentages. Write them all in one way."
                )
        return parsed

    def sure_decimal(self, has_commas: bool) -> str | None:
        """The decimal mark, if the options or the format leave no doubt about 1.234."""
        only_separate = self._separator == "," and not has_commas and self.decimal.inherited != ","
        return self.decimal.stated or ("." if self._has_points or only_separate else None)

    def _usual_decimal(self, bare: pl.Series) -> str | None:
        """Where decimals have commas, semicolons separate the fields, or tabs do."""
        if self._separator == ",":
            return "."
        may_be_comma = self._separator == ";" or self.options.fitted.decimal == ","
        return None if may_be_comma or bare.str.contains(",").any() else "."

    def _moments(self, cells: Cells, may_ask: bool = False) -> pl.Series:
        days, clocks = dates.split_moments(cells.values)
        readings = {order: dates.parse_dates(days, order) for order in (True, False)}
        year_first = self.options.year_first or self.units.get(cells.name) == _YEAR_FIRST
        if days.str.contains(dates.SHORT_DATE).any() and (
            year_first or (may_ask and self._shows_year_first(cells, days, readings))
        ):
            self.units[cells.name] = _YEAR_FIRST
            readings = dict.fromkeys(readings, dates.parse_dates(days, None))
        parsed = self.day_first.choose(cells, readings, self._may_assume)
        zoned = dates.has_zone(clocks)
        if (parsed.is_not_null() & zoned).any() and (
            zoneless := parsed.is_not_null() & ~zoned
        ).any():
            raise TableError(f"{cells.cite(zoneless)}, without the time zone that others have.")
        return dates.with_times(parsed, clocks)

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

    def _times_or_durations(self, cells: Cells) -> pl.Series:
        """Times of day, unless a value such as 26:10:00 shows that they are durations."""
        times = dates.parse_times(cells.values)
        if not cells.failed(times).any():
            return times
        # Beside 1:02:03, 59:30 is a little under an hour.
        is_mixed = {1, 2} <= set(cells.values.str.count_matches(":").unique())
        durations = dates.parse_durations(cells.values, is_mixed)
        if durations.null_count() >= times.null_count():
            return times
        if is_mixed:
            self.units[cells.name] = _MINUTES
        return durations

    def _are_codes(self, cells: Cells) -> bool:
        """Digits that would lose something as numbers: leading zeros, or all but the first few."""
        values = cells.values
        if values.str.contains(r"^-[0-9]+$|^[-+]?[0-9]*[.,][0-9]+$").any():
            return False
        telling = values.str.contains(numbers.LEADING_ZERO) | (
            values.str.contains("^[0-9]{19,}$") & values.cast(pl.Int64, strict=False).is_null()
        )
        if not telling.any():
            return False
        if values.drop_nulls().str.len_bytes().n_unique() > 1:
            self._note_codes(cells, telling)
        return True

    def _are_codes_among_digits(self, cells: Cells, parsed: pl.Series) -> bool:
        """Whether the words among whole numbers are too common to be slips, as in 0, 1, 2, 3+."""
        failed = cells.failed(parsed)
        if not cells.values.filter(~failed).str.contains("^[0-9]+[A-Z]?$").all():
            return False
        # A tree loses nothing when a few numbers become levels. Many must be plainly codes.
        lettered = failed & cells.values.str.contains("[A-Z].*[0-9]|[0-9].*[A-Z]")
        codes = failed if parsed.count() <= _MOST_NUMBERED_LEVELS else lettered
        if are_common := cells.rows(codes) >= max(2, cells.rows(~failed) / 100):
            self._note_codes(cells, codes)
        return are_common

    def _note_codes(self, cells: Cells, telling: pl.Series) -> None:
        finding = f"{cells.cite(telling)}, so the column is read as codes, which are text."
        self.notify(
            TableWarning(finding, Remedy("numeric", [cells.name], "if it holds quantities"))
        )

    def _complete(self, cells: Cells, interpreted: pl.Series, kind: str) -> pl.Series:
        if cells.failed(interpreted).any():
            raise self._stray(cells, interpreted, kind)
        return interpreted

    def _stray(self, cells: Cells, interpreted: pl.Series, kind: str, *more: Remedy) -> TableError:
        failed = cells.failed(interpreted)
        strays = cells.values.filter(failed).unique(maintain_order=True)
        remedies, row, others = [], cells.first_row(failed), cells.rows(failed) - 1
        if (line := cells.place.line(row)) and not others:
            more = (*more, Remedy("drop_lines", [line], "if the line is not a row of data"))
        if len(strays) <= _MOST_MARKERS_OFFERED:
            remedies.append(Remedy("missing", strays.to_list(), "if that means a missing value"))
        if kind == "number":
            remedies.append(Remedy("numeric", [cells.name], "to read every word in it as missing"))
        also = f", and so {'does' if others == 1 else 'do'} {counted(others, 'later row')}"
        return TableError(
            f"{cells.cite(failed)}, where a {kind} belongs{also if others else ''}.",
            *remedies,
            *more,
        )

    def _one_unit(self, cells: Cells, units: pl.Series, *remedies: Remedy) -> str | None:
        """The unit of those values that have one, which must be the column's so far."""
        if not len(found := units.drop_nulls()):
            return None
        unit = self.units.setdefault(cells.name, found[0])
        if (other := units != unit).any():
            raise TableError(
                f"{cells.cite(other)}, where earlier values are in {quoted(unit)}. "
                "Write them all in one unit.",
                *remedies,
            )
        return unit

    def _note_units(self, cells: Cells) -> None:
        units = numbers.units(cells.values)
        if units.drop_nulls().n_unique() == 1 and cells.mostly(units):
            self.notify(
                TableWarning(
                    f"{cells.cite(units.is_not_null())}, so the column is read as text.",
                    Remedy("numeric", [cells.name], "to drop the unit and read numbers"),
                )
            )

    def _note_variants(self, cells: Cells) -> None:
        values = cells.values
        if len(values) > MOST_LEVELS_COMPARED:
            return
        loose = loosened(values)
        if (variants := values.is_first_distinct() & ~loose.is_first_distinct()).any():
            twin = cells.first(loose == loose.filter(variants)[0])
            self.notify(
                TableWarning(
                    f"{cells.cite(variants)}, which is another level than {quoted(twin)}: they "
                    "differ in letter case, letter width or a final period."
                )
            )
