"""Choosing the type of a column that is not written plainly."""

from collections.abc import Callable

import polars as pl

from oxcart.data.reading import dates, numbers
from oxcart.data.reading.advice import Remedy, TableWarning
from oxcart.data.reading.cells import Cells
from oxcart.data.reading.columns import Interpreter, parse_truths
from oxcart.data.reading.text import loosened
from oxcart.text import quoted

MOST_LEVELS_COMPARED = 10_000
_MOST_NUMBERED_LEVELS = 20
# PC 17599, c-536, 12a and 12-14 are codes. 12kg, <5 and "about 5" are quantities.
_CODE = r"[A-Z].*\d|\d.*[A-Z]|^[a-z]+[-_]?\d|^\d+([a-z]|[-/]\d+)$"
# 007A and 12a are codes, 4th is followed by 21st, and 3 Jan is a day.
_NO_MEASURE = rf"^0\d|\d[a-c]$|(?i)\d(st|nd|rd|th)$|\d ?({numbers.MONTHS})$"
_FIRST_LOOK = 20
# A clock or a date; Jan-24 or 31-Jan; 1h 30m or $2 million; PT1H30M.
_QUANTITY = (
    r"\d:\d\d|(?:19|20)\d\d\D\d\d?\D\d"
    r"|^\p{L}{3}\W\d\d$|^\d\d?\W\p{L}{3}$"
    r"|^(?:\p{Sc}?\d[\d.,]* ?\p{Ll}+,? )*\p{Sc}?\d[\d.,]* ?\p{Ll}+$"
    r"|^P[\dDT]+[HMS]"
)


class Inference:
    """Infers once for columns with the same few cells, as a survey's many questions have."""

    def __init__(self, interpreter: Interpreter, target: str | None = None) -> None:
        self._target = target
        self._interpreter = interpreter
        self._earlier: dict[frozenset[str | None], tuple[Cells, pl.Series]] = {}

    def column(self, cells: Cells) -> pl.Series:
        interpreter, n_notes = self._interpreter, self._interpreter.n_notes
        if cells.name == self._target:
            # 3G and 5G, or 1 star and 5 stars, are the names of classes.
            return cells.spread(infer(cells, interpreter, most_levels=_MOST_NUMBERED_LEVELS))
        if len(cells.distinct) > _MOST_NUMBERED_LEVELS or cells.holds_quantities:
            return cells.spread(infer(cells, interpreter))
        if (key := frozenset(cells.distinct.to_list())) in self._earlier:
            first, inferred = self._earlier[key]
            if first.name in interpreter.units:
                interpreter.units[cells.name] = interpreter.units[first.name]
            places = map(first.distinct.to_list().index, cells.distinct.to_list())
            return cells.spread(inferred.gather(list(places)))
        inferred = infer(cells, interpreter)
        # A note is about one column, and the next needs its own.
        if interpreter.n_notes == n_notes:
            self._earlier[key] = cells, inferred
        return cells.spread(inferred)


def infer(cells: Cells, interpreter: Interpreter, most_levels: int = 2) -> pl.Series:
    """A result for each distinct cell: booleans, numbers, dates, times, or else text.

    Up to ``most_levels`` measures stay text. One split parts two levels anyway, and "60 months"
    says more than a threshold.
    """
    values = cells.values
    if not values.count():
        text = interpreter.text(cells)
        return text if text.count() else text.cast(pl.Float64)
    if not cells.failed(truths := parse_truths(values)).any():
        return truths
    if not cells.holds_quantities and (codes := _padded_codes(values)).any():
        # Codes of one length, such as postcodes, need no comment.
        if values.drop_nulls().str.len_bytes().n_unique() > 1:
            interpreter.notify(_read_as_codes(cells, codes))
        return interpreter.text(cells)
    if values.str.contains(numbers.MAY_BE_A_VALUE).any():
        may_parse = cells.mostly(values.str.extract(numbers.HAS_ONLY_WORDS_OF_VALUES, 0))
        if may_parse and (quantities := _quantities(cells, interpreter)) is not None:
            return quantities
        is_many = cells.holds_quantities or values.drop_nulls().n_unique() > most_levels
        units = _units_if_shared(cells)
        if is_many and (measures := _measures(cells, units, interpreter)) is not None:
            return measures
        if note := _unread_quantities(cells, units):
            interpreter.notify(note)
    if len(values) <= MOST_LEVELS_COMPARED and (note := _near_duplicates(cells)):
        interpreter.notify(note)
    return interpreter.text(cells)


def _quantities(cells: Cells, interpreter: Interpreter) -> pl.Series | None:
    """Numbers, dates or times, or None for a column of text."""
    as_text = Remedy("text", [cells.name], "if the column holds categories")
    # 2B is a seat or a base, unless other values in the column are plainly amounts.
    is_amount = cells.values.str.contains(r"[0-9] ?([kKM]|bn)\b|[.,][0-9]|\p{Sc}").any()
    parsers: dict[str, Callable[[], pl.Series]] = {
        "number": lambda: interpreter.numbers(cells, cells.values, as_text, multiples=is_amount),
        "date": lambda: interpreter.moments(cells, is_new=True),
        "time": lambda: interpreter.times_or_durations(cells),
    }
    if cells.values.str.contains(":", literal=True).all():
        del parsers["number"]
    for kind, parse in parsers.items():
        if not (failed := cells.failed(parsed := parse())).any():
            return parsed
        # Beside 21:9, 16:10 is a ratio or a score.
        if kind == "time" and cells.values.filter(failed).str.contains(r"^\d+:\d$").any():
            return None
        if cells.mostly(parsed):
            if kind == "number" and (codes := _codes_among_digits(cells, parsed)) is not None:
                interpreter.notify(_read_as_codes(cells, codes))
                return None
            return cells.complete(parsed, kind, as_text)
    return None


def _units_if_shared(cells: Cells) -> pl.Series | None:
    """Each value's unit, if most cells have a unit and it is the same one."""
    units = numbers.units(cells.values)
    is_one = numbers.singular(units).drop_nulls().n_unique() == 1
    return units if is_one and cells.mostly(units) else None


def _measures(cells: Cells, units: pl.Series | None, interpreter: Interpreter) -> pl.Series | None:
    """Numbers that all share a unit, or lengths of time in several. None for any other column."""
    values = cells.values
    if units is not None:
        unit = units.drop_nulls()[0]
        # Only zero is the same in every unit.
        bare = numbers.without_unit(values.filter(units.is_null()), unit).drop_nulls()
        if bare.is_in([*interpreter.markers, "0"]).all():
            if values.str.contains(_NO_MEASURE).any():
                return None
            parsed = interpreter.measures(cells)
            if not (parsed.is_null() & units.is_not_null()).any():
                return parsed
            del interpreter.units[cells.name]
            return None
    # 2d and 3s are cards, and beside 2w, 6m is half a year.
    letters = values.drop_nulls().str.extract(r"^\d+([A-Za-z])$")
    if not letters.has_nulls() and not letters.is_in(["h", "m", "s"]).all():
        return None
    # A look at the first values spares most text the long pattern.
    for some in (values.head(_FIRST_LOOK), values):
        if (lengths := dates.parse_durations(some, False)).count() < some.count():
            return None
    return lengths


def _padded_codes(values: pl.Series) -> pl.Series:
    """Digits that would lose something as numbers: leading zeros, or all but the first few."""
    is_long = values.str.contains("^[0-9]{19,}$") & values.cast(pl.Int64, strict=False).is_null()
    has_quantities = values.str.contains(r"^-[0-9]+$|^[-+]?[0-9]*[.,][0-9]+$").any()
    return (values.str.contains(numbers.LEADING_ZERO) | is_long) & (not has_quantities)


def _codes_among_digits(cells: Cells, parsed: pl.Series) -> pl.Series | None:
    """The words among whole numbers, if they are too common to be slips, as in 0, 1, 2 and 3+."""
    codes = failed = cells.failed(parsed)
    # A tree loses nothing when a few numbers become levels. Many must be plainly codes.
    if parsed.count() > _MOST_NUMBERED_LEVELS:
        codes = failed & cells.values.str.contains(_CODE)
    are_digits = cells.values.filter(~failed).str.contains("^[0-9]+[A-Z]?$").all()
    return codes if are_digits and cells.rows(codes) >= max(2, cells.rows(~failed) / 100) else None


def _read_as_codes(cells: Cells, codes: pl.Series) -> TableWarning:
    finding = f"{cells.cite(codes)}, so the column is read as codes, which are text."
    return TableWarning(finding, Remedy("numeric", [cells.name], "if it holds quantities"))


def _unread_quantities(cells: Cells, units: pl.Series | None) -> TableWarning | None:
    """A note on text that has an order, which a tree would not see in its levels."""
    if units is not None:
        if not (strays := cells.failed(units)).any():
            return None
        finding = f"{cells.cite(strays)}, among numbers with a unit, so the column is read as text."
        as_numbers = Remedy("numeric", [cells.name], "to read numbers, and other words as missing")
        return TableWarning(finding, as_numbers)
    found = cells.values.str.extract(_QUANTITY, 0)
    if found.count() > _MOST_NUMBERED_LEVELS and cells.mostly(found):
        return TableWarning(
            f"{cells.cite(found.is_not_null())}, which is read as text. If the column holds "
            "quantities, write them as 1.5, 2024-01-31 or 13:05:09."
        )
    return None


def _near_duplicates(cells: Cells) -> TableWarning | None:
    loose = loosened(cells.values)
    if not (variants := cells.values.is_first_distinct() & ~loose.is_first_distinct()).any():
        return None
    twin = cells.first(loose == loose.filter(variants)[0])
    return TableWarning(
        f"{cells.cite(variants)}, which is another level than {quoted(twin)}: they differ in "
        "letter case, letter width or a final period."
    )
