"""Choosing between two readings of a column, such as day first and month first."""

from typing import Any, Generic, TypeVar

import polars as pl

from oxcart.data.reading.advice import AmbiguityError, Notify, Remedy, TableError, TableWarning
from oxcart.data.reading.cells import Cells

Choice = TypeVar("Choice")


class Convention(Generic[Choice]):
    """A habit of one file, which an option states or its values show.

    Where neither does, it is ``inherited`` from the file that a model was fitted on.
    """

    def __init__(
        self,
        option: str,
        cases: dict[Choice, str],
        stated: Choice | None,
        inherited: Choice | None,
        notify: Notify,
    ) -> None:
        self.stated = stated
        self.inherited = inherited
        self._notify = notify
        self.remedies = {choice: Remedy(option, choice, when) for choice, when in cases.items()}
        self._shown: dict[str, Choice] = {}
        self._assumed: dict[str, Choice] = {}

    def show(self, column: str, choice: Choice) -> None:
        self._shown[column] = choice

    def of(self, column: str) -> Choice | None:
        return self._shown.get(column) if self.stated is None else self.stated

    @property
    def known(self) -> Choice | None:
        """The stated choice, or the one that all columns show."""
        if self.stated is not None:
            return self.stated
        shown = set(self._shown.values())
        return shown.pop() if len(shown) == 1 else None

    @property
    def in_force(self) -> Choice | None:
        """The choice that is `known`, or else the one that was assumed or inherited."""
        assumed = next(iter(self._assumed.values()), self.inherited)
        return assumed if self.known is None else self.known

    def choose(
        self,
        cells: Cells,
        readings: dict[Choice, pl.Series],
        may_assume: bool,
        usual: Choice | None = None,
    ) -> pl.Series:
        """The reading that fits most values. ``usual`` settles what nothing else does."""
        if (settled := self.of(cells.name)) is not None:
            return readings[settled]
        (best, first), (_, second) = sorted(readings.items(), key=lambda item: item[1].null_count())
        if (assumed := self._assumed.get(cells.name)) is not None:
            # Earlier blocks have been read in that way, and may have been written out.
            if (against := cells.failed(readings[assumed]) & first.is_not_null()).any():
                finding = f"{cells.cite(against)}, which does not fit how earlier rows were read."
                raise TableError(finding, self.remedies[best])
            return readings[assumed]
        if first.null_count() < second.null_count():
            if cells.mostly(first):
                self.show(cells.name, best)
            return first
        differs = first.ne_missing(second)
        if not (differs.any() and cells.mostly(first)):
            return first
        choice = self.known
        if choice is None and may_assume:
            choice = usual if self.inherited is None else self.inherited
            if choice != usual:
                finding = f"{cells.cite(differs)}, which is read as the model's own file was."
                others = (remedy for case, remedy in self.remedies.items() if case != choice)
                self._notify(TableWarning(finding, *others))
        if choice is None:
            finding = f"{cells.cite(differs)}, which reads in two ways."
            raise AmbiguityError(finding, *self.remedies.values())
        self._assumed[cells.name] = choice
        return readings[choice]


class AnyConvention(Convention[Choice]):
    """Takes each value in any reading that fits. That tells a column's type, but not its values."""

    def choose(
        self, cells: Cells, readings: dict[Choice, pl.Series], *_: Any, **__: Any
    ) -> pl.Series:
        return pl.select(pl.coalesce(*readings.values())).to_series()
