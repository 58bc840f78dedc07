"""Weights that count repeats of a row, as in a contingency table.

A sampling weight says how much a row matters, and the row is one piece of evidence. A count says
how many pieces it is. The category penalty, the folds and the intervals all count rows, so a table
of counts is fitted as the rows that it stands for.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.encoding import shape_of
from oxcart.data.tables.keys import Keys, Rows, has_equal, outcome_keys, row_keys, with_weight
from oxcart.data.tables.weights import Weights
from oxcart.schema.types import Target

if TYPE_CHECKING:
    from oxcart._core import _Table, _Targets

# The repeats may add about so many rows, or so many cells, whichever is less.
_MOST_ROWS, _MOST_CELLS = 2**20, 2**24
# Where chance should give three pairs of equal rows, it gives none only 5% of the time.
_EXPECTED_PAIRS = 3


class Repeats(NamedTuple):
    """For each row that a table of counts stands for: its row in the table, and its weight."""

    source: Rows
    weights: Weights | None
    n_sources: int

    def groups(self, groups: NDArray[Any]) -> NDArray[Any]:
        """Each repeat's group, given each row's. If every row is on its own, so is every repeat."""
        are_apart = len(np.unique(groups)) == len(groups)
        return np.arange(len(self.source)) if are_apart else groups[self.source]

    def of_rows(self, rows: Rows) -> Rows:
        """The repeats of these rows of the table."""
        return np.flatnonzero(np.isin(self.source, rows)).astype(np.uint32)


def repeats_of(counts: Weights, n_columns: int) -> Repeats:
    """Each row as often as its count says.

    Where that would be too many, each repeat stands for several and weighs as much. The rates
    stay exact, and the fit only sees less evidence than there is.
    """
    most = max(min(_MOST_ROWS, _MOST_CELLS // n_columns), 1)
    # Sorted weights have the same sum however the rows are ordered.
    total = float(np.sort(counts / counts.max()).sum()) * (counts.max() / most)
    times = np.ceil(counts / max(1.0, np.ceil(total))).astype(np.intp)
    source = np.arange(len(counts), dtype=np.uint32).repeat(times)
    weights = counts[source] / times[source]
    return Repeats(source, None if (weights == 1).all() else weights, len(counts))


def could_count(weights: Weights | None, target: Target) -> TypeGuard[Weights]:
    """Whether the weights are whole, some are above 1, and they are no exposure."""
    if weights is None or target.exposure is not None:
        return False
    return bool(weights.max() > 1 and (weights == weights.round()).all())


def kind_in_table(table: _Table, targets: _Targets, weights: Weights, n_jobs: int | None) -> str:
    """`inferred_kind`, for a table that is at hand."""
    keys = row_keys(table, range(shape_of(table)[1]), weights, n_jobs)
    return inferred_kind(keys, targets, weights, n_jobs)


def inferred_kind(keys: Keys, targets: _Targets, weights: Weights, n_jobs: int | None) -> str:
    """Whether whole weights are "counts" or "sampling" weights, given the rows' ``keys``.

    A table of counts lists each combination of columns and target once. Among separate people who
    share their columns, some would share their target too. So the weights are counts if no two
    rows are equal, although many would have been by chance.
    """
    outcomes = with_weight(outcome_keys(targets, weights, n_jobs, with_weights=False), weights)
    keys = with_weight(keys, weights)
    if len(keys) < 2 or has_equal(keys + outcomes):
        return "sampling"
    expected = _equal_pairs(keys) * _equal_pairs(outcomes) / math.comb(len(keys), 2)
    # A table of two by two counts is too small to expect more.
    return "counts" if expected >= min(_EXPECTED_PAIRS, len(keys) / 8) else "sampling"


def _equal_pairs(keys: NDArray[Any]) -> int:
    sizes = np.unique(keys, return_counts=True)[1]
    return int((sizes * (sizes - 1) // 2).sum())
