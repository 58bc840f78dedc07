"""Gathering blocks of rows into whole columns, each of the type that all its rows show."""

from collections.abc import Sequence

import polars as pl

from oxcart.data.reading.advice import TableError
from oxcart.data.reading.cells import Cells, Place
from oxcart.data.reading.columns import Interpreter
from oxcart.data.reading.files import Rows, TableFile
from oxcart.data.reading.inference import Inference
from oxcart.data.reading.pieces import joined_as_text, joined_in_one_type, types_of
from oxcart.data.reading.plain import PlainValues, plain_text
from oxcart.data.reading.text import as_text
from oxcart.text import quoted


class Gathering:
    """The columns ``names`` of the files of one dialect.

    Rows that are ``settled`` have already been read with the user's options.
    """

    def __init__(
        self, file: TableFile, names: Sequence[str], interpreter: Interpreter, settled: bool = False
    ) -> None:
        self._interpreter = interpreter
        self._text, self._numeric = (set(), set()) if settled else (file.text, file.numeric)
        self._pieces: dict[str, list[pl.Series]] = {name: [] for name in names}
        self._plain = PlainValues(self._pieces.keys() - self._text, interpreter)
        self._places: list[Place] = []
        self._untyped: set[str] = set()
        self._typed = True

    def add(self, rows: Rows) -> None:
        for name, piece in (rows.cells.to_dict() | self._plain.cast(rows)).items():
            self._pieces[name].append(piece)
        self._places.append(rows.place)
        self._typed = rows.typed
        self._untyped.update(rows.from_folders)

    def finish(self) -> pl.DataFrame:
        interpreter, typed, stated = self._interpreter, self._typed, self._text | self._numeric
        found, quantities, unread = {}, set(), set(stated if typed else self._text)
        for name in list(self._pieces):
            # Each column's pieces are freed as soon as it is whole.
            types = types_of(own := self._pieces.pop(name))
            if (column := joined_in_one_type(own, types)) is None:
                column = joined_as_text(own, interpreter.decimal.of(name))
            del own
            # A fit uses numbers in place if they are in one piece, but it encodes text anyway.
            is_text = column.dtype == pl.String
            found[name] = column = column if typed or is_text else column.rechunk()
            if is_text and (not typed or len(types) > 1 or name in self._untyped):
                unread.add(name)
                if any(dtype.is_float() or dtype.is_temporal() for dtype in types):
                    quantities.add(name)
            elif not typed and (not types or (pl.Float64 in types and column.is_nan().any())):
                found[name] = column.cast(pl.Float64).fill_nan(None)
        words = plain_text((found[name] for name in unread - stated), interpreter.text_markers)
        found, unread = found | words, unread - words.keys()

        inference, place = Inference(interpreter), Place("", parts=self._places)

        def interpret(name: str) -> pl.Series:
            cells = Cells(as_text(found[name]), place, interpreter.markers, name in quantities)
            if name in self._text:
                return cells.spread(interpreter.text(cells))
            if name in self._numeric:
                return cells.spread(interpreter.forced_numbers(cells))
            return inference.column(cells)

        found |= interpreter.read_all([name for name in found if name in unread], interpret)
        return pl.DataFrame(interpreter.without_markers(found.values()))


def check_units(frames: dict[Interpreter, pl.DataFrame]) -> None:
    """Refuse a column whose numbers mean one thing in some files and another in the rest."""
    units: dict[str, str] = {}
    for interpreter in frames:
        units = interpreter.units | units
    for interpreter, frame in frames.items():
        for name, unit in units.items():
            if frame[name].dtype.is_numeric():
                own = interpreter.units.get(name)
                # A spreadsheet stores 12% as 0.12.
                if (
                    own is None
                    and unit == "%"
                    and frame[name].abs().is_between(0, 1, "right").any()
                ):
                    own = "fractions"
                if own not in (None, unit):
                    error = TableError(
                        f"Column {quoted(name)} is in {quoted(unit)} in some files, and in "
                        f"{quoted(own)} in others. Write them all in one unit."
                    )
                    error.column = name
                    raise error
