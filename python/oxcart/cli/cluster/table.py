"""Files as one table on a cluster, with the roles that a local ``oxcart fit`` gives its columns."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import narwhals as nw
import polars as pl
from dask.delayed import Delayed, delayed

from oxcart.cli.cluster.parts import Part, cut, joined, read_part, shared_reading
from oxcart.cli.learning import Request, choose_task, settings_for
from oxcart.dask.graph import join_anywhere, join_on
from oxcart.dask.loads import Columns, Labels
from oxcart.data.reading.advice import TableWarning, quoted
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.options import ReadOptions
from oxcart.data.roles import (
    Roles,
    Training,
    as_target,
    check_weights,
    is_categorical,
    is_present,
    prepared,
    reason_to_leave_out,
)
from oxcart.data.tables.columns import learn_column
from oxcart.data.tables.frames import series_source
from oxcart.fitting import Settings
from oxcart.model.schema import Reading


class Findings(NamedTuple):
    """What a worker has to say of its columns."""

    left_out: dict[str, str]
    notes: list[TableWarning]
    reading: Reading


class Outcome(NamedTuple):
    """What the target column settles."""

    task: str
    task_reason: str | None
    settings: Settings
    dtype: pl.DataType
    rows_without_target: int
    notes: list[TableWarning]
    reading: Reading


class Files:
    """A `SpreadTable` of CSV or Parquet files. ``first`` is the first of them."""

    def __init__(self, paths: list[Path], first: TableFile, roles: Roles, request: Request) -> None:
        self.paths = paths
        self.options = first.options
        self.roles = roles
        self.n_columns = len(roles.features)
        self._request = request
        self._header = set(first.columns)
        # Text is parsed once for all workers. From Parquet, each takes just its own columns.
        self._parsed = self._read(roles.needed) if first.layout else None

    def with_every_feature(self) -> Self:
        """The same files, from which no column is left out."""
        files = copy.copy(self)
        files.roles = replace(self.roles, listed=True)
        return files

    def labels(self) -> Delayed:
        join = partial(_join_labels, self.options, self.roles, self._request)
        return join_anywhere(join, self._pieces(self.roles.needed[self.n_columns :]))

    def columns(self, positions: Sequence[int], worker: str) -> Delayed:
        names = {position: self.roles.features[position] for position in positions}
        join = partial(_join_columns, self.options, self.roles, self._request, names)
        return join_on(worker, join, self._pieces([*names.values(), self.roles.target]))

    def _pieces(self, names: list[str]) -> list[Delayed]:
        if self._parsed is None:
            return self._read(names)
        return list(map(delayed(partial(cut, names)), self._parsed))

    def _read(self, names: list[str]) -> list[Delayed]:
        read = partial(read_part, options=self.options, names=names, header=self._header)
        return list(map(delayed(read), self.paths))


def _target(
    parts: list[Part], options: ReadOptions, roles: Roles, notes: list[TableWarning]
) -> pl.Series:
    if not any(part.frame.height for part in parts):
        raise ValueError("The table has a header but no rows.")
    y = joined(roles.target, parts, options, notes)
    if y is None or not is_present(y).any():
        raise ValueError(f"No row has a value in the target column {quoted(roles.target)}.")
    return prepared(y, roles)


def _join_labels(options: ReadOptions, roles: Roles, request: Request, parts: list[Part]) -> Labels:
    notes = [note for part in parts for note in part.notes]
    every_y = _target(parts, options, roles, notes)
    has_target = is_present(every_y)
    y, weights = every_y.filter(has_target), None
    if roles.weight and (column := joined(roles.weight, parts, options, notes)) is not None:
        check_weights(weights := prepared(column, roles).filter(has_target))
    table = Training(pl.DataFrame(), y, weights, [], len(every_y) - len(y), {})
    task, reason = choose_task(table, roles, request)
    table = table._replace(y=as_target(y, task))
    settings = settings_for(table, task, request)
    reading = shared_reading([part.reading for part in parts])
    outcome = Outcome(task, reason, settings, y.dtype, table.rows_without_target, notes, reading)
    return Labels.of(table.y, weights, settings, outcome)


def _join_columns(
    options: ReadOptions, roles: Roles, request: Request, names: dict[int, str], parts: list[Part]
) -> Columns:
    reading = shared_reading([part.reading for part in parts])
    findings = Findings({}, [note for part in parts for note in part.notes], reading)
    has_target = is_present(_target(parts, options, roles, []))
    learnt = {}
    for position, name in names.items():
        if (column := joined(name, parts, options, findings.notes)) is None:
            continue
        column = prepared(column, roles)
        if reason := reason_to_leave_out(column, roles, request.keep_identifiers):
            findings.left_out[name] = reason
            continue
        source = series_source(name, nw.from_native(column.filter(has_target), series_only=True))
        learnt[position] = learn_column(name, source, is_categorical(column, roles))
    return Columns.of(learnt, findings)
