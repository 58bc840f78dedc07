"""One column's text, as its distinct values."""

from typing import NamedTuple

import polars as pl

from oxcart.data.reading.advice import quoted
from oxcart.data.reading.text import tidy, without


class Place(NamedTuple):
    """Where rows come from, for messages: ``Line`` and each row's number."""

    unit: str
    numbers: pl.Series | None = None

    def of(self, row: int) -> str:
        return self.unit if self.numbers is None else f"{self.unit} {self.numbers[row]}"

    def line(self, row: int) -> int | None:
        return self.numbers[row] if self.numbers is not None and self.unit == "Line" else None


class Cells:
    """Each value is interpreted once, however many rows hold it.

    ``words`` are the distinct cells, tidied, in the order in which they first appear. ``values``
    is the same with null for each of ``markers``.
    """

    def __init__(self, raw: pl.Series, place: Place, markers: list[str]) -> None:
        self.name = raw.name
        self._raw = raw
        self.place = place
        self.distinct = raw.unique(maintain_order=True)
        self.words = tidy(self.distinct)
        self.values = without(self.words, markers)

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
        if not fits.any():
            return False
        return fits.sum() > 3 * fails.sum() or self.rows(fits) >= self.rows(fails)
