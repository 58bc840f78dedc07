"""Parquet and Arrow files, with the types that their writers meant.

polars is the quicker reader, but it drops the order of a category and the fact that numbers are
levels. So pyarrow reads the schema, and the values of the few files at which polars stops.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from oxcart.data.reading.advice import TableError
from oxcart.text import quoted


class ArrowFile:
    """``data`` is a file or its bytes, in Parquet or one of Arrow's two formats."""

    def __init__(self, data: Path | bytes, file_format: str) -> None:
        self._data, self._format = data, file_format
        self._is_parquet = file_format == "Parquet"
        self._by_spark: list[str] = []
        try:
            with self._open() as file:
                schema = file.schema_arrow if self._is_parquet else file.schema
                stored = list(file.schema) if self._is_parquet else []
            self.names: list[str] = schema.names
        except (pa.ArrowNotImplementedError, TypeError):
            # pyarrow lacks polars' integers of 128 bits. It also fails on the bins of pandas.cut,
            # once pandas has registered their type.
            schema, stored = pa.schema([]), []
            self.names = self._by_polars.collect_schema().names()
        self._by_spark = [it.path for it in stored if it.physical_type == "INT96"]
        # polars panics at an offset such as +05:30 and at an SQL interval, even in other columns.
        self._stops_polars = any(map(_has_odd_offset, schema.types))
        self._stops_polars |= any(it.converted_type == "INTERVAL" for it in stored)
        self._types = dict(zip(schema.names, schema.types, strict=True))
        if len(self._types) < len(schema.names):
            twice = next(name for name in self.names if self.names.count(name) > 1)
            raise TableError(f"The file gives two columns the name {quoted(twice)}. Rename one.")
        # Whether each category is ordered. polars writes unsigned codes, and knows its own.
        self._ordered = {
            name: dtype.ordered
            for name, dtype in self._types.items()
            if pa.types.is_dictionary(dtype) and pa.types.is_signed_integer(dtype.index_type)
        }
        # In Parquet, only pandas' own record tells that numbers are levels. It lacks their order,
        # so ordered ones stay numbers.
        for column in (schema.pandas_metadata or {}).get("columns", []):
            if (column.get("metadata") or {}).get("ordered") is False:
                self._ordered.setdefault(column.get("name"), False)

    def scan(self, names: Sequence[str]) -> pl.LazyFrame:
        coded = [name for name in names if name in self._ordered]
        for name in coded:
            if kind := _extension_of(getattr(self._types[name], "value_type", None)):
                raise _unreadable(name, kind)
        # In an Arrow file, polars refuses pandas' code of a missing level.
        if self._stops_polars or (coded and not self._is_parquet):
            frame = self._by_pyarrow(names).lazy()
        else:
            frame = self._by_polars
        schema = frame.collect_schema()
        extended = [(n, it) for n in names if isinstance(it := schema[n], pl.BaseExtension)]
        frame = frame.with_columns(starmap(_without_extension, extended))
        return frame.with_columns(self._category(frame, it) for it in coded).select(names)

    def _open(self) -> Any:
        # A mapped file needs nothing of pyarrow's allocator, which would reserve a gigabyte.
        given = self._data
        data = pa.BufferReader(given) if isinstance(given, bytes) else pa.memory_map(str(given))
        if self._is_parquet:
            return ParquetFile(data, coerce_int96_timestamp_unit="us")
        return pa.ipc.open_file(data) if self._format == "Arrow" else pa.ipc.open_stream(data)

    @cached_property
    def _by_polars(self) -> pl.LazyFrame:
        if self._format == "Arrow stream":
            return pl.read_ipc_stream(self._data).lazy()
        if self._format == "Arrow":
            return pl.scan_ipc(self._data, glob=False, hive_partitioning=False)
        frame = pl.scan_parquet(self._data, glob=False, hive_partitioning=False)
        if not self._by_spark:
            return frame
        # Nanoseconds, which polars would take, end in the year 2262.
        schema = dict(frame.collect_schema())
        for name in schema.keys() & self._by_spark:
            schema[name] = pl.Datetime("us", getattr(schema[name], "time_zone", None))
        return pl.scan_parquet(self._data, glob=False, hive_partitioning=False, schema=schema)

    def _by_pyarrow(self, names: Sequence[str]) -> pl.DataFrame:
        with self._open() as file:
            table = file.read(list(names)) if self._is_parquet else file.read_all().select(names)
        table.validate(full=True)
        fields = []
        for field in table.schema:
            if field.name in self._ordered and pa.types.is_dictionary(field.type):
                field = field.with_type(field.type.value_type)
            is_odd = _has_odd_offset(field.type)
            fields.append(
                field.with_type(pa.timestamp(field.type.unit, "UTC")) if is_odd else field
            )
        return pl.DataFrame(table.cast(pa.schema(fields)))

    def _category(self, frame: pl.LazyFrame, name: str) -> pl.Expr:
        dtype, text = frame.collect_schema()[name], pl.col(name).cast(pl.String)
        if not (dtype.is_numeric() or dtype in (pl.String, pl.Categorical)):
            return pl.col(name)
        if self._ordered[name]:
            # A writer that kept no whole list of the levels has lost their order.
            levels = self._levels(name)
            if frame.select(text.is_in(levels.implode()).all()).collect().item():
                return text.cast(pl.Enum(levels))
        return text.cast(pl.Categorical)

    def _levels(self, name: str) -> pl.Series:
        """Each batch of rows lists all the levels, unless it has no value."""
        with self._open() as file:
            if self._is_parquet:
                batches = file.iter_batches(1, columns=[name])
            elif self._format == "Arrow":
                batches = map(file.get_batch, range(file.num_record_batches))
            else:
                batches = file
            levels = next(filter(len, (batch[name].dictionary for batch in batches)), pa.nulls(0))
        levels.validate(full=True)
        return pl.Series(levels).cast(pl.String)


def _has_odd_offset(dtype: Any) -> bool:
    return bool(
        re.fullmatch(
            r"[-+]\d\d:?(?!00)\d\d|(-1[3-9]|\+1[5-9]|[-+]2\d):?00", getattr(dtype, "tz", None) or ""
        )
    )


def _without_extension(name: str, dtype: pl.BaseExtension) -> pl.Expr:
    """Arrow's own extensions mean what they store. Another's numbers may mean anything."""
    if not dtype.ext_name().startswith("arrow."):
        raise _unreadable(name, dtype.ext_name())
    stored = pl.col(name).ext.storage()
    return stored.cast(pl.Boolean) if dtype.ext_name() == "arrow.bool8" else stored


def _extension_of(levels: Any) -> str | None:
    """The name of a type that a category's levels cannot have, such as pandas' intervals."""
    is_nested = levels is not None and pa.types.is_nested(levels)
    return getattr(levels, "extension_name", str(levels) if is_nested else None)


def _unreadable(name: str, kind: str) -> TableError:
    error = TableError(
        f"Column {quoted(name)} has the type {kind}, which cannot be read. "
        "Save it as text, numbers or dates."
    )
    error.column = name
    return error
