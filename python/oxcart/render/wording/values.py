"""Levels, values and thresholds as text, in their column's own terms, and the targets' names."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import ROUND_FLOOR, Context, Decimal
from functools import lru_cache
from itertools import chain, takewhile
from typing import Any, NamedTuple

import numpy as np

from oxcart.predictor import Predictor
from oxcart.render.wording.numbers import DAY, SECOND, duration_text, exact_number, roundings
from oxcart.render.wording.text import UNPRINTABLE, printable, some_of
from oxcart.schema.calendar import zone_of
from oxcart.schema.conditions import NUMBER_KINDS, TIME_KINDS, Cut, as_time, levels_of
from oxcart.schema.types import Column

_AMBIGUOUS_LEVEL = re.compile(r"""^$|^[\s'"]|\s$|[,{}]""")
_WORDS_OF_RULES = re.compile(r"^(missing$|not |any )| (and|or) |[()]")

_TIME_STEPS = (DAY, 3_600 * SECOND, 60 * SECOND, SECOND, 1_000)
# No float has more decimals than this.
_MOST_DECIMALS = 1074


def full_name(column: Column, name: str | None = None) -> str:
    """``pickup``, or for one of its calendar parts ``hour of pickup``."""
    name = printable(column.name) if name is None else name
    return f"{column.part} of {name}" if column.part else name


def subject(column: Column) -> str:
    """What a condition is about. It is ``pickup`` that is a Sunday, or in June."""
    return printable(column.name) if column.levels else full_name(column)


def calendar_words(column: Column, codes: Sequence[int]) -> list[str]:
    """Rising weekdays or months, to follow "is": ``a Saturday``, ``Sunday``; ``in May to July``."""
    names, count, chosen = column.levels, len(column.levels), set(codes)
    words, has_range = [], False
    # A run may go on past the end of the week or the year.
    for first in [code for code in codes if (code - 1) % count not in chosen] or codes[:1]:
        run = list(takewhile(chosen.__contains__, ((first + n) % count for n in range(count))))
        has_range |= len(run) > 2
        words += (
            [f"{names[first]} to {names[run[-1]]}"]
            if len(run) > 2
            else [str(names[code]) for code in run]
        )
    lead = "in" if column.part == "month" else "on" if has_range else "a"
    # "In July or November to January" could be read as one range.
    return [f"{lead} {word}" if has_range or not at else word for at, word in enumerate(words)]


def level_text(level: object) -> str:
    """A level, quoted if it could otherwise be misread in a list."""
    if isinstance(level, str) and (_AMBIGUOUS_LEVEL.search(level) or UNPRINTABLE.search(level)):
        return printable(repr(level))
    return str(level)


def level_in_sentence(level: object) -> str:
    """A level after the word "is", quoted if it could be taken for a part of the sentence."""
    text = level_text(level)
    return repr(text) if text == level and _WORDS_OF_RULES.search(text) else text


def level_set(column: Column, codes: Sequence[int], most: int | None = None) -> str:
    """``{a, b}``, or past ``most`` levels ``{a, b, +7 more}``."""
    shown = codes if most is None or len(codes) <= most + 1 else codes[:most]
    return "{" + some_of([level_text(levels_of(column)[code]) for code in shown], len(codes)) + "}"


def time_text(column: Column, whole: int) -> str:
    """A date, datetime, time of day or duration, exactly."""
    if column.kind == "date":
        return str(as_time(column, whole))
    if column.kind == "duration":
        return duration_text(whole)
    if column.kind == "time":
        hours, rest = duration_text(whole % DAY).split(":", 1)
        return f"{whole // DAY * 24 + int(hours):02}:{rest.removesuffix(':00')}"
    if column.time_zone is not None:
        # A zone that is not known, or a year that Python cannot hold, is shown in UTC.
        with suppress(LookupError, OSError, OverflowError, ValueError):
            instant = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=whole)
            return str(instant.astimezone(zone_of(column.time_zone)))
    text = str(as_time(column, whole)).replace("T", " ").removesuffix(".000000")
    return text if column.time_zone is None else f"{text}+00:00"


def value_text(column: Column, value: float) -> str:
    """A present value, encoded, in its column's own terms."""
    if column.kind in TIME_KINDS:
        return time_text(column, int(value))
    if levels := levels_of(column):
        return level_text(levels[int(value)])
    return exact_number(value)


class Rounding(NamedTuple):
    """How `threshold_text` shortens a threshold."""

    number: Callable[[Column, Cut], str]
    """Writes a finite threshold of a column of numbers."""
    coarse_times: bool = True
    """Whether a time may be rounded down as far as a whole day, or at most to a second."""


def threshold_text(column: Column, cut: Cut, rounding: Rounding) -> str:
    """The bound in ``column <= bound``, in the column's own terms."""
    if column.kind in TIME_KINDS:
        return _time_threshold(column, cut, rounding.coarse_times)
    if column.kind not in NUMBER_KINDS or math.isinf(cut.threshold):
        return value_text(column, cut.threshold)
    return rounding.number(column, cut)


# A cut stands in the rule of every leaf below it, and rounding it is most of a rule's cost.
@lru_cache(maxsize=256)
def _rounded_down(column: Column, cut: Cut) -> str:
    """The largest short number that goes left.

    So ``<=`` agrees with the model on the training rows, and on any value with no more digits.
    """
    if (
        column.whole
        and abs(cut.threshold) < 1e15
        and _separates(column, cut, whole := math.floor(cut.threshold))
    ):
        return exact_number(whole)
    numbers = roundings(cut.threshold, ROUND_FLOOR)
    if column.kind == "float32":
        # A reader expects 42.35 between 42.3 and 42.4, and gets it if the model sends it left.
        nearby = next(roundings(cut.threshold + abs(cut.threshold) * 2.0**-22, ROUND_FLOOR))
        numbers = chain([nearby] * (float(np.float32(nearby)) <= cut.threshold), numbers)
    return exact_number(next((n for n in numbers if _separates(column, cut, n)), cut.threshold))


def _rounded_further(column: Column, cut: Cut) -> str:
    """`_rounded_down`, but past five digits it is cut to the fewest, from four, that suffice."""
    decimal = Decimal(_rounded_down(column, cut)).normalize()
    rounded = (float(Context(digits, ROUND_FLOOR).plus(decimal)) for digits in range(4, 17))
    number = float(decimal)
    if len(decimal.as_tuple().digits) > 5:
        number = next((n for n in rounded if _separates(column, cut, n)), number)
    return _with_commas(number)


def _with_commas(number: float) -> str:
    return f"{number:,}".removesuffix(".0") if abs(number) >= 10_000 else exact_number(number + 0.0)


FOR_RULES = Rounding(_rounded_down, coarse_times=False)
FOR_DIAGRAMS = Rounding(_rounded_further)
# Whoever chose a threshold will look for that very number in the picture.
FOR_GIVEN = FOR_RULES._replace(number=lambda *cut: _with_commas(float(_rounded_down(*cut))))


def to_decimals(decimals: int | None, least: int, write: Callable[[float, int], str]) -> Rounding:
    """scikit-learn's rounding, to ``decimals``.

    With None, it keeps the fewest decimals, from ``least``, that split the training rows alike.
    """

    def number(column: Column, cut: Cut) -> str:
        if decimals is not None:
            return write(cut.threshold, decimals)
        for count in range(least, _MOST_DECIMALS):
            text = write(cut.threshold, count)
            if _separates(column, cut, float(text)):
                return text if len(text) <= max(24, least + 18) else repr(float(text))
            if float(text) == cut.threshold:
                break
        return repr(cut.threshold)

    return Rounding(number)


def _separates(column: Column, cut: Cut, number: float) -> bool:
    """Whether ``<= number`` splits the node's training rows as the cut does."""
    # A float32 0.1 is a little more than 0.1, but a reader takes it to pass ``<= 0.1``.
    single = float(np.float32(number)) if column.kind == "float32" else number
    passes_below = cut.below <= number or single == cut.threshold
    return passes_below and max(number, single) < cut.above


def _time_threshold(column: Column, cut: Cut, coarse: bool) -> str:
    """The last time that goes left, rounded down as far as splits the training rows alike."""

    def neighbours_are_whole(step: int) -> bool:
        return cut.below % step == cut.above % step == 0

    whole = cut.last_whole
    if column.kind == "date":
        return time_text(column, whole)
    if column.kind == "datetime" and column.time_zone is None and neighbours_are_whole(DAY):
        return time_text(column._replace(kind="date"), whole // DAY)
    # The last instant of a day or an hour is a round threshold already.
    coarse &= (whole + 1) % SECOND != 0
    steps = _TIME_STEPS if coarse else (SECOND,) * neighbours_are_whole(SECOND)
    rounded = (whole - whole % step for step in steps)
    return time_text(column, next((time for time in rounded if time >= cut.below), whole))


def target_names(model: Predictor[Any]) -> list[str]:
    """What to call each output."""
    targets = model.schema.targets
    noun = "value" if targets[0].classes is None else "class"
    return [
        "the rate of " * bool(target.exposure)
        + printable(target.name or (f"the {noun}" if len(targets) == 1 else f"output {index}"))
        for index, target in enumerate(targets)
    ]
