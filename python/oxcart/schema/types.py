"""What a model knows of its columns and targets."""

from collections.abc import Sequence
from numbers import Integral
from typing import Literal, NamedTuple

from oxcart.text import listed

Scalar = str | bool | int | float

Kind = Literal[
    "float32", "number", "boolean", "date", "datetime", "time", "duration", "category", "ordered"
]

Part = Literal["hour", "weekday", "month"]

DURATION = "timedelta64[us]"


class Column(NamedTuple):
    """One input column. The tree sees each value as a float, and a missing one as NaN.

    ========================  ==========================================================
    kind                      the float
    ========================  ==========================================================
    ``float32``, ``number``   the value; ``float32`` records that training was in it
    ``boolean``               0 or 1
    ``date``                  days since 1970-01-01
    ``datetime``              whole microseconds since 1970, in UTC if it has a zone
    ``time``                  whole microseconds since midnight
    ``duration``              whole microseconds
    ``category``              the index in ``levels``, which are sorted; split by subset
    ``ordered``               the index in ``levels``, in their order; split by threshold
    ========================  ==========================================================

    A value that is not among ``levels`` is missing. ``whole`` says that every training value was
    a whole number. ``has_missing`` says whether any was missing, and is None if that is not known.
    ``missing_share`` is their share of the rows, where that is known and not 0. ``flag`` says that
    every training value of a column of numbers was 0 or 1.

    ``calendar`` lists the parts of a date or datetime that the tree may split on too. In a split
    or a condition on one of them, the column describes that ``part``: the hour is a whole number,
    and the weekday and the month are categories.
    """

    name: str
    kind: Kind
    levels: tuple[Scalar, ...] = ()
    time_zone: str | None = None
    whole: bool = False
    has_missing: bool | None = None
    calendar: tuple[Part, ...] = ()
    flag: bool = False
    missing_share: float | None = None
    part: Part | None = None


class Target(NamedTuple):
    """One output. ``classes`` is None for regression; ``dtype`` is numpy's name for theirs.

    A regression on durations has the dtype `DURATION`, and its tree holds microseconds.
    ``class_weights`` has the factor that ``class_weight`` gave each class, if the fit had one.

    ``exposure`` marks a rate. It names the column that the events were counted over, or is empty
    if the fit was given the rate itself. ``whole`` says that the events of a Poisson fit, which are
    its targets times their weights, were whole numbers.
    """

    name: str | None = None
    classes: tuple[Scalar, ...] | None = None
    dtype: str = "float64"
    class_weights: tuple[float, ...] | None = None
    exposure: str | None = None
    whole: bool = False

    @property
    def is_duration(self) -> bool:
        """Whether this is a regression on durations."""
        return self.classes is None and self.dtype == DURATION


class Reading(NamedTuple):
    """How ``oxcart fit`` read the values in its file, so that later files are read alike.

    ``units`` pairs columns with the ``kg``, ``$`` or ``%`` that their numbers were written with.
    ``decimal`` and ``day_first`` are what was stated, or what the file showed.
    """

    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    units: tuple[tuple[str, str], ...] = ()
    separator: str = ","
    decimal: str | None = None
    day_first: bool | None = None


class Score(NamedTuple):
    """A figure that was measured when the model was fitted, such as its AUC on test rows.

    ``source`` says on which rows: "train", "test", "cv" or "oob" (out of bag). ``baseline`` is the
    same figure for a model with no splits, and ``error`` is the standard error of ``value``.
    """

    name: str
    value: float
    source: str
    rows: int
    baseline: float | None = None
    error: float | None = None


class Search(NamedTuple):
    """What limited the search for a tree's splits. ``monotonic`` has any signs, by feature."""

    min_samples_leaf: int = 1
    monotonic: tuple[int, ...] = ()
    category_penalty: float = 1.5


class Schema(NamedTuple):
    """A model's columns and targets. Columns that had no names are ``x0``, ``x1`` and so on.

    ``support`` pairs some of a tree's splits with the share of resamples in which their column won.
    ``search`` is None if the limits were a plain fit's defaults, or are not known.
    """

    columns: tuple[Column, ...]
    targets: tuple[Target, ...]
    named: bool
    reading: Reading | None = None
    scores: tuple[Score, ...] = ()
    support: tuple[tuple[int, float], ...] = ()
    search: Search | None = None

    def column_position(self, wanted: object, option: str) -> int:
        """The column that the user's ``option`` gives by its name or position."""
        return _position([column.name for column in self.columns], wanted, option, "columns")

    def target_position(self, wanted: object, option: str = "target") -> int:
        """The output that the user's ``option`` gives likewise. A single one needs no naming."""
        if wanted is None and len(self.targets) == 1:
            return 0
        names = [target.name or position for position, target in enumerate(self.targets)]
        return _position(names, wanted, option, "outputs")


def _position(names: Sequence[str | int], wanted: object, option: str, noun: str) -> int:
    if isinstance(wanted, Integral) and -len(names) <= int(wanted) < len(names):
        return int(wanted) % len(names)
    if wanted in names:
        return names.index(wanted)
    given = "" if wanted is None else f", not {wanted!r:.80}"
    raise ValueError(
        f"{option} must name one of the model's {noun} ({listed(names, word=repr)}){given}."
    )
