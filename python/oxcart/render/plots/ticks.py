"""Round marks for an axis of dates, instants, times of day or durations."""

import math

import numpy as np

from oxcart.render.wording.numbers import DAY, SECOND, round_step
from oxcart.render.wording.values import time_text
from oxcart.schema.types import Column

_MOST_TICKS = 7
_YEAR = 365.2425 * DAY
_DECIMAL = (1, 2, 5, 10, 20, 50, 100, 200, 500)
_CLOCK = (1, 2, 5, 10, 15, 30)
# numpy's name for each unit, its microseconds, and its round multiples.
_UNITS = (
    ("us", 1, _DECIMAL),
    ("ms", 1_000, _DECIMAL),
    ("s", SECOND, _CLOCK),
    ("m", 60 * SECOND, _CLOCK),
    ("h", 3_600 * SECOND, (1, 2, 3, 6, 12)),
    ("D", DAY, (1, 2, 7, 14)),
    ("M", _YEAR / 12, (1, 2, 3, 6)),
    ("Y", _YEAR, (1,)),
)


def time_ticks(column: Column, low: float, high: float) -> dict[int, str]:
    """Labels by encoded value, between two encoded values. Instants with a zone are in UTC."""
    base, scale = ("D", DAY) if column.kind == "date" else ("us", 1)
    is_span = column.kind in ("duration", "time")
    units = _UNITS[:6] if is_span else _UNITS
    unit, size, step = _step(units, max((high - low) * scale / _MOST_TICKS, scale))
    # numpy counts years from 1970, but round ones are counted from 0.
    origin = -1970 if unit == "Y" else 0
    first, last = (math.floor((end * scale / size - origin) / step) for end in (low, high))
    counts = [origin + index * step for index in range(first, last + 2)]
    if is_span:
        ticks = {count * int(size): time_text(column, count * int(size)) for count in counts}
        if column.kind == "time":
            low, high = max(low, 0), min(high, DAY)
    else:
        times = np.array(counts, f"datetime64[{unit}]")
        labels = times.astype("datetime64[m]") if unit == "h" else times
        places = times.astype(f"datetime64[{base}]").astype(np.int64).tolist()
        ticks = {at: str(text).replace("T", " ") for at, text in zip(places, labels, strict=True)}
    return {place: label for place, label in ticks.items() if low <= place <= high}


def _step(
    units: tuple[tuple[str, float, tuple[int, ...]], ...], least: float
) -> tuple[str, float, int]:
    """The smallest round step of at least so many microseconds: its unit, size and multiple."""
    for unit, size, multiples in units:
        for multiple in multiples:
            if size * multiple >= least:
                return unit, size, multiple
    return unit, size, int(round_step(least / size))
