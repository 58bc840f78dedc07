"""A sheet's merged cells, as the header and the rows that a reader of the sheet sees."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

from oxcart.data.reading.advice import FormatError
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.workbooks.survey import Area

Grid = list[list[Any]]

_HEAD_ROWS = 100


def find_header(rows: Grid, options: ReadOptions) -> int:
    """The first row that fills most of the columns in use, which a title does not."""
    filled = (at for at in range(options.skip_rows or 0, len(rows)) if _count(rows[at]))
    head = list(islice(filled, _HEAD_ROWS if options.skip_rows is None else 1))
    used = sum(map(bool, map(_count, zip(*(rows[at] for at in head), strict=True))))
    return next((at for at in head if 2 * _count(rows[at]) > used), head[0] if head else 0)


def unmerge(rows: Grid, merges: list[Area], options: ReadOptions) -> None:
    """Give a merged value to each row and each named column that it covers.

    A merge makes no new row or column: a record that is two rows high stays one record.
    """
    merges = _inside(rows, merges)
    if not merges:
        return
    for top, left, bottom, right in merges:
        value = rows[top][left]
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = [""] * (right + 1 - left)
        rows[top][left] = value
    own = list(map(_count, rows))
    for top, left, bottom, _ in merges:
        for at in filter(own.__getitem__, range(top + 1, bottom + 1)):
            rows[at][left] = rows[top][left]

    first = find_header(rows, options)
    if options.header is False:
        named = list(map(_count, zip(*rows[first : first + _HEAD_ROWS], strict=True)))
    else:
        first = _join_header(rows, first, merges) + 1
        named = [name != "" for name in rows[first - 1]]
    # A cell that is alone in its row is a heading or a footnote, and no value of the columns.
    shared = [_count(row) > 1 for row in rows]
    for top, left, bottom, right in merges:
        columns = [column for column in range(left + 1, right + 1) if named[column]]
        for at in filter(shared.__getitem__, range(max(top, first), bottom + 1)):
            for column in columns:
                rows[at][column] = rows[at][left]


def _inside(rows: Grid, merges: list[Area]) -> list[Area]:
    """The merges that have a value, cut off where the values end."""
    height, width = len(rows), len(rows[0]) if rows else 0
    cut = (Area(*it[:2], min(it.bottom, height - 1), min(it.right, width - 1)) for it in merges)
    kept = [it for it in cut if 0 <= it.top <= it.bottom and 0 <= it.left <= it.right]
    if sum((it.bottom + 1 - it.top) * (it.right + 1 - it.left) for it in kept) > 2 * height * width:
        raise FormatError("The sheet's merged cells overlap. Unmerge them.")
    return [it for it in kept if rows[it.top][it.left] != ""]


def _join_header(rows: Grid, top: int, merges: list[Area]) -> int:
    """Put a header that merges make several rows high into the last of them, and return that."""
    at, merges = top, [it for it in merges if it.top <= top + _HEAD_ROWS]
    while at < top + _HEAD_ROWS:
        here = [it for it in merges if it.top <= at <= it.bottom]
        down = [it.left for it in here if it.bottom > at]
        merged = {*down, *(it.left for it in here if it.right > it.left)}
        if not down or any(cell != "" for c, cell in enumerate(rows[at]) if c not in merged):
            break
        for column in down:
            rows[at + 1][column] = rows[at][column]
        at += 1
    # The label of a group of columns is needed only where their own names repeat.
    names = rows[at]
    for row in range(at - 1, max(top - 2, -1), -1):
        uses = Counter(names)
        for group in (it for it in merges if it.bottom == row and it.right > it.left):
            for column in range(group.left, group.right + 1):
                if uses[names[column]] > 1 and names[column] != "":
                    label, name = rows[group.top][group.left], names[column]
                    names[column] = " ".join(str(it).removesuffix(".0") for it in (label, name))
    rows[top:at] = [[""] * len(names) for _ in range(top, at)]
    return at


def _count(cells: Sequence[Any]) -> int:
    return len(cells) - cells.count("")
