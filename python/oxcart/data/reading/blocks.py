"""One file's rows as cells, a few megabytes at a time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from oxcart.data.reading.advice import LayoutError, Remedy
from oxcart.data.reading.formats import Source
from oxcart.data.reading.layout import Layout
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.records import Records, read_lines, read_records
from oxcart.schema.spelling import PADDING
from oxcart.text import counted

BLOCK_CHARACTERS = 8 << 20
MOST_LINES_OFFERED = 20
_TYPED_BLOCK_CELLS = 1 << 21
# Each block costs a little per column, so a table with more columns than this takes longer ones.
_WIDE = 1000

Item = TypeVar("Item")


class Block(NamedTuple):
    """Some rows, the line or number of each, and the share of the file that has been read."""

    cells: pl.DataFrame
    lines: pl.Series
    done: float = 1

    def filter(self, keep: pl.Series) -> "Block":
        return Block(self.cells.filter(keep), self.lines.filter(keep), self.done)


def filled_rows(cells: pl.DataFrame) -> pl.Series:
    """Whether each row of text holds more than separators."""
    filled = pl.repeat(False, cells.height, eager=True)
    for column in cells:
        filled |= (column.str.strip_chars(PADDING) != "").fill_null(False)
        if filled.all():
            break
    return filled


def typed_blocks(source: Source, names: Sequence[str]) -> Iterator[Block]:
    """At least one block, so that even a file without rows tells its types."""
    with source.naming_damage():
        # Some column must give the number of rows, even if none is wanted.
        frame = source.scan(names or (source.columns or [])[:1])
        total, done = frame.select(pl.len()).collect().item(), 0
        size = _TYPED_BLOCK_CELLS // max(len(names), 1) + 1
        for cells in frame.collect_batches(chunk_size=size) if total > size else [frame.collect()]:
            numbers = pl.int_range(done + 1, done + cells.height + 1, eager=True)
            done += cells.height
            yield Block(cells, numbers, done / max(total, 1))


def text_blocks(source: Source, layout: Layout, options: ReadOptions) -> Iterator[Block]:
    """Every row but the blank lines. Unpacking, tokenising and the caller's work overlap."""
    size = BLOCK_CHARACTERS * min(1 + len(layout.names) // _WIDE, 8)
    pieces = prefetched(read_lines(source, options, layout.first_line - 1, size))
    records = prefetched(read_records(pieces, layout.separator, layout.names))
    return (_checked(some, layout, options, source.path.stat().st_size) for some in records)


def prefetched(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made in another thread while the one before it is in use."""
    pool = ThreadPoolExecutor(1)

    def start() -> Callable[[], Item | None]:
        try:
            return pool.submit(next, items, None).result
        except RuntimeError:
            # Once the main thread has ended, a pool takes no work, so this thread does it.
            return lambda: next(items, None)

    try:
        finish = start()
        while (item := finish()) is not None:
            finish = start()
            yield item
    finally:
        # The garbage collector closes an abandoned reader in whichever thread it runs, even one
        # that the pool's thread is waiting for. Waiting here too would be a deadlock.
        pool.shutdown(wait=False)


def _checked(records: Records, layout: Layout, options: ReadOptions, total: int) -> Block:
    """The records as rows. Only empty fields may be too many, and only unnamed ones too few."""
    (cells, lines, widths, position), names = records, layout.names
    is_left_out = np.isin(lines, list(options.drop_lines))
    if (widths != len(names)).any():
        is_filled = filled_rows(cells).to_numpy()
        is_left_out |= ~is_filled & (widths == 1)
        named = (place for place, name in enumerate(names, 1) if name not in layout.unnamed)
        fewest = 0 if options.pad_rows else max(named, default=len(names))
        is_broken = (is_filled & (widths < fewest)) | (widths > cells.width)
        if cells.width > len(names):
            is_broken |= filled_rows(cells[:, len(names) :]).to_numpy()
            cells = cells[:, : len(names)]
        if is_broken.any():
            raise _wrong_width(lines[is_broken].tolist(), int(widths[is_broken][0]), layout)
    block = Block(cells, pl.Series(lines), min(position / total, 1))
    return block.filter(pl.Series(~is_left_out)) if is_left_out.any() else block


def _wrong_width(lines: list[int], width: int, layout: Layout) -> LayoutError:
    line, *others = lines[:MOST_LINES_OFFERED]
    finding = f"Line {line} has {counted(width, 'field')}, but the table has {len(layout.names)}."
    which = "such lines" if others else "the line"
    remedies = [Remedy("drop_lines", [line, *others], f"to leave {which} out")]
    if width < len(layout.names):
        return LayoutError(finding, *remedies, Remedy("pad_rows", True, "if short rows are right"))
    if line == layout.first_line:
        other = "," if layout.separator == ";" else ";"
        remedies.append(Remedy("skip_rows", line - 1, "if this line is the header"))
        remedies.append(Remedy("separator", other, "(or another) if that separates the fields"))
    return LayoutError(
        f"{finding} A value that holds {layout.separator!r} needs quotes.", *remedies
    )
