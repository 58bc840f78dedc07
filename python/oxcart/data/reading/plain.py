"""The quick way through columns that hold nothing but plain numbers."""

from collections.abc import Iterable
from itertools import zip_longest

import polars as pl

from oxcart.data.reading import numbers
from oxcart.data.reading.layout import Layout
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.text import PADDING, value_markers

# Each plain column's decimal mark, or None for whole numbers.
Marks = dict[str, str | None]


def plain_columns(layout: Layout, names: Iterable[str], options: ReadOptions) -> Marks:
    """The columns whose first rows are plain numbers that can be read in only one way."""
    # A marker such as -9,99 has to be seen as text.
    if any("," in marker and numbers.is_plain(marker, ",") for marker in options.missing):
        return {}
    markers, wanted = set(value_markers(options)), set(names)
    sure_mark = options.decimal or ("." if _has_only_points(layout, options) else None)
    marks: Marks = {}
    for name, cells in zip(layout.names, zip_longest(*layout.head, fillvalue=""), strict=False):
        values = set(cells) - markers
        if name not in wanted or not values:
            continue
        if all(value.lstrip("+-").isdecimal() for value in values):
            marks[name] = None
            continue
        for mark in options.decimal or ".,":
            if all(numbers.is_plain(value, mark) for value in values) and (
                mark == sure_mark or any(numbers.shows_decimals(value, mark) for value in values)
            ):
                marks[name] = mark
    return marks


def _has_only_points(layout: Layout, options: ReadOptions) -> bool:
    """Whether commas only separate fields, so that 1.234 needs no second look."""
    if options.fitted.decimal == "," and (
        options.fitted.separator == "," or len(layout.names) == 1
    ):
        return False
    return layout.separator == "," and not any("," in cell for row in layout.head for cell in row)


def plain_type(mark: str | None) -> pl.DataType:
    return pl.Float64() if mark else pl.Int64()


def cast_plain(cells: pl.DataFrame, marks: Marks, markers: list[str]) -> dict[str, pl.Series]:
    """Those of the columns in ``marks`` that are plain numbers in this block too."""
    done = {column.name: column for column in cells if column.name in marks}
    pending = [name for name, column in done.items() if column.dtype == pl.String]
    for name in pending:
        del done[name]
    for mark in set(marks.values()):
        texts = cells.select([name for name in pending if marks[name] == mark])
        done |= _cast(texts, mark)
        if untidy := [name for name in texts.columns if name not in done]:
            texts = texts.select(pl.col(untidy).str.strip_chars(PADDING))
            done |= _cast(texts.select(pl.when(~pl.all().is_in(markers)).then(pl.all())), mark)
    return done


def _cast(texts: pl.DataFrame, mark: str | None) -> dict[str, pl.Series]:
    """The columns in which every cell casts, and means what it casts to."""
    if not texts.width:
        return {}
    cell = pl.all()
    if mark == ",":
        cell = pl.when(~cell.str.contains(".", literal=True)).then(cell.str.replace(",", "."))
    elif mark is None:
        cell = pl.when(~cell.str.starts_with("0") | (cell == "0")).then(cell)
    cast = texts.select(cell.cast(plain_type(mark), strict=False))
    pairs = zip(cast, texts.null_count().row(0), strict=True)
    return {column.name: column for column, gaps in pairs if column.null_count() == gaps}
