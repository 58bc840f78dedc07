"""Sorted classes and each row's code, without sorting the rows where that can be avoided."""

import inspect
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.tables.sources import Coded, Source, family_of

Encoded = tuple[NDArray[Any], NDArray[np.uint32]]

_SAMPLE_ROWS = 1024


def encode_classes(source: Source) -> Encoded:
    """The classes of a column without gaps, and each row's index among them."""
    classes, codes = _of_coded(source) if isinstance(source, Coded) else _of_array(source.values)
    if len(codes) > 20 and len(classes) > round(len(codes) / 2):
        warnings.warn(
            "The number of unique classes is greater than 50% of the number of samples. "
            "If y is a quantity, use a regressor.",
            stacklevel=_callers_level(),
        )
    return classes, codes


def _callers_level() -> int:
    """The ``stacklevel`` of the first caller outside this package."""
    level, frame = 0, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("oxcart."):
        level, frame = level + 1, frame.f_back
    return level


def _of_coded(source: Coded) -> Encoded:
    families = set(map(family_of, source.distinct))
    if families == {"text"}:
        distinct = np.array([str.__str__(label) for label in source.distinct], dtype=object)
    elif families <= {"booleans", "numbers"}:
        distinct = np.array(source.distinct)
    else:
        distinct = None
    if distinct is None or (distinct.dtype == object and families != {"text"}):
        raise ValueError(
            f"Unknown label type: y holds {' and '.join(sorted(families))}. "
            "Classes are all text, all booleans or all whole numbers within 64 bits."
        )
    used = np.bincount(source.codes, minlength=len(distinct)) > 0
    lookup = np.zeros(len(distinct), dtype=np.uint32)
    classes, lookup[used] = _of_array(distinct[used])
    return classes, lookup.take(source.codes)


def _of_array(labels: NDArray[Any]) -> Encoded:
    kind = labels.dtype.kind
    if kind in "iubf":
        low, high = labels.min().item(), labels.max().item()
        if kind == "f":
            _check_whole(labels, low, high)
        if high - low <= len(labels) and max(-low, high) < 2**31:
            return _by_counting(labels, int(low), int(high))
    # A sample nearly always holds every class, and searching it is faster than sorting.
    classes = np.unique(labels[:: max(1, len(labels) // _SAMPLE_ROWS)])
    codes = classes.searchsorted(labels)
    unlisted = classes.take(codes, mode="clip") != labels
    if unlisted.any():
        classes = np.union1d(classes, labels[unlisted])
        codes = classes.searchsorted(labels)
    return classes, codes.astype(np.uint32)


def _check_whole(labels: NDArray[Any], low: float, high: float) -> None:
    if low == -np.inf or high == np.inf:
        raise ValueError("Input y contains infinity.")
    fractional = labels != np.floor(labels)
    if fractional.any():
        raise ValueError(
            f"Unknown label type: continuous. y holds {labels[fractional.argmax()]}, but classes "
            "are text or whole numbers. To predict a quantity, use a regressor."
        )


def _by_counting(labels: NDArray[Any], low: int, high: int) -> Encoded:
    codes = (labels if low == 0 else labels.astype(np.int64) - low).astype(np.uint32)
    offsets = np.arange(high - low + 1)
    if len(offsets) > 2:
        seen = np.bincount(codes) > 0
        if not seen.all():
            offsets, codes = offsets[seen], (seen.cumsum() - 1).astype(np.uint32).take(codes)
    return (offsets + low).astype(labels.dtype), codes
