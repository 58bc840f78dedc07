"""Whole tables: at fit, where the columns are learnt, and at prediction, where they are matched."""

from __future__ import annotations

import inspect
import sys
import warnings
from collections.abc import Callable, Container, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.rows import markers_of
from oxcart.data.tables.arrays import array_column, as_matrix, check_layout, is_numeric
from oxcart.data.tables.calendar import parts_of
from oxcart.data.tables.columns import (
    MANY_UNKNOWN_ROWS,
    NUMERIC_KINDS,
    ColumnEncoder,
    learn_column,
    surveyed,
)
from oxcart.data.tables.floats import Floats, kind_of, refuse_merged, to_floats
from oxcart.data.tables.selection import categorical_positions
from oxcart.data.tables.sources import Source
from oxcart.data.tables.sparse import as_scipy, compress, is_sparse
from oxcart.data.threads import for_each_column
from oxcart.schema.conditions import NUMBER_KINDS
from oxcart.schema.spelling import tidy
from oxcart.schema.types import Column, Kind, Schema
from oxcart.text import listed

if TYPE_CHECKING:
    from oxcart._core import _Table
    from oxcart.data.tables.frames import Frame

_LONGEST_AXIS = 2**31 - 1
# Up to this size, converting a pandas frame in vain costs less than asking for its types first.
_SMALL_FRAME_CELLS = 4_096
_MANY_COLUMNS = 256


class UnknownLevelsWarning(UserWarning):
    """A column has far more levels that the model never saw than its training would predict."""


def encode_for_fit(
    X: Any, categorical_features: Any = "from_dtype", n_jobs: int | None = 1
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
        return (
            table,
            _alike_columns(own_names, kind_of(data.dtype), _core.survey(table, n_jobs)),
            named,
        )
    if is_sparse(data):
        if chosen:
            raise ValueError("categorical_features cannot be used with a sparse X.")
        matrix = compress(data, names)
        return matrix, _alike_columns(own_names, kind_of(data.dtype), _core.survey(matrix)), named

    source = _sources(data, names, keep_text=chosen or ())

    def learn(at: int) -> tuple[Column, Floats]:
        return learn_column(names[at], source(at), None if chosen is None else at in chosen)

    learnt = for_each_column(learn, data.shape, n_jobs)
    table = _apart([floats for _, floats in learnt])
    return table, tuple(column for column, _ in learnt), named


class TableEncoder:
    """Turns new tables into the core's, with a schema's columns and then their calendar parts.

    ``used`` has an entry for each column, which is false if the model never tests it. Unknown
    levels in such a column do no harm, and get no warning. ``training_rows`` tells how many of
    them to expect in the others.
    """

    def __init__(
        self,
        schema: Schema,
        used: Sequence[Any] | NDArray[Any] | None = None,
        training_rows: int = 0,
    ) -> None:
        self._schema, self._used, self._training_rows = schema, used, training_rows
        self._names = [column.name for column in schema.columns]
        self._takes_numbers = takes_numbers(schema)
        self._has_booleans = any(column.kind == "boolean" for column in schema.columns)
        self._has_markers = bool(markers_of(schema))
        self._timed = [at for at, column in enumerate(schema.columns) if column.calendar]
        self._columns: dict[int, ColumnEncoder] = {}

    def _column(self, position: int) -> ColumnEncoder:
        """One column's encoder, which is made on first use: there may be millions."""
        if position not in self._columns:
            column = self._schema.columns[position]
            self._columns[position] = ColumnEncoder(
                column, self._schema.reading, self._training_rows
            )
        return self._columns[position]

    def encode(self, X: Any, who: str = "the model", n_jobs: int | None = 1) -> _Table:
        """The core's table for ``X``. ``who`` is named in errors."""
        if (matrix := self.small_frame(X)) is not None:
            return matrix
        return self._with_parts(self._columns_of(X, who, n_jobs), n_jobs)

    def _with_parts(self, table: _Table, n_jobs: int | None = 1) -> _Table:
        if not self._timed:
            return table
        own = _apart([column_of(table, at) for at in range(len(self._names))])
        timed, columns = self._timed, self._schema.columns
        shape = len(own[0]), len(timed)
        parts = for_each_column(
            lambda at: parts_of(columns[timed[at]], own[timed[at]]), shape, n_jobs
        )
        return own + [part for some in parts for part in some]

    def _columns_of(self, X: Any, who: str, n_jobs: int | None) -> _Table:
        data, own_names = _open(X, by_name=self._schema.named, widen=self._takes_numbers)
        n_columns = len(self._names)
        positions: Sequence[int] = range(n_columns)
        if own_names is not None and own_names != self._names:
            positions = _match(own_names, self._names)
        elif data.shape[1] != n_columns:
            raise ValueError(
                f"X has {data.shape[1]} features, but {who} is expecting {n_columns} features "
                "as input."
            )

        if is_sparse(data):
            if not self._takes_numbers or self._has_markers:
                has = "markers of missing values" if self._has_markers else "categories or times"
                raise ValueError(f"X is sparse, but {who} has columns with {has}.")
            return compress(data if isinstance(positions, range) else data.tocsc()[:, positions])
        if not isinstance(data, np.ndarray):
            return self._frame(data, positions, n_jobs)
        if not isinstance(positions, range):
            data = data[:, positions]
        # An array has one type for all its columns, but a frame's booleans are held to theirs.
        checks_booleans = own_names is not None and self._has_booleans
        if is_numeric(data) and self._takes_numbers and not (checks_booleans or self._has_markers):
            return to_floats(data)[0]
        slots = range(n_columns)
        return _apart(self._encoded(slots, _sources(data, self._names, slots), len(data), n_jobs))

    def small_frame(self, X: Any) -> _Table | None:
        """A few plain rows in a pandas frame with just the model's columns; otherwise None.

        Fetching each column from pandas would take far longer than predicting.
        """
        pandas = sys.modules.get("pandas")
        if pandas is None or type(X) is not pandas.DataFrame or not self._schema.named:
            return None
        n_rows = len(X)
        is_small = 0 < n_rows * len(self._names) <= _SMALL_FRAME_CELLS
        if not is_small or X.columns.tolist() != self._names:
            return None
        takes_any_numbers = self._takes_numbers and not (self._has_booleans or self._has_markers)
        if n_rows >= MANY_UNKNOWN_ROWS and not takes_any_numbers:
            return None
        cells = X.to_numpy()
        if takes_any_numbers and is_numeric(cells):
            return to_floats(cells)[0]
        # As Python values, times in nanoseconds would pass for whole numbers.
        if n_rows >= MANY_UNKNOWN_ROWS or cells.dtype.kind in "Mm":
            return None
        rows = [
            [self._column(at).plain_cell(cell) for at, cell in enumerate(row)]
            for row in cells.tolist()
        ]
        return None if any(None in row for row in rows) else self._with_parts(np.array(rows))

    def _frame(self, frame: Frame, positions: Sequence[int], n_jobs: int | None) -> _Table:
        from oxcart.data.tables.frames import frame_columns, numeric_blocks

        # Columns of numbers that need no more than a copy are moved in blocks, if there are any.
        slot_of = {
            position: slot
            for slot, position in enumerate(positions)
            if self._schema.columns[slot].kind in NUMBER_KINDS and not self._has_markers
        }
        blocks = list(numeric_blocks(frame, list(slot_of)))
        moved = {position for group, _ in blocks for position in group}
        slots = [slot for slot, position in enumerate(positions) if position not in moved]
        source = frame_columns(
            frame, [positions[s] for s in slots], [self._names[s] for s in slots]
        )
        encoded = self._encoded(slots, source, len(frame), n_jobs)
        if not blocks:
            return _apart(encoded)
        matrix = np.empty((len(frame), len(positions)), order="F")
        for group, block in blocks:
            matrix[:, [slot_of[position] for position in group]] = block
        for slot, floats in zip(slots, encoded, strict=True):
            matrix[:, slot] = floats
        return matrix

    def _encoded(
        self, slots: Sequence[int], source: Callable[[int], Source], n_rows: int, n_jobs: int | None
    ) -> list[Floats]:
        """The model's columns ``slots``. ``source`` takes an index among them."""
        encoded = for_each_column(
            lambda at: self._column(slots[at]).encode(source(at)), (n_rows, len(slots)), n_jobs
        )
        for slot, (_, warning) in zip(slots, encoded, strict=True):
            if warning and (self._used is None or self._used[slot]):
                warnings.warn(warning, UnknownLevelsWarning, stacklevel=callers_level())
        return [floats for floats, _ in encoded]


def encode_for_prediction(X: Any, schema: Schema, who: str = "the model") -> _Table:
    """`TableEncoder.encode`, for one table."""
    return TableEncoder(schema).encode(X, who)


def callers_level() -> int:
    """The ``stacklevel`` of the first caller outside this package."""
    level, frame = 0, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("oxcart."):
        level, frame = level + 1, frame.f_back
    return level


def _apart(columns: list[Floats]) -> list[Floats]:
    """The same memory, as arrays that no longer count as views of one block.

    The extension checks each view that it borrows against all others of its block, which would
    take quadratic time.
    """
    if len(columns) < _MANY_COLUMNS:
        return columns
    return [np.asarray(column.data) for column in columns]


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
    """One column of an encoded table."""
    if isinstance(table, list):
        return table[position]
    if isinstance(table, np.ndarray):
        return table[:, position]
    column: NDArray[Any] = np.zeros(table.shape[0], dtype=table.data.dtype)
    if table.by_rows:
        cells = np.flatnonzero(table.indices == position)
        column[np.searchsorted(table.indptr, cells, "right") - 1] = table.data[cells]
    else:
        stored = slice(*table.indptr[position : position + 2])
        column[table.indices[stored]] = table.data[stored]
    return column


def rows_of(table: _Table, rows: NDArray[Any]) -> _Table:
    """Some rows of a table that was encoded for fitting."""
    if isinstance(table, list):
        return [column[rows] for column in table]
    if isinstance(table, np.ndarray):
        return np.asarray(table[rows])
    return compress(as_scipy(table)[rows], _default_names(table.shape[1]))


def cells_of(table: _Table, rows: NDArray[Any]) -> NDArray[np.float64]:
    """A few rows of a table that was encoded for fitting, as a matrix."""
    some = rows_of(table, rows)
    if isinstance(some, list):
        return np.stack(some, axis=1, dtype=np.float64)
    return np.asarray(
        some if isinstance(some, np.ndarray) else as_scipy(some).toarray(), np.float64
    )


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
    names: Sequence[str],
    keep_text: Container[int],
) -> Callable[[int], Source]:
    if isinstance(data, np.ndarray):
        return lambda at: array_column(names[at], data[:, at], at in keep_text)
    from oxcart.data.tables.frames import frame_columns

    return frame_columns(data, range(len(names)), names)


def _match(names: list[str], wanted: list[str]) -> list[int]:
    # The file reader takes the padding off a header's names, and other readers leave it.
    position_of = {tidy(name): position for position, name in enumerate(names)}
    position_of |= {name: position for position, name in enumerate(names)}
    if absent := [name for name in wanted if name not in position_of]:
        raise ValueError(
            f"X is missing columns that were seen at fit: {listed(absent, word=repr)}."
        )
    return [position_of[name] for name in wanted]


def _check_size(shape: tuple[int, int]) -> None:
    if 0 in shape:
        what = "feature" if shape[0] else "sample"
        raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
    if max(shape) > _LONGEST_AXIS:
        raise ValueError(f"X has shape {shape}; the limit is {_LONGEST_AXIS} rows or columns.")


def _alike_columns(names: list[str] | None, kind: Kind, found: bytes) -> tuple[Column, ...]:
    if names is None:
        return _default_columns(kind, found)
    return tuple(surveyed(name, kind, own) for name, own in zip(names, found, strict=True))


@lru_cache(maxsize=2)
def _default_names(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]


@lru_cache(maxsize=2)
def _default_columns(kind: Kind, found: bytes) -> tuple[Column, ...]:
    """Cached, as an ensemble fits many trees on the same wide matrix."""
    return _alike_columns(_default_names(len(found)), kind, found)
