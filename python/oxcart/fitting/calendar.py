"""Which columns of a fit are split on their hour, weekday or month."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from oxcart.data.tables.calendar import DATE_KINDS, parts_of, with_calendar
from oxcart.data.tables.floats import Floats
from oxcart.data.threads import for_each_column
from oxcart.fitting.settings import Settings, monotonic_signs
from oxcart.fitting.structure import parts_named
from oxcart.schema.calendar import part_columns
from oxcart.schema.types import Column, Part, Schema

if TYPE_CHECKING:
    from oxcart._core import _Table

Learnt = tuple[Column, Floats]


def learn_parts(
    column: Column,
    times: Floats,
    calendar_only: bool = False,
    earlier: Column | None = None,
    named: Collection[Part] = (),
) -> list[Learnt]:
    """The column itself, and then each of its parts, or those that it had in an ``earlier`` fit.

    The parts that a structure has ``named`` are there whatever the times span.
    """
    if earlier is None:
        column = with_calendar(column, times, named)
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
    if not isinstance(table, list):
        return table, schema.columns
    named = set() if settings.structure is None else parts_named(settings.structure, len(table[0]))
    if not (settings.calendar or earlier):
        if named:
            raise ValueError("The structure splits on a calendar part, but the calendar is off.")
        return table, schema.columns
    # A prediction that must rise with time cannot also follow the days of the week.
    signs = monotonic_signs(settings.monotonic_cst, schema) or [0] * len(columns)
    timed = [at for at, it in enumerate(columns) if it.kind in DATE_KINDS and not signs[at]]
    known = {column.name: column for column in earlier.columns} if earlier else {}
    floats = list(table)

    def learn(index: int) -> list[Learnt]:
        column = columns[at := timed[index]]
        is_bare = column.name == settings.calendar_only
        parts = [part for name, part in named if name in (column.name, at)]
        return learn_parts(column, floats[at], is_bare, known.get(column.name), parts)

    learnt = for_each_column(learn, (len(floats[0]), len(timed)), settings.n_jobs)
    for at, (own, *parts) in zip(timed, learnt, strict=True):
        columns[at], floats[at] = own
        floats += [values for _, values in parts]
    return floats, tuple(columns)
