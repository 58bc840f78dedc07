"""Names, levels, thresholds and branches as text."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from itertools import accumulate
from zoneinfo import ZoneInfo

import numpy as np

from oxcart.model.conditions import NUMBER_KINDS, TIME_KINDS, Cut, Split, as_time, levels_of
from oxcart.model.schema import Column

# Control characters, invisible ones, those that reorder a line, and those that XML forbids.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069"
    r"\ud800-\udfff\ufeff\ufffe\uffff]"
)
_AMBIGUOUS_LEVEL = re.compile(r"""^$|^[\s'"]|\s$|[,{}]""")
_WORDS_OF_RULES = re.compile(r"^(missing$|not |any )| (and|or) |[()]")
# "+7 more", "A: 12" and "<= 3" count as one word.
_WORD_START = re.compile(r"(?<=[^:=>] )(?!more\})")
_PIECE_START = re.compile(r"(?<=[ _./-])")

SECOND = 1_000_000
DAY = 86_400 * SECOND
_TIME_STEPS = (DAY, 3_600 * SECOND, 60 * SECOND, SECOND, 1_000)

# No float has more decimals than this.
_MOST_DECIMALS = 1074
# Lengths in letters.
_LONGEST_LEVEL, _LONGEST_WHOLE_NAME, _SHORT_LIST, _SAMPLE_LETTERS = 64, 18, 36, 20

Rounding = Callable[[float, int], str]


def printable(text: object) -> str:
    """The text with each control character as its escape, so that it can only be read."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def shortened(text: str, width: int) -> str:
    """At most ``width`` characters. Long names tend to differ at their ends, so both are kept."""
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def wrapped(text: str, width: int) -> list[str]:
    """Lines of at most ``width`` characters. A name is broken only if no line could hold it."""
    lines = [""]
    for word in _WORD_START.split(text):
        for piece in [word] if len(word.rstrip()) <= width else _PIECE_START.split(word):
            if lines[-1] and len(lines[-1] + piece.rstrip()) > width:
                lines.append("")
            for start in range(0, len(piece), width):
                if start and piece[start:].strip():
                    lines.append("")
                lines[-1] += piece[start : start + width]
    return [line.rstrip() for line in lines]


def condition_lines(name: str, test: str, width: int) -> list[str]:
    """A condition in lines of about ``width`` letters, which never break within a word.

    Only a long name is broken at all, and then after an underscore or the like.
    """
    if len(name) + len(test) < width:
        return [f"{name} {test}"]
    pieces = _PIECE_START.split(name)
    lines = _filled(pieces, max(width, _LONGEST_WHOLE_NAME))
    words = _WORD_START.split(test)
    if len(test) <= width and len(lines) == 1:
        return [name, test]
    return lines[:-1] + _filled([f"{lines[-1]} ", *words], width)


def _filled(pieces: list[str], width: int) -> list[str]:
    lines = [""]
    for piece in pieces:
        if lines[-1] and len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [line.rstrip() for line in lines]


def level_text(level: object) -> str:
    """A level, quoted if it could otherwise be misread in a list."""
    if isinstance(level, str) and (_AMBIGUOUS_LEVEL.search(level) or _UNPRINTABLE.search(level)):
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


def exact_number(number: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(number)).removesuffix(".0")


def roundings(number: float, mode: str = ROUND_HALF_EVEN) -> Iterator[float]:
    """The number to six significant digits or two decimals, then to ever more, and last itself."""
    decimal = Decimal(repr(float(number)))
    before_point = decimal.adjusted() + 1 if abs(number) < 1e16 else 0
    for digits in range(max(6, before_point + 2), 17):
        rounded = float(Context(digits, mode).plus(decimal))
        if math.isfinite(rounded):
            yield rounded
    yield number


def estimate_text(number: float) -> str:
    """Six significant digits, but every digit before the point and two after it."""
    return exact_number(next(roundings(number)))


def fixed(number: float, decimals: int) -> str:
    """With exactly this many decimals."""
    return f"{number:.{decimals}f}"


def trimmed(number: float, decimals: int) -> str:
    """With at most this many decimals."""
    # numpy's rounding is what scikit-learn prints, but it overflows on large arguments.
    modest = abs(number) < 1e15 and decimals <= 15
    return repr(float(np.round(number, decimals)) if modest else round(float(number), decimals))


def duration_text(microseconds: int) -> str:
    """``2 days 3:04:05.25``, exactly."""
    days, rest = divmod(abs(microseconds), DAY)
    clock = str(timedelta(microseconds=rest))
    parts = [counted(days, "day").replace(",", "")] * (days > 0)
    parts += [clock.rstrip("0") if rest % SECOND else clock] * (rest > 0 or days == 0)
    return "-" * (microseconds < 0) + " ".join(parts)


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
    if (
        column.whole
        and abs(cut.threshold) < 1e15
        and _separates(column, cut, whole := math.floor(cut.threshold))
    ):
        return exact_number(whole)
    # Halfway between single precision's 42.3 and 42.4 is 42.35 to a reader, not 42.3499.
    noise = abs(cut.threshold) * 2.0**-22 if column.kind == "float32" else 0.0
    numbers = roundings(cut.threshold + noise, ROUND_FLOOR)
    return exact_number(next((n for n in numbers if _separates(column, cut, n)), cut.threshold))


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


def predicate(
    split: Split,
    left: bool,
    threshold: Callable[[Column, Cut], str] = rule_threshold,
    most_levels: int | None = None,
) -> str:
    """What the node's training rows on one side have in common: ``<= 2.5 or missing``."""
    column = split.column
    if split.present_against_missing:
        return "is not missing" if left else "is missing"
    if column.kind == "category":
        codes, others = split.codes(left), split.codes(not left)
        if most_levels is not None and len(others) < len(codes) > most_levels + 1:
            text = f"not in {level_set(column, others, most_levels)}"
        else:
            text = f"in {level_set(column, codes, most_levels)}"
    elif column.kind == "boolean":
        text = f"is {not left}"
    else:
        text = f"{'<=' if left else '>'} {threshold(column, split.cut)}"
    return f"{text} or missing" if split.saw_missing and split.missing_left == left else text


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


def branch_test(split: Split, left: bool, most_letters: int | None = None) -> str:
    """One side of a split as people say it: ``<= 3``, ``is no``, ``is A, B or C``.

    It describes the node's training rows. With ``most_letters``, a long list of levels is
    "any other" beside one that fits, and is cut short if it does not fit itself.
    """
    if split.present_against_missing:
        return "is present" if left else "is missing"
    gaps = ["missing"] * (split.saw_missing and split.missing_left == left)
    codes, levels = split.codes(left), levels_of(split.column)
    if split.column.kind != "category" and not (split.by_levels and len(codes) == 1):
        bound = round_threshold(split.column, split.cut)
        return " or ".join([f"{'<=' if left else '>'} {bound}", *gaps])

    def listed(side: Sequence[int], letters: int | None) -> list[str]:
        """As many of the levels as fit. Only a level that stands alone is shortened."""
        words = [lone_level(levels[code]) for code in side[:letters]]
        if letters is None or len(side) == 1:
            return words if letters is None else [shortened(words[0], _LONGEST_LEVEL)]
        ends = accumulate(len(word) + 2 for word in words)
        return words[: sum(end <= letters + 2 for end in ends)]

    others, few = split.codes(not left), most_letters and min(most_letters, _SHORT_LIST)
    words = listed(codes, few)
    if len(words) < len(codes):
        every = listed(codes, most_letters)
        # Levels that the node never saw go with missing values, so that side is truly the rest.
        is_rest = split.missing_left == left or len(every) < len(codes)
        if is_rest and len(listed(others, most_letters)) == len(others):
            words = ["any other"]
        elif len(every) == len(codes):
            words = every
        elif words := listed(codes, min(few or 0, _SAMPLE_LETTERS)):
            words.append(counted(len(codes) - len(words), "other"))
        else:
            words = [f"one of {len(codes):,} levels"]
    *first, last = words + gaps
    return f"is {', '.join(first)} or {last}" if first else f"is {last}"


def counted(count: int, noun: str) -> str:
    """``1 row`` or ``1,200 rows``."""
    plural = {"leaf": "leaves", "class": "classes"}.get(noun, f"{noun}s")
    return f"{count:,} {noun if count == 1 else plural}"


def percent(share: float, brief: bool = False) -> str:
    """A share, never rounded to all or to nothing. A ``brief`` one has mostly two digits."""
    if brief and 0.0995 <= share < 0.995:
        return f"{share:.0%}"
    if 0.9995 <= share < 1:
        return ">99.9%"
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def quantity(number: float, duration: bool = False, digits: int = 4) -> str:
    """A measured amount at a glance: ``12.35`` or ``10,731``. A duration is in microseconds."""
    if not math.isfinite(number):
        return str(number)
    if duration:
        # Seconds have decimals only in a short time, and the last digit that is kept is rounded.
        step = (
            SECOND if abs(number) >= 100 * SECOND else 10 ** max(0, len(f"{abs(number):.0f}") - 3)
        )
        return duration_text(round(number / step) * step)
    if 10 ** (digits - 1) <= abs(number) < 1e15:
        return f"{number:,.0f}"
    return f"{number:z,.{digits}g}"
