"""The true outcomes and the weights of new rows, in the model's terms."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.arrays import array_column, with_spelled_numbers
from oxcart.data.tables.sources import Coded, Plain, Source, as_coded, as_plain
from oxcart.evaluation.sums import Floats, Keys
from oxcart.schema.types import Target
from oxcart.text import listed

# Comparing a column with each class is faster than finding its distinct values, up to here.
_MOST_COMPARED_CLASSES = 4

Outcomes = Source | NDArray[Any]
"""A column. An array of text or objects stays as it came, since it may only have to be compared."""


def outcome_column(y: Any, output: int, targets: Sequence[Target]) -> Outcomes:
    """One output's column of ``y``, which holds either that column alone or all of them."""
    n_outputs = len(targets)
    if not isinstance(y, np.ndarray | list | tuple):
        import narwhals as nw

        from oxcart.data.tables.frames import as_frame, as_series, series_source

        frame, series = as_frame(y), as_series(y)
        names = frame.columns if frame is not None else [] if series is None else [series.name]
        by_name = _named_position(names, output, targets)
        if frame is not None:
            series = frame[
                :, _position(frame.shape, output, n_outputs) if by_name is None else by_name
            ]
        if series is not None and series.dtype != nw.Object:
            return series_source("y", series)
        y = y if series is None else series.to_numpy()
    values = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asanyarray(y)
    if values.ndim != 1:
        values = values[:, _position(values.shape, output, n_outputs)]
    if values.dtype.kind in "UO" and type(values) is np.ndarray:
        return values
    return _typed(values)


def _typed(column: Outcomes) -> Source:
    return array_column("y", column, keep_text=True) if isinstance(column, np.ndarray) else column


def _named_position(names: Sequence[object], output: int, targets: Sequence[Target]) -> int | None:
    """Where the output is among the ``names`` of ``y``, or None if they name no output."""
    known = [target.name for target in targets]
    are_distinct = None not in known and len(set(known)) == len(known) > 1
    if not (are_distinct and any(name in names for name in known)):
        return None
    if known[output] not in names:
        raise ValueError(f"y lacks the output {known[output]!r}. It has {listed(names)}.")
    return names.index(known[output])


def _position(shape: Sequence[int], output: int, n_outputs: int) -> int:
    if len(shape) != 2 or shape[1] not in (1, n_outputs):
        raise ValueError(f"y has shape {tuple(shape)}, but the model has {n_outputs} output(s).")
    return output if shape[1] > 1 else 0


def class_codes(column: Outcomes, codes: dict[Any, int]) -> NDArray[np.integer[Any]]:
    """Each row's code. A label that ``codes`` lacks is added to it."""
    first = next(iter(codes))
    if (found := _by_comparing(column, codes)) is not None:
        return found
    coded = as_coded(_typed(column))
    _refuse_missing(coded.codes < 0)
    labels = [_plain(label, first) for label in coded.distinct]
    for label in labels:
        if isinstance(label, str) != isinstance(first, str):
            raise ValueError(f"y holds {label!r}, but the model's classes are such as {first!r}.")
    lookup: Keys = np.array([codes.setdefault(label, len(codes)) for label in labels], np.int64)
    return lookup.take(coded.codes)


def _by_comparing(column: Outcomes, codes: dict[Any, int]) -> NDArray[np.int8] | None:
    """The codes, if the classes are few and every row holds one of them."""
    if isinstance(column, Plain) and (column.present is None or column.present.all()):
        column = column.values
    if not isinstance(column, np.ndarray) or len(codes) > _MOST_COMPARED_CLASSES:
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


def numbers(column: Outcomes, target: Target) -> Floats:
    """Each row's target; a duration in microseconds."""
    source = _typed(column)
    if isinstance(source, Coded):
        _refuse_missing(source.codes < 0)
    plain = as_plain(with_spelled_numbers(source))
    if plain is None or plain.values.dtype.kind not in ("m" if target.is_duration else "biufO"):
        noun = "durations" if target.is_duration else "numbers"
        raise ValueError(f"The model predicts {noun}, but y holds something else.")
    if plain.present is not None:
        _refuse_missing(~plain.present)
    values = plain.values / np.timedelta64(1, "us") if target.is_duration else plain.values
    floats: Floats = np.asarray(values, np.float64)
    if not np.isfinite(floats).all():
        _refuse_missing(np.isnan(floats))
        raise ValueError(f"y contains infinity, first in row {np.isinf(floats).argmax()}.")
    return floats


def _refuse_missing(missing: NDArray[np.bool_]) -> None:
    if missing.any():
        raise ValueError(
            f"y contains NaN or None, first in row {missing.argmax()}. "
            "Leave out the rows that have no target."
        )


def row_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """A weight for each row, or None for no weights. In one batch, all may be zero."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not 0 <= weights.min(initial=0) <= weights.max(initial=0) < np.inf:
        raise ValueError("sample_weight holds a value that is negative, missing or infinite.")
    return weights if weights.ndim else np.full(n_rows, weights)
