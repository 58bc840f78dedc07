"""A column's levels, values and thresholds as text, in the column's own terms."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import ROUND_FLOOR, Context, Decimal
from functools import lru_cache
from itertools import chain
from zoneinfo import ZoneInfo

import numpy as np

from oxcart.render.describe.wording import (
    DAY,
    SECOND,
    UNPRINTABLE,
    duration_text,
    exact_number,
    fixed,
    printable,
    roundings,
)
from oxcart.schema.conditions import NUMBER_KINDS, TIME_KINDS, Cut, as_time, levels_of
from oxcart.schema.types import Column

_AMBIGUOUS_LEVEL = re.compile(r"""^$|^[\s'"]|\s$|[,{}]""")
_WORDS_OF_RULES = re.compile(r"^(missing$|not |any )| (and|or) |[()]")

_TIME_STEPS = (DAY, 3_600 * SECOND, 60 * SECOND, SECOND, 1_000)
# No float has more decimals than this.
_MOST_DECIMALS = 1074

Rounding = Callable[[float, int], str]


def level_text(level: object) -> str:
    """A level, quoted if it could otherwise be misread in a list."""
    if isinstance(level, str) and (_AMBIGUOUS_LEVEL.search(level) or UNPRINTABLE.search(level)):
        return printable(repr(level))
    return str(level)


def lone_level(level: object) -> str:
    """A level after the word "is", quoted if it could be taken for a part of the sentence."""
    text = level_text(level)
    return repr(text) if text == level and _WORDS_OF_RULES.search(text) else text


def level_set(column: Column, codes: Sequence[int], most: int | None = None) -> str:
    """``{a, b}``, or past ``most`` levels ``{a, b, +7 more}``."""
    shown = codes if most is None or len(codes) <= most + 1 else codes[:most]
    words = [level_text(levels_of(column)[code]) for code in shown]
    if len(shown) < len(codes):
        words.append(f"+{len(codes) - len(shown)} more")
    return "{" + ", ".join(words) + "}"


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
        # An offset for a zone, or a year that Python cannot hold, is shown in UTC.
        with suppress(LookupError, OSError, OverflowError, ValueError):
            instant = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=whole)
            return str(instant.astimezone(ZoneInfo(column.time_zone)))
    text = str(as_time(column, whole)).replace("T", " ").removesuffix(".000000")
    return text if column.time_zone is None else f"{text}+00:00"


def value_text(column: Column, value: float) -> str:
    """A present value, encoded, in its column's own terms."""
    if column.kind in TIME_KINDS:
        return time_text(column, int(value))
    if levels := levels_of(column):
        return level_text(levels[int(value)])
    return exact_number(value)


def rule_threshold(column: Column, cut: Cut) -> str:
    """The last value that goes left, of those that are short to write.

    It is rounded down, so ``<=`` is true to the model for any value that is no longer, as well as
    for the training rows.
    """
    if column.kind == "date":
        return time_text(column, cut.last_whole)
    if column.kind in TIME_KINDS:
        return _short_time(column, cut, [SECOND] if _both_whole(cut, SECOND) else [])
    if column.kind not in NUMBER_KINDS or math.isinf(cut.threshold):
        return value_text(column, cut.threshold)
    return _number_threshold(column, cut)


# A cut stands in the rule of every leaf below it, and rounding it is most of a rule's cost.
@lru_cache(maxsize=256)
def _number_threshold(column: Column, cut: Cut) -> str:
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


def round_threshold(column: Column, cut: Cut) -> str:
    """`rule_threshold` at a glance. A long one is rounded down further, to four or more digits."""
    if column.kind not in NUMBER_KINDS or math.isinf(cut.threshold):
        return short_threshold(column, cut, 0, fixed)
    decimal = Decimal(rule_threshold(column, cut)).normalize()
    rounded = (float(Context(digits, ROUND_FLOOR).plus(decimal)) for digits in range(4, 17))
    number = float(decimal)
    if len(decimal.as_tuple().digits) > 5:
        number = next((n for n in rounded if _separates(column, cut, n)), number)
    return f"{number:,}".removesuffix(".0") if abs(number) >= 10_000 else exact_number(number + 0.0)


def short_threshold(column: Column, cut: Cut, least: int, rounding: Rounding) -> str:
    """The threshold with the fewest decimals, from ``least``, that sort the training rows right."""
    if column.kind in ("datetime", "time", "duration"):
        return _short_time(column, cut, _TIME_STEPS)
    if column.kind not in NUMBER_KINDS:
        return rule_threshold(column, cut)
    for decimals in range(least, _MOST_DECIMALS):
        text = rounding(cut.threshold, decimals)
        number = float(text)
        if _separates(column, cut, number):
            return text if len(text) <= max(24, least + 18) else repr(number)
        if number == cut.threshold:
            break
    return repr(cut.threshold)


def threshold_writer(
    decimals: int | None, least: int, rounding: Rounding
) -> Callable[[Column, Cut], str]:
    """Writes numbers with exactly ``decimals``, or if that is None as `short_threshold` does."""

    def write(column: Column, cut: Cut) -> str:
        if decimals is not None and column.kind in NUMBER_KINDS:
            return rounding(cut.threshold, decimals)
        return short_threshold(column, cut, least, rounding)

    return write


def _separates(column: Column, cut: Cut, number: float) -> bool:
    # Single precision's 0.1 is a little more than 0.1, yet no reader would put it to the right.
    return cut.below <= number < cut.above and not (
        column.kind == "float32" and float(np.float32(number)) >= cut.above
    )


def _both_whole(cut: Cut, step: int) -> bool:
    return cut.below % step == cut.above % step == 0


def _short_time(column: Column, cut: Cut, steps: Sequence[int]) -> str:
    """Rounded down to the first of ``steps`` that sorts the training rows right, or as a date."""
    whole = cut.last_whole
    if column.kind == "datetime" and column.time_zone is None and _both_whole(cut, DAY):
        return time_text(column._replace(kind="date"), whole // DAY)
    rounded = (whole - whole % step for step in steps)
    return time_text(column, next((time for time in rounded if time >= cut.below), whole))
