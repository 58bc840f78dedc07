"""Text without what cannot be seen in it, and the words that stand for a gap."""

import unicodedata
from collections.abc import Iterable

import polars as pl

from oxcart.data.reading.advice import TableError, quoted
from oxcart.data.reading.numbers import is_plain
from oxcart.data.reading.options import ReadOptions

# Exports of fixed width pad with NUL, and web pages leave the spaces of other widths.
PADDING = " \t\n\r\0\xa0\u2009\u200b\u202f\u3000\ufeff"

_TEXT_MARKERS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?")
_VALUE_MARKERS = (
    *_TEXT_MARKERS,
    *("na", "Na", "N.A.", "n.a.", "NAN", "Nan", "NaT", "Null", "None", "none", "NONE", "nil"),
    *("missing", "Missing", "MISSING", "-", "--", "\u2013", "\u2014", "."),
)


def tidy_name(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip(PADDING).replace("\xa0", " "))


def tidy(cells: pl.Series) -> pl.Series:
    """``tidy_name`` for a whole column."""
    return cells.str.strip_chars(PADDING).str.replace_all("\xa0", " ").str.normalize("NFC")


def value_markers(options: ReadOptions) -> list[str]:
    """What is a gap among numbers, dates and booleans."""
    return _markers(_VALUE_MARKERS, options)


def text_markers(options: ReadOptions) -> list[str]:
    """What is a gap among words, where ``None`` and ``-`` are often real answers."""
    return _markers(_TEXT_MARKERS, options)


def _markers(usual: Iterable[str], options: ReadOptions) -> list[str]:
    kept = (marker for marker in usual if marker not in options.not_missing)
    return ["", *kept, *map(tidy_name, options.missing)]


def without(cells: pl.Series, markers: list[str]) -> pl.Series:
    """``cells`` with null for each marker. A marker such as -999 also matches -999.0."""
    is_gap = pl.repeat(False, len(cells), eager=True)
    if is_text(cells):
        is_gap |= cells.cast(pl.String).is_in(markers)
    if (numbers := [float(marker) for marker in markers if is_plain(marker)]) and (
        cells.dtype == pl.String or cells.dtype.is_numeric()
    ):
        is_gap |= cells.cast(pl.Float64, strict=False).is_in(numbers)
    return cells.set(is_gap.fill_null(False), None) if is_gap.any() else cells


def without_stated_numbers(column: pl.Series, options: ReadOptions) -> pl.Series:
    """A marker such as -999 is a gap however it was written, even as -999,00 or $-999."""
    is_affected = options.missing and column.dtype.is_numeric()
    return without(column, list(options.missing)) if is_affected else column


def as_text(column: pl.Series) -> pl.Series:
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise TableError(
            f"Column {quoted(column.name)} has the type {column.dtype}, which is not text."
        ) from None


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)
