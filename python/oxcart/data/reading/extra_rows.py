"""Rows that are no part of the data, but would pass for it: further headers, and totals."""

import re
from typing import NamedTuple

import polars as pl

from oxcart.data.reading.advice import LayoutError, Remedy
from oxcart.data.reading.blocks import MOST_LINES_OFFERED, Block
from oxcart.data.reading.numbers import MAY_BE_A_VALUE
from oxcart.schema.spelling import PADDING
from oxcart.text import quoted

_LABEL = re.compile(r"\W*(grand |sub)?(totals?|sum|summe|gesamt)\W*", re.IGNORECASE)
_ROWS_PER_LEVEL = 8
_MOST_COLUMNS_COMPARED = 30


def check_headers(block: Block, header: list[str], is_first: bool) -> None:
    """Refuse a copy of the header, and a row of labels under it such as survey tools write."""
    copies, named = block, 0
    for name, written in zip(block.cells.columns, header, strict=True):
        if written and copies.cells.height:
            # A byte-order mark before the quotes keeps them in the first cell.
            cells = copies.cells[name].str.strip_chars(PADDING + '"')
            copies, named = copies.filter(cells == written.strip('"')), named + 1
    lines = copies.lines.head(MOST_LINES_OFFERED).to_list() if named > 1 else []
    if is_first and _starts_with_labels(block.cells[:10_000, :_MOST_COLUMNS_COMPARED]):
        lines = [block.lines[0]]
    if lines:
        raise LayoutError(
            f"Line {lines[0]} looks like a second header, not like a row of data.",
            Remedy("drop_lines", lines, "to leave it out"),
            Remedy("header", True, "if it is data"),
        )


def _starts_with_labels(cells: pl.DataFrame) -> bool:
    """Whether the first row is words that the columns, with their few levels, never repeat."""
    if (
        cells.is_empty()
        or pl.Series(cells.row(0), dtype=pl.String).str.contains(MAY_BE_A_VALUE).any()
    ):
        return False
    few = [
        column
        for column in cells
        if column[0] and max(column.n_unique() - 1, 1) * _ROWS_PER_LEVEL < len(column)
    ]
    lone = [column[0] for column in few if (column == column[0]).sum() == 1]
    return len(lone) > max(1, len(few) / 2) or len(lone) - len(set(lone)) > 1


class Totals(NamedTuple):
    column: str
    label: str
    finding: str
    remedy: Remedy


def find_totals(last: Block) -> Totals | None:
    """The last row, if its only word is one such as "Total", which no row near it has."""
    cells = last.cells.row(-1, named=True).items()
    words = [(name, cell) for name, cell in cells if cell and any(map(str.isalpha, cell))]
    # A label that is merged across a sheet's columns stands in each.
    if len({word for _, word in words}) != 1:
        return None
    name, word = words[0]
    if not _LABEL.fullmatch(word) or (last.cells[name] == word).sum() > 1:
        return None
    line, label = last.lines[-1], word.strip()
    finding = f"Line {line} has {quoted(label)}, and looks like a row of totals."
    return Totals(name, label, finding, Remedy("drop_lines", [line], "to leave it out"))
