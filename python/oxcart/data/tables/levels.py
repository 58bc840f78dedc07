"""Category levels: what stands for a value, and the order that gives each its code."""

import datetime
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oxcart.data.tables.floats import FLOAT32_WHOLE, FLOAT64_WHOLE, Floats
from oxcart.data.tables.sources import Coded, as_numpy_time, families_of, family_of
from oxcart.schema.spelling import plain_value, spellings, tidy
from oxcart.schema.types import Column, Scalar

_TIME_FAMILIES = ("dates", "datetimes", "datetimes with a zone", "times of day", "durations")
TIME_LEVEL = re.compile(r"\d+-\d\d-\d\d(T[\d:.]+)?|(-?\d+ days?, )?\d+:\d\d:[\d.]+")


def level_of(value: Any) -> Scalar:
    """The plain value by which a level is stored and matched. 2.0 and 2 are one level."""
    if type(value) is str:
        return value
    family = family_of(value)
    if family == "text":
        return str.__str__(value)
    if family == "booleans":
        return bool(value)
    if family == "numbers":
        if not (math.isfinite(value) and value == int(value)):
            # By its shortest digits, so that 0.1 is one level in either precision.
            return float(str(value) if isinstance(value, np.floating) else value)
        return int(value) if -(2**63) <= int(value) < 2**63 else str(int(value))
    if family == "datetimes with a zone":
        return level_of(value.astimezone(datetime.UTC).replace(tzinfo=None))
    if family in ("dates", "datetimes"):
        return str(np.datetime_as_string(as_numpy_time(value), unit="auto"))
    if family == "durations":
        return str(as_numpy_time(value).astype("m8[us]").item())
    return str(value)


def levels_for(values: Sequence[Any]) -> Sequence[Scalar]:
    """Each value's level."""
    return values if set(map(type, values)) == {str} else list(map(level_of, values))


def sorted_levels(levels: Iterable[Scalar]) -> tuple[Scalar, ...]:
    """The distinct levels: numbers rising, then text by code point."""
    distinct = set(levels)
    texts = {level for level in distinct if isinstance(level, str)}
    return (*sorted(distinct - texts), *sorted(texts))


def codes_of_numbers(column: Column) -> dict[Scalar, int] | None:
    """In a column of text, the code of the level that each number stands for.

    Most readers turn 0042 into 42 when they meet no other text in the column. This is None if such
    a number would not lead back to its level, as with the levels 01 and 1, or 1.50.
    """
    if not all(isinstance(level, str) for level in column.levels):
        return {}
    code_of, codes = spellings(column), {}
    for code, level in enumerate(column.levels):
        if (value := plain_value(tidy(str(level)), "number")) is not None:
            number = level_of(value)
            if abs(value) >= FLOAT64_WHOLE or code_of.get(str(number)) != code:
                return None
            codes[number] = code
    return codes


def could_match(source: Coded, own_levels: Sequence[Scalar], levels: Sequence[Scalar]) -> bool:
    """Whether the column's values are of the levels' sort: text, numbers or times."""
    if families_of(source.distinct).issubset(_TIME_FAMILIES):
        return any(TIME_LEVEL.fullmatch(str(level)) for level in levels)
    given = {isinstance(level, str) for level in own_levels}
    return any(isinstance(level, str) in given for level in levels)


def recode(source: Coded, codes: ArrayLike, n_levels: int) -> Floats:
    """Each row's code, given that of each of ``source.distinct``. A missing value is NaN."""
    dtype: Any = np.float32 if n_levels <= FLOAT32_WHOLE else np.float64
    # The last entry serves the code -1.
    recoded: Floats = np.append(codes, np.nan).astype(dtype).take(source.codes)
    return recoded
