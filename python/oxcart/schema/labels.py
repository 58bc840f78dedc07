"""A model's classes, as the arrays and the plain values that predictions are taken from."""

import datetime
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.schema.frozen import read_only
from oxcart.schema.types import DURATION, Target
from oxcart.text import listed

# A dtype of text pads every class to its width, so a short file could ask for any amount of memory.
_MOST_BYTES = 2**30
_TIMES = (np.datetime64, np.timedelta64, datetime.date, datetime.timedelta)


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
            labels = _cast_losslessly(classes, dtype) if size <= _MOST_BYTES else None
        except (TypeError, ValueError, ArithmeticError, SyntaxError):
            labels = None
        if labels is None:
            limit = f" within the limit of {_MOST_BYTES} bytes" if size > _MOST_BYTES else ""
            raise ValueError(f"the classes cannot be held in the dtype {name!r:.40}{limit}")
        arrays.append(read_only(labels))
    return arrays


def _cast_losslessly(classes: tuple[Any, ...], dtype: np.dtype[Any]) -> NDArray[Any] | None:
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


def codes_of(classes: Iterable[Any], labels: Iterable[object], option: str) -> list[int]:
    """The position of each class that the user's ``option`` names.

    A label names the class that it equals or, failing that, the one that is written like it. So
    ``1`` and ``"1"`` name the same class, whichever of them the model holds.
    """
    known = list(classes)
    plain = [it.item() if _is_numpy_scalar(it) else it for it in known]
    by_text = {str(it).lower(): code for code, it in enumerate(plain) if isinstance(it, bool)}
    by_text |= {str(it): code for form in (known, plain) for code, it in enumerate(form)}
    by_value = {it: code for code, it in enumerate(plain)}

    def code_of(label: object) -> int:
        if isinstance(label, Hashable) and label in by_value:
            return by_value[label]
        if str(label) in by_text:
            return by_text[str(label)]
        # Equal times have different hashes in numpy, pandas and Python.
        if isinstance(label, _TIMES) and label in known:
            return known.index(label)
        shown = listed(plain, word=lambda it: (str if isinstance(it, _TIMES) else repr)(it)[:60])
        raise ValueError(f"{option} names {label!r:.80}, but the classes are {shown}.")

    return list(map(code_of, labels))


def by_class(classes: Sequence[Any], given: Mapping[str, float], option: str) -> dict[Any, float]:
    """The numbers that the user's ``option`` gives, keyed by the classes themselves."""
    named = (classes[code] for code in codes_of(classes, given, option))
    return dict(zip(named, given.values(), strict=True))


def _is_numpy_scalar(label: object) -> bool:
    return isinstance(label, np.generic) and not isinstance(label, _TIMES)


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
        own, codes = [1.0] * len(labels), codes_of(labels, mapping, "costs")
        for code, (label, cost) in zip(codes, mapping.items(), strict=True):
            if (
                isinstance(cost, bool)
                or not isinstance(cost, Real)
                or not 0 < float(cost) < math.inf
            ):
                raise ValueError(f"The cost of {label!r} must be a positive number, got {cost!r}.")
            own[code] = float(cost)
        flat += own
    return flat


def as_durations(microseconds: NDArray[np.float64]) -> NDArray[np.timedelta64]:
    """A duration target's predictions, to the nearest microsecond. NaN becomes NaT."""
    return np.rint(microseconds).astype(DURATION)
