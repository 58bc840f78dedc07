"""The rules of ``oxcart.schema.spelling``, applied to whole columns."""

from collections.abc import Iterable
from typing import TypeVar

import polars as pl

from oxcart.data.reading.advice import TableError
from oxcart.schema.spelling import PADDING
from oxcart.text import quoted

Text = TypeVar("Text", pl.Series, pl.Expr)


def tidied(cells: Text) -> Text:
    return cells.str.strip_chars(PADDING).str.replace_all("\xa0", " ").str.normalize("NFC")


def loosened(levels: Text) -> Text:
    """What two levels share if they are probably one."""
    return levels.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")


def without(cells: pl.Series, markers: Iterable[str]) -> pl.Series:
    """``cells`` with null for each marker. A marker such as -999 also matches -999.0."""
    if not (markers := list(markers)):
        return cells
    is_missing = pl.repeat(False, len(cells), eager=True)
    if is_text(cells):
        is_missing |= cells.cast(pl.String).is_in(markers)
    numbers = pl.Series(markers).cast(pl.Float64, strict=False).drop_nulls().drop_nans()
    if len(numbers) and (cells.dtype == pl.String or cells.dtype.is_numeric()):
        is_missing |= cells.cast(pl.Float64, strict=False).is_in(numbers.implode())
    return cells.set(is_missing.fill_null(False), None) if is_missing.any() else cells


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise TableError(
            f"Column {quoted(column.name)} has the type {column.dtype}, which is not text."
        ) from None


def is_text(column: pl.Series) -> bool:
    return column.dtype.base_type() in (pl.String, pl.Categorical, pl.Enum)
