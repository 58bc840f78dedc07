"""Choosing the calendar parts of a column of times, and working them out."""

from __future__ import annotations

import numpy as np

from oxcart import _core
from oxcart.data.tables.floats import Floats
from oxcart.schema.types import Column

DATE_KINDS = ("date", "datetime")


def with_calendar(column: Column, times: Floats) -> Column:
    """The column, with the parts to which its span and resolution give a meaning."""
    if column.kind not in DATE_KINDS:
        return column
    try:
        calendar = _core.Calendar(column)
    except ValueError:
        # A zone without a name, such as that of the machine, has no rules that a model could keep.
        return column
    return column._replace(calendar=tuple(calendar.meaningful_parts(_doubles(times))))


def parts_of(column: Column, times: Floats) -> list[Floats]:
    """The floats of each of the column's calendar parts."""
    return list(_core.Calendar(column).columns(_doubles(times))) if column.calendar else []


def _doubles(times: Floats) -> np.ndarray[tuple[int], np.dtype[np.float64]]:
    return np.require(times, np.float64, "A")
