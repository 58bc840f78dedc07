"""Numbers and times as floats, without merging values that differ."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.data.reading.advice import Remedy, TableError
from oxcart.schema.types import Kind

Floats = NDArray[np.float32] | NDArray[np.float64]

FLOAT32_WHOLE = 2**24
FLOAT64_WHOLE = 2**53
_DATE_UNITS = ("Y", "M", "W", "D")
_LONG_TICKS = ("W", "D", "h", "m", "s", "ms")


def kind_of(dtype: np.dtype[Any]) -> Kind:
    """The kind of a column of booleans, numbers or times."""
    if dtype.kind == "M":
        return "date" if np.datetime_data(dtype)[0] in _DATE_UNITS else "datetime"
    if dtype.kind == "m":
        return "duration"
    if dtype.kind == "b":
        return "boolean"
    return "float32" if dtype.kind == "f" and dtype.itemsize <= 4 else "number"


def to_floats(values: NDArray[Any]) -> tuple[Floats, bool]:
    """The values as the tree sees them, and whether any may have been rounded.

    Floats that the core can read in place are not copied.
    """
    dtype = values.dtype
    if dtype.kind == "f":
        wanted: Any = np.float32 if dtype.itemsize <= 4 else np.float64
        if dtype == wanted and values.flags.aligned:
            return values, False
        return values.astype(wanted), dtype.itemsize > 8
    if dtype.kind in "Mm":
        return _ticks(values)
    if dtype.kind == "O":
        return values.astype(np.float64), True
    if dtype.itemsize <= 2 or not values.size:
        return values.astype(np.float32), False
    largest = max(-int(values.min()), int(values.max()))
    if largest <= FLOAT32_WHOLE:
        return values.astype(np.float32), False
    return values.astype(np.float64), largest > FLOAT64_WHOLE


def _ticks(times: NDArray[Any]) -> tuple[Floats, bool]:
    unit = "D" if kind_of(times.dtype) == "date" else "us"
    wanted = np.dtype(f"{times.dtype.kind}8[{unit}]")
    if np.datetime_data(times.dtype)[0] in _LONG_TICKS:
        # Scaled as floats, since numpy's cast to a finer unit wraps around.
        floored, scale = times, np.ones(1, times.dtype).astype(wanted).astype(np.float64)
    else:
        floored, scale = times.astype(wanted), np.ones(1)
    missing = np.isnat(times)
    ticks = floored.astype(np.int64) * scale
    ticks[missing] = np.nan
    rounded = ((floored != times) & ~missing) | (np.abs(ticks) >= FLOAT64_WHOLE)
    return ticks, bool(rounded.any())


def refuse_merged(name: str, values: NDArray[Any], floats: Floats) -> None:
    """Fail if two different values of one column became the same float."""
    order = np.argsort(floats)
    floats, values = floats[order], values[order]
    merged = np.flatnonzero((floats[1:] == floats[:-1]) & (values[1:] != values[:-1]))
    if not merged.size:
        return
    first, second = values[merged[0] : merged[0] + 2]
    limit, advice = "float64", "Subtract an offset"
    if values.dtype.kind in "Mm":
        limit, advice = "whole microseconds in float64", "Round it, or convert it to numbers"
    raise TableError(
        f"Column {name!r} holds {first!s} and {second!s}, which {limit} cannot tell apart. "
        f"{advice}.",
        as_levels(name),
    )


def as_levels(name: str) -> Remedy:
    """The way to fit a column that cannot be read as numbers."""
    return Remedy("categorical_features", [name], "to treat each value as a level")
