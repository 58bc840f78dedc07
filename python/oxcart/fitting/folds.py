"""The rows that each fold of a cross-validation trains on and holds out."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables import encode_for_fit, shape_of
from oxcart.fitting.problem import Problem

Rows = NDArray[np.uint32]
# Training rows (None for all that are not held out), and held-out rows.
Fold = tuple[Rows | None, Rows]


def shuffled_folds(problem: Problem, count: int, groups: Any, seed: int) -> list[Fold]:
    """Up to ``count`` folds of the rows that have weight; none if no split is possible.

    Groups stay whole. Without groups, each class is spread over the folds as evenly as it can be,
    and so are Poisson's positive counts, without which a fold could not be fitted.
    """
    n_rows = shape_of(problem.table)[0]
    rows = np.arange(n_rows) if problem.weights is None else np.flatnonzero(problem.weights)
    strata: Any = problem.targets[0][rows] if isinstance(problem.targets, tuple) else None
    if problem.params["criterion"] == "poisson":
        strata = np.asarray(problem.targets)[rows] > 0
        if strata.sum(axis=0).min() < 2:
            return []
    if len(rows) < 2:
        return []
    # RandomState's stream is the same in every version of numpy.
    shuffle = np.random.RandomState(seed).permutation
    if groups is None:
        order = shuffle(len(rows))
        if strata is not None:
            order = order[np.lexsort(strata[order].T)]
        fold_of = _deal(order, count)
    else:
        group_of = np.unique(_group_codes(groups, n_rows)[rows], return_inverse=True)[1]
        sizes = np.bincount(group_of)
        if len(sizes) < 2:
            raise ValueError("Cross-validation needs at least 2 groups, but groups holds 1.")
        order = shuffle(len(sizes))
        fold_of = _deal(order[np.argsort(-sizes[order], kind="stable")], count)[group_of]
    return [(None, rows[fold_of == fold].astype(np.uint32)) for fold in range(fold_of.max() + 1)]


def given_folds(splits: Iterable[tuple[Any, Any]], n_rows: int) -> list[Fold]:
    """Pairs of training and held-out rows, as indices or masks."""
    every_row = np.arange(n_rows, dtype=np.uint32)
    folds: list[Fold] = []
    for number, split in enumerate(splits):
        try:
            train, held_out = (every_row[np.asarray(part)].ravel() for part in split)
        except (IndexError, ValueError) as error:
            raise ValueError(f"Fold {number} of cv is not two sets of rows: {error}") from None
        folds.append((train, held_out))
    if not folds:
        raise ValueError("cv gave no folds. A generator of folds can be used only once.")
    return folds


def check_counts(folds: Iterable[Fold], problem: Problem) -> None:
    """Refuse a fold that leaves Poisson regression nothing positive to fit."""
    positive = np.asarray(problem.targets) > 0
    if problem.weights is not None:
        positive[problem.weights == 0] = False
    total = positive.sum(axis=0)
    for number, (train, held_out) in enumerate(folds):
        kept = total - positive[held_out].sum(axis=0) if train is None else positive[train].sum(0)
        if not kept.all():
            raise ValueError(
                f"Fold {number} of cv trains on no positive y, which Poisson regression needs."
            )


def _deal(order: NDArray[np.integer[Any]], count: int) -> NDArray[np.int64]:
    """Each item's fold, when they are dealt in this order like cards."""
    fold_of = np.empty(len(order), dtype=np.int64)
    fold_of[order] = np.arange(len(order)) % min(count, len(order))
    return fold_of


def _group_codes(groups: Any, n_rows: int) -> NDArray[Any]:
    labels = np.asarray(groups)
    if labels.shape != (n_rows,):
        raise ValueError(f"groups has shape {labels.shape}, expected {(n_rows,)}.")
    codes = np.asarray(encode_for_fit(labels[:, np.newaxis], [0])[0]).ravel()
    if np.isnan(codes).any():
        raise ValueError(f"groups has no value in row {np.isnan(codes).argmax()}.")
    return codes
