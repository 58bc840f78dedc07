"""The leaves' results and the columns' levels, as the plain values that every export writes.

``target`` is the position of one of the outputs.
"""

from __future__ import annotations

import datetime
import unicodedata
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from oxcart._core import Calendar
from oxcart.schema.labels import as_durations
from oxcart.schema.spelling import spellings
from oxcart.schema.types import Column, Scalar, Target

if TYPE_CHECKING:
    from oxcart.predictor import TreePredictor

Result = Scalar | datetime.timedelta


def labels_of(target: Target) -> list[Scalar]:
    """An output's classes, with times as text. There are none in regression."""
    classes = list(target.classes or ())
    if target.dtype.startswith(("datetime64", "timedelta64")):
        return [str(time) for time in np.array(classes, dtype=np.int64).view(target.dtype)]
    return classes


def predictions(model: TreePredictor, target: int) -> dict[int, Result]:
    """Each leaf's class or value."""
    leaves, labels = model.nodes.leaves.tolist(), labels_of(model.schema.targets[target])
    if not labels:
        values = model.nodes.value[leaves, target, 0]
        results = as_durations(values) if model.schema.targets[target].is_duration else values
        return dict(zip(leaves, results.tolist(), strict=True))
    codes = model.nodes.predicted_class[leaves, target].tolist()
    return {leaf: labels[code] for leaf, code in zip(leaves, codes, strict=True)}


def probabilities(model: TreePredictor, target: int, leaf: int) -> NDArray[np.float64]:
    """One leaf's probability of each class."""
    return model.nodes.value_of(leaf)[target, : len(model.schema.targets[target].classes or ())]


def possible_classes(model: TreePredictor, target: int, leaf: int) -> tuple[tuple[int, float], ...]:
    """The position and probability of each class that a leaf does not rule out."""
    shares = probabilities(model, target, leaf)
    codes = np.flatnonzero(shares)
    return tuple(zip(codes.tolist(), shares[codes].tolist(), strict=True))


def trimmed_spellings(column: Column) -> dict[str, int]:
    """The code of the level that each text without padding stands for.

    Neither SQL nor ONNX can compose accents everywhere, so the decomposed forms are listed too.
    """
    codes = spellings(column)
    decomposed = {unicodedata.normalize("NFD", text): code for text, code in codes.items()}
    return codes | decomposed


def fixed_offset(column: Column, export: str) -> int:
    """The seconds by which a column's local time is ahead, for an export that knows no zones."""
    if (offset := Calendar(column).fixed_offset) is None:
        raise ValueError(
            f"The tree splits the calendar of {column.name!r} in the time zone "
            f"{column.time_zone}, whose rules {export} cannot express. Fit on local times without "
            "a zone, or without calendar splits."
        )
    return offset
