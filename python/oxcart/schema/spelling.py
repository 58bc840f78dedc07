"""How text is matched to a column's levels, and which values stand for a missing one.

Files, frames, single rows and the exports all take these rules from here.
"""

import datetime
import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from oxcart.schema.types import Column, Reading

# Exports of fixed width pad with NUL, and web pages leave the spaces of other widths.
PADDING = " \t\n\r\0\xa0\u2009\u200b\u202f\u3000\ufeff"

TEXT_MARKERS = (
    *("NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?"),
    # What a spreadsheet shows in a cell that it could not compute, in English and in German.
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#ERROR!", "#NV", "#WERT!", "#BEZUG!", "#ZAHL!"),
)
"""What is missing among words, where ``None`` and ``-`` are often real answers."""

VALUE_MARKERS = (
    *TEXT_MARKERS,
    *("na", "Na", "N.A.", "n.a.", "NAN", "Nan", "NaT", "Null", "None", "none", "NONE", "nil"),
    *("missing", "Missing", "MISSING", "-", "--", "\u2013", "\u2014", "."),
)
"""What is missing among numbers, dates and booleans."""

BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}
"""What lower-case text means in a column that is known to hold booleans."""

MINUTES = "m:ss"
"""The unit of a column of durations in which 4:13 is a little over four minutes."""

CLOCK_PREFIXES = {"time": "time ", "duration": "duration "}
"""The prefixes by which a recorded marker tells a time of day from a duration."""

_EPOCH = datetime.datetime(1970, 1, 1)
_WHOLE_NUMBER = re.compile(r"0*([0-9]+)(?:\.0)?")


def tidy(text: str) -> str:
    """The text without its padding, with ordinary spaces and composed accents."""
    return unicodedata.normalize("NFC", text.strip(PADDING).replace("\xa0", " "))


def plain_value(text: str, kind: str, decimal: str | None = None) -> Any:
    """The value that tidy text spells in a form with one meaning, such as 1.5 or 2024-01-31.

    Any other text gives None.
    """
    if kind in ("number", "float32"):
        if re.fullmatch(r"[-+]?[0-9]{1,20}", text):
            return int(text)
        number = r"(?i)[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)"
        # Beside decimal commas, 1.234 is over a thousand.
        is_plain = re.fullmatch(number, text) and not (decimal == "," and "." in text)
        return float(text) if is_plain else None
    if kind == "boolean":
        return BOOLEANS.get(text.lower())
    try:
        if kind == "duration":
            if not (parts := re.fullmatch(r"(-?)(\d+):([0-5]\d):([0-5]\d(?:\.\d{1,6})?)", text)):
                return None
            hours, minutes, seconds = map(float, parts.groups()[1:])
            length = datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)
            return -length if parts[1] else length
        clock = r"\d\d:\d\d(:\d\d(\.\d{1,9})?)?"
        if kind == "time":
            padded = "0" + text if text[1:2] == ":" else text
            return datetime.time.fromisoformat(padded) if re.fullmatch(clock, padded) else None
        is_iso = re.fullmatch(rf"\d{{4}}-\d\d-\d\d([T ]{clock}(Z|[-+]\d\d(:?\d\d)?)?)?", text)
        return datetime.datetime.fromisoformat(text) if is_iso else None
    except (ValueError, OverflowError):
        return None


def spellings(column: Column) -> dict[str, int]:
    """The code of the level that each tidy text stands for, where it is not a level as it is."""
    codes: dict[str, int] = {}
    for code, level in enumerate(column.levels):
        # Of the levels "a " and "a", the second is the one that " a" stands for.
        if isinstance(level, str) and ((text := tidy(level)) not in codes or text == level):
            codes[text] = code
    # A spreadsheet saves the code 01234 as 1234, and pandas, beside a missing value, as 1234.0.
    numbers = [(m[1], code) for text, code in codes.items() if (m := _WHOLE_NUMBER.fullmatch(text))]
    counts = Counter(digits for digits, _ in numbers)
    resaved = {n + end: code for n, code in numbers if counts[n] == 1 for end in ("", ".0")}
    return codes | {text: code for text, code in resaved.items() if text not in codes}


def markers(usual: tuple[str, ...], reading: Reading | None) -> frozenset[str]:
    """The tidy texts that are missing values: the blank, the usual ones and the stated ones."""
    reading = reading or Reading()
    return frozenset(["", *(set(usual) - set(reading.not_missing)), *map(tidy, reading.missing)])


def missing_values(column: Column, reading: Reading | None) -> tuple[float, ...]:
    """The encoded values, such as -999, that the model's file had in place of missing ones.

    The file reader records a plain spelling of each marker, so a service needs no reader.
    """
    if reading is None or column.levels:
        return ()
    values: set[float] = set()
    for marker in map(tidy, reading.missing):
        if column.kind in ("number", "float32"):
            values.update(_marked_numbers(marker, column, reading))
        elif column.kind != "boolean":
            value = plain_value(_for_column(marker, column, reading), column.kind)
            values.update([] if value is None else [encoded_time(value, column.kind)])
    return tuple(sorted(value for value in values if value == value))


def _marked_numbers(marker: str, column: Column, reading: Reading) -> list[float]:
    if unit := dict(reading.units).get(column.name):
        marker = marker.removesuffix(f" {unit}")
    try:
        number = float(marker.replace(",", ".") if reading.decimal == "," else marker)
    except ValueError:
        return []
    # A table in single precision holds -99.9 as -99.90000153.
    return [number, float(np.float32(number))] if abs(number) < 2**24 else [number]


def _for_column(marker: str, column: Column, reading: Reading) -> str:
    """The marker as `plain_value` takes it, if it can be one of this column's values."""
    # Models of commit a9516a7 hold no plain spellings, and took this form as it was typed.
    if parts := re.fullmatch(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})(.*)", marker):
        month, day = parts.group(2, 1) if reading.day_first else parts.group(1, 2)
        return f"{parts[3]}-{month:0>2}-{day:0>2}{parts[4]}"
    if column.kind == "duration" and (parts := re.fullmatch(r"(\d{1,7}):(\d\d)", marker)):
        if (column.name, MINUTES) not in reading.units:
            return f"{marker}:00"
        return "{}:{:02}:{}".format(*divmod(int(parts[1]), 60), parts[2])
    return marker.removeprefix(CLOCK_PREFIXES.get(column.kind, ""))


def encoded_time(value: datetime.datetime | datetime.time | datetime.timedelta, kind: str) -> float:
    """The float that a column of this kind has for one of `plain_value`'s times."""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_EPOCH, value)
    if isinstance(value, datetime.datetime):
        value = value - _EPOCH.replace(tzinfo=datetime.UTC if value.tzinfo else None)
    return value / (datetime.timedelta(days=1) if kind == "date" else datetime.timedelta.resolution)
