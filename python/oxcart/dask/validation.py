"""On workers: dealing the rows into folds, and sending the held-out rows to the client.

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
from oxcart.fitting.folds import Keys, Rows, make_folds, row_keys
from oxcart.fitting.pruning import HeldOut
from oxcart.fitting.settings import Settings

# The client scores the held-out rows, so their number is bounded. These are plenty to choose by.
MOST_HELD_OUT_CELLS = 2**24


class Folds(NamedTuple):
    """Each fold's held-out rows, the labels of those rows, and how many rows have weight."""

    rows: list[Rows]
    labels: Labels
    n_weighted: int

    def held_out(self, table: list[NDArray[Any]]) -> list[HeldOut]:
        """The folds as parts of ``table``, which holds the held-out rows alone."""
        ends = np.cumsum([len(rows) for rows in self.rows])
        targets, weights = self.labels.for_core()
        return [
            HeldOut(table, targets, weights, np.arange(end - len(rows), end, dtype=np.uint32))
            for rows, end in zip(self.rows, ends, strict=True)
        ]


def add_keys(
    features: dict[int, int],
    n_jobs: int | None,
    columns: Columns,
    labels: Labels,
    keys: Keys | None,
) -> Keys:
    """Add to ``keys`` the part of the columns whose positions are the keys of ``features``."""
    table = [aligned(columns.values[position]) for position in features]
    own = row_keys(table, features.values(), labels.for_core()[1], thread_count(n_jobs))
    return own if keys is None else np.add(own, keys, out=own)


def deal_folds(
    fit: str, name: str, settings: Settings, cv: Any, most_rows: int, labels: Labels, keys: Keys
) -> Rows:
    """Post the `Folds` under ``name``, and return all their rows."""
    targets, weights = labels.for_core()
    settings = settings._replace(n_jobs=thread_count(settings.n_jobs))
    folds = [rows for _, rows in make_folds(keys, targets, weights, settings, cv=cv)]
    # A fold lists its rows class by class in hashed order, so every n-th row is a fair sample.
    step = math.ceil(sum(map(len, folds)) / most_rows)
    folds = [rows[::step].copy() for rows in folds]
    rows = np.concatenate([np.empty(0, np.uint32), *folds])
    part = Labels(labels.values[rows], weights if weights is None else weights[rows], labels.facts)
    n_weighted = len(keys) if weights is None else int(np.count_nonzero(weights))
    post(fit, name, Folds(folds, part, n_weighted))
    return rows


def send_rows(fit: str, name: str, positions: Sequence[int], columns: Columns, rows: Rows) -> None:
    """Post these ``rows`` of the columns at ``positions`` under ``name``."""
    post(fit, name, {position: columns.values[position][rows] for position in positions})
