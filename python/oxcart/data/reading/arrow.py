"""Parquet and Arrow files, with the types that their writers meant.

polars reads the values. It drops the order of a category and the fact that numbers are levels, and
it panics at an offset such as +05:30. So arro3, which wraps Arrow's Rust crates, reads the schema.
"""

import json
import re
from base64 import b64decode
from collections.abc import Callable, Sequence
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

import polars as pl
from arro3.core import DataType, RecordBatchReader, Schema, Table, dictionary_dictionary
from arro3.io import read_ipc, read_ipc_stream, read_parquet

from oxcart.data.reading.advice import TableError
from oxcart.text import quoted

_Data = Path | bytes
_scan_parquet = partial(pl.scan_parquet, glob=False, hive_partitioning=False)
_SCANS: dict[str, Callable[[_Data], pl.LazyFrame]] = {
    "Parquet": _scan_parquet,
    "Arrow": partial(pl.scan_ipc, glob=False, hive_partitioning=False),
}
_READERS: dict[str, Callable[[_Data], RecordBatchReader]] = {
    "Parquet": partial(read_parquet, batch_size=1 << 16),
    "Arrow": read_ipc,
    "Arrow stream": read_ipc_stream,
}
# What polars makes of a time in Spark's 96 bits that nanoseconds cannot hold.
_OVERFLOW = 2**63 - 1


class ArrowFile:
    """``data`` is a file or its bytes, in one of the three formats."""

    def __init__(self, data: _Data, file_format: str) -> None:
        self._data, self._format = data, file_format
        self._read = partial(_READERS[file_format], data)
        schema = self._schema()
        self._types = dict(zip(schema.names, schema.types, strict=True))
        if len(self._types) < len(schema.names):
            twice = next(name for name in schema.names if schema.names.count(name) > 1)
            raise TableError(f"The file gives two columns the name {quoted(twice)}. Rename one.")
        by_pandas = json.loads(schema.metadata.get(b"pandas", "{}")).get("columns", [])
        self._is_by_pandas = bool(by_pandas)
        self._ordered = {c["name"] for c in by_pandas if (c.get("metadata") or {}).get("ordered")}
        zones = {dtype.tz for dtype in schema.types} - {None}
        has_offset = any(re.fullmatch(r"[-+]\d\d:?(?!00)\d\d", str(zone)) for zone in zones)
        self._frame = None if has_offset or file_format not in _SCANS else _SCANS[file_format](data)
        self.names = schema.names if self._frame is None else self._frame.collect_schema().names()

    def _schema(self) -> Schema:
        """Of a Parquet file, the Arrow schema that its writer may have added."""
        if self._format != "Parquet":
            return self._read().schema
        message = pl.read_parquet_metadata(self._data).get("ARROW:schema")
        return read_ipc_stream(b64decode(message)).schema if message else Schema([])

    def scan(self, names: Sequence[str]) -> pl.LazyFrame:
        coded = [n for n in names if n in self._types and DataType.is_dictionary(self._types[n])]
        # pandas gives a missing level the code -1, at which polars stops.
        if self._frame is None or (coded and self._is_by_pandas and self._format != "Parquet"):
            frame = self._by_arro3(names).lazy()
        else:
            frame = self._with_distant_times(self._frame, names)
        schema = frame.collect_schema()
        extended = [(n, it) for n in names if isinstance(it := schema[n], pl.BaseExtension)]
        frame = frame.with_columns(starmap(_without_extension, extended))
        return frame.with_columns(self._category(it, schema[it]) for it in coded).select(names)

    def _category(self, name: str, dtype: pl.DataType) -> pl.Expr:
        column = pl.col(name)
        if not (dtype.is_numeric() or dtype in (pl.String, pl.Categorical)):
            return column
        if name not in self._ordered:
            return column.cast(pl.String).cast(pl.Categorical)
        if dtype.is_numeric() and self._format == "Parquet":
            # Parquet keeps the order of levels that are text. Numbers have one of their own.
            return column
        # pandas writes all the levels with each batch of rows, but arro3 leaves them out of a
        # batch that has no value.
        batches = (
            read_parquet(self._data, batch_size=1) if self._format == "Parquet" else self._read()
        )
        found = (dictionary_dictionary(batch[name]) for batch in batches)
        levels = pl.Series(next(filter(len, found), [])).cast(pl.String)
        return column.cast(pl.String).cast(pl.Enum(levels))

    def _by_arro3(self, names: Sequence[str]) -> pl.DataFrame:
        table = self._read().read_all()
        columns: dict[str, Any] = {name: table[name] for name in names}
        for name, column in columns.items():
            dtype = column.type
            if DataType.is_dictionary(dtype):
                columns[name] = column.cast(dtype.value_type)
            elif dtype.tz and dtype.tz[0] in "+-":
                columns[name] = column.cast(DataType.timestamp(dtype.time_unit, tz="UTC"))
        return pl.DataFrame(Table.from_pydict(columns))

    def _with_distant_times(self, frame: pl.LazyFrame, names: Sequence[str]) -> pl.LazyFrame:
        """Spark's timestamps in microseconds, where nanoseconds cannot hold them."""
        schema = frame.collect_schema()
        fine = [name for name in names if schema[name] == pl.Datetime("ns", None)]
        if fine and self._format == "Parquet":
            latest = frame.select(pl.col(fine).to_physical().max()).collect()
            if overflowed := [name for name in fine if latest[name][0] == _OVERFLOW]:
                coarser = dict(schema) | dict.fromkeys(overflowed, pl.Datetime("us"))
                return _scan_parquet(self._data, schema=coarser)
        return frame


def _without_extension(name: str, dtype: pl.BaseExtension) -> pl.Expr:
    """Arrow's own extensions mean what they store. Another's numbers may mean anything."""
    if not dtype.ext_name().startswith("arrow."):
        error = TableError(
            f"Column {quoted(name)} has the type {dtype.ext_name()}, which cannot be read. "
            "Save it as text, numbers or dates."
        )
        error.column = name
        raise error
    stored = pl.col(name).ext.storage()
    return stored.cast(pl.Boolean) if dtype.ext_name() == "arrow.bool8" else stored
