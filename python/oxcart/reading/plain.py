"""The quick way through columns that hold nothing but plain numbers."""

from collections.abc import Iterable
from itertools import zip_longest

import polars as pl

from oxcart.reading import numbers
from oxcart.reading.layout import Layout
from oxcart.reading.options import ReadOptions
from oxcart.reading.text import PADDING, value_markers

Types = dict[str, type[pl.Int64] | type[pl.Float64]]


def plain_types(layout: Layout, names: Iterable[str], options: ReadOptions) -> Types:
    """The columns whose first rows are plain numbers that can be read in only one way."""
    markers, wanted = set(value_markers(options)), set(names)
    # A marker such as -999 has to be seen as text.
    has_floats = options.decimal != "," and not any(map(numbers.is_plain, options.missing))
    types: Types = {}
    for name, cells in zip(layout.names, zip_longest(*layout.head, fillvalue=""), strict=False):
        values = set(cells) - markers
        if name not in wanted or not values or not all(map(numbers.is_plain, values)):
            continue
        if all(value.lstrip("+-").isdigit() for value in values):
            types[name] = pl.Int64
        elif has_floats and any(map(numbers.shows_decimal_point, values)):
            types[name] = pl.Float64
    return types


def floats_among(types: Types) -> list[str]:
    return [name for name, dtype in types.items() if dtype is pl.Float64]


def cast_plain(cells: pl.DataFrame, types: Types, markers: list[str]) -> dict[str, pl.Series]:
    """Those of the columns in ``types`` that are plain numbers in this block too."""
    columns = {column.name: column for column in cells if column.name in types}
    pending = [name for name, column in columns.items() if column.dtype == pl.String]
    done = {name: column for name, column in columns.items() if column.dtype != pl.String}
    has_numeric_marker = any(map(numbers.is_plain, markers))
    for is_tidied in (True,) if has_numeric_marker else (False, True):
        if not pending:
            break
        texts = cells.select(pending)
        if is_tidied:
            texts = texts.select(pl.all().str.strip_chars(PADDING))
            texts = texts.select(pl.when(~pl.all().is_in(markers)).then(pl.all()))
        cast = texts.cast({name: types[name] for name in pending}, strict=False)
        padded = texts.select((pl.all().str.starts_with("0") & (pl.all() != "0")).any()).row(0)
        pending = []
        for text, column, has_zero in zip(texts, cast, padded, strict=True):
            is_code = has_zero and column.dtype == pl.Int64
            if is_code or column.null_count() > text.null_count():
                pending.append(text.name)
            else:
                done[text.name] = column
    return done
