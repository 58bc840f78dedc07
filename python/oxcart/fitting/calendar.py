"""Which columns of a fit are split on their hour, weekday or month."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from oxcart.data.tables.calendar import DATE_KINDS, parts_of, with_calendar
from oxcart.data.tables.floats import Floats
from oxcart.data.threads import for_each_column
from oxcart.fitting.settings import Settings, monotonic_signs
from oxcart.schema.calendar import part_columns
from oxcart.schema.types import Column, Schema

if TYPE_CHECKING:
    from oxcart._core import _Table

Learnt = tuple[Column, Floats]


def learn_parts(
    column: Column, times: Floats, calendar_only: bool = False, earlier: Column | None = None
) -> list[Learnt]:
    """The column itself, and then each of its parts, or those that it had in an ``earlier`` fit."""
    if earlier is None:
        column = with_calendar(column, times)
    elif earlier.kind == column.kind:
        column = column._replace(calendar=earlier.calendar)
    parts = zip(part_columns(column), parts_of(column, times), strict=True)
    # A constant is never split, and the column keeps its place.
    return [(column, np.zeros(len(times), np.float32) if calendar_only else times), *parts]


def add_calendars(
    table: _Table, schema: Schema, settings: Settings, earlier: Schema | None = None
) -> tuple[_Table, tuple[Column, ...]]:
    """The table with the calendar parts after its columns, and the columns that list them.

    A forest's later trees must see what its ``earlier`` ones saw.
    """
    columns = list(schema.columns)
    if not (isinstance(table, list) and (settings.calendar or earlier)):
        return table, schema.columns
    # A prediction that must rise with time cannot also follow the days of the week.
    signs = monotonic_signs(settings.monotonic_cst, schema) or [0] * len(columns)
    timed = [at for at, it in enumerate(columns) if it.kind in DATE_KINDS and not signs[at]]
    known = {column.name: column for column in earlier.columns} if earlier else {}
    floats = list(table)

    def learn(index: int) -> list[Learnt]:
        column = columns[at := timed[index]]
        is_bare = column.name == settings.calendar_only
        return learn_parts(column, floats[at], is_bare, known.get(column.name))

    learnt = for_each_column(learn, (len(floats[0]), len(timed)), settings.n_jobs)
    for at, (own, *parts) in zip(timed, learnt, strict=True):
        columns[at], floats[at] = own
        floats += [values for _, values in parts]
    return floats, tuple(columns)
