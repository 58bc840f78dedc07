"""Choosing the calendar parts of a column of times, and working them out."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from oxcart import _core
from oxcart.data.tables.floats import Floats
from oxcart.schema.calendar import PART_LEVELS
from oxcart.schema.types import Column, Part

DATE_KINDS = ("date", "datetime")


def with_calendar(column: Column, times: Floats, named: Collection[Part] = ()) -> Column:
    """The column, with the ``named`` parts and those that its times give a meaning."""
    if column.kind not in DATE_KINDS:
        return column
    try:
        calendar = _core.Calendar(column)
    except ValueError:
        # A zone without a name, such as that of the machine, has no rules that a model could keep.
        return column
    wanted = {*calendar.meaningful_parts(_doubles(times)), *named}
    possible = [part for part in PART_LEVELS if part != "hour" or column.kind == "datetime"]
    return column._replace(calendar=tuple(part for part in possible if part in wanted))


def parts_of(column: Column, times: Floats) -> list[Floats]:
    """The floats of each of the column's calendar parts."""
    return list(_core.Calendar(column).columns(_doubles(times))) if column.calendar else []


def _doubles(times: Floats) -> np.ndarray[tuple[int], np.dtype[np.float64]]:
    return np.require(times, np.float64, "A")
