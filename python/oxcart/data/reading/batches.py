"""Reading a file a piece at a time, with each column as a fitted model knows it."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from oxcart.data.reading.advice import Remedy, TableError, TableWarning, counted, quoted
from oxcart.data.reading.blocks import Block, Progress
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.known import KnownColumns
from oxcart.data.reading.names import listed
from oxcart.data.reading.plain import cast_plain
from oxcart.data.reading.totals import find_totals
from oxcart.model.schema import Column, Schema

_EMPTY_BLOCK_CELLS = 1 << 20


class Batch(NamedTuple):
    values: pl.DataFrame
    """The model's columns, under the model's names."""
    cells: pl.DataFrame
    """The kept columns, as the file has them."""


def locate(file: TableFile, schema: Schema, ignored: Collection[str] = ()) -> dict[str, Column]:
    """The model's columns, by their names in the file."""
    columns = schema.columns
    absent = [column.name for column in columns if not file.names.matches(column.name)]
    if absent and not schema.named:
        names = [name for name in file.columns if name not in ignored]
        if len(names) != len(columns):
            raise TableError(
                f"The model's {len(columns)} columns have no names, so they are matched by "
                f"position, but the file has {len(names)}."
            )
        return dict(zip(names, columns, strict=True))
    if absent:
        remedies = file.names.if_unsplit()
        if file.layout and file.options.header is not False and absent[0].startswith("column_"):
            remedies.append(Remedy("header", False, "if the file has no header"))
        raise TableError(
            f"The model needs {listed(absent)}, which the file lacks. "
            f"Its columns are {listed(file.columns)}.",
            *remedies,
        )
    located: dict[str, Column] = {}
    for column in columns:
        name = file.names.find(column.name)
        if located.setdefault(name, column) is not column:
            both = listed([located[name].name, column.name], " and ")
            raise TableError(f"The model needs {both}, but the file has only {quoted(name)}.")
    return located


def read_batches(
    file: TableFile,
    columns: dict[str, Column],
    keep: Sequence[str] = (),
    progress: Progress | None = None,
    refuse_totals: bool = False,
) -> Iterator[Batch]:
    """A batch for each few megabytes. ``columns`` are keyed by their names in the file.

    A last row of totals gets a note or, where it would spoil the whole result, is refused.
    """
    numeric = [name for name, column in columns.items() if column.kind in ("number", "float32")]
    marks = file.plain_columns(numeric)
    names = list(dict.fromkeys([*columns, *keep]))
    # A kept column has to arrive as the text that it was written as.
    blocks = file.blocks(names, {name: marks[name] for name in marks.keys() - keep}, progress)
    reader = KnownColumns(columns, file.interpreter, file.numeric)
    if file.layout:
        blocks = _without_empty_tail(blocks, file)
    for block in _at_least_one(blocks, names):
        cells = block.cells.to_dict()
        plain = cast_plain(block.cells, marks, file.interpreter.markers)
        values = reader.read(pl.DataFrame(cells | plain), file.place(block.lines))
        yield Batch(values, pl.DataFrame([cells[name] for name in keep]))
    if file.layout and (totals := find_totals(block)):
        column = columns.get(totals.column)
        if column is None or totals.label not in column.levels:
            if refuse_totals:
                raise TableError(totals.finding, totals.remedy)
            file.notify(TableWarning(totals.finding, totals.remedy))
    reader.report_unseen()


def _at_least_one(blocks: Iterator[Block], names: list[str]) -> Iterator[Block]:
    empty = Block(pl.DataFrame(schema=dict.fromkeys(names, pl.String)), pl.Series(dtype=pl.Int64))
    yield next(blocks, empty)
    yield from blocks


def _without_empty_tail(blocks: Iterator[Block], file: TableFile) -> Iterator[Block]:
    """Empty rows inside the table stay, so that the rows out line up with the rows in."""
    waiting = inside = 0
    for block in blocks:
        filled = block.filled_rows().arg_true()
        end = filled[-1] + 1 if len(filled) else 0
        while end and waiting:
            count = min(waiting, _EMPTY_BLOCK_CELLS // block.cells.width + 1)
            yield Block(block.cells.clear(count), block.lines.clear(count))
            waiting, inside = waiting - count, inside + count
        if end:
            yield Block(block.cells.head(end), block.lines.head(end))
        waiting, inside = waiting + block.cells.height - end, inside + end - len(filled)
    if inside:
        file.notify(TableWarning(f"Read {counted(inside, 'empty row')} inside the table as gaps."))
    if waiting:
        file.notify(TableWarning(f"Left out {counted(waiting, 'empty row')} below the table."))
