"""Files as one table on a cluster, with the roles that a local ``oxcart fit`` gives its columns."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import narwhals as nw
import polars as pl
from dask.delayed import Delayed, delayed

from oxcart.dask.files.parts import Joiner, Part, cut, read_part
from oxcart.dask.graph import join_anywhere, join_on
from oxcart.dask.loads import Columns, Labels, with_calendars
from oxcart.data.preparation import no_features, prepare_features, prepare_labels, rows_with_target
from oxcart.data.reading.advice import TableWarning
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.paths import TablePath
from oxcart.data.roles import Roles
from oxcart.data.tables.columns import learn_column
from oxcart.data.tables.frames import series_source
from oxcart.schema.types import Reading
from oxcart.workflow.request import Plan, Request, plan_fit


class Findings(NamedTuple):
    """What a worker has to say of its columns."""

    left_out: dict[str, str]
    notes: list[TableWarning]
    reading: Reading


class Outcome(NamedTuple):
    """What the target column settles."""

    plan: Plan
    rows_without_target: int
    notes: list[TableWarning]
    reading: Reading


class Files:
    """A `SpreadTable` of files, which every worker must find at the same ``paths``."""

    def __init__(self, paths: list[TablePath], options: ReadOptions, request: Request) -> None:
        # The workers read each file again, and give its notes.
        table = TableFile(paths, options, lambda _: None)
        self.paths, self.options, self.request, self.header = paths, options, request, table.header
        self.roles = roles = Roles.find(table.columns, request.columns)
        self.n_columns = len(roles.features)
        if not self.n_columns:
            raise no_features(roles)
        # Text is parsed once for all workers. From Parquet, each takes just its own columns.
        is_columnar = table.first.source.format in ("Parquet", "Arrow")
        self._parsed = None if is_columnar else self._read(roles.needed)

    def with_every_feature(self) -> Self:
        """The same files, from which no column is left out."""
        files = copy.copy(self)
        files.roles = replace(self.roles, listed=True)
        return files

    def labels(self) -> Delayed:
        join = partial(_join_labels, self.options, self.roles, self.request)
        return join_anywhere(join, self._pieces(self.roles.labels))

    def columns(self, positions: Sequence[int], worker: str) -> Delayed:
        names = {position: self.roles.features[position] for position in positions}
        join = partial(
            _join_columns, self.options, self.roles, names, self.request.columns.calendar
        )
        return join_on(worker, join, self._pieces([*names.values(), self.roles.target]))

    def _pieces(self, names: list[str]) -> list[Delayed]:
        if self._parsed is None:
            return self._read(names)
        return list(map(delayed(partial(cut, names)), self._parsed))

    def _read(self, names: list[str]) -> list[Delayed]:
        read = partial(read_part, options=self.options, names=names, header=self.header)
        return list(map(delayed(read), self.paths))


def _join_labels(options: ReadOptions, roles: Roles, request: Request, parts: list[Part]) -> Labels:
    joiner = Joiner(parts, options)
    table = pl.DataFrame(joiner.columns(roles.labels))
    labels, plan = plan_fit(prepare_labels(table, roles), roles, request)
    outcome = Outcome(plan, labels.rows_without_target, joiner.notes, joiner.reading)
    return Labels.of(labels.y, labels.weights, plan.settings, outcome)


def _join_columns(
    options: ReadOptions, roles: Roles, names: dict[int, str], calendar: bool, parts: list[Part]
) -> Columns:
    joiner = Joiner(parts, options)
    has_target = rows_with_target(pl.DataFrame(joiner.columns([roles.target])), roles)
    features = prepare_features(joiner.columns(names.values()), roles, has_target)
    learnt = {}
    for position, name in names.items():
        if name in features.X.schema:
            source = series_source(name, nw.from_native(features.X[name], series_only=True))
            learnt[position] = learn_column(name, source, name in features.categorical)
    learnt = with_calendars(learnt) if calendar else learnt
    return Columns.of(learnt, Findings(features.left_out, joiner.notes, joiner.reading))
