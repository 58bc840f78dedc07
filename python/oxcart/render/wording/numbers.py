"""Numbers, shares and durations as text."""

import math
from collections.abc import Iterator
from datetime import timedelta
from decimal import ROUND_HALF_EVEN, Context, Decimal

import numpy as np

from oxcart.text import counted

SECOND = 1_000_000
DAY = 86_400 * SECOND


def percent(share: float, brief: bool = False) -> str:
    """A share, never rounded to all or to nothing. A ``brief`` one has mostly two digits."""
    if brief and 0.0995 <= share < 0.995:
        return f"{share:.0%}"
    if 0.9995 <= share < 1:
        return ">99.9%"
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def rate_percent(rate: float) -> str:
    """`percent`, but a rare event's rate keeps two significant digits."""
    return f"{100 * rate:.2g}%" if 1e-6 <= rate < 0.01 else percent(rate)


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


def round_step(least: float) -> float:
    """The smallest step between ticks, of 1, 2 or 5 times a power of ten, from ``least``."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * n for n in (1, 2, 5, 10) if power * n >= least)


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


def total_text(total: float) -> str:
    """A total of events, exposure or weight. An unknown one is blank."""
    if not math.isfinite(total):
        return ""
    return f"{total:,.0f}" if 1e3 <= total < 1e15 else f"{total:.4g}"


def events_text(events: float) -> str:
    """``1 event`` or ``1,250 events``."""
    return f"{(text := total_text(events))} event{'s' * (text != '1')}"
