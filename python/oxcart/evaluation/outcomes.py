"""The true outcomes of new rows, in the model's terms."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.sources import Plain, as_coded
from oxcart.data.tables.targets import columns_of, numbers_of, source_of
from oxcart.evaluation.output import Output
from oxcart.evaluation.sums import Floats, Keys
from oxcart.schema.types import DURATION, Target
from oxcart.text import listed

# Comparing a column with each class is faster than finding its distinct values, up to here.
_MOST_COMPARED_CLASSES = 4


def true_values(y: Any, output: Output, codes: dict[Any, int]) -> NDArray[Any]:
    """Each row's number or class code. A label that ``codes`` lacks is added to it."""
    column = _column(y, output.index, output.model.schema.targets)
    return _class_codes(column, codes) if codes else _numbers(column, output.target)


def _column(y: Any, output: int, targets: Sequence[Target]) -> Any:
    """One output's column of ``y``, which holds either that column alone or all of them."""
    if isinstance(y, list | tuple) and y and isinstance(y[0], str):
        # Unlike a fit, this needs no common width of text, which takes long to find.
        y = np.array(y, dtype=object)
    names, columns = zip(*columns_of(y), strict=True)
    if (by_name := _named_position(names, output, targets)) is not None:
        return columns[by_name]
    if len(columns) not in (1, len(targets)):
        shape = len(columns[0]), len(columns)
        raise ValueError(f"y has shape {shape}, but the model has {len(targets)} output(s).")
    return columns[output if len(columns) > 1 else 0]


def _named_position(names: Sequence[object], output: int, targets: Sequence[Target]) -> int | None:
    """Where the output is among the ``names`` of ``y``, or None if they name no output."""
    known = [target.name for target in targets]
    are_distinct = None not in known and len(set(known)) == len(known) > 1
    if not (are_distinct and any(name in names for name in known)):
        return None
    if known[output] not in names:
        raise ValueError(f"y lacks the output {known[output]!r}. It has {listed(names)}.")
    return names.index(known[output])


def _class_codes(column: Any, codes: dict[Any, int]) -> NDArray[np.integer[Any]]:
    first = next(iter(codes))
    # An array of text or objects may only have to be compared, which is quicker than coding it.
    is_raw = type(column) is np.ndarray and column.dtype.kind in "UO"
    if is_raw and (found := _by_comparing(column, codes)) is not None:
        return found
    source = source_of(column, classifies=False)
    if isinstance(source, Plain) and (found := _by_comparing(source.values, codes)) is not None:
        return found
    coded = as_coded(source)
    labels = [_plain(label, first) for label in coded.distinct]
    for label in labels:
        if isinstance(label, str) != isinstance(first, str):
            raise ValueError(f"y holds {label!r}, but the model's classes are such as {first!r}.")
    lookup: Keys = np.array([codes.setdefault(label, len(codes)) for label in labels], np.int64)
    return lookup.take(coded.codes)


def _by_comparing(column: NDArray[Any], codes: dict[Any, int]) -> NDArray[np.int8] | None:
    """The codes, if the classes are few and every row holds one of them."""
    if len(codes) > _MOST_COMPARED_CLASSES:
        return None
    if column.dtype.kind not in ("UO" if isinstance(next(iter(codes)), str) else "biuf"):
        return None
    found = np.full(len(column), -1, np.int8)
    # pandas's NA refuses to be compared, and so stays unfound.
    with suppress(TypeError):
        for label, code in codes.items():
            found += (column == label).view(np.int8) * np.int8(code + 1)
    return found if found.min(initial=0) >= 0 else None


def _plain(label: Any, like: Any) -> Any:
    """A label as a key that equals the model's class of the same value."""
    if isinstance(like, np.datetime64 | np.timedelta64) and not isinstance(label, str):
        return type(like)(label).astype(like.dtype)
    return label.item() if isinstance(label, np.generic) else label


def _numbers(column: Any, target: Target) -> Floats:
    """Each row's target; a duration in microseconds."""
    floats, dtype = numbers_of(source_of(column, classifies=False))
    if (dtype == DURATION) != target.is_duration:
        noun = "durations" if target.is_duration else "numbers"
        raise ValueError(f"The model predicts {noun}, but y holds something else.")
    return floats
