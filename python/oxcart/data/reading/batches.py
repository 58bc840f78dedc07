"""Reading a file a piece at a time, with each column as a fitted model knows it."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from oxcart.data.reading.advice import ColumnError, LayoutError, Remedy, TableWarning
from oxcart.data.reading.blocks import prefetched
from oxcart.data.reading.columns import Interpreter
from oxcart.data.reading.extra_rows import Totals
from oxcart.data.reading.files import Rows, TableFile
from oxcart.data.reading.known import KnownColumns, has_kind
from oxcart.data.reading.plain import PlainValues
from oxcart.progress import Progress
from oxcart.schema.types import Column, Schema
from oxcart.text import listed, quoted


class Batch(NamedTuple):
    values: pl.DataFrame
    """The model's columns, under the model's names."""
    cells: pl.DataFrame
    """The kept columns, as the file has them."""


def locate(
    file: TableFile, schema: Schema, wanted: Collection[str], ignored: Collection[str] = ()
) -> dict[str, Column]:
    """The model's ``wanted`` columns, by their names in the file. Unnamed ones are all wanted."""
    wanted = set(wanted)
    columns = [column for column in schema.columns if column.name in wanted or not schema.named]
    absent = [column.name for column in columns if not file.names.matches(column.name)]
    if absent and not schema.named:
        names = [name for name in file.columns if name not in ignored]
        if len(names) != len(columns):
            raise ColumnError(
                f"The model's {len(columns)} columns have no names, so they are matched by "
                f"position, but the file has {len(names)}."
            )
        return dict(zip(names, columns, strict=True))
    if absent:
        remedies = file.names.if_unsplit()
        if file.options.header is not False and absent[0].startswith("column_"):
            remedies.append(Remedy("header", False, "if the file has no header"))
        raise ColumnError(
            f"The model needs {listed(absent)}, which the file lacks. "
            f"Its columns are {listed(file.columns)}.",
            *remedies,
        )
    located: dict[str, Column] = {}
    for column in columns:
        name = file.names.find(column.name)
        if located.setdefault(name, column) is not column:
            both = listed([located[name].name, column.name], " and ")
            raise ColumnError(f"The model needs {both}, but the file has only {quoted(name)}.")
    return located


def read_batches(
    file: TableFile,
    schema: Schema,
    columns: dict[str, Column],
    keep: Sequence[str] = (),
    progress: Progress = None,
    refuse_totals: bool = False,
) -> Iterator[Batch]:
    """A batch for each few megabytes. ``columns`` are keyed by their names in the file.

    A last row of totals gets a note or, where it would spoil the whole result, is refused.
    """

    def judge(totals: Totals) -> TableWarning | None:
        named = [it for it in schema.columns if totals.column in file.names.matches(it.name)]
        if any(
            totals.label in it.levels
            for it in [*named, *filter(None, [columns.get(totals.column)])]
        ):
            return None
        if refuse_totals:
            raise LayoutError(totals.finding, totals.remedy)
        return TableWarning(totals.finding, totals.remedy)

    readers: dict[Interpreter, tuple[PlainValues, KnownColumns]] = {}

    def typed(rows: Rows) -> Batch:
        if (interpreter := rows.interpreter) not in readers:
            plain = PlainValues([name for name in columns if not columns[name].levels], interpreter)
            readers[interpreter] = plain, KnownColumns(columns, interpreter, file.numeric)
        (plain, reader), cells = readers[interpreter], rows.cells.to_dict()
        cast = {name: c for name, c in plain.cast(rows).items() if has_kind(c, columns[name])}
        values = reader.read(pl.DataFrame(cells | cast), rows.place, rows.has_percent_formats)
        # A tree of one leaf needs no column, but still needs the number of rows.
        values = values if columns else rows.cells.select(pl.first())
        return Batch(values, pl.DataFrame([cells[name] for name in keep]))

    names = list(dict.fromkeys([*columns, *keep])) or file.columns[:1]
    empty, count = [column.name for column in columns.values() if column.has_missing is False], 0
    for batch in prefetched(map(typed, file.rows(names, judge, progress, keep_empty=True))):
        empty = [name for name in empty if not batch.values[name].count()]
        count += batch.values.height
        yield batch
    for _, reader in readers.values():
        reader.report_unseen()
    if empty and count > 1:
        file.notify(TableWarning(f"No row has a value in {listed(empty)}, which was full at fit."))
