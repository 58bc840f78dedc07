"""y as the core reads it: class codes or numbers, a column per output."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.arrays import array_column, may_be_rounded, with_spelled_numbers
from oxcart.data.tables.classes import encode_classes, in_one_dtype
from oxcart.data.tables.sources import Coded, Plain, Source, as_plain
from oxcart.data.tables.sparse import is_sparse
from oxcart.schema.types import DURATION, Target

if TYPE_CHECKING:
    from oxcart._core import _Targets


def encode_targets(y: Any, classifies: bool) -> tuple[_Targets, tuple[Target, ...]]:
    """The core's targets, and a description of each output."""
    outputs = [(name, source_of(column, classifies)) for name, column in columns_of(y)]
    first = outputs[0][1]
    if not len(first.codes if isinstance(first, Coded) else first.values):
        raise ValueError("y has no rows.")
    if not classifies:
        numbers, dtypes = zip(*(numbers_of(source) for _, source in outputs), strict=True)
        described = zip(outputs, dtypes, strict=True)
        return _side_by_side(numbers), tuple(
            Target(name, None, kind) for (name, _), kind in described
        )

    found, codes = zip(*(encode_classes(source) for _, source in outputs), strict=True)
    targets = []
    for (name, _), classes in zip(outputs, in_one_dtype(found), strict=True):
        plain = classes.view(np.int64) if classes.dtype.kind in "Mm" else classes
        targets.append(Target(name, tuple(plain.tolist()), _dtype_name(classes.dtype)))
    counts = [len(target.classes or ()) for target in targets]
    return (_side_by_side(codes), counts), tuple(targets)


@lru_cache(maxsize=64)
def _dtype_name(dtype: np.dtype[Any]) -> str:
    """numpy spells a type in Python, which is a twentieth of the time of a small fit."""
    return str(dtype)


def values_of(targets: _Targets) -> NDArray[Any]:
    """Rows by outputs of numbers or class codes."""
    return targets[0] if isinstance(targets, tuple) else targets


def targets_of(targets: _Targets, rows: NDArray[Any]) -> _Targets:
    """The targets of these rows."""
    return (targets[0][rows], targets[1]) if isinstance(targets, tuple) else targets[rows]


def columns_of(y: Any) -> list[tuple[str | None, Any]]:
    """Each column of ``y`` as it came, in an array or a series, with its name if it has one."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if is_sparse(y):
        raise TypeError("y is sparse, but dense data is required. Use y.toarray().")
    columns = _named_columns(y)
    if columns is None:
        columns = [(None, column) for column in _array_columns(y)]
    if not columns:
        raise ValueError("y has no columns.")
    return columns


def source_of(column: Any, classifies: bool) -> Source:
    """One of `columns_of`, which may have no missing value."""
    if not isinstance(column, np.ndarray):
        from oxcart.data.tables.frames import series_source

        source = series_source("y", column)
    elif classifies and column.dtype.kind == "U" and type(column) is np.ndarray:
        source = Plain(column)
    else:
        source = array_column("y", column, keep_text=True)
    _refuse_missing(source)
    return source


def _named_columns(y: Any) -> list[tuple[str | None, Any]] | None:
    if isinstance(y, np.ndarray | list | tuple):
        return None
    from oxcart.data.tables.frames import as_frame, as_series

    frame, series = as_frame(y), as_series(y)
    if frame is None and series is None:
        return None
    return [
        (str(one.name) if isinstance(one.name, str) and one.name else None, one)
        for one in ([series] if frame is None else frame.iter_columns())
        if one is not None
    ]


def _array_columns(y: Any) -> list[NDArray[Any]]:
    values = _as_array(y)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: y has dtype {values.dtype}.")
    if values.dtype.kind == "S":
        raise TypeError("y holds bytes. Decode them, as with y.astype(str).")
    if values.ndim not in (1, 2) or values.dtype.kind == "V":
        raise ValueError(f"y must be a 1D or 2D array, but has shape {values.shape}.")
    return [values] if values.ndim == 1 else list(values.T)


def _as_array(y: Any) -> NDArray[Any]:
    if type(y) is np.ndarray or (isinstance(y, np.ndarray) and np.ma.is_masked(y)):
        return y
    values = np.asarray(y)
    if values.dtype.kind == "U":
        # Beside text, numpy would spell NaN as the label "nan".
        cells = np.array(y, dtype=object)
        if not all(isinstance(cell, str) for cell in cells.flat):
            return cells
    elif isinstance(y, list | tuple) and may_be_rounded(values):
        return np.array(y, dtype=object)
    return values


def _refuse_missing(source: Source) -> None:
    if isinstance(source, Coded):
        missing = source.codes < 0
    elif source.present is not None:
        missing = ~source.present
    elif source.values.dtype.kind in "fMm":
        missing = np.isnan(source.values)
    else:
        return
    if missing.any():
        raise ValueError(
            f"Input y contains NaN or None, first in row {missing.argmax()}. "
            "Leave out the rows that have no target."
        )


def numbers_of(source: Source) -> tuple[NDArray[np.float64], str]:
    """One output of a regression, and its `Target.dtype`. Durations become microseconds."""
    plain = as_plain(with_spelled_numbers(source))
    if plain is None or plain.values.dtype.kind == "M":
        raise ValueError(
            "Regression needs numbers or durations in y, not text, dates or other objects."
        )
    if plain.values.dtype.kind == "m":
        if np.datetime_data(plain.values.dtype)[0] in ("Y", "M"):
            raise ValueError("y counts months or years, which have no fixed length. Use days.")
        return plain.values / np.timedelta64(1, "us"), DURATION
    numbers = np.require(plain.values, np.float64, ["C", "A"])
    finite = np.isfinite(numbers)
    if not finite.all():
        raise ValueError(f"Input y contains infinity or NaN, first in row {finite.argmin()}.")
    return numbers, "float64"


def _side_by_side(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return columns[0].reshape(-1, 1) if len(columns) == 1 else np.stack(columns, axis=1)
