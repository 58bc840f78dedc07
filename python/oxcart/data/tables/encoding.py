"""Whole tables: at fit, where the columns are learnt, and at prediction, where they are matched."""

from __future__ import annotations

import inspect
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Container, Sequence
from functools import lru_cache, partial
from itertools import repeat
from typing import TYPE_CHECKING, Any, Literal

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
from oxcart.schema.types import Column, Kind, Scalar, Schema
from oxcart.text import listed

if TYPE_CHECKING:
    from oxcart._core import _Table
    from oxcart.data.tables.frames import Frame

Reads = Literal["all", "used", "present"]
Unseen = dict[int, Counter[Scalar]]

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

    A call ``reads`` "all" the columns, only the "used" ones, or those and any others that are
    "present". A column that is not read need not be there, and becomes a constant.
    """

    def __init__(
        self,
        schema: Schema,
        used: Sequence[bool] | None = None,
        training_rows: int = 0,
    ) -> None:
        self._schema, self._training_rows = schema, training_rows
        self._used = [True] * len(schema.columns) if used is None else used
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

    def encode(
        self,
        X: Any,
        who: str = "the model",
        n_jobs: int | None = 1,
        reads: Reads = "all",
        unseen: Unseen | None = None,
    ) -> _Table:
        """The core's table for ``X``. ``who`` is named in errors.

        The rows of each level that the model lacks are added to ``unseen``, by column.
        """
        if unseen is None and (matrix := self.small_frame(X)) is not None:
            return matrix
        return self._with_parts(self._columns_of(X, who, n_jobs, reads, unseen), n_jobs, reads)

    def _with_parts(self, table: _Table, n_jobs: int | None = 1, reads: Reads = "all") -> _Table:
        if not self._timed:
            return table
        own = _apart([column_of(table, at) for at in range(len(self._names))])
        timed, columns = self._timed, self._schema.columns

        def parts(index: int) -> list[Floats]:
            column, times = columns[timed[index]], own[timed[index]]
            is_read = reads != "used" or self._used[timed[index]]
            return parts_of(column, times) if is_read else [times] * len(column.calendar)

        found = for_each_column(parts, (len(own[0]), len(timed)), n_jobs)
        return own + [part for some in found for part in some]

    def _columns_of(
        self, X: Any, who: str, n_jobs: int | None, reads: Reads, unseen: Unseen | None
    ) -> _Table:
        data, own_names = _open(X, by_name=self._schema.named, widen=self._takes_numbers)
        n_columns = len(self._names)
        is_aligned = own_names is None or own_names == self._names
        if is_aligned and data.shape[1] != n_columns:
            raise ValueError(
                f"X has {data.shape[1]} features, but {who} is expecting {n_columns} features "
                "as input."
            )
        if is_sparse(data):
            if not self._takes_numbers or self._has_markers:
                has = "markers of missing values" if self._has_markers else "categories or times"
                raise ValueError(f"X is sparse, but {who} has columns with {has}.")
            if not is_aligned:
                # Any column can stand in for one that is not read.
                found = self._positions(own_names or [], reads)
                data = data.tocsc()[:, [found.get(slot, 0) for slot in range(n_columns)]]
            return compress(data)
        # An array has one type for all its columns, but a frame's booleans are held to theirs.
        needs_checks = self._has_markers or (own_names is not None and self._has_booleans)
        is_matrix = isinstance(data, np.ndarray)
        is_plain = is_matrix and is_numeric(data) and self._takes_numbers and not needs_checks
        if is_plain and is_aligned:
            return to_floats(data)[0]

        positions = self._positions(own_names or self._names, reads)
        if is_plain and len(positions) == n_columns:
            return to_floats(data[:, list(positions.values())])[0]
        encode = partial(self._encoded, n_rows=len(data), n_jobs=n_jobs, unseen=unseen)
        if not is_matrix:
            return self._frame(data, positions, encode)
        slots = list(positions)

        def source(at: int) -> Source:
            return array_column(self._names[slots[at]], data[:, positions[slots[at]]], True)

        return self._among_constants(encode(slots, source), len(data))

    def _positions(self, names: list[str], reads: Reads) -> dict[int, int]:
        """For each of the model's columns that is read, its position among the ``names``."""
        # The file reader takes the padding off a header's names, and other readers leave it.
        position_of = {} if names == self._names else {tidy(it): at for at, it in enumerate(names)}
        position_of |= {name: position for position, name in enumerate(names)}
        wanted = {
            slot: name
            for slot, (name, is_used) in enumerate(zip(self._names, self._used, strict=True))
            if is_used or reads == "all" or (reads == "present" and name in position_of)
        }
        if absent := [name for name in wanted.values() if name not in position_of]:
            raise ValueError(
                f"X is missing columns that were seen at fit: {listed(absent, word=repr)}."
            )
        return {slot: position_of[name] for slot, name in wanted.items()}

    def _among_constants(self, encoded: dict[int, Floats], n_rows: int) -> list[Floats]:
        constant = np.zeros(n_rows, np.float32)
        own = dict(zip(encoded, _apart(list(encoded.values())), strict=True))
        return [own.get(slot, constant) for slot in range(len(self._names))]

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

    def _frame(
        self, frame: Frame, positions: dict[int, int], encode: Callable[..., dict[int, Floats]]
    ) -> _Table:
        from oxcart.data.tables.frames import frame_columns, numeric_blocks

        # Columns of numbers that need no more than a copy are moved in blocks, if there are any.
        slot_of = {
            position: slot
            for slot, position in positions.items()
            if self._schema.columns[slot].kind in NUMBER_KINDS and not self._has_markers
        }
        blocks = list(numeric_blocks(frame, list(slot_of)))
        moved = {position for group, _ in blocks for position in group}
        slots = [slot for slot, position in positions.items() if position not in moved]
        source = frame_columns(
            frame, [positions[s] for s in slots], [self._names[s] for s in slots]
        )
        encoded = encode(slots, source)
        if not blocks:
            return self._among_constants(encoded, len(frame))
        matrix = np.zeros((len(frame), len(self._names)), order="F")
        for group, block in blocks:
            matrix[:, [slot_of[position] for position in group]] = block
        for slot, floats in encoded.items():
            matrix[:, slot] = floats
        return matrix

    def _encoded(
        self,
        slots: Sequence[int],
        source: Callable[[int], Source],
        n_rows: int,
        n_jobs: int | None,
        unseen: Unseen | None,
    ) -> dict[int, Floats]:
        """The model's columns ``slots``. ``source`` takes an index among them."""

        def encode(at: int) -> tuple[Floats, str | None]:
            counts = None if unseen is None else unseen.setdefault(slots[at], Counter())
            return self._column(slots[at]).encode(source(at), counts)

        encoded = for_each_column(encode, (n_rows, len(slots)), n_jobs)
        for slot, (_, warning) in zip(slots, encoded, strict=True):
            if warning and self._used[slot]:
                warnings.warn(warning, UnknownLevelsWarning, stacklevel=callers_level())
        return {slot: floats for slot, (floats, _) in zip(slots, encoded, strict=True)}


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


def for_fitting(table: _Table) -> _Table:
    """A table that was encoded for prediction, as a learner takes it."""
    if isinstance(table, list | np.ndarray):
        return table
    return compress(as_scipy(table), _default_names(table.shape[1]))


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


def _check_size(shape: tuple[int, int]) -> None:
    if 0 in shape:
        what = "feature" if shape[0] else "sample"
        raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
    if max(shape) > _LONGEST_AXIS:
        raise ValueError(f"X has shape {shape}; the limit is {_LONGEST_AXIS} rows or columns.")


def _alike_columns(
    names: list[str] | None, kind: Kind, survey: tuple[bytes, list[float]]
) -> tuple[Column, ...]:
    found, shares = survey
    if names is None and not shares:
        return _default_columns(kind, found)
    names, shares = names or _default_names(len(found)), shares or [0.0] * len(found)
    return tuple(map(surveyed, names, repeat(kind), found, shares))


@lru_cache(maxsize=2)
def _default_names(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]


@lru_cache(maxsize=2)
def _default_columns(kind: Kind, found: bytes) -> tuple[Column, ...]:
    """Cached, as an ensemble fits many trees on the same wide matrix."""
    return _alike_columns(_default_names(len(found)), kind, (found, []))
