"""On workers: assigning the rows to folds, and sending the held-out rows to the client.

A fold must not depend on the order of the rows or on the number of workers, so it follows from a
hash of each row, as in a local fit. No worker sees a whole row: each adds its columns' part.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart.dask.loads import Columns, Labels, aligned
from oxcart.dask.shard import post, thread_count
from oxcart.data.tables.encoding import cells_of
from oxcart.data.tables.keys import Rows, ranking_of
from oxcart.fitting.choice import HeldOut, Validation
from oxcart.fitting.extremes import Extremes, find_extremes
from oxcart.fitting.folds import make_folds, trains_on
from oxcart.fitting.grouping import Grouping, RowFacts, find_groups, row_facts
from oxcart.fitting.settings import Settings

# The client scores the held-out rows, so their number is bounded. These are plenty to choose by.
MOST_HELD_OUT_CELLS = 2**24


class Folds(NamedTuple):
    """The rows that each fold's tree leaves out, and what the client needs to score the trees.

    The client gets the ``scored`` rows of each fold, and then the ``extremes``. ``labels`` and the
    codes of the ``grouping`` are of those rows.
    """

    left_out: list[Rows]
    scored: list[int]
    labels: Labels
    grouping: Grouping
    extremes: Extremes | None
    trained_on_extremes: list[NDArray[np.bool_]]
    n_weighted: int

    def validation(self, table: list[NDArray[Any]], weight_kind: str | None) -> Validation:
        """The folds as parts of ``table``, which holds the rows that the client got."""
        targets, weights = self.labels.for_core()
        rows, groups = np.arange(len(table[0]), dtype=np.uint32), self.grouping.codes
        *parts, rest = np.split(rows, np.cumsum(self.scored, dtype=np.intp))
        groups = None if groups is None else aligned(groups)
        held_out = [HeldOut(table, targets, weights, part, groups) for part in parts]
        extremes = self.extremes and self.extremes._replace(cells=cells_of(table, rest))
        return Validation(held_out, self.grouping, extremes, self.trained_on_extremes, weight_kind)


def add_facts(
    features: dict[int, int],
    n_jobs: int | None,
    columns: Columns,
    labels: Labels,
    facts: RowFacts | None,
) -> RowFacts:
    """Add to ``facts`` the part of the columns whose positions are the keys of ``features``."""
    table = [aligned(columns.values[position]) for position in features]
    described = {feature: columns.facts[position].column for position, feature in features.items()}
    (targets, weights), n_jobs = labels.for_core(), thread_count(n_jobs)
    own = row_facts(ranking_of(table, weights, n_jobs), described, targets, weights, n_jobs)
    return own if facts is None else own.joined(facts)


def assign_folds(
    fit: str,
    name: str,
    settings: Settings,
    cv: Any,
    most_rows: int,
    labels: Labels,
    facts: RowFacts,
) -> Rows:
    """Post the `Folds` under ``name``, and return the rows that the client is to get."""
    targets, weights = labels.for_core()
    settings = settings._replace(n_jobs=thread_count(settings.n_jobs))
    grouping = find_groups(facts, targets, weights, settings)
    whole = [
        rows for _, rows in make_folds(facts.keys, targets, weights, settings, grouping, cv=cv)
    ]
    # A fold lists its rows class by class in hashed order, so every n-th row is a fair sample.
    step = math.ceil(sum(map(len, whole)) / most_rows)
    scored = [rows[::step].copy() for rows in whole]
    # A tree may learn from the rows that are not scored, unless they share a group with some.
    left_out = scored if grouping.codes is None else whole
    rows, trained = np.concatenate([np.empty(0, np.uint32), *scored]), []
    if extremes := find_extremes(targets, weights, settings):
        rows = np.concatenate([rows, extremes.rows])
        trained = [trains_on((None, fold), extremes.rows) for fold in left_out]
        if labels.source is not None:
            extremes = extremes._replace(rows=labels.source[extremes.rows])
    part = Labels(labels.values[rows], weights if weights is None else weights[rows], labels.facts)
    if grouping.codes is not None:
        grouping = grouping._replace(codes=grouping.codes[rows])
    n_weighted = len(facts.keys) if weights is None else int(np.count_nonzero(weights))
    sizes = list(map(len, scored))
    post(fit, name, Folds(left_out, sizes, part, grouping, extremes, trained, n_weighted))
    return rows


def send_rows(fit: str, name: str, positions: Sequence[int], columns: Columns, rows: Rows) -> None:
    """Post these ``rows`` of the columns at ``positions`` under ``name``."""
    post(fit, name, {position: columns.values[position][rows] for position in positions})
