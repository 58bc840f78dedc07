"""Sorted classes and each row's code, without sorting the rows where that can be avoided."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.encoding import callers_level
from oxcart.data.tables.sources import Coded, Plain, Source, family_of

Encoded = tuple[NDArray[Any], NDArray[np.uint32]]

_SAMPLE_ROWS = 1024


def encode_classes(source: Source) -> Encoded:
    """The classes of a column with no missing value, and each row's index among them."""
    if isinstance(source, Plain) and source.time_zone is not None:
        raise ValueError("Unknown label type: y holds datetimes with a zone. Convert them to text.")
    classes, codes = _of_coded(source) if isinstance(source, Coded) else _of_array(source.values)
    if len(codes) > 20 and len(classes) > round(len(codes) / 2):
        warnings.warn(
            "The number of unique classes is greater than 50% of the number of samples. "
            "If y is a quantity, use a regressor.",
            stacklevel=callers_level(),
        )
    return _portable(classes), codes


def in_one_dtype(outputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
    """Each output's classes, in a common dtype where that changes no number.

    Mixed dtypes would be predicted as objects, which scikit-learn's metrics refuse.
    """
    if len(outputs) == 1 or any(classes.dtype.kind not in "biuf" for classes in outputs):
        return outputs
    common = np.result_type(*{classes.dtype for classes in outputs})
    exact = all(classes.astype(common).tolist() == classes.tolist() for classes in outputs)
    return [classes.astype(common) for classes in outputs] if exact else outputs


def _portable(classes: NDArray[Any]) -> NDArray[Any]:
    """In a dtype that frames and the model file can hold: native, and no wider than float64."""
    if classes.dtype.kind != "f" or classes.dtype.itemsize <= 8:
        return classes.astype(classes.dtype.newbyteorder("="), copy=False)
    with np.errstate(over="ignore"):
        narrow = classes.astype(np.float64)
    if (narrow != classes).any():
        raise ValueError("y holds classes that float64 cannot hold. Convert them to text.")
    return narrow


def _of_coded(source: Coded) -> Encoded:
    families = set(map(family_of, source.distinct))
    distinct: NDArray[Any] | None = None
    if families == {"text"}:
        distinct = np.array([str.__str__(label) for label in source.distinct], dtype=object)
    elif families <= {"booleans", "numbers"}:
        distinct = _exact_numbers(source.distinct)
    if distinct is None or (distinct.dtype == object and families != {"text"}):
        raise ValueError(
            f"Unknown label type: y holds {' and '.join(sorted(families))}. "
            "Classes are all text, all booleans or all whole numbers within 64 bits."
        )
    used = np.bincount(source.codes, minlength=len(distinct)) > 0
    lookup = np.zeros(len(distinct), dtype=np.uint32)
    classes, lookup[used] = _of_array(distinct[used])
    return classes, lookup.take(source.codes)


def _exact_numbers(labels: Sequence[Any]) -> NDArray[Any] | None:
    """None where numpy, to find one dtype for all, would round large integers."""
    numbers = np.array(labels)
    exact = [label.item() if isinstance(label, np.generic) else label for label in labels]
    return numbers if numbers.tolist() == exact else None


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
