"""What workers hold for a fit, and the little that the client is told of it."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.floats import Floats
from oxcart.data.tables.keys import Rows
from oxcart.data.tables.targets import values_of
from oxcart.data.tables.weights import Weights
from oxcart.fitting.calendar import Learnt, learn_parts
from oxcart.fitting.problem import Outcomes, prepare_outcomes
from oxcart.fitting.settings import Settings
from oxcart.schema.types import Column, Target

if TYPE_CHECKING:
    from dask.delayed import Delayed

    from oxcart._core import _Targets


# A column's calendar parts take positions from here on, so that they come after every column.
_FIRST_PART = 2**31
_MOST_PARTS = 3


def part_positions(position: int, column: Column) -> range:
    """Where the calendar parts of the column at this position are held."""
    first = _FIRST_PART + _MOST_PARTS * position
    return range(first, first + len(column.calendar))


class ColumnFacts(NamedTuple):
    column: Column
    n_rows: int
    cell_bytes: int
    checksum: int


class Columns(NamedTuple):
    """Some whole columns, encoded, by their positions in the table.

    ``remarks`` are the table's own, and go to the client unread.
    """

    values: dict[int, Floats]
    facts: dict[int, ColumnFacts]
    remarks: Any

    @classmethod
    def of(cls, learnt: Mapping[int, Learnt], remarks: Any = None) -> Columns:
        facts = {
            position: ColumnFacts(column, len(floats), floats.itemsize, _checksum(floats))
            for position, (column, floats) in learnt.items()
        }
        return cls({position: floats for position, (_, floats) in learnt.items()}, facts, remarks)


def with_calendars(learnt: dict[int, Learnt]) -> dict[int, Learnt]:
    """The columns and their calendar parts, which stay on the same worker."""
    found = {}
    for position, (column, floats) in learnt.items():
        found[position], *parts = learn_parts(column, floats)
        found |= zip(part_positions(position, found[position][0]), parts, strict=True)
    return found


class LabelFacts(NamedTuple):
    targets: tuple[Target, ...]
    n_rows: int
    checksum: int
    has_weights: bool
    may_be_counts: bool


class Labels(NamedTuple):
    """Every row's target and weight, encoded.

    ``sample_weights`` leave out the classes' weights. If the rows are the repeats that a table of
    counts stands for, ``source`` has each one's row in that table.
    """

    values: NDArray[Any]
    weights: Weights | None
    facts: LabelFacts
    remarks: Any = None
    sample_weights: Weights | None = None
    source: Rows | None = None

    @classmethod
    def of(cls, y: Any, sample_weight: Any, settings: Settings, remarks: Any = None) -> Labels:
        if not len(y):
            raise ValueError("y has 0 sample(s) while a minimum of 1 is required.")
        return cls.of_outcomes(
            prepare_outcomes(y, len(y), settings, sample_weight), settings, remarks
        )

    @classmethod
    def of_outcomes(cls, outcomes: Outcomes, settings: Settings, remarks: Any) -> Labels:
        targets, weights, described = outcomes.with_class_weights(settings)
        values, own = values_of(targets), outcomes.weights
        checksum = _checksum(values, 0 if weights is None else _checksum(weights))
        facts = LabelFacts(
            described, len(values), checksum, own is not None, outcomes.may_be_counts
        )
        return cls(values, weights, facts, remarks, own)

    def own_weights(self) -> Weights:
        """The ``sample_weights`` of labels that have some, as the core takes them."""
        assert self.sample_weights is not None
        return aligned(self.sample_weights)

    def for_core(self) -> tuple[_Targets, Weights | None]:
        """The targets and weights as the core takes them."""
        n_classes = [len(target.classes) for target in self.facts.targets if target.classes]
        values = aligned(self.values)
        weights = None if self.weights is None else aligned(self.weights)
        return (values, n_classes) if n_classes else values, weights


class SpreadTable(Protocol):
    """A table that lies in partitions. Each call makes new tasks."""

    @property
    def n_columns(self) -> int: ...

    def labels(self) -> Delayed:
        """The task that gives the `Labels`."""

    def columns(self, positions: Sequence[int], worker: str) -> Delayed:
        """The task that gives these `Columns` on ``worker``. It may leave some out."""


def aligned(values: NDArray[Any]) -> NDArray[Any]:
    """The core needs an aligned array, but one that was sent or spilled may lie at any address."""
    return np.require(values, requirements="A")


def _checksum(values: NDArray[Any], start: int = 0) -> int:
    return zlib.crc32(np.ascontiguousarray(values).data, start)
