"""The century of a year that is written with two digits.

Each column has a window of a hundred years, which a model keeps so that 65 is the same year in
every later file.
"""

import re
from itertools import pairwise

import polars as pl

USUAL_START = 1940
"""Dates far in the past are much more common in tables than dates far in the future."""
UNRECORDED_START = 1970
"""polars' own window, which holds for a model that has kept none."""

# A column whose years run across the usual window's end, with no longer break, is one stretch. So
# is one that another window would make less than half as long.
_LONGEST_BREAK = 10


def window_start(years: list[int]) -> int:
    """The first year of a window that keeps these years together, whatever their centuries."""
    places = sorted({(year - USUAL_START) % 100 for year in years})
    breaks = {after: after - before for before, after in pairwise(places)}
    at_the_end = places[0] + 100 - places[-1]
    after = max(breaks, key=breaks.__getitem__, default=0)
    longest = breaks.get(after, 0)
    is_much_closer = 2 * (100 - longest) < 100 - at_the_end
    if at_the_end >= longest or (at_the_end > _LONGEST_BREAK and not is_much_closer):
        return USUAL_START
    # The window starts in the middle of the longest break, and its own middle is a usual year.
    start = after - longest // 2
    return USUAL_START + (start + 50) % 100 - 50


def in_window(moments: pl.Series, is_short: pl.Series, start: int) -> pl.Series:
    """The dates, with each that ``is_short`` moved into the window."""
    centuries = -((moments.dt.year() - start) // 100) * is_short.fill_null(False)
    return moments.dt.offset_by((centuries * 100).cast(pl.String) + "y").alias(moments.name)


def recorded(unit: str, start: int) -> str:
    """A column's unit, as a model keeps it, with its window."""
    return f"{unit} from {start}".strip()


def recorded_start(unit: str) -> int | None:
    found = re.search(r"from (\d{4})$", unit)
    return int(found[1]) if found else None
