"""Settling a column's kind at fit, and holding later data to it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.floats import Floats, kind_of, refuse_merged, to_floats
from oxcart.data.tables.levels import could_match, level_of, recode, sorted_levels
from oxcart.data.tables.sources import Coded, Plain, Source, as_coded, as_plain, family_of
from oxcart.model.schema import Column, Kind

NUMERIC_KINDS = frozenset({"float32", "number", "boolean"})
_MICROSECONDS_A_DAY = 86_400e6


def learn_column(name: str, source: Source, categorical: bool | None) -> tuple[Column, Floats]:
    """Describe and encode a training column. With ``categorical=None`` its type decides."""
    if categorical is None and isinstance(source, Coded):
        categorical = source.categorical or set(map(family_of, source.distinct)) == {"text"}
    plain = None if categorical else as_plain(source)
    if plain is not None:
        floats, rounded = to_floats(plain.values)
        if rounded:
            refuse_merged(name, plain.values, floats)
        column = Column(name, kind_of(plain.values.dtype), (), plain.time_zone)
        return column, _spread(floats, plain)

    coded = as_coded(source)
    if not (categorical or coded.ordered):
        raise ValueError(
            f"Column {name!r} holds {_contents(coded)}. Convert it to numbers, "
            "or list it in categorical_features."
        )
    own = [level_of(value) for value in coded.distinct]
    if coded.ordered:
        column = Column(name, "ordered", tuple(dict.fromkeys(own)))
    else:
        column = Column(name, "category", sorted_levels(own))
    return column, recode(coded, own, column.levels)


def encode_column(column: Column, source: Source) -> Floats:
    """Encode new data as ``column`` was encoded at fit."""
    if column.kind in ("category", "ordered"):
        coded = as_coded(source)
        own = [level_of(value) for value in coded.distinct]
        if (
            column.levels
            and (coded.codes >= 0).any()
            and not could_match(coded, own, column.levels)
        ):
            was = f"levels such as {column.levels[0]!r:.40}"
            raise _changed(column, was, _contents(coded))
        return recode(coded, own, column.levels)

    was = _describe(column.kind, column.time_zone)
    plain = as_plain(source)
    if plain is None:
        coded = as_coded(source)
        if (coded.codes >= 0).any():
            raise _changed(column, was, _contents(coded))
        return np.full(len(coded.codes), np.nan)
    floats = _spread(to_floats(plain.values)[0], plain)
    kind = kind_of(plain.values.dtype)
    now = _describe(kind, plain.time_zone)
    # Libraries trade these kinds for each other when they convert a frame or meet a gap.
    match was, now:
        case "numbers", "booleans":
            return floats
        case "booleans", "numbers" if ((floats == 0) | (floats == 1) | np.isnan(floats)).all():
            return floats
        case "datetimes", "dates":
            return floats * _MICROSECONDS_A_DAY
        case "dates", "datetimes" if not (floats % _MICROSECONDS_A_DAY > 0).any():
            return floats / _MICROSECONDS_A_DAY
    if was != now and not np.isnan(floats).all():
        raise _changed(column, was, now)
    return floats


def _spread(floats: Floats, source: Plain) -> Floats:
    if source.present is None:
        return floats
    column: NDArray[Any] = np.full(len(source.present), np.nan, dtype=floats.dtype)
    column[source.present] = floats
    return column


def _describe(kind: Kind, time_zone: str | None) -> str:
    if time_zone is not None:
        return "datetimes with a zone"
    return "numbers" if kind == "float32" else f"{kind}s"


def _contents(source: Coded) -> str:
    examples = {family_of(value): value for value in reversed(source.distinct)}
    return " and ".join(
        f"{family} (such as {level_of(value)!r:.40})" for family, value in sorted(examples.items())
    )


def _changed(column: Column, was: str, now: str) -> ValueError:
    return ValueError(f"Column {column.name!r} held {was} at fit, but now holds {now}.")
