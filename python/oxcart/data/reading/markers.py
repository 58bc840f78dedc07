"""Stated markers of missing values, which match by their value, however that is written."""

import re
from functools import lru_cache

import polars as pl

from oxcart.data.reading import dates, numbers
from oxcart.schema.spelling import CLOCK_PREFIXES, missing_values, plain_value, tidy
from oxcart.schema.types import Column, Kind, Reading

_MAY_BE_A_TIME = re.compile(r"\d:|\d[-/.]\d+[-/.]|\d[-/]\d|\d\W*[A-Za-z]|[A-Za-z]\W*\d")


# Every column of every block of a file asks for the same few.
@lru_cache(maxsize=256)
def plain_spellings(marker: str, day_first: bool, year_first: bool, mark: str = ".") -> list[str]:
    """The marker as a plain number, date, time or duration, if a cell like it would be one."""
    text = pl.Series([tidy(marker)])
    if re.search(r"\d", marker) and plain_value(text[0], "number", mark) is None:
        unit = numbers.units(text)[0]
        bare = numbers.multiplied(numbers.undecorated(text.str.strip_suffix(unit or "")))
        if (number := numbers.parse_numbers(bare.str.strip_chars(), mark)[0]) is not None:
            return [f"{number} {unit or numbers.symbols(text)[0] or ''}".strip()]
    # A bare clock is plain already, and each column gives it its own meaning.
    if not _MAY_BE_A_TIME.search(marker) or re.fullmatch(r"\d+:\d\d(:\d\d)?", marker):
        return []
    days, clocks = dates.split_moments(text)
    orders = [None] * year_first + [day_first, not day_first]
    parsed = (dates.with_times(dates.parse_dates(days, order), clocks) for order in orders)
    moment = next((each.dt.to_string("iso:strict")[0] for each in parsed if each.count()), None)
    clock = dates.parse_times(text).dt.to_string("%H:%M:%S%.f")[0]
    length = dates.parse_durations(text, False).dt.total_microseconds()[0]
    by_kind = {"time": clock, "duration": None if length is None else _as_clock(length)}
    return [moment] if moment else [CLOCK_PREFIXES[k] + it for k, it in by_kind.items() if it]


def _as_clock(microseconds: int) -> str:
    seconds, fraction = divmod(abs(microseconds), 1_000_000)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return "-" * (microseconds < 0) + (f"{clock}.{fraction:06}" if fraction else clock)


def without_marked(column: pl.Series, reading: Reading) -> pl.Series:
    """A column of numbers, dates or times, with null for each value that a marker stands for."""
    kind: Kind
    if column.dtype.is_numeric():
        kind, encoded = "number", column
    elif column.dtype == pl.Date:
        kind, encoded = "date", column.to_physical()
    elif column.dtype == pl.Time:
        kind, encoded = "time", column.to_physical() // 1000
    elif column.dtype == pl.Duration:
        kind, encoded = "duration", column.dt.total_microseconds()
    else:
        kind, encoded = "datetime", column.dt.epoch("us")
    if not (marked := missing_values(Column(column.name, kind), reading)):
        return column
    is_present = ~encoded.cast(pl.Float64).is_in(marked)
    return pl.select(pl.when(is_present).then(column)).to_series()
