"""One column as it arrived, whichever library held it."""

import datetime
import sys
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from itertools import compress, count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.floats import FLOAT64_WHOLE, kind_of
from oxcart.schema.calendar import zone_name
from oxcart.schema.types import Kind

_PLAIN_NUMBERS = {int, float, np.int64, np.int32, np.float64, np.float32}


class Plain(NamedTuple):
    """Booleans, numbers or times. With a ``present`` mask, ``values`` holds those rows alone."""

    values: NDArray[Any]
    present: NDArray[np.bool_] | None = None
    time_zone: str | None = None
    since_midnight: bool = False
    """Whether the values, which are durations to numpy, stand for times of day."""

    @property
    def kind(self) -> Kind:
        return "time" if self.since_midnight else kind_of(self.values.dtype)


class Coded(NamedTuple):
    """Each row's index in ``distinct``, or -1 where it is missing.

    ``categorical`` says that the column's type was a categorical one, and not plain text.
    """

    codes: NDArray[np.integer[Any]]
    distinct: Sequence[Any]
    categorical: bool = False
    ordered: bool = False


Source = Plain | Coded


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN, NaT or pandas's NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def family_of(value: object) -> str:
    """What sort of value this is, in the words of an error message."""
    if isinstance(value, str):
        return "text"
    if isinstance(value, bool | np.bool_):
        return "booleans"
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return "durations"
    if isinstance(value, Real | Decimal):
        return "numbers"
    if isinstance(value, datetime.datetime | np.datetime64):
        return "datetimes with a zone" if getattr(value, "tzinfo", None) else "datetimes"
    if isinstance(value, datetime.time):
        return "times of day with a zone" if value.tzinfo else "times of day"
    return "dates" if isinstance(value, datetime.date) else f"{type(value).__name__} objects"


def families_of(values: Sequence[Any]) -> set[str]:
    """The sorts of value that a column holds."""
    types = set(map(type, values))
    if types == {str}:
        return {"text"}
    return {"numbers"} if types and types <= _PLAIN_NUMBERS else set(map(family_of, values))


def from_objects(name: str, values: NDArray[Any]) -> Source:
    """A column of Python objects or numpy strings."""
    cells = values.tolist()
    if cells and type(cells[0]) is not str and set(map(type, cells)) <= _PLAIN_NUMBERS:
        numbers = np.array(cells)
        if numbers.dtype != object and not (np.abs(numbers) >= FLOAT64_WHOLE).any():
            return Plain(numbers)
    try:
        coded = code_objects(cells)
    except TypeError as error:
        raise TypeError(
            f"Column {name!r} holds a container ({error}), but each cell of the X argument "
            "must be a string, a number or a time."
        ) from None
    if any(isinstance(value, int) and abs(value) > sys.float_info.max for value in coded.distinct):
        raise ValueError(f"Column {name!r} holds an integer that is too large for float64.")
    return coded


def code_objects(cells: Sequence[Any]) -> Coded:
    """Number the distinct values in their order of appearance."""
    index: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))
    present = [not is_missing(value) for value in index]
    if not all(present):
        codes = np.where(present, np.cumsum(present) - 1, -1).take(codes)
    return Coded(codes, list(compress(index, present)))


def as_coded(source: Source) -> Coded:
    """The same column, by distinct values."""
    if isinstance(source, Coded):
        return source
    known = source.values == source.values
    distinct, inverse = np.unique(source.values[known], return_inverse=True)
    rows = np.flatnonzero(known)
    if source.present is not None:
        rows = np.flatnonzero(source.present)[rows]
    codes = np.full(len(known if source.present is None else source.present), -1)
    codes[rows] = inverse
    if source.since_midnight:
        moments = (np.datetime64(0, "us") + distinct.astype("m8[us]")).tolist()
        return Coded(codes, [moment.time() for moment in moments])
    return Coded(codes, list(distinct))


def with_values(source: Coded, values: Sequence[Any]) -> Coded:
    """The same rows with another value for each distinct one. None makes them missing."""
    present = np.array([*(value is not None for value in values), False])
    codes = np.where(present, np.cumsum(present) - 1, -1).take(source.codes)
    return Coded(codes, list(compress(values, present)))


def as_plain(source: Source) -> Plain | None:
    """The same column as booleans, numbers or times, if its values are all of one such sort."""
    if isinstance(source, Plain):
        return source
    distinct, zone = source.distinct, None
    families = families_of(distinct)
    if families == {"booleans"}:
        values = np.array(distinct, dtype=np.bool_)
    elif families <= {"booleans", "numbers"}:
        # Python's own numbers compare exactly across types; numpy's do not.
        exact = [value.item() if isinstance(value, np.generic) else value for value in distinct]
        values = np.array(exact, dtype=object)
    elif families == {"datetimes with a zone"}:
        zones = {zone_name(value.tzinfo) for value in distinct}
        zone = zones.pop() if len(zones) == 1 else "UTC"
        values = _times([value.astimezone(datetime.UTC).replace(tzinfo=None) for value in distinct])
    elif families <= {"dates", "datetimes"} or families == {"durations"}:
        values = _times(distinct)
    elif families == {"times of day"}:
        values = np.array(list(map(_microseconds, distinct)), dtype="m8[us]")
    else:
        return None
    present = source.codes >= 0
    return Plain(values[source.codes[present]], present, zone, families == {"times of day"})


def _microseconds(time: datetime.time) -> int:
    return ((time.hour * 60 + time.minute) * 60 + time.second) * 10**6 + time.microsecond


def _times(values: Sequence[Any]) -> NDArray[Any]:
    return np.array([as_numpy_time(value) for value in values])


def as_numpy_time(value: Any) -> Any:
    """A date, datetime or duration as numpy's scalar, with pandas's nanoseconds kept."""
    if hasattr(value, "to_numpy"):
        return value.to_numpy()
    return np.timedelta64(value) if family_of(value) == "durations" else np.datetime64(value)
