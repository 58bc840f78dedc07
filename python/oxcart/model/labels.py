"""A model's classes, as the arrays and the plain values that predictions are taken from."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.model.frozen import read_only
from oxcart.model.schema import DURATION, Target

# A dtype of text pads every class to its width, so a short file could ask for any amount of memory.
_MOST_BYTES = 2**30


def class_arrays(targets: Iterable[Target]) -> list[NDArray[Any]]:
    """Each output's classes in their dtype, which must hold them unchanged. Regression has none."""
    arrays, size = [], 0
    for target in targets:
        classes, name = target.classes, target.dtype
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


def class_costs(classes: Sequence[NDArray[Any]], costs: object) -> list[float]:
    """The cost of every class, from a mapping for each output. An unnamed class costs 1."""
    if not classes:
        raise ValueError("A regression model has no classes, so it takes no costs.")
    mappings: Sequence[Any] = costs if isinstance(costs, list | tuple) else [costs]
    if len(mappings) != len(classes) or not all(isinstance(it, Mapping) for it in mappings):
        form = "a dict" if len(classes) == 1 else f"a list of {len(classes)} dicts, one per output,"
        raise ValueError(f"costs must be {form} from classes to numbers, got {costs!r:.80}.")
    flat: list[float] = []
    for labels, mapping in zip(classes, mappings, strict=True):
        by_label = dict.fromkeys(python_values(labels), 1.0)
        for label, cost in mapping.items():
            key = label if label in by_label else _python_value(label, labels)
            if key not in by_label:
                known = f"{list(by_label)!r:.200}"
                raise ValueError(f"costs names {label!r}, which is not among the classes {known}.")
            if (
                isinstance(cost, bool)
                or not isinstance(cost, Real)
                or not 0 < float(cost) < math.inf
            ):
                raise ValueError(f"The cost of {label!r} must be a positive number, got {cost!r}.")
            by_label[key] = float(cost)
        flat += by_label.values()
    return flat


def _python_value(label: object, labels: NDArray[Any]) -> object:
    """A numpy scalar among ``labels`` as `python_values` has it, since times hash otherwise."""
    is_like = isinstance(label, np.generic) and label.dtype.kind == labels.dtype.kind
    matches = np.flatnonzero(labels == label).tolist() if is_like else []
    return python_values(labels)[matches[0]] if matches else label


def as_durations(microseconds: NDArray[np.float64]) -> NDArray[np.timedelta64]:
    """A duration target's predictions, to the nearest microsecond. NaN becomes NaT."""
    return np.rint(microseconds).astype(DURATION)
