"""Hashes of rows, which follow from their values and not from their order or their units."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.tables.encoding import shape_of
from oxcart.data.tables.targets import values_of
from oxcart.data.tables.weights import Weights

if TYPE_CHECKING:
    from oxcart._core import _Table, _Targets

Rows = NDArray[np.uint32]
Keys = NDArray[np.uint64]


def ranking_of(table: _Table, weights: Weights | None, n_jobs: int | None = None) -> _core.Ranking:
    """The ranks of the rows that have weight, where no tree is to be grown from them."""
    one_class = np.zeros((shape_of(table)[0], 1), np.uint32), [1]
    return _core.Ranking((table, one_class, weights, {"criterion": "gini"}), n_jobs)


def row_keys(
    table: _Table, features: Iterable[int], weights: Weights | None, n_jobs: int | None = None
) -> Keys:
    """A hash of each row's ranks in ``table``, whose columns are the model's ``features``.

    The keys of a whole table are the sums, with wrapping, of the keys of its parts.
    """
    return ranking_of(table, weights, n_jobs).row_keys(list(features), n_jobs)


def outcome_keys(
    targets: _Targets, weights: Weights | None, n_jobs: int | None, *, with_weights: bool = True
) -> Keys:
    """The hashes of the targets and weights, as columns from 2³¹ on, which no feature is."""
    columns: list[Any] = list(values_of(targets).astype(np.float64, copy=False).T)
    if with_weights:
        columns.append(np.ones(len(columns[0])) if weights is None else weights)
    return row_keys(columns, range(2**31, 2**31 + len(columns)), weights, n_jobs)


def with_weight(values: NDArray[Any], weights: Weights | None) -> NDArray[Any]:
    """The entries of the rows that have weight."""
    return values if weights is None else values[weights > 0]


def sums_by_group(groups: NDArray[Any], keys: Keys) -> Keys:
    """A key for each group, which does not depend on the order of its rows."""
    sums = np.zeros(int(groups.max()) + 1, np.uint64)
    np.add.at(sums, groups, keys)
    return sums


def are_rising(keys: Keys) -> bool:
    """Whether no key is below the one before it."""
    return bool((keys[1:] >= keys[:-1]).all())


def has_equal(keys: Keys) -> bool:
    """Whether any two keys are equal."""
    rising = np.sort(keys)
    return bool((rising[1:] == rising[:-1]).any())
