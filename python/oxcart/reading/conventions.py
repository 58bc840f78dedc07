"""Choosing between two readings of a column, such as day first and month first."""

from typing import Generic, TypeVar

import polars as pl

from oxcart.reading.advice import Remedy, TableError
from oxcart.reading.cells import Cells

Choice = TypeVar("Choice")


class Ambiguous(TableError):
    """Both readings fit a column. Another column may yet show which the file uses."""


class Convention(Generic[Choice]):
    """A habit of one file, which an option states or its values show."""

    def __init__(self, option: str, stated: Choice | None, cases: dict[Choice, str]) -> None:
        self.stated = stated
        self._remedies = [Remedy(option, choice, when) for choice, when in cases.items()]
        self._shown: dict[str, Choice] = {}

    def show(self, column: str, choice: Choice) -> None:
        self._shown[column] = choice

    def known(self, column: str) -> Choice | None:
        """The stated choice, or the column's own so far, or the one that all others share."""
        if self.stated is not None:
            return self.stated
        shown = set(self._shown.values())
        return self._shown.get(column, shown.pop() if len(shown) == 1 else None)

    def choose(
        self, cells: Cells, readings: dict[Choice, pl.Series], usual: Choice | None = None
    ) -> pl.Series:
        """The reading that fits most values. ``usual`` settles what nothing else does."""
        settled = self._shown.get(cells.name) if self.stated is None else self.stated
        if settled is not None:
            return readings[settled]
        (best, first), (_, second) = sorted(readings.items(), key=lambda item: item[1].null_count())
        if first.null_count() < second.null_count():
            if cells.mostly(first):
                self.show(cells.name, best)
            return first
        differs = first.ne_missing(second)
        if not (differs.any() and cells.mostly(first)):
            return first
        choice = self.known(cells.name)
        if choice is None and (choice := usual) is None:
            raise Ambiguous(f"{cells.cite(differs)}, which reads in two ways.", *self._remedies)
        return readings[choice]
