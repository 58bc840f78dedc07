"""An opened table of either format."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from oxcart.data.reading.advice import Notify, TableError, quoted
from oxcart.data.reading.blocks import Block, Progress, read_blocks
from oxcart.data.reading.cells import Place
from oxcart.data.reading.columns import Interpreter
from oxcart.data.reading.layout import find_layout
from oxcart.data.reading.names import Names
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.plain import Marks, plain_columns
from oxcart.data.reading.source import is_parquet
from oxcart.data.reading.text import without
from oxcart.model.schema import Reading

_PARQUET_BLOCK_CELLS = 1 << 21


class TableFile:
    """A file whose column names have been read. ``layout`` is None for Parquet."""

    def __init__(self, path: str | os.PathLike[str], options: ReadOptions, notify: Notify) -> None:
        self.path = Path(path).expanduser()
        self.options = options
        self.notify = notify
        self.layout = None if is_parquet(self.path) else find_layout(self.path, options, notify)
        if self.layout:
            self.columns = self.layout.names
        else:
            with self.parquet() as scan:
                self.columns = scan.collect_schema().names()
        for name in self.columns:
            if name == "*" or (name.startswith("^") and name.endswith("$")):
                raise TableError(f"Rename column {quoted(name)}: polars takes it for a pattern.")
        self.names = Names(self.columns)
        self.numeric = set(self.names.find_all(options.numeric))
        self.text = set(self.names.find_all(options.text))
        separator = self.layout.separator if self.layout else ","
        if len(self.columns) == 1 and not options.separator:
            separator = options.fitted.separator
        self.interpreter = Interpreter(options, separator, notify)

    @contextmanager
    def parquet(self) -> Iterator[pl.LazyFrame]:
        try:
            yield pl.scan_parquet(self.path.resolve(), glob=False, hive_partitioning=False)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            reason = str(error).partition("\n")[0]
            raise TableError(f"The file is not a readable Parquet file: {reason}") from None

    def plain_columns(self, names: Collection[str]) -> Marks:
        if not self.layout:
            return {}
        marks = plain_columns(self.layout, names, self.options)
        for name, mark in marks.items():
            if mark:
                self.interpreter.decimal.show(name, mark)
        return marks

    def blocks(
        self, names: Collection[str], marks: Marks, progress: Progress | None
    ) -> Iterator[Block]:
        """The rows, with at least the columns ``names``."""
        if self.layout:
            floats = [name for name, mark in marks.items() if mark == "."]
            yield from read_blocks(self.path, self.layout, self.options, floats, progress)
            return
        with self.parquet() as scan:
            total, done = scan.select(pl.len()).collect().item(), 0
            size = _PARQUET_BLOCK_CELLS // len(names) + 1
            for cells in scan.select(list(names)).collect_batches(chunk_size=size):
                cells = self.with_stated_gaps(cells)
                yield Block(cells, pl.int_range(done + 1, done + cells.height + 1, eager=True))
                done += cells.height
                if progress:
                    progress(done / total)

    def with_stated_gaps(self, typed: pl.DataFrame) -> pl.DataFrame:
        """Parquet has real nulls, so only the user's own markers are gaps in it."""
        markers = list(self.options.missing)
        return pl.DataFrame([without(column, markers) for column in typed]) if markers else typed

    def reading(self) -> Reading:
        return self.interpreter.reading(self.numeric)

    def place(self, lines: pl.Series) -> Place:
        return Place("Line" if self.layout else "Row", lines)
