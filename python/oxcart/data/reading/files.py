"""An opened table, in one file or several, of any format."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from oxcart.data.forks import require_polars_threads
from oxcart.data.reading.advice import ColumnError, Notify, TableError, TableWarning
from oxcart.data.reading.blocks import Block, filled_rows, text_blocks, typed_blocks
from oxcart.data.reading.cells import Place
from oxcart.data.reading.columns import Interpreter, shared_reading
from oxcart.data.reading.extra_rows import Totals, check_headers, find_totals
from oxcart.data.reading.formats import Source, is_empty
from oxcart.data.reading.layout import Layout, find_layout
from oxcart.data.reading.names import Names
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.paths import Paths, TablePath, find_files
from oxcart.data.reading.text import without
from oxcart.progress import Progress
from oxcart.schema.types import Reading
from oxcart.text import counted, listed

_EMPTY_BLOCK_CELLS = 1 << 20


class Rows(NamedTuple):
    """Some rows of one file. Unless they are ``typed``, their text has yet to be interpreted.

    The text of the columns ``from_folders`` always has.
    """

    cells: pl.DataFrame
    place: Place
    typed: bool
    interpreter: Interpreter
    from_folders: Collection[str] = ()
    has_percent_formats: bool = False


class Header(NamedTuple):
    """The names of a table's columns, and those among them that were made up."""

    columns: list[str]
    unnamed: set[str]


def files_with_content(paths: Paths, notify: Notify) -> list[TablePath]:
    """The files of a table, without the empty ones unless all are."""
    found = find_files(paths, notify)
    files = [file for file in found if not is_empty(file.path)] or found
    # Spark writes a part for each of its tasks, even for one that has no rows.
    if empty := [str(it) for it in {*found} - {*files} if not it.path.name.startswith("part-")]:
        notify(TableWarning(f"Passed over {listed(sorted(empty))}, with nothing in it."))
    return files


class TableFile:
    """A table whose column names have been read. Those of the first file count.

    With a ``header``, the files are only some of the table's, and that is the first one's.
    """

    def __init__(
        self, paths: Paths, options: ReadOptions, notify: Notify, header: Header | None = None
    ) -> None:
        require_polars_threads("Reading a file")
        self.paths = files_with_content(paths, notify)
        self.options = options
        self.notify = notify
        self._has_several = len(self.paths) > 1 or header is not None
        with self._naming(self.paths[0]) as note:
            self.first = _OneFile(self.paths[0], options, note)
        if options.drop_lines and len(self.paths) > 1:
            notify(TableWarning("The dropped lines are left out of each of the files."))
        layout = self.first.layout
        self.header = header or Header(self.first.columns, layout.unnamed if layout else set())
        self.columns, self.unnamed = self.header
        self.names = Names(self.columns)
        self.numeric = set(self.names.find_all(options.numeric))
        self.text = set(self.names.find_all(options.text))
        self.target = next(iter(self.names.matches(options.fit_target or "")), None)
        self._interpreters: dict[tuple[str, str], Interpreter] = {}

    def reading(self) -> Reading:
        """What a model should keep of how the files were read."""
        return shared_reading([each.reading(self.numeric) for each in self._interpreters.values()])

    def _interpreter(self, file: "_OneFile") -> Interpreter:
        """Files of one format and separator come from one program, and share their habits."""
        separator = file.layout.separator if file.layout else ","
        if len(file.own_columns) == 1 and not self.options.separator:
            separator = self.options.fitted.separator
        dialect = "Arrow" if file.source.is_typed else file.source.format.split()[0], separator
        if dialect not in self._interpreters:
            self._interpreters[dialect] = Interpreter(self.options, separator, self.notify)
        return self._interpreters[dialect]

    def rows(
        self,
        names: Sequence[str],
        on_totals: Callable[[Totals], TableWarning | None],
        progress: Progress = None,
        keep_empty: bool = False,
    ) -> Iterator[Rows]:
        """The columns ``names`` of each file in turn.

        ``on_totals`` judges a last row that looks like totals: it raises, or may return a note.
        With ``keep_empty``, the empty rows inside a table stay, so that rows out match rows in.
        """
        for done, path in enumerate(self.paths):
            with self._naming(path) as note:
                file = _OneFile(path, self.options, note) if done else self.first
                own = self._own_names(file, names)
                unit = self._prefix(path) + ("Line" if file.layout else "Row")
                typed, interpreter = file.source.is_typed, self._interpreter(file)
                from_folders = [
                    new for old, new in zip(own, names, strict=True) if old in file.folders
                ]
                stored = [name for name in own if name and name not in file.folders]
                for block in file.blocks(stored, on_totals, keep_empty):
                    cells = file.with_folders(block.cells)
                    if not own == cells.columns == list(names):
                        found, nulls = cells.to_dict(), block.lines.clear(cells.height)
                        pairs = zip(own, names, strict=True)
                        cells = pl.DataFrame({new: found.get(old, nulls) for old, new in pairs})
                    if typed and (markers := self.options.missing):
                        # These formats have real nulls, so only the user's own markers count.
                        cells = pl.DataFrame([without(column, markers) for column in cells])
                    place, percent = Place(unit, block.lines), file.source.has_percent_formats
                    yield Rows(cells, place, typed, interpreter, from_folders, percent)
                    if progress:
                        progress((done + block.done) / len(self.paths))

    def _own_names(self, file: "_OneFile", names: Sequence[str]) -> list[str]:
        """What one file calls the columns. It may lack those that had no name."""
        theirs = Names(file.columns)
        absent = [name for name in names if not theirs.matches(name)]
        if lacking := [name for name in absent if name not in self.unnamed]:
            error = ColumnError(f"This file lacks {listed(lacking)}, which the first file has.")
            error.column = lacking[0]
            raise error
        if extra := [name for name in file.columns if not self.names.matches(name)]:
            file.notify(TableWarning(f"Left out {listed(extra)}, which the first file lacks."))
        return ["" if name in absent else theirs.find(name) for name in names]

    def _prefix(self, path: TablePath) -> str:
        return f"{path}: " if self._has_several else ""

    @contextmanager
    def _naming(self, path: TablePath) -> Iterator[Notify]:
        """Among several files, errors and notes say which one they are about."""
        prefix = self._prefix(path)
        try:
            yield lambda note: self.notify(TableWarning(prefix + note.finding, *note.remedies))
        except TableError as error:
            error.finding = prefix + error.finding
            if prefix and error.remedies:
                error.finding += " Options hold for all files, so mend one that alone differs."
            raise


class _OneFile:
    """``layout`` is None unless the file is read as text."""

    def __init__(self, path: TablePath, options: ReadOptions, notify: Notify) -> None:
        self.source = Source(path.path, options, notify)
        if self.source.format == "workbook":
            options = replace(options, separator=",", encoding="utf-8")
        self.options = options
        self.notify = notify
        if self.source.columns is None:
            self.layout: Layout | None = find_layout(self.source, options, notify)
            self.own_columns = self.layout.names
        else:
            self.layout, self.own_columns = None, self.source.columns
        # Some writers keep a partition's column in its files as well.
        self.folders = {key: value for key, value in path.partition if key not in self.own_columns}
        self.columns = [*self.own_columns, *self.folders]
        for name in self.columns:
            if name == "*" or (name.startswith("^") and name.endswith("$")):
                raise ColumnError(f"Rename column {listed([name])}: polars takes it for a pattern.")

    def with_folders(self, cells: pl.DataFrame) -> pl.DataFrame:
        """The cells, and the columns that the file has from the names of its folders."""
        for name, value in self.folders.items():
            if value and self.layout and self.layout.separator != ",":
                # Beside decimal commas, 1.234 would be over a thousand, which 1.2340 cannot be.
                value = re.sub(r"^-?\d+\.\d{3}$", r"\g<0>0", value)
            column = pl.repeat(value, cells.height, dtype=pl.String, eager=True)
            cells = cells.with_columns(column.alias(name))
        return cells

    def blocks(
        self, names: list[str], on_totals: Callable[[Totals], TableWarning | None], keep_empty: bool
    ) -> Iterator[Block]:
        if self.layout is None:
            yield from typed_blocks(self.source, names)
            return
        last, waiting, inside, left_out = None, 0, 0, 0
        for block in text_blocks(self.source, self.layout, self.options):
            filled = filled_rows(block.cells)
            kept = filled.cum_max(reverse=True) if keep_empty else filled
            if filled.any():
                while waiting:
                    count = min(waiting, _EMPTY_BLOCK_CELLS // block.cells.width + 1)
                    yield Block(block.cells.clear(count), block.lines.clear(count), block.done)
                    waiting, inside, left_out = waiting - count, inside + count, left_out - count
                block = block if kept.all() else block.filter(kept)
                if self.options.header is None:
                    check_headers(block, self.layout.header, is_first=last is None)
                yield (last := block)
            dropped = len(kept) - int(kept.sum())
            waiting, left_out = waiting + dropped * keep_empty, left_out + dropped
            inside += int((kept & ~filled).sum())
        if inside:
            rows = counted(inside, "empty row")
            self.notify(TableWarning(f"Read {rows} inside the table as missing values."))
        if left_out:
            where = " below the table" * keep_empty
            self.notify(TableWarning(f"Left out {counted(left_out, 'empty row')}{where}."))
        if last is None:
            yield Block(pl.DataFrame(schema=dict.fromkeys(names, pl.String)), pl.Series())
        elif (totals := find_totals(last)) and (note := on_totals(totals)):
            self.notify(note)
