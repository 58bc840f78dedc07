"""The rows that each fold of a cross-validation trains on and holds out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.keys import Keys, Rows, outcome_keys, sums_by_group
from oxcart.data.tables.weights import Weights
from oxcart.fitting.grouping import Grouping, label_codes
from oxcart.fitting.settings import Settings, draw_seed

if TYPE_CHECKING:
    from oxcart._core import _Targets

# Training rows (None for all that are not held out), and held-out rows.
Fold = tuple[Rows | None, Rows]

# With more rows than this, leaving out a fifth instead of a tenth hardly changes the tree.
_TEN_FOLD_ROWS = 5_000
# Scoring more rows than this hardly changes the choice, so cv="auto" skips the other folds.
_ENOUGH_HELD_OUT = 150_000


def make_folds(
    keys: Keys,
    targets: _Targets,
    weights: Weights | None,
    settings: Settings,
    grouping: Grouping,
    *,
    cv: int | str = "auto",
    times: Any = None,
) -> list[Fold]:
    """Folds of the rows that have weight, or none if no split is possible.

    The rows are assigned in an order that follows from their ``keys``, targets and weights, so the
    same rows make the same folds however the table is ordered. Each group is held out whole. Each
    class is spread over the folds, and so are Poisson's positive counts, which every fold needs.
    With ``times``, each fold trains on earlier rows only.
    """
    seed = draw_seed(0 if settings.random_state is None else settings.random_state)
    keys = _shuffled(keys + outcome_keys(targets, weights, settings.n_jobs), seed)
    rows = np.argsort(keys).astype(np.uint32)
    if weights is not None:
        rows = rows[weights[rows] > 0]
    strata = _strata(targets, rows, settings)
    if len(rows) < 2 or _lacks_counts(strata, settings):
        return []
    count = int(cv) if cv != "auto" else 10 if len(rows) <= _TEN_FOLD_ROWS else 5

    every: Iterable[Fold]
    if times is not None:
        every = _forward_folds(rows, label_codes(times, "times", len(keys))[rows], count)
    else:
        if strata is not None:
            order = np.lexsort(strata.T)
            rows, strata = rows[order], strata[order]
        turns = np.arange(len(rows), dtype=np.uint32)
        if grouping.codes is not None:
            groups = grouping.codes[rows]
            if not groups.any():
                raise ValueError("Cross-validation needs at least 2 groups, but groups holds 1.")
            group_strata = _strata_of_groups(strata, groups)
            if not grouping.stated and _lacks_counts(group_strata, settings):
                return []
            turns = _turns_of_groups(groups, keys[rows], group_strata)[groups]
        count = min(count, int(turns.max()) + 1)
        fold_of = turns % count
        every = ((None, rows[fold_of == fold]) for fold in range(count))
    folds: list[Fold] = []
    for fold in every:
        folds.append(fold)
        if cv == "auto" and sum(len(held_out) for _, held_out in folds) >= _ENOUGH_HELD_OUT:
            break
    check_counts(folds, targets, weights, settings)
    return folds


def trains_on(fold: Fold, rows: Rows) -> NDArray[np.bool_]:
    """Whether the fold's tree learns from each of these rows, which have weight."""
    train, held_out = fold
    return ~np.isin(rows, held_out) if train is None else np.isin(rows, train)


def given_folds(splits: Iterable[tuple[Any, Any]], n_rows: int) -> list[tuple[Rows, Rows]]:
    """Pairs of training and held-out rows, as indices or masks."""
    every_row = np.arange(n_rows, dtype=np.uint32)
    folds = []
    for number, split in enumerate(splits):
        try:
            train, held_out = (every_row[np.asarray(part)].ravel() for part in split)
        except (IndexError, ValueError, TypeError) as error:
            raise ValueError(f"Fold {number} of cv is not two sets of rows: {error}") from None
        folds.append((train, held_out))
    if not folds:
        raise ValueError("cv gave no folds. A generator of folds can be used only once.")
    return folds


def check_counts(
    folds: Iterable[Fold], targets: _Targets, weights: Weights | None, settings: Settings
) -> None:
    """Refuse a fold that leaves Poisson regression nothing positive to fit."""
    if settings.criterion != "poisson":
        return
    positive = np.asarray(targets) > 0
    if weights is not None:
        positive[weights == 0] = False
    total = positive.sum(axis=0)
    for number, (train, held_out) in enumerate(folds):
        kept = total - positive[held_out].sum(axis=0) if train is None else positive[train].sum(0)
        if not kept.all():
            raise ValueError(
                f"Fold {number} of cv trains on no positive y, which Poisson regression needs."
            )


def _shuffled(keys: Keys, seed: int) -> Keys:
    """The keys under a one-to-one map that the seed picks: multiplication by an odd number."""
    return keys * np.uint64((2 * seed + 1) * 0x9E3779B97F4A7C15 % 2**64)


def _strata(targets: _Targets, rows: Rows, settings: Settings) -> Any:
    """What the folds must share evenly, with a line for each of the rows, or None."""
    if isinstance(targets, tuple):
        # numpy sorts narrow integers in linear time.
        return targets[0].astype(np.min_scalar_type(max(targets[1])))[rows]
    return targets[rows] > 0 if settings.criterion == "poisson" else None


def _lacks_counts(strata: Any, settings: Settings) -> bool:
    """Whether Poisson regression has too few positive counts to hold one out."""
    return settings.criterion == "poisson" and bool(np.min(np.sum(strata, axis=0)) < 2)


def _strata_of_groups(strata: Any, groups: Rows) -> Any:
    """Each group's highest stratum, so that groups with any event are spread over the folds."""
    if strata is None:
        return None
    highest = np.zeros((strata.shape[1], groups.max() + 1), strata.dtype)
    for of_groups, of_rows in zip(highest, strata.T, strict=True):
        np.maximum.at(of_groups, groups, of_rows)
    return highest.T


def _turns_of_groups(groups: Rows, keys: Keys, strata: Any) -> Rows:
    """The turn in which each group gets its fold: by stratum, from the largest, and by its keys."""
    sizes = np.bincount(groups)
    order = np.argsort(sums_by_group(groups, keys))
    # numpy sorts narrow integers in linear time.
    smallness = (sizes.max() - sizes).astype(np.min_scalar_type(sizes.max()))
    order = order[np.lexsort([smallness[order], *([] if strata is None else strata[order].T)])]
    turns = np.empty(len(sizes), np.uint32)
    turns[order] = np.arange(len(sizes))
    return turns


def _forward_folds(rows: Rows, times: NDArray[Any], count: int) -> list[Fold]:
    """Folds that share out the later half of the rows, from the latest. Ties stay together."""
    order = np.argsort(times, kind="stable")
    rows, times = rows[order], times[order]
    changes = np.flatnonzero(times[1:] != times[:-1]) + 1
    if not len(changes):
        raise ValueError("Folds in time order need at least 2 different times, but there is 1.")
    wanted = np.linspace(len(rows) / 2, len(rows), min(count, len(rows)), endpoint=False)
    starts = np.unique(changes[np.searchsorted(changes, wanted).clip(max=len(changes) - 1)])
    ends = [len(rows), *starts[:0:-1]]
    return [(rows[:start], rows[start:end]) for start, end in zip(starts[::-1], ends, strict=True)]
