"""The one description of a split's condition. Text, plots, rules and exports render from it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from oxcart.schema.nodes import Nodes
from oxcart.schema.types import Column, Scalar, Schema

NUMBER_KINDS = ("number", "float32")
TIME_KINDS = ("date", "datetime", "time", "duration")
LEVEL_KINDS = ("boolean", "ordered", "category")


class Cut(NamedTuple):
    """An exact threshold, and the node's training values on either side of it.

    ``below <= threshold < above``, except that all are +inf for present against missing.
    """

    threshold: float
    below: float
    above: float

    @property
    def last_whole(self) -> int:
        """The largest integer that goes left once it is a float. The threshold must be finite."""
        whole = math.floor(self.threshold)
        # Past 2**53, integers up to half a step above the threshold round down to it.
        step = int(math.nextafter(self.threshold, math.inf) - self.threshold)
        halfway = whole + step // 2
        return halfway if float(halfway) <= self.threshold else halfway - 1

    def n_left(self, n_levels: int) -> int:
        """How many of so many ordered levels go left."""
        return math.floor(min(max(self.threshold, -1), n_levels - 1)) + 1


def levels_of(column: Column) -> tuple[Scalar, ...]:
    """The values that a boolean, ordered or category column's codes stand for."""
    return (False, True) if column.kind == "boolean" else column.levels


def as_time(column: Column, whole: int) -> np.datetime64 | np.timedelta64:
    """A count of days or microseconds in a time column's own terms; in UTC if it has a zone.

    numpy has no type for a time of day, so that is the duration since midnight.
    """
    if column.kind in ("time", "duration"):
        return np.timedelta64(whole, "us")
    return np.datetime64(whole, "D" if column.kind == "date" else "us")


@dataclass(frozen=True)
class Split:
    """How one node divides its rows. A missing value goes left if ``missing_left``; otherwise:

    - ``by_levels`` (boolean, ordered, category): ``listed_levels`` go to the other side from
      missing values, and anything else, an unseen level too, goes with them;
    - ``present_against_missing``: every present value goes left;
    - date, datetime, time, duration: values up to ``last_time`` (``cut.last_whole``) go left;
    - numbers: values up to ``cut.threshold``, which may be -inf, go left.
    """

    feature: int
    """The position of ``column`` among the features, where calendar parts follow the columns."""
    column: Column
    cut: Cut
    """All NaN for a category column."""
    missing_left: bool
    saw_missing: bool
    category_codes: tuple[tuple[int, ...], tuple[int, ...]] = ((), ())
    """In a category column, the node's training levels that went left and right."""
    given: bool = False

    @property
    def by_levels(self) -> bool:
        return self.column.kind in LEVEL_KINDS

    @property
    def present_against_missing(self) -> bool:
        """Whether every training value went left, and only the missing ones right."""
        if self.column.kind == "category":
            return not self.category_codes[1]
        return self.cut.threshold == math.inf

    @property
    def last_time(self) -> np.datetime64 | np.timedelta64:
        """The last date, instant or duration that goes left."""
        return as_time(self.column, self.cut.last_whole)

    def codes(self, left: bool) -> Sequence[int]:
        """The rising codes of the levels that the split itself sends to one side."""
        if self.column.kind == "category":
            return self.category_codes[0 if left else 1]
        count = len(levels_of(self.column))
        n_left = self.cut.n_left(count)
        return range(n_left) if left else range(n_left, count)

    def levels(self, left: bool) -> tuple[Scalar, ...]:
        """The values of ``codes(left)``."""
        levels = levels_of(self.column)
        return tuple(levels[code] for code in self.codes(left))

    @cached_property
    def listed_codes(self) -> frozenset[int]:
        """The codes that go to the other side from missing values."""
        return frozenset(self.codes(not self.missing_left))

    @property
    def listed_levels(self) -> tuple[Scalar, ...]:
        """The levels that go to the other side from missing values. There may be none."""
        return self.levels(not self.missing_left)


class Described(Protocol):
    """A tree's nodes with the schema that names their columns."""

    @property
    def nodes(self) -> Nodes: ...
    @property
    def schema(self) -> Schema: ...


def split_at(model: Described, node: int) -> Split | None:
    """The split at a node, or None in a leaf."""
    nodes = model.nodes
    if nodes.is_leaf[node]:
        return None
    feature = int(nodes._feature[node])
    column = nodes._features[feature]
    category = column.kind == "category"
    return Split(
        feature,
        column,
        Cut(float(nodes.threshold[node]), float(nodes.below[node]), float(nodes.above[node])),
        bool(nodes.missing_go_to_left[node]),
        bool(nodes.saw_missing[node]),
        (nodes.left_codes[node], nodes.right_codes[node]) if category else ((), ()),
        bool(nodes.given[node]),
    )


def splits(model: Described) -> list[Split | None]:
    """Each node's split, by node number; None for a leaf."""
    return [split_at(model, node) for node in range(model.nodes.node_count)]
