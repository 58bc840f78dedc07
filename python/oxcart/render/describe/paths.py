"""What a path from the root asks of each column, with its splits merged."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from oxcart.predictor import TreePredictor
from oxcart.render.describe.values import level_set, lone_level, rule_threshold
from oxcart.render.describe.wording import printable
from oxcart.schema.conditions import LEVEL_KINDS, Cut, Split, levels_of, split_at
from oxcart.schema.types import Column, Scalar

# A rule lists the levels that pass, unless they are more than this and those that fail are fewer.
_MOST_POSITIVE_LEVELS = 4


@dataclass(frozen=True, repr=False)
class Condition:
    """The values of one column that pass. It prints as ``313 < GRE_Score <= 320``.

    ``low`` and ``high`` are the exact cuts in ``low < value <= high``, where there are any.
    """

    feature: int
    column: Column
    low: Cut | None = None
    high: Cut | None = None
    missing: bool = True
    """Whether missing values pass, and with them levels that the model does not know."""
    saw_missing: bool = False
    """Whether a split on the path was trained on missing values in this column."""
    listed_codes: frozenset[int] = frozenset()
    """In a category column, the levels that do the opposite of missing values."""

    def narrowed(self, split: Split, left: bool) -> "Condition":
        """This condition together with one side of a split on the same column."""
        takes_missing = split.missing_left == left
        low, high, listed = self.low, self.high, self.listed_codes
        if self.column.kind == "category":
            theirs = split.listed_codes
            if self.missing:
                listed = listed | theirs if takes_missing else theirs - listed
            else:
                listed = listed - theirs if takes_missing else listed & theirs
        elif not left:
            low = max(split.cut, low or split.cut)
        elif not split.present_against_missing:
            high = min(split.cut, high or split.cut)
        missing, saw_missing = self.missing and takes_missing, self.saw_missing or split.saw_missing
        return Condition(self.feature, self.column, low, high, missing, saw_missing, listed)

    def holds(self, value: float) -> bool:
        """Whether a value passes, once it is encoded as `oxcart.schema.types.Column` says."""
        if math.isnan(value):
            return self.missing
        if self.column.kind == "category":
            return (value in self.listed_codes) != self.missing
        return (self.low is None or value > self.low.threshold) and (
            self.high is None or value <= self.high.threshold
        )

    @property
    def codes(self) -> Sequence[int]:
        """The rising codes of the column's levels that pass."""
        count = len(levels_of(self.column))
        if self.column.kind != "category":
            first = 0 if self.low is None else self.low.n_left(count)
            return range(first, count if self.high is None else self.high.n_left(count))
        return sorted(set(range(count)) - self.listed_codes if self.missing else self.listed_codes)

    @property
    def levels(self) -> tuple[Scalar, ...]:
        """The column's levels that pass."""
        return tuple(levels_of(self.column)[code] for code in self.codes)

    def wording(self, most_levels: int | None = None) -> tuple[str, str]:
        """The test of present values, and what else passes: ``("x <= 2", "missing")``."""
        column, name = self.column, printable(self.column.name)
        absent = "missing or unseen" if column.levels else "missing"
        also = absent if self.missing else ""
        n_listed = len(self.listed_codes)
        is_long = len(column.levels) - n_listed > max(n_listed, _MOST_POSITIVE_LEVELS)
        if column.kind == "category" and self.missing and is_long:
            listed = level_set(column, sorted(self.listed_codes), most_levels)
            return f"{name} not in {listed}", "missing"
        if column.kind in LEVEL_KINDS:
            codes = self.codes
            if not codes:
                return f"{name} is {absent}", ""
            if len(codes) == 1:
                return f"{name} is {lone_level(levels_of(column)[codes[0]])}", also
            if column.kind == "category":
                return f"{name} in {level_set(column, codes, most_levels)}", also
        if self.low is not None and self.low.threshold == math.inf:
            return f"{name} is {absent}", ""
        low, high = (cut and rule_threshold(column, cut) for cut in (self.low, self.high))
        if high:
            return f"{low} < {name} <= {high}" if low else f"{name} <= {high}", also
        return f"{name} > {low}" if low else f"{name} is not {absent}", also

    @property
    def admits_known_missing(self) -> bool:
        """Whether missing values pass, in a column that had some in training."""
        return self.missing and (self.saw_missing or bool(self.column.has_missing))

    def brief(self, bracketed: bool = False) -> str:
        """The condition in a rule, silent on missing values if training had none."""
        test, also = self.wording()
        if not (also and self.admits_known_missing):
            return test
        return f"({test} or missing)" if bracketed else f"{test} or missing"

    @cached_property
    def clause(self) -> str:
        """`brief` as one of several conditions. Every leaf below the split asks for it."""
        return self.brief(bracketed=True)

    def __str__(self) -> str:
        return " or ".join(filter(None, self.wording()))

    def __repr__(self) -> str:
        return f"<Condition {self}>"


def branch(split: Split, left: bool) -> Condition:
    """The condition for one side of one split."""
    return Condition(split.feature, split.column).narrowed(split, left)


def paths(model: TreePredictor) -> Iterator[tuple[int, dict[int, Condition]]]:
    """Each node, parents first and left to right, with its path's conditions by feature.

    The one dictionary is changed in place, since a copy for each node would cost nodes times
    depth. Copy what must outlast a step.
    """
    conditions: dict[int, Condition] = {}
    left, right = model.nodes.children_left, model.nodes.children_right
    # A step sets or removes one feature's condition. Without a node, it only undoes a split.
    pending: list[tuple[int | None, int, Condition | None]] = [(0, -1, None)]
    while pending:
        node, feature, condition = pending.pop()
        if condition is None:
            conditions.pop(feature, None)
        else:
            conditions[feature] = condition
        if node is None:
            continue
        yield node, conditions
        if split := split_at(model, node):
            before = conditions.get(split.feature)
            so_far = before or Condition(split.feature, split.column)
            pending += [
                (None, split.feature, before),
                (int(right[node]), split.feature, so_far.narrowed(split, False)),
                (int(left[node]), split.feature, so_far.narrowed(split, True)),
            ]
