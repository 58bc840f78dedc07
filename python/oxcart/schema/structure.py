"""A tree's splits as plain dicts, which a user can edit and give to another fit."""

import datetime
import math
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from oxcart.schema.calendar import zone_of
from oxcart.schema.conditions import NUMBER_KINDS, Described, Split, as_time, levels_of, split_at
from oxcart.schema.spelling import encoded_time, plain_value
from oxcart.schema.types import Column

Structure: TypeAlias = dict[str, Any] | str


def structure_of(model: Described) -> Structure:
    """The root's entry. A child comes after its parent, so it is ready when that needs it."""
    nodes, entries = model.nodes, dict[int, Structure]()
    for node in reversed(range(nodes.node_count)):
        if (split := split_at(model, node)) is None:
            entries[node] = "leaf"
            continue
        column = split.column
        entries[node] = {
            "column": column.name,
            **({"part": column.part} if column.part else {}),
            **_test(split),
            "missing": "left" if split.missing_left else "right",
            "left": entries.pop(int(nodes.children_left[node])),
            "right": entries.pop(int(nodes.children_right[node])),
        }
    return entries[0]


def _test(split: Split) -> dict[str, Any]:
    column, threshold, levels = split.column, split.cut.threshold, levels_of(split.column)
    if column.kind in ("category", "boolean"):
        # A level that the node never saw goes with missing values, and must go on doing so.
        codes = range(len(levels)) if split.missing_left else split.codes(True)
        right = set(split.codes(False))
        return {"levels": [levels[code] for code in codes if code not in right]}
    if math.isinf(threshold):
        return {"at": str(threshold)}
    if column.kind == "ordered":
        return {"at": levels[split.cut.n_left(len(levels)) - 1]}
    if column.kind not in NUMBER_KINDS:
        return {"at": _time_text(column, split.cut.last_whole)}
    short = _in_single_digits(threshold)
    number = short if number_threshold(column, short) == threshold else threshold
    return {"at": int(number) if number.is_integer() and abs(number) < 1e15 else number}


@np.errstate(over="ignore")
def _in_single_digits(number: float) -> float:
    """The shortest decimal that single precision cannot tell from the number."""
    return float(str(np.float32(number)))


def number_threshold(column: Column, at: float) -> float:
    """The threshold that sends ``at`` left. In single precision, 0.1 is a little more than 0.1."""
    if column.kind == "float32" and _in_single_digits(at) == at:
        return max(at, float(np.float32(at)))
    return at


def time_threshold(column: Column, text: str) -> float | None:
    """The float of a time in ISO 8601, or of ``h:mm:ss``. None if it is neither, or does not suit.

    Without an offset, it is a local time of the column's zone.
    """
    if (value := plain_value(text, column.kind)) is None:
        return None
    if isinstance(value, datetime.datetime) and bool(value.tzinfo) != bool(column.time_zone):
        if not column.time_zone:
            return None
        try:
            value = value.replace(tzinfo=zone_of(column.time_zone))
        except (LookupError, OSError, ValueError):
            return None
    return encoded_time(value, column.kind)


def is_beyond_text(column: Column, count: float) -> bool:
    """Whether a time has no text. Only then may it be a bare count, which could pass for a year."""
    return abs(count) >= 2**63 or isinstance(_time_text(column, math.floor(count)), int)


def _time_text(column: Column, whole: int) -> str | int:
    """Text that `time_threshold` reads back, or else the model's own count."""
    time = as_time(column, whole).item()
    texts = [str(time)]
    if isinstance(time, datetime.timedelta):
        minutes, microseconds = divmod(abs(whole), 60_000_000)
        seconds = f"{microseconds / 1e6:09.6f}".removesuffix(".000000")
        texts = ["-" * (whole < 0) + "{}:{:02}:{}".format(*divmod(minutes, 60), seconds)]
    elif isinstance(time, datetime.datetime) and column.time_zone:
        texts = [str(time := time.replace(tzinfo=datetime.UTC))]
        with suppress(LookupError, OSError, OverflowError, ValueError):
            texts.insert(0, str(time.astimezone(zone_of(column.time_zone))))
    return next((text for text in texts if time_threshold(column, text) == float(whole)), whole)
