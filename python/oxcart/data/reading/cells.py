"""One column's text, as its distinct values."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import polars as pl

from oxcart.data.reading.advice import Remedy, TableError, TableWarning
from oxcart.data.reading.text import tidied, without
from oxcart.text import counted, quoted

_MOST_MARKERS_OFFERED = 3


class Place(NamedTuple):
    """Where rows come from, for messages: ``Line`` and each row's number.

    The rows of several files are ``parts``, which follow each other.
    """

    unit: str
    numbers: pl.Series | None = None
    parts: Sequence["Place"] = ()

    def of(self, row: int) -> str:
        unit, number = self._find(row)
        return unit if number is None else f"{unit} {number}"

    def line(self, row: int) -> int | None:
        """The number by which ``drop_lines`` knows the row, if it is in the only text file."""
        unit, number = self._find(row)
        return number if unit == "Line" else None

    def _find(self, row: int) -> tuple[str, int | None]:
        for part in self.parts:
            if row < (rows := len(part.numbers) if part.numbers is not None else 0):
                return part._find(row)
            row -= rows
        return self.unit, None if self.numbers is None else self.numbers[row]


class Cells:
    """Each value is interpreted once, however many rows hold it.

    ``words`` are the distinct cells, tidied, in the order in which they first appear. ``values``
    is the same with null for each of ``markers``. A column that ``holds_quantities``, as its first
    rows showed, never becomes text.
    """

    def __init__(
        self, raw: pl.Series, place: Place, markers: list[str], holds_quantities: bool = False
    ) -> None:
        self.holds_quantities = holds_quantities
        self.name = raw.name
        self._raw = raw
        self.place = place
        self._markers = markers
        self.distinct = raw.unique(maintain_order=True)

    @cached_property
    def words(self) -> pl.Series:
        return tidied(self.distinct)

    @cached_property
    def values(self) -> pl.Series:
        return without(self.words, self._markers)

    def spread(self, interpreted: pl.Series) -> pl.Series:
        """The whole column, from a result for each distinct cell."""
        if len(interpreted) == len(self._raw):
            return interpreted.alias(self.name)
        if interpreted.dtype == pl.String and interpreted.equals(self.distinct):
            return self._raw
        return self._raw.replace_strict(self.distinct, interpreted, return_dtype=interpreted.dtype)

    def failed(self, interpreted: pl.Series) -> pl.Series:
        """Which of the values an interpretation has no result for."""
        return interpreted.is_null() & self.values.is_not_null()

    def rows(self, chosen: pl.Series) -> int:
        return int(self._raw.is_in(self.distinct.filter(chosen).implode()).sum())

    def first(self, chosen: pl.Series) -> str:
        return str(self.words.filter(chosen)[0])

    def first_row(self, chosen: pl.Series) -> int:
        return int(self._raw.index_of(self.distinct.filter(chosen)[0]) or 0)

    def cite(self, chosen: pl.Series) -> str:
        """The start of a sentence about the first of the chosen values."""
        place = self.place.of(self.first_row(chosen))
        return f"{place} has {quoted(self.first(chosen))} in column {quoted(self.name)}"

    def mostly(self, interpreted: pl.Series) -> bool:
        """Whether an interpretation fits so much of the column that the rest must be strays."""
        fits, fails = interpreted.is_not_null(), self.failed(interpreted)
        if self.holds_quantities or not fits.any():
            return fits.any()
        return fits.sum() > 3 * fails.sum() or self.rows(fits) >= self.rows(fails)

    def read_as_missing(self, failed: pl.Series) -> TableWarning:
        count = counted(self.rows(failed), "such value")
        return TableWarning(f"{self.cite(failed)}: read {count} as missing.")

    def complete(self, parsed: pl.Series, kind: str, *more: Remedy) -> pl.Series:
        """``parsed``, if it has a result for each value. Otherwise the error names the first."""
        if not (failed := self.failed(parsed)).any():
            return parsed
        strays = self.values.filter(failed).unique(maintain_order=True)
        remedies, others = [], self.rows(failed) - 1
        if len(strays) <= _MOST_MARKERS_OFFERED:
            remedies.append(Remedy("missing", strays.to_list(), "if that means a missing value"))
        if kind == "number":
            remedies.append(Remedy("numeric", [self.name], "to read every word in it as missing"))
        if not others and (line := self.place.line(self.first_row(failed))):
            more = (*more, Remedy("drop_lines", [line], "if the line is not a row of data"))
        also = f", and so {'does' if others == 1 else 'do'} {counted(others, 'later row')}"
        finding = f"{self.cite(failed)}, where a {kind} belongs{also if others else ''}."
        raise TableError(finding, *remedies, *more)
