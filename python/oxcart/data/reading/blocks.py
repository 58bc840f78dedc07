"""A text file's rows as cells, a few megabytes at a time.

polars parses each block that is regular. The standard library's parser takes the others: it is
slower, but it forgives stray quotes and spaces, and knows the line that each row is on.
"""

import io
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

import polars as pl

from oxcart.data.reading.advice import Remedy, TableError, counted
from oxcart.data.reading.layout import Layout
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.source import Record, kept_lines, open_text, records
from oxcart.data.reading.text import PADDING

BLOCK_CHARACTERS = 4 << 20
# Text is decoded three times as fast in steps that stay in the processor's cache.
_CACHED_CHARACTERS = 1 << 16
# Each block costs a little per column, so a table with more columns than this takes longer ones.
_WIDE = 1000

Progress = Callable[[float], object]


class Block(NamedTuple):
    cells: pl.DataFrame
    lines: pl.Series

    def filter(self, keep: pl.Series) -> "Block":
        return Block(self.cells.filter(keep), self.lines.filter(keep))

    def filled_rows(self) -> pl.Series:
        """Whether each row holds more than separators."""
        filled = pl.repeat(False, self.cells.height, eager=True)
        for column in self.cells:
            if filled.all():
                break
            if column.dtype == pl.String:
                filled |= (column.str.strip_chars(PADDING) != "").fill_null(False)
            else:
                filled |= column.is_not_null()
        return filled


def read_blocks(
    path: Path,
    layout: Layout,
    options: ReadOptions,
    floats: Collection[str] = (),
    progress: Progress | None = None,
) -> Iterator[Block]:
    """Every row but the blank lines. Cells are text, or floats in ``floats`` where they all are."""
    parser = _Parser(layout, options, floats)
    size = path.stat().st_size
    with open_text(path, options.encoding) as (text, raw):
        line = layout.first_line
        for _ in islice(text, line - 1):
            pass
        while piece := _whole_lines(text, BLOCK_CHARACTERS * (1 + len(layout.names) // _WIDE)):
            block = parser.regular(piece, line)
            if block is None:
                block, line = parser.irregular(piece.decode(), line, text)
            else:
                line += block.cells.height
            if block.cells.height:
                yield block
            if progress:
                progress(raw.tell() / size)


def _whole_lines(text: TextIO, size: int) -> bytes:
    """About ``size`` characters, up to the end of a line, in UTF-8."""
    step = min(size, _CACHED_CHARACTERS)
    parts = [text.read(step).encode() for _ in range(size // step)]
    return b"".join([*parts, text.readline().encode()])


class _Parser:
    def __init__(self, layout: Layout, options: ReadOptions, floats: Collection[str]) -> None:
        self._layout = layout
        self._options = options
        self._floats = set(floats)
        self._named_width = max(
            (place for place, name in enumerate(layout.names, 1) if name not in layout.unnamed),
            default=len(layout.names),
        )
        # A separator at the end of the header alone, or of the rows alone, changes the count.
        fields = max(len(layout.head[0]) if layout.head else 0, self._named_width)
        self._spare = [f" {place}" for place in range(len(layout.names), fields)]
        self._fields = layout.names[:fields] + self._spare

    def regular(self, piece: bytes, first_line: int) -> Block | None:
        """The rows, if each is one line with one field per column."""
        has_quotes = b'"' in piece
        if has_quotes and piece.count(b'"') % 2:
            return None
        cells = self._parse(piece)
        if cells is None:
            return None
        lines = range(first_line, first_line + cells.height)
        if any(line in lines for line in self._options.drop_lines):
            return None
        texts = pl.col(pl.String)
        if has_quotes and (
            cells.height != piece.count(b"\n") + (not piece.endswith(b"\n"))
            or _total(cells, texts.str.contains('^ +"'))
        ):
            return None
        # polars fills a short row with nulls, so only the count of separators reveals it.
        if cells.to_series(-1).has_nulls():
            separator = self._layout.separator
            expected = cells.height * (cells.width - 1)
            if has_quotes:
                expected += _total(cells, texts.str.count_matches(separator, literal=True))
            if piece.count(separator.encode()) != expected:
                return None
        if any(cells[name].count() for name in self._spare):
            return None
        absent = self._layout.names[len(self._fields) :]
        cells = cells.drop(self._spare).with_columns(
            pl.lit(None, pl.String).alias(name) for name in absent
        )
        return Block(cells, pl.int_range(lines.start, lines.stop, eager=True))

    def _parse(self, piece: bytes) -> pl.DataFrame | None:
        for floats in (self._floats, set()) if self._floats else (self._floats,):
            schema = {name: pl.Float64 if name in floats else pl.String for name in self._fields}
            with suppress(pl.exceptions.PolarsError):
                separator = self._layout.separator
                return pl.read_csv(piece, has_header=False, separator=separator, schema=schema)
        return None

    def irregular(self, piece: str, first_line: int, rest: Iterable[str]) -> tuple[Block, int]:
        """The rows, the last of which may run on into ``rest``, and the next line's number."""
        own = io.StringIO(piece).readlines()
        last_line = first_line + len(own) - 1
        rows, lines = [], []
        numbered = kept_lines(chain(own, rest), first_line, self._options)
        for record in records(numbered, self._layout.separator):
            if (fields := self._one_per_column(record)) is not None:
                rows.append(fields)
                lines.append(record.first_line)
            if record.last_line >= last_line:
                last_line = record.last_line
                break
        schema = dict.fromkeys(self._layout.names, pl.String)
        cells = pl.DataFrame(list(zip(*rows, strict=True)) or None, schema, orient="col")
        return Block(cells, pl.Series(lines, dtype=pl.Int64)), last_line + 1

    def _one_per_column(self, record: Record) -> list[str] | None:
        """A record's fields, or None for a blank line."""
        fields, line, width = record.fields, record.first_line, len(self._layout.names)
        if len(fields) == width:
            return fields
        is_empty = not "".join(fields).strip(PADDING)
        if is_empty and len(fields) < 2 <= width:
            return None
        mismatch = f"Line {line} has {counted(len(fields), 'field')}, but the table has {width}."
        leave_out = Remedy("drop_lines", [line], "to leave the line out")
        if "".join(fields[width:]).strip(PADDING):
            finding = f"{mismatch} A value that holds {self._layout.separator!r} needs quotes."
            if line > self._layout.first_line:
                raise TableError(finding, leave_out)
            if len(fields) == width + 1:
                finding += " If rows start with their names, as R writes them, name that column."
            raise TableError(
                finding,
                Remedy("skip_rows", line - 1, "if this line is the header"),
                Remedy("separator", ";", "(or another character) if that separates the fields"),
                leave_out,
            )
        if len(fields) < self._named_width and not (is_empty or self._options.pad_rows):
            raise TableError(
                mismatch, leave_out, Remedy("pad_rows", True, "if short rows end in gaps")
            )
        return fields[:width] + [""] * (width - len(fields))


def _total(cells: pl.DataFrame, per_cell: pl.Expr) -> int:
    return sum(column.item() for column in cells.select(per_cell.sum()))
