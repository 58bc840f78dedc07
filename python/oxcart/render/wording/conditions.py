"""Conditions as text.

A branch is one side of one split, and describes the node's training rows: `plain_branch` words it
for people, and `sklearn_branch` as scikit-learn's exporters do. A `Condition` merges a path's
splits on one column, and covers every possible value, unseen levels too.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from oxcart.predictor import TreePredictor
from oxcart.render.wording.text import shortened
from oxcart.render.wording.values import (
    FOR_DIAGRAMS,
    FOR_GIVEN,
    FOR_RULES,
    Rounding,
    calendar_words,
    level_in_sentence,
    level_set,
    subject,
    threshold_text,
)
from oxcart.schema.conditions import LEVEL_KINDS, Cut, Split, levels_of, split_at
from oxcart.schema.types import Column, Scalar
from oxcart.text import counted

# Lengths in characters.
_LONGEST_LEVEL, _SHORT_LIST, _SAMPLE_LENGTH = 56, 36, 20
# A rule lists the levels that pass, unless they are more than this and those that fail are fewer.
_MOST_POSITIVE_LEVELS = 4


def sides(split: Split) -> tuple[bool, bool]:
    """Whether each side is the left one, in the order in which people are shown them.

    The shorter list of levels comes first, so that the other side can be "any other".
    """
    left, right = split.category_codes
    return (False, True) if 0 < len(right) < len(left) else (True, False)


def sklearn_branch(
    split: Split, left: bool, rounding: Rounding, most_levels: int | None = None
) -> str:
    """``<= 2.50 or missing``, ``is True`` or ``in {A, B, +7 more}``."""
    column = split.column
    if split.present_against_missing:
        return "is not missing" if left else "is missing"
    if column.kind == "category":
        codes, others = split.codes(left), split.codes(not left)
        if most_levels is not None and len(others) < len(codes) > most_levels + 1:
            test = f"not in {level_set(column, others, most_levels)}"
        else:
            test = f"in {level_set(column, codes, most_levels)}"
    else:
        test = f"is {not left}" if column.kind == "boolean" else _comparison(split, left, rounding)
    return _alternatives([test], split, left)


def plain_branch(split: Split, left: bool, most_letters: int | None = None) -> str:
    """``<= 3``, ``is no`` or ``is A, B or C``. ``most_letters`` limits a list of levels."""
    if split.present_against_missing:
        return "is present" if left else "is missing"
    if split.column.kind == "category" or (split.by_levels and len(split.codes(left)) == 1):
        return f"is {_alternatives(_level_words(split, left, most_letters), split, left)}"
    if split.column.flag and _parts_flag(split.cut):
        return f"is {_alternatives([str(int(not left))], split, left)}"
    rounding = FOR_GIVEN if split.given else FOR_DIAGRAMS
    return _alternatives([_comparison(split, left, rounding)], split, left)


def _parts_flag(cut: Cut) -> bool:
    return 0 <= cut.threshold < 1


def _comparison(split: Split, left: bool, rounding: Rounding) -> str:
    return f"{'<=' if left else '>'} {threshold_text(split.column, split.cut, rounding)}"


def _alternatives(words: list[str], split: Split, left: bool) -> str:
    """``a, b or c``. The last is "missing" if the node's missing values went to this side."""
    return _either(words + ["missing"] * (split.saw_missing and split.missing_left == left))


def _either(words: list[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} or {last}" if first else last


def _level_words(split: Split, left: bool, most_letters: int | None) -> list[str]:
    """One side's levels. A long list is "any other" beside one that fits, or else is cut short."""
    if split.column.part:
        return calendar_words(split.column, split.codes(left))
    levels = levels_of(split.column)

    def fitting(side: Sequence[int], letters: int | None) -> list[str]:
        """As many of the levels as fit. Only a level that stands alone is shortened."""
        words = [level_in_sentence(levels[code]) for code in side[:letters]]
        if letters is None or len(side) == 1:
            return words if letters is None else [shortened(words[0], _LONGEST_LEVEL)]
        ends = accumulate(len(word) + 2 for word in words)
        return words[: sum(end <= letters + 2 for end in ends)]

    codes, others = split.codes(left), split.codes(not left)
    words = fitting(codes, most_letters)
    is_complete = len(words) == len(codes)
    if most_letters is None or len(fitting(codes, min(most_letters, _SHORT_LIST))) == len(codes):
        return words
    # Levels that the node never saw go with missing values, so that side is truly the rest.
    is_rest = split.missing_left == left or not is_complete
    if is_rest and left == sides(split)[1] and len(fitting(others, most_letters)) == len(others):
        return ["any other"]
    if is_complete:
        return words
    sample = fitting(codes, min(most_letters, _SAMPLE_LENGTH)) or fitting(codes[:1], most_letters)
    return [*sample, counted(len(codes) - len(sample), "other")]


def missing_text(column: Column) -> str:
    """What to call the values that are encoded as NaN."""
    return "missing or unseen" if column.levels and not column.part else "missing"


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
    """In a category column, the levels that fail if missing values pass, and pass if they fail."""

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
        column, name = self.column, subject(self.column)
        absent = missing_text(column)
        also = absent if self.missing else ""
        if column.part and column.levels and 0 < len(self.codes) < len(column.levels):
            return f"{name} is {_either(calendar_words(column, self.codes))}", also
        if column.part and column.levels:
            return (f"{name} is not {absent}", also) if self.codes else (f"{name} is {absent}", "")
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
                return f"{name} is {level_in_sentence(levels_of(column)[codes[0]])}", also
            if column.kind == "category":
                return f"{name} in {level_set(column, codes, most_levels)}", also
        if self.low is not None and self.low.threshold == math.inf:
            return f"{name} is {absent}", ""
        cuts = [cut for cut in (self.low, self.high) if cut]
        if column.flag and len(cuts) == 1 and _parts_flag(cuts[0]):
            return f"{name} is {int(bool(self.low))}", also
        low, high = (
            cut and threshold_text(column, cut, FOR_RULES) for cut in (self.low, self.high)
        )
        if high:
            return f"{low} < {name} <= {high}" if low else f"{name} <= {high}", also
        return f"{name} > {low}" if low else f"{name} is not {absent}", also

    def brief(self, or_missing: str = "{} or missing", most_levels: int | None = None) -> str:
        """The test alone, or within ``or_missing`` if missing values pass and training had some."""
        test, also = self.wording(most_levels)
        had_missing = self.saw_missing or self.column.has_missing
        return or_missing.format(test) if also and had_missing else test

    @cached_property
    def clause(self) -> str:
        """`brief` as one of several conditions. It is cached for the leaves below the split."""
        return self.brief("({} or missing)")

    def __str__(self) -> str:
        return " or ".join(filter(None, self.wording()))

    def __repr__(self) -> str:
        return f"<Condition {self}>"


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
