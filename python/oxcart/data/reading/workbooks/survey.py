"""What calamine does not tell of a sheet: its size before it is loaded, and its percentages."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
import polars as pl

from oxcart.data.reading.advice import FormatError

_SMALL_AREA = 1 << 22
_MOST_AREA_PER_VALUE = 100
# calamine holds two copies of the area, and each value once more as it is parsed and in Python.
_BYTES_PER_CELL = 64
_BUILT_IN_PERCENTAGES = dict.fromkeys((9, 10, 67, 68), "0%")
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]')


class Area(NamedTuple):
    """A rectangle of cells, counted from 0. Its bottom and right are part of it."""

    top: int
    left: int
    bottom: int
    right: int


class Survey(NamedTuple):
    """``values`` has the `Area` of each stored value, and whether it shows as a ``percent``.

    Only OpenDocument repeats a value over an area. There are no ``values`` for a sheet that is
    known to be of a safe size and free of percentages. ``merges`` is None if calamine must tell.
    """

    values: pl.DataFrame
    merges: list[Area] | None

    def area(self) -> int:
        """The cells from A1 to the last row and column that hold a value."""
        rows, columns = self.values.select("bottom", "right").max().fill_null(-1).row(0)
        return int((rows + 1) * (columns + 1))

    def percentages(self) -> Iterator[tuple[int, int]]:
        cells = self.values.filter("percent").select(
            row=pl.int_ranges("top", pl.col("bottom") + 1),
            column=pl.int_ranges("left", pl.col("right") + 1),
        )
        return cells.explode("row").explode("column").drop_nulls().iter_rows()


def single_cells(cells: pl.DataFrame, percent_styles: Sequence[int]) -> pl.DataFrame:
    """A survey's values, from each one's ``top``, ``left`` and ``style``."""
    percent = pl.col("style").is_in(percent_styles)
    return cells.select("top", "left", bottom="top", right="left", percent=percent)


def percent_styles(formats_of_styles: Iterable[int], custom: Mapping[int, str]) -> list[int]:
    """Which of Excel's styles show a number times 100. A quoted or escaped % is only a sign."""
    codes = {**_BUILT_IN_PERCENTAGES, **custom}
    scaling = {number for number, code in codes.items() if "%" in _LITERALS.sub("", code)}
    return [style for style, number in enumerate(formats_of_styles) if number in scaling]


def size_problem(area: int, count: int) -> str | None:
    """calamine allocates every cell up to the last value, and aborts the process if that fails."""
    if area > _SMALL_AREA + _MOST_AREA_PER_VALUE * count:
        return f"for only {count:,} stored values. Delete what lies outside the table"
    try:
        np.empty((area + count) * _BYTES_PER_CELL, np.uint8)
    except MemoryError:
        return "more than the memory holds. Save the table as CSV"
    return None


def check_size(surveys: Mapping[int, Survey]) -> None:
    """Refuse sheets, by their places from 0, that calamine could not load together."""
    area = sum(survey.area() for survey in surveys.values())
    if problem := size_problem(area, sum(survey.values.height for survey in surveys.values())):
        place = max(surveys, key=lambda place: surveys[place].area())
        reach = f"Sheet {place + 1} reaches to {_outermost(surveys[place].values)}"
        raise FormatError(f"{reach}, which makes {area:,} cells, {problem}.")


def _outermost(values: pl.DataFrame) -> str:
    """The name of the last cell, in the direction in which more of the sheet is empty."""
    spread = values.select(pl.col("bottom", "right").max() / pl.col("bottom", "right").n_unique())
    order = ["bottom", "right"] if spread[0, 0] >= spread[0, 1] else ["right", "bottom"]
    row, column = values.top_k(1, by=order).select("bottom", "right").row(0)
    letters = ""
    while column >= 0:
        letters, column = ascii_uppercase[column % 26] + letters, column // 26 - 1
    return f"{letters}{row + 1}"
