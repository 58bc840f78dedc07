"""The rows that each fold of a cross-validation trains on and holds out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.tables import encode_for_fit
from oxcart.fitting.settings import Settings, draw_seed
from oxcart.fitting.weights import Weights

if TYPE_CHECKING:
    from oxcart._core import _Table, _Targets

Rows = NDArray[np.uint32]
Keys = NDArray[np.uint64]
# Training rows (None for all that are not held out), and held-out rows.
Fold = tuple[Rows | None, Rows]

# With more rows than this, leaving out a fifth instead of a tenth hardly changes the tree.
_TEN_FOLD_ROWS = 5_000
# Scoring more rows than this hardly changes the choice, so cv="auto" skips the other folds.
_ENOUGH_HELD_OUT = 150_000


def row_keys(
    table: _Table, features: Iterable[int], weights: Weights | None, n_jobs: int | None = None
) -> Keys:
    """A hash of each row's ranks in ``table``, whose columns are the model's ``features``.

    The keys of a whole table are the sums, with wrapping, of the keys of its parts.
    """
    return _core.row_keys(table, list(features), weights, n_jobs)


def make_folds(
    keys: Keys,
    targets: _Targets,
    weights: Weights | None,
    settings: Settings,
    *,
    cv: int | str = "auto",
    groups: Any = None,
    times: Any = None,
) -> list[Fold]:
    """Folds of the rows that have weight, or none if no split is possible.

    The rows are dealt in an order that follows from their `row_keys`, targets and weights, so the
    same rows make the same folds however the table is ordered. Identical rows are spread over the
    folds. So is each class, and so are Poisson's positive counts, which every fold needs. With
    ``groups``, each group is held out whole. With ``times``, each fold trains on earlier rows only.
    """
    if groups is not None and times is not None:
        raise ValueError("Folds can follow groups or times, but not both.")
    seed = draw_seed(0 if settings.random_state is None else settings.random_state)
    keys = _shuffled(keys + _outcome_keys(targets, weights, settings.n_jobs), seed)
    rows = np.argsort(keys).astype(np.uint32)
    if weights is not None:
        rows = rows[weights[rows] > 0]
    strata = _strata(targets, rows, settings)
    if len(rows) < 2 or (settings.criterion == "poisson" and np.min(np.sum(strata, axis=0)) < 2):
        return []
    count = int(cv) if cv != "auto" else 10 if len(rows) <= _TEN_FOLD_ROWS else 5

    folds: list[Fold]
    if times is not None:
        folds = _forward_folds(rows, _codes(times, "times", len(keys))[rows], count)
    else:
        if groups is not None:
            fold_of = _deal_groups(_codes(groups, "groups", len(keys))[rows], count)
        else:
            rows = rows if strata is None else rows[np.lexsort(strata.T)]
            fold_of = np.arange(len(rows), dtype=np.uint32) % min(count, len(rows))
        folds = [(None, rows[fold_of == fold]) for fold in range(fold_of.max() + 1)]
    if cv == "auto":
        held_out = np.cumsum([len(fold[1]) for fold in folds])
        folds = folds[: np.searchsorted(held_out, _ENOUGH_HELD_OUT) + 1]
    check_counts(folds, targets, weights, settings)
    return folds


def given_folds(splits: Iterable[tuple[Any, Any]], n_rows: int) -> list[Fold]:
    """Pairs of training and held-out rows, as indices or masks."""
    every_row = np.arange(n_rows, dtype=np.uint32)
    folds: list[Fold] = []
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


def _outcome_keys(targets: _Targets, weights: Weights | None, n_jobs: int | None) -> Keys:
    """The keys of the targets and weights, as columns whose numbers no table reaches."""
    values = targets[0].astype(np.float64) if isinstance(targets, tuple) else targets
    columns: list[Any] = [*values.T, np.ones(len(values)) if weights is None else weights]
    return row_keys(columns, range(2**31, 2**31 + len(columns)), weights, n_jobs)


def _shuffled(keys: Keys, seed: int) -> Keys:
    """The keys under a one-to-one map that the seed picks: multiplication by an odd number."""
    return keys * np.uint64((2 * seed + 1) * 0x9E3779B97F4A7C15 % 2**64)


def _strata(targets: _Targets, rows: Rows, settings: Settings) -> Any:
    """What the folds must share evenly, with a line for each of the rows, or None."""
    if isinstance(targets, tuple):
        # numpy sorts narrow integers in linear time.
        return targets[0].astype(np.min_scalar_type(max(targets[1])))[rows]
    return targets[rows] > 0 if settings.criterion == "poisson" else None


def _deal_groups(codes: NDArray[Any], count: int) -> NDArray[Any]:
    """Each row's fold, when whole groups are dealt from the largest, and else by first row."""
    _, firsts, group_of, sizes = np.unique(
        codes, return_index=True, return_inverse=True, return_counts=True
    )
    if len(sizes) < 2:
        raise ValueError("Cross-validation needs at least 2 groups, but groups holds 1.")
    places = np.argsort(np.lexsort((firsts, -sizes)))
    return (places % min(count, len(sizes)))[group_of]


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


def _codes(labels: Any, name: str, n_rows: int) -> NDArray[Any]:
    """Numbers that sort as the labels do."""
    labels = np.asarray(labels)
    if labels.shape != (n_rows,):
        raise ValueError(f"{name} has shape {labels.shape}, expected {(n_rows,)}.")
    if labels.dtype.kind in "fMm":
        codes = labels
    else:
        codes = np.asarray(encode_for_fit(labels[:, np.newaxis], [0])[0]).ravel()
    if np.isnan(codes).any():
        raise ValueError(f"{name} has no value in row {np.isnan(codes).argmax()}.")
    return np.asarray(codes)
