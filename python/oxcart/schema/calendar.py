"""The hour, weekday and month of a column of times, as further columns that a tree sees.

A tree's *features* are the schema's columns, and after them the calendar parts of each in turn.
"""

import datetime
import re
import zoneinfo
from collections.abc import Sequence

from oxcart.schema.types import Column, Part

PART_LEVELS: dict[Part, tuple[str, ...]] = {
    "hour": (),
    "weekday": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    "month": (
        *("January", "February", "March", "April", "May", "June"),
        *("July", "August", "September", "October", "November", "December"),
    ),
}


def part_columns(column: Column) -> list[Column]:
    """A description of each of the column's calendar parts."""
    return [
        column._replace(
            kind="category" if PART_LEVELS[part] else "number",
            levels=PART_LEVELS[part],
            whole=not PART_LEVELS[part],
            calendar=(),
            part=part,
        )
        for part in column.calendar
    ]


def features_of(columns: tuple[Column, ...]) -> tuple[Column, ...]:
    """All that a tree sees of these columns."""
    return columns + tuple(part for it in columns if it.calendar for part in part_columns(it))


def part_sources(columns: Sequence[Column]) -> list[int]:
    """For each feature past the columns, the position of the column that it is a part of."""
    return [position for position, column in enumerate(columns) for _ in column.calendar]


def zone_name(given: object) -> str:
    """An IANA name or an offset such as +05:30, given any library's time zone or its text."""
    # A fixed offset may be called CET, and still has no summer time.
    if isinstance(given, datetime.timezone):
        given = datetime.timezone(given.utcoffset(None))
    zone = str(given)
    if found := re.fullmatch(r"(?:UTC)?([-+]\d\d:\d\d(?::\d\d)?)", zone):
        return found[1]
    if found := re.fullmatch(r"(pytz\.FixedOffset\(|tzoffset\(.*, )(-?\d+)\)", zone):
        ahead = datetime.timedelta(seconds=int(found[2]) * (60 if "pytz" in found[1] else 1))
        return zone_name(datetime.timezone(ahead))
    if found := re.fullmatch(r"tzfile\('(?:.*/zoneinfo[^/]*/)?(.*)'\)|dateutil/(.*)", zone):
        return found[1] or found[2]
    return "UTC" if zone == "tzutc()" else zone


def zone_of(name: str) -> datetime.tzinfo:
    """The time zone that an IANA name or an offset stands for."""
    if name == "UTC" or name.startswith(("+", "-")):
        return (
            datetime.time.fromisoformat("00:00" + name.replace("UTC", "Z")).tzinfo or datetime.UTC
        )
    return zoneinfo.ZoneInfo(name)
