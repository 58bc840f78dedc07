"""The rows and cells that the extension's one-row encoder does not handle itself."""

from __future__ import annotations

from collections.abc import Mapping, Set
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from oxcart.schema.spelling import missing_values
from oxcart.schema.types import Schema

if TYPE_CHECKING:
    from oxcart.data.tables.columns import ColumnEncoder

# The exact types whose float() is their encoding, commonest first.
NUMBER_TYPES = (
    *(int, float, np.float32, np.float64, bool, Decimal, np.bool_, np.float16),
    *(np.int64, np.int32, np.int16, np.int8, np.uint64, np.uint32, np.uint16, np.uint8),
)


def plain_row(schema: Schema, row: Any) -> dict[str, Any] | list[Any]:
    """Any mapping or sequence as a dict or a list."""
    names = [column.name for column in schema.columns]
    if schema.named and isinstance(row, tuple) and (fields := getattr(row, "_fields", None)):
        # pandas renames some fields, so positions count unless a column's name is out of place.
        known = set(names).intersection(fields)
        if len(fields) != len(names) or any(
            field != name and field in known for field, name in zip(fields, names, strict=True)
        ):
            return {name: getattr(row, name) for name in known}
    if getattr(row, "ndim", 1) == 1 and not isinstance(row, str | bytes | Set):
        # A pandas Series or a database row has keys as well as positions.
        keys = set(row.keys()) if hasattr(row, "keys") else set()
        if isinstance(row, Mapping) or (schema.named and any(isinstance(k, str) for k in keys)):
            return {name: row[name] for name in names if name in keys}
        if isinstance(row, np.ma.MaskedArray):
            return [None if cell is np.ma.masked else cell for cell in row]
        if hasattr(row, "__len__") and not hasattr(row, "columns"):
            return list(row)
    raise TypeError(
        f"Expected one row, as a mapping or a flat sequence of values, not {type(row).__name__}"
        + (f" of shape {row.shape}. For a table, use predict." if hasattr(row, "shape") else ".")
    )


def markers_of(schema: Schema) -> list[tuple[int, float]]:
    """Each encoded value that stands for a missing one, after the position of its column."""
    return [
        (position, marker)
        for position, column in enumerate(schema.columns if schema.reading else ())
        for marker in missing_values(column, schema.reading)
    ]


class CellEncoder:
    """Encodes a cell as a table would have it encoded."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._columns: dict[int, ColumnEncoder] = {}

    def __call__(self, position: int, value: object) -> float:
        if position not in self._columns:
            # A service whose rows are all plain starts sooner without this.
            from oxcart.data.tables.columns import ColumnEncoder

            column = self._schema.columns[position]
            self._columns[position] = ColumnEncoder(column, self._schema.reading)
        return self._columns[position].encode_one(value)
