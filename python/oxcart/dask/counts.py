"""On workers: telling whether the weights are counts, and then repeating the rows."""

from collections.abc import Sequence
from functools import partial

from dask.delayed import Delayed

from oxcart.dask.graph import call_on, join_anywhere
from oxcart.dask.loads import Columns, Labels, SpreadTable, aligned
from oxcart.dask.shard import post, thread_count
from oxcart.data.tables.counts import inferred_kind, repeats_of
from oxcart.data.tables.keys import Keys, row_keys
from oxcart.fitting.problem import Outcomes
from oxcart.fitting.settings import Settings


def add_keys(
    features: dict[int, int],
    n_jobs: int | None,
    columns: Columns,
    labels: Labels,
    keys: Keys | None,
) -> Keys:
    """Add to ``keys`` the part of the columns whose positions are the keys of ``features``."""
    table = [aligned(columns.values[position]) for position in features]
    own = row_keys(table, features.values(), labels.own_weights(), thread_count(n_jobs))
    return own if keys is None else own + keys


def post_kind(fit: str, name: str, n_jobs: int | None, labels: Labels, keys: Keys) -> None:
    """Post the kind of the whole weights under ``name``."""
    arguments = labels.for_core()[0], labels.own_weights(), thread_count(n_jobs)
    post(fit, name, inferred_kind(keys, *arguments))


class Repeated:
    """A `SpreadTable` of the rows that the weights of another count. It has ``n_used`` columns."""

    def __init__(self, table: SpreadTable, n_used: int, settings: Settings) -> None:
        self.n_columns = table.n_columns
        self._table, self._n_used, self._settings = table, n_used, settings

    def labels(self) -> Delayed:
        repeat = partial(_repeated_labels, self._n_used, self._settings)
        return join_anywhere(repeat, [self._table.labels()])

    def columns(self, positions: Sequence[int], worker: str) -> Delayed:
        loads = self._table.columns(positions, worker), self._table.labels()
        return call_on(worker, partial(_repeated_columns, self._n_used), *loads)


def _repeated_labels(n_columns: int, settings: Settings, loads: list[Labels]) -> Labels:
    (labels,) = loads
    repeats = repeats_of(labels.own_weights(), n_columns)
    outcomes = Outcomes(labels.for_core()[0], None, labels.facts.targets).repeated(repeats)
    return Labels.of_outcomes(outcomes, settings, labels.remarks)._replace(source=repeats.source)


def _repeated_columns(n_columns: int, columns: Columns, labels: Labels) -> Columns:
    source = repeats_of(labels.own_weights(), n_columns).source
    learnt = {at: (facts.column, columns.values[at][source]) for at, facts in columns.facts.items()}
    return Columns.of(learnt, columns.remarks)
