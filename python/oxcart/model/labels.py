"""A model's classes, as the arrays and the plain values that predictions are taken from."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.model.frozen import read_only
from oxcart.model.schema import Target

# A dtype of text pads every class to its width, so a short file could ask for any amount of memory.
_MOST_BYTES = 2**30


def class_arrays(targets: Iterable[Target]) -> list[NDArray[Any]]:
    """Each output's classes in their dtype, which must hold them unchanged. Regression has none."""
    arrays, size = [], 0
    for _, classes, name in targets:
        if classes is None:
            continue
        try:
            dtype = np.dtype(name)
            size += dtype.itemsize * len(classes)
            labels = _held(classes, dtype) if size <= _MOST_BYTES else None
        except (TypeError, ValueError, ArithmeticError, SyntaxError):
            labels = None
        if labels is None:
            limit = f" within the limit of {_MOST_BYTES} bytes" if size > _MOST_BYTES else ""
            raise ValueError(f"the classes cannot be held in the dtype {name!r:.40}{limit}")
        arrays.append(read_only(labels))
    return arrays


def _held(classes: tuple[Any, ...], dtype: np.dtype[Any]) -> NDArray[Any] | None:
    # Text of no stated width would take that of the longest class.
    if dtype.kind not in "biufUOMm" or not dtype.itemsize:
        return None
    with np.errstate(all="raise"):
        labels = np.array(classes, dtype=dtype)
    plain = labels.astype(np.int64) if dtype.kind in "Mm" else labels
    return labels if tuple(plain.tolist()) == classes else None


def python_values(labels: NDArray[Any]) -> list[Any]:
    """The classes as Python's own types."""
    values = labels.tolist()
    # numpy gives a bare integer for a time that Python's own types cannot hold.
    if labels.dtype.kind in "Mm" and int in map(type, values):
        return list(labels)
    return list(values)
