"""Whole tables: at fit, where the columns are learnt, and at prediction, where they are matched."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.arrays import array_column, as_matrix, check_layout, is_numeric
from oxcart.data.tables.columns import NUMERIC_KINDS, encode_column, learn_column
from oxcart.data.tables.floats import Floats, kind_of, refuse_merged, to_floats
from oxcart.data.tables.selection import categorical_positions
from oxcart.data.tables.sources import Source
from oxcart.data.tables.sparse import compress, is_sparse
from oxcart.model.schema import Column, Kind, Schema

if TYPE_CHECKING:
    from oxcart._core import _Table
    from oxcart.data.tables.frames import Frame

_NAMES_IN_A_MESSAGE = 10
_LONGEST_AXIS = 2**31 - 1


def encode_for_fit(
    X: Any, categorical_features: Any = "from_dtype"
) -> tuple[_Table, tuple[Column, ...], bool]:
    """The core's table, a description of each column, and whether ``X`` named its columns."""
    data, own_names = _open(X)
    _check_size(data.shape)
    named = own_names is not None
    names = own_names or _default_names(data.shape[1])
    chosen = categorical_positions(categorical_features, names, named)

    table: _Table
    if isinstance(data, np.ndarray) and is_numeric(data) and not chosen:
        table, rounded = to_floats(data)
        if rounded:
            for name, values, floats in zip(names, data.T, table.T, strict=True):
                refuse_merged(name, values, floats)
        return table, _alike_columns(own_names, len(names), kind_of(data.dtype)), named
    if is_sparse(data):
        if chosen:
            raise ValueError("categorical_features cannot be used with a sparse X.")
        columns = _alike_columns(own_names, len(names), kind_of(data.dtype))
        return compress(data, names), columns, named

    sources = _sources(data, range(len(names)), names, keep_text=chosen or ())
    learnt = [
        learn_column(name, source, None if chosen is None else position in chosen)
        for position, (name, source) in enumerate(zip(names, sources, strict=True))
    ]
    return [floats for _, floats in learnt], tuple(column for column, _ in learnt), named


def encode_for_prediction(X: Any, schema: Schema, who: str = "the model") -> _Table:
    """The core's table, with the schema's columns in its order. ``who`` is named in errors."""
    numeric = takes_numbers(schema)
    data, own_names = _open(X, by_name=schema.named, widen=numeric)
    columns = schema.columns
    positions: Sequence[int] = range(len(columns))
    if schema.named and own_names is not None:
        positions = _match(own_names, columns)
    elif data.shape[1] != len(columns):
        raise ValueError(
            f"X has {data.shape[1]} features, but {who} is expecting {len(columns)} features "
            "as input."
        )

    if isinstance(data, np.ndarray):
        if own_names is not None:
            data, positions = data[:, positions], range(len(columns))
        # An array has one type for all its columns, but a frame's booleans are held to theirs.
        was_boolean = own_names is not None and any(c.kind == "boolean" for c in columns)
        if is_numeric(data) and numeric and not was_boolean:
            return to_floats(data)[0]
    if is_sparse(data):
        if not numeric:
            raise ValueError(f"X is sparse, but {who} has columns of categories or times.")
        return compress(data if isinstance(positions, range) else data.tocsc()[:, positions])

    has_text = {
        position
        for position, column in enumerate(columns)
        if any(isinstance(level, str) for level in column.levels)
    }
    sources = _sources(data, positions, [column.name for column in columns], has_text)
    return [encode_column(*pair) for pair in zip(columns, sources, strict=True)]


def takes_numbers(schema: Schema) -> bool:
    """Whether a matrix of floats is already this schema's encoding."""
    return NUMERIC_KINDS.issuperset([column.kind for column in schema.columns])


def has_names(X: Any) -> bool:
    """Whether ``X`` is a data frame with named columns."""
    frame = _as_frame(X)
    return frame is not None and any(isinstance(label, str) for label in frame.columns)


def shape_of(table: _Table) -> tuple[int, int]:
    """The rows and columns of an encoded table."""
    if isinstance(table, list):
        return len(table[0]), len(table)
    return table.shape[0], table.shape[1]


def column_of(table: _Table, position: int) -> Floats:
    """One column of a table that was encoded for fitting."""
    if isinstance(table, list):
        return table[position]
    if isinstance(table, np.ndarray):
        return table[:, position]
    stored = slice(*table.indptr[position : position + 2])
    column: NDArray[Any] = np.zeros(table.shape[0], dtype=table.data.dtype)
    column[table.indices[stored]] = table.data[stored]
    return column


def _as_frame(X: Any) -> Frame | None:
    if isinstance(X, np.ndarray | list | tuple) or is_sparse(X):
        return None
    from oxcart.data.tables.frames import as_frame

    return as_frame(X)


def _open(X: Any, by_name: bool = True, widen: bool = False) -> tuple[Any, list[str] | None]:
    """A matrix, a sparse matrix or a narwhals frame, and the names that it came with."""
    frame = _as_frame(X)
    if frame is not None:
        from oxcart.data.tables.frames import column_names, whole_matrix

        matrix = whole_matrix(frame, widen)
        return frame if matrix is None else matrix, column_names(frame) if by_name else None
    if is_sparse(X):
        check_layout(X.shape, X.dtype, type(X).__name__)
        return X, None
    return as_matrix(X), None


def _sources(
    data: NDArray[Any] | Frame,
    positions: Sequence[int],
    names: Sequence[str],
    keep_text: set[int] | tuple[()],
) -> Iterable[Source]:
    if isinstance(data, np.ndarray):
        return (array_column(names[at], data[:, at], at in keep_text) for at in positions)
    from oxcart.data.tables.frames import frame_columns

    return frame_columns(data, positions, names)


def _match(names: list[str], columns: Sequence[Column]) -> list[int]:
    position_of = {name: position for position, name in enumerate(names)}
    if absent := [column.name for column in columns if column.name not in position_of]:
        listed = ", ".join(map(repr, absent[:_NAMES_IN_A_MESSAGE]))
        more = len(absent) - _NAMES_IN_A_MESSAGE
        raise ValueError(
            f"X is missing columns that were seen at fit: {listed}"
            + (f" and {more} more." if more > 0 else ".")
        )
    return [position_of[column.name] for column in columns]


def _check_size(shape: tuple[int, int]) -> None:
    if 0 in shape:
        what = "feature" if shape[0] else "sample"
        raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
    if max(shape) > _LONGEST_AXIS:
        raise ValueError(f"X has shape {shape}; the limit is {_LONGEST_AXIS} rows or columns.")


def _alike_columns(names: list[str] | None, count: int, kind: Kind) -> tuple[Column, ...]:
    if names is None:
        return _default_columns(count, kind)
    return tuple(Column(name, kind) for name in names)


@lru_cache(maxsize=2)
def _default_names(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]


@lru_cache(maxsize=2)
def _default_columns(count: int, kind: Kind) -> tuple[Column, ...]:
    return tuple(Column(name, kind) for name in _default_names(count))
