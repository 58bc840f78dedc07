"""Giving a column of text its type."""

from collections.abc import Callable, Iterable

import polars as pl

from oxcart.data.reading import numbers
from oxcart.data.reading.advice import Notify, Remedy, TableError, TableWarning, counted, quoted
from oxcart.data.reading.cells import Cells
from oxcart.data.reading.conventions import Ambiguous, Convention
from oxcart.data.reading.dates import parse_moments, split_moments
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.text import text_markers, value_markers, without
from oxcart.model.schema import Reading

_TRUTHS = {"true": True, "false": False}
_TRUTHS_IF_EXPECTED = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
}
_MAY_BE_A_VALUE = "[0-9\uff10-\uff19]|^[-+]?[Ii][Nn][Ff]"
_MOST_MARKERS_OFFERED = 3


class Interpreter:
    """Reads the columns of one file, and learns how that file writes numbers and dates.

    Each method gives a result for each distinct cell; ``Cells.spread`` makes a column of it.
    """

    def __init__(self, options: ReadOptions, separator: str, notify: Notify) -> None:
        self.options = options
        self._separator = separator
        self.notify = notify
        self._may_assume = False
        self.markers = value_markers(options)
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
        self._day_first = Convention(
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
            day_first=self._day_first.known,
        )

    def read_all(
        self, names: Iterable[str], read: Callable[[str], pl.Series]
    ) -> dict[str, pl.Series]:
        """Call ``read`` for each name, leaving the ambiguous columns until the rest have spoken."""
        columns, doubtful = {}, []
        self._may_assume = False
        for name in names:
            try:
                columns[name] = read(name)
            except Ambiguous:
                doubtful.append(name)
        self._may_assume = True
        return columns | {name: read(name) for name in doubtful}

    def infer(self, cells: Cells) -> pl.Series:
        values = cells.values
        if values.null_count() == len(values):
            text = self.text(cells)
            return text.cast(pl.Float64) if text.null_count() == len(text) else text
        truths = self._truths(cells)
        if not cells.failed(truths).any():
            return truths
        # Most text has no digit in it, and is spared the long patterns below.
        if not values.str.contains(_MAY_BE_A_VALUE).any():
            self._note_variants(cells)
            return self.text(cells)
        if self._are_codes(cells):
            return self.text(cells)
        as_text = Remedy("text", [cells.name], "if the column holds categories")
        for kind in ("number", "date"):
            interpreted = (
                self._numbers(cells, values, as_text) if kind == "number" else self._moments(cells)
            )
            if not cells.failed(interpreted).any():
                return interpreted
            if cells.mostly(interpreted):
                if kind == "number" and self._are_codes_among_digits(cells, interpreted):
                    return self.text(cells)
                raise self._stray(cells, interpreted, kind, as_text)
        self._note_units(cells)
        self._note_variants(cells)
        return self.text(cells)

    def text(self, cells: Cells) -> pl.Series:
        markers = text_markers(self.options)
        text = without(cells.words, markers)
        codes = text.drop_nulls()
        # Among other two-letter codes, NA is Namibia or North America.
        if len(codes) > 1 and codes.str.contains("^[A-Z]{2}$").all() and "NA" in markers:
            markers.remove("NA")
            return without(cells.words, markers)
        return text

    def numbers(self, cells: Cells) -> pl.Series:
        parsed = self._numbers(cells, cells.values)
        if not parsed.count() and not cells.failed(truths := self._truths(cells)).any():
            return truths.cast(pl.Int64)
        return self._complete(cells, parsed, "number")

    def moments(self, cells: Cells) -> pl.Series:
        return self._complete(cells, self._moments(cells), "date")

    def truths(self, cells: Cells) -> pl.Series:
        return self._complete(cells, self._truths(cells, _TRUTHS_IF_EXPECTED), "boolean")

    def forced_numbers(self, cells: Cells) -> pl.Series:
        """Numbers without the unit that they share. Other words are gaps."""
        values = cells.values
        if unit := self._one_unit(cells, numbers.units(values)):
            values = values.str.strip_suffix(unit).str.strip_chars()
        parsed = self._numbers(cells, values)
        if (failed := cells.failed(parsed)).any():
            gaps = counted(cells.rows(failed), "such value")
            self.notify(TableWarning(f"{cells.cite(failed)}: read {gaps} as missing."))
        return parsed

    def _truths(self, cells: Cells, spellings: dict[str, bool] = _TRUTHS) -> pl.Series:
        lower = cells.values.str.to_lowercase()
        return lower.replace_strict(spellings, default=None, return_dtype=pl.Boolean)

    def _numbers(self, cells: Cells, values: pl.Series, *remedies: Remedy) -> pl.Series:
        bare = numbers.undecorated(values)
        stated = self.decimal.stated
        readings = {mark: numbers.parse_numbers(bare, mark) for mark in stated or ".,"}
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

    def _usual_decimal(self, bare: pl.Series) -> str | None:
        """Where decimals have commas, semicolons separate the fields, or tabs do."""
        if self._separator == ",":
            return "."
        may_be_comma = self._separator == ";" or self.options.fitted.decimal == ","
        return None if may_be_comma or bare.str.contains(",").any() else "."

    def _moments(self, cells: Cells) -> pl.Series:
        parts = split_moments(cells.values)
        if parts["date"].null_count() == parts.height:
            return parts["date"].cast(pl.Date)
        readings = {order: parse_moments(parts, order) for order in (True, False)}
        zoneless = parts["date"].is_not_null() & parts["zone"].is_null()
        if zoneless.any() and parts["zone"].is_not_null().any():
            raise TableError(f"{cells.cite(zoneless)}, without the time zone that others have.")
        return self._day_first.choose(cells, readings, self._may_assume)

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
            self.notify(
                TableWarning(
                    f"{cells.cite(telling)}, so the column is read as codes, which are text.",
                    Remedy("numeric", [cells.name], "if it holds quantities"),
                )
            )
        return True

    def _are_codes_among_digits(self, cells: Cells, parsed: pl.Series) -> bool:
        """Whether the words among whole numbers are too common to be slips, as in 0, 1, 2, 3+."""
        failed = cells.failed(parsed)
        if not cells.values.filter(~failed).str.contains("^[0-9]+$").all():
            return False
        lettered = failed & cells.values.str.contains("[A-Z].*[0-9]|[0-9].*[A-Z]")
        codes = failed if parsed.count() <= 20 else lettered
        if cells.rows(codes) < max(2, cells.rows(~failed) / 100):
            return False
        finding = f"{cells.cite(codes)}, so the column is read as codes, which are text."
        self.notify(TableWarning(finding, Remedy("numeric", [cells.name], "if they are gaps")))
        return True

    def _complete(self, cells: Cells, interpreted: pl.Series, kind: str) -> pl.Series:
        if cells.failed(interpreted).any():
            raise self._stray(cells, interpreted, kind)
        return interpreted

    def _stray(self, cells: Cells, interpreted: pl.Series, kind: str, *more: Remedy) -> TableError:
        failed = cells.failed(interpreted)
        strays = cells.values.filter(failed).unique(maintain_order=True)
        remedies, row = [], cells.first_row(failed)
        is_header = strays[0] == cells.name
        if (line := cells.place.line(row)) and (row == 0 or is_header):
            case = "a second header" if is_header else "a row of units or names"
            more = (*more, Remedy("drop_lines", [line], f"if the line is {case}"))
        if len(strays) <= _MOST_MARKERS_OFFERED:
            remedies.append(Remedy("missing", strays.to_list(), "if that means a gap"))
        if kind == "number":
            remedies.append(Remedy("numeric", [cells.name], "to read every word in it as a gap"))
        others = cells.rows(failed) - 1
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
        loose = values.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
        if (variants := values.is_first_distinct() & ~loose.is_first_distinct()).any():
            twin = cells.first(loose == loose.filter(variants)[0])
            self.notify(
                TableWarning(
                    f"{cells.cite(variants)}, which is another level than {quoted(twin)}: they "
                    "differ in letter case, letter width or a final period."
                )
            )
