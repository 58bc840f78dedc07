"""Gathering blocks of rows into whole columns, each of the type that all its rows show."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from oxcart.data.reading.cells import Cells, Place
from oxcart.data.reading.columns import Interpreter
from oxcart.data.reading.files import Rows, TableFile
from oxcart.data.reading.inference import Inference
from oxcart.data.reading.pieces import joined_as_text, joined_in_one_type, types_of
from oxcart.data.reading.plain import PlainValues, plain_text
from oxcart.data.reading.text import as_text


class Gathering:
    """The columns ``names`` of a table.

    The rows of all its files settle a column's type and unit. Where the files are of several
    dialects, each then reads its own numbers and dates with its own habits.
    """

    def __init__(self, file: TableFile, names: Sequence[str]) -> None:
        self._file = file
        self._pieces: dict[str, list[pl.Series]] = {name: [] for name in names}
        # By block, the text that was cast to nothing. Beside DE, NA turns out to be a level.
        self._only_markers: dict[str, dict[int, pl.Series]] = defaultdict(dict)
        self._dialects: dict[Interpreter, PlainValues] = {}
        self._blocks: list[tuple[Interpreter, Place]] = []
        self._from_folders: set[str] = set()
        self._typed = True

    def add(self, rows: Rows) -> None:
        if (interpreter := rows.interpreter) not in self._dialects:
            names = self._pieces.keys() - self._file.text
            self._dialects[interpreter] = PlainValues(names, interpreter)
        cast = self._dialects[interpreter].cast(rows)
        for raw in rows.cells:
            piece = cast.get(raw.name, raw)
            if raw.count() and not piece.count():
                self._only_markers[raw.name][len(self._blocks)] = raw
            self._pieces[raw.name].append(piece)
        self._blocks.append((interpreter, rows.place))
        self._typed &= rows.typed
        self._from_folders.update(rows.from_folders)

    def finish(self) -> list[pl.Series]:
        file, typed, (first, *others) = self._file, self._typed, self._dialects
        interpreter, stated = first, file.text | file.numeric
        if others:
            options = replace(file.options, decimal=None)
            interpreter = Interpreter(options, ",", file.notify, takes_any_habit=True)
        found, quantities, unread = {}, set(), set(stated if typed else file.text)
        for name in list(self._pieces):
            # Each column's pieces are freed as soon as it is whole.
            types = types_of(own := self._pieces[name] if others else self._pieces.pop(name))
            for at, raw in self._only_markers.pop(name, {}).items():
                own[at] = raw if pl.String in types else own[at]
            found[name] = column = _joined(own, interpreter)
            del own
            # A fit uses numbers in place if they are in one piece, but it encodes text anyway.
            if not (typed or column.dtype == pl.String):
                found[name] = column = column.rechunk()
            is_untyped = not typed or len(types) > 1 or name in self._from_folders
            if column.dtype == pl.String and is_untyped:
                unread.add(name)
                if any(dtype.is_float() or dtype.is_temporal() for dtype in types):
                    quantities.add(name)
            elif not typed and (not types or (pl.Float64 in types and column.is_nan().any())):
                found[name] = column.cast(pl.Float64).fill_nan(None)
        words = plain_text((found[name] for name in unread - stated), interpreter.text_markers)
        found, unread = found | words, unread - words.keys()

        inference = Inference(interpreter, file.target)
        place = Place("", parts=[place for _, place in self._blocks])

        def interpret(name: str) -> pl.Series:
            cells = Cells(as_text(found[name]), place, interpreter.markers, name in quantities)
            if name in file.text:
                return cells.spread(interpreter.text(cells))
            if name in file.numeric:
                return cells.spread(interpreter.forced_numbers(cells))
            return inference.column(cells)

        read = interpreter.read_all([name for name in found if name in unread], interpret)
        found |= read | (self._by_dialect(read.values(), interpreter.units) if others else {})
        columns = first.without_markers(found.values())
        first.keep_centuries(columns)
        return columns

    def _by_dialect(self, read: Iterable[pl.Series], units: dict[str, str]) -> dict[str, pl.Series]:
        """The numbers and dates among the columns, once more with each dialect's own habits."""
        kinds = {
            c.name: c for c in read if c.dtype.is_numeric() or c.dtype in (pl.Date, pl.Datetime)
        }
        rests = {it: self._in_dialect(it, kinds, units) for it in self._dialects}
        columns = {}
        for name in kinds:
            pieces = []
            for (dialect, _), raw in zip(self._blocks, self._pieces[name], strict=True):
                rest = rests[dialect][name]
                pieces.append(rest[: len(raw)])
                rests[dialect][name] = rest[len(raw) :]
            columns[name] = _joined(pieces, self._blocks[0][0]).rechunk()
        return columns

    def _in_dialect(
        self, interpreter: Interpreter, kinds: dict[str, pl.Series], units: dict[str, str]
    ) -> dict[str, pl.Series]:
        interpreter.units |= units
        own = [at for at, (dialect, _) in enumerate(self._blocks) if dialect is interpreter]
        place = Place("", parts=[self._blocks[at][1] for at in own])

        def interpret(name: str) -> pl.Series:
            raw = _joined([self._pieces[name][at] for at in own], interpreter)
            if raw.dtype.is_numeric() or raw.dtype.is_temporal():
                return raw
            cells = Cells(as_text(raw), place, interpreter.markers)
            if kinds[name].dtype.is_temporal():
                return cells.spread(cells.complete(interpreter.moments(cells), "date"))
            is_forced = name in self._file.numeric
            return cells.spread(interpreter.measures(cells, must_parse=not is_forced))

        return interpreter.read_all(kinds, interpret)


def _joined(pieces: list[pl.Series], interpreter: Interpreter) -> pl.Series:
    if (column := joined_in_one_type(pieces, types_of(pieces))) is not None:
        return column
    return joined_as_text(pieces, interpreter.decimal.of(pieces[0].name))
