"""The readers that `to_python` copies into its output.

They may use only the standard library and what is copied with them. Each gives one cell as the
tree compares it: a float that is NaN when missing, or a level.
"""

import datetime
import math
from typing import Any

from oxcart.schema.calendar import PART_LEVELS, zone_of
from oxcart.schema.spelling import plain_value, tidy

# The output has its model's own values for these.
_MARKERS: set[str] = set()
_DECIMAL: str | None = None
_SPELLINGS: dict[str, dict[Any, str]] = {}


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _read(name: str, value: Any, kind: str) -> Any:
    """The value that a text spells. Any other value stays as it is."""
    if not isinstance(value, str):
        return value
    if (text := tidy(value)) in _MARKERS:
        return None
    if (spelled := plain_value(text, kind, _DECIMAL)) is None:
        raise ValueError(f"Column {name!r} needs a {kind}, not {value!r}.")
    return spelled


def _unless(number: float, markers: tuple[float, ...]) -> float:
    return math.nan if number in markers else number


def _number(name: str, value: Any) -> float:
    value = _read(name, value, "number")
    if _is_missing(value):
        return math.nan
    if not hasattr(value, "__float__") or isinstance(value, bytes):
        raise ValueError(f"Column {name!r} needs a number, not {value!r}.")
    return float(value)


def _boolean(name: str, value: Any) -> bool | None:
    value = _read(name, value, "boolean")
    if _is_missing(value):
        return None
    if value not in (False, True):
        raise ValueError(f"Column {name!r} needs a boolean, not {value!r}.")
    return bool(value)


def _duration(name: str, value: Any) -> float:
    """Whole microseconds. A time of day counts from midnight."""
    value = _read(name, value, "duration")
    if _is_missing(value):
        return math.nan
    if isinstance(value, datetime.time) and value.tzinfo is None:
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if not isinstance(value, datetime.timedelta):
        raise ValueError(f"Column {name!r} needs a timedelta, not {value!r}.")
    return float((value.days * 86_400 + value.seconds) * 10**6 + value.microseconds)


def _time(name: str, value: Any) -> float:
    """Whole microseconds since midnight."""
    microseconds = _duration(name, _read(name, value, "time"))
    if microseconds < 0 or microseconds >= 86_400e6:
        raise ValueError(f"Column {name!r} needs a time of day, not {value!r}.")
    return microseconds


def _datetime(name: str, value: Any, zoned: bool = False) -> float:
    """Whole microseconds since 1970."""
    value = _read(name, value, "datetime")
    if _is_missing(value):
        return math.nan
    if type(value) is datetime.date:
        value = datetime.datetime.combine(value, datetime.time())
    if not isinstance(value, datetime.datetime) or (value.utcoffset() is not None) != zoned:
        needed = "a datetime with a zone" if zoned else "a date or a datetime without a zone"
        raise ValueError(f"Column {name!r} needs {needed}, not {value!r}.")
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC if zoned else None)
    return _duration(name, value - epoch)


def _date(name: str, value: Any) -> float:
    """Days since 1970."""
    days, rest = divmod(_datetime(name, value), 86_400e6)
    if rest > 0:
        raise ValueError(f"Column {name!r} needs a date, not {value!r}.")
    return days


def _part(part: Any, seconds: float, zone: str) -> Any:
    """The local hour, weekday or month of a time, given in seconds since 1970."""
    if math.isnan(seconds):
        return math.nan
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    # The last instant of the year 9999 has a float in the next, which Python cannot hold.
    whole = min(math.floor(seconds), 253_402_300_799)
    near = epoch + datetime.timedelta(seconds=min(max(whole, -62_135_424_000), 253_402_128_000))
    ahead = near.astimezone(zone_of(zone)).utcoffset() or datetime.timedelta()
    # The calendar repeats after 400 years.
    local = epoch + datetime.timedelta(seconds=whole % (146_097 * 86_400)) + ahead
    if part == "hour":
        return local.hour
    return PART_LEVELS[part][local.weekday() if part == "weekday" else local.month - 1]


def _level(name: str, value: Any, sorts: tuple[str, ...]) -> Any:
    """The plain value by which a level is matched. ``sorts`` are those that can be levels."""
    if "text" not in sorts:
        value = _read(name, value, "boolean" if sorts == ("booleans",) else "number")
    elif isinstance(value, str):
        spellings = _SPELLINGS.get(name, {})
        return spellings[value] if value in spellings else spellings.get(text := tidy(value), text)
    if _is_missing(value):
        return None
    if isinstance(value, datetime.datetime):
        utc = value.replace(tzinfo=None) - (value.utcoffset() or datetime.timedelta())
        text = utc.isoformat(timespec="microseconds")
        for zeros in ("T00:00:00.000000", ":00.000000", ".000000", "000"):
            if text.endswith(zeros):
                return text.removesuffix(zeros)
        return text
    if not hasattr(value, "__float__"):
        level: Any = str(value)
    elif not math.isfinite(value) or value != int(value):
        # By its shortest digits, so that 0.1 is one level in either precision.
        level = float(str(value) if hasattr(value, "dtype") else value)
    else:
        level = int(value) if -(2**63) <= int(value) < 2**63 else str(int(value))
    could_match = "text" in sorts if isinstance(level, str) else sorts != ("text",)
    if not could_match:
        raise ValueError(f"Column {name!r} needs {sorts[0]}, not {value!r}.")
    return _SPELLINGS.get(name, {}).get(level, level)
