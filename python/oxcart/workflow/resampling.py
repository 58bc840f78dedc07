"""Scoring each training row by trees that did not see it: out of fold, or out of bag."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oxcart.data.preparation import Labels
from oxcart.data.tables.keys import Rows
from oxcart.data.tables.targets import values_of
from oxcart.data.tables.weights import Weights, sample_weights
from oxcart.evaluation.files import Scored
from oxcart.evaluation.scorers import deviances
from oxcart.evaluation.tally import Tally
from oxcart.fitting.choice import Pruned
from oxcart.fitting.forest import GrownForest
from oxcart.fitting.settings import Settings
from oxcart.model.forest import Importances
from oxcart.predictor import Predictor

# Shuffling each column for all rows would take longer than the fit. These are plenty to rank by.
MOST_SHUFFLED_ROWS = 10_000


def score_folds(model: Predictor[Any], pruned: Pruned, weighted: bool) -> Scored:
    """Score each fold's tree, pruned as ``model`` is, on the rows that the fold held out."""
    rows, predictions = pruned.predict_held_out()
    held_out = pruned.validation.held_out
    _, targets, all_weights, _, groups = held_out[0]
    true = values_of(targets)[rows, 0]
    class_weights, weights = model.schema.targets[0].class_weights, None
    if weighted and all_weights is not None:
        # Class weights steer the fit, but the scores count each row as the table does.
        weights = all_weights[rows] / (np.take(class_weights, true) if class_weights else 1.0)
    groups, sizes = None if groups is None else groups[rows], [len(it.rows) for it in held_out]
    return _score(model, predictions, true, weights, groups, sizes)


def score_out_of_bag(
    model: Predictor[Any], grown: GrownForest, X: pl.DataFrame, labels: Labels, settings: Settings
) -> tuple[Scored, Importances] | None:
    """The out-of-bag scores and permutation importances, unless every tree drew every row."""
    forest, in_bag, n_jobs = grown.model, grown.samples.in_bag(), settings.n_jobs
    predictions = forest.oob_predict(X, in_bag, n_jobs).reshape(X.height, -1)
    if predictions.dtype.kind == "m":
        predictions = predictions / np.timedelta64(1, "us")
    weights = sample_weights(labels.weights, X.height)
    is_scored = ~np.isnan(predictions[:, 0])
    rows = np.flatnonzero(is_scored if weights is None else is_scored & (weights > 0))
    if not len(rows):
        return None
    true = grown.targets[:, 0]
    own_weights = None if weights is None else weights[rows]
    groups = None if grown.grouping.codes is None else grown.grouping.codes[rows]
    scored = _score(model, predictions[rows], true[rows], own_weights, groups, [len(rows)])
    few = _rows_to_shuffle(grown, settings.classifies)
    sample = X[few], labels.y.gather(few), in_bag[:, few], None if weights is None else weights[few]
    return scored, forest.oob_importances(*sample, n_jobs=n_jobs)


def _rows_to_shuffle(grown: GrownForest, classifies: bool) -> NDArray[np.uint32]:
    """Evenly spaced rows of each class, in the forest's own order, which ignores the file's."""
    order = grown.samples.order
    assert order is not None
    groups = grown.targets[order, 0] if classifies else np.zeros(len(order), np.uint32)
    sizes = np.bincount(groups)
    parts = np.split(order[groups.argsort(kind="stable")], sizes.cumsum()[:-1])
    most = MOST_SHUFFLED_ROWS / len(sizes)
    return np.concatenate([part[:: math.ceil(len(part) / most) or 1] for part in parts])


def _score(
    model: Predictor[Any],
    predictions: NDArray[Any],
    true: NDArray[Any],
    weights: Weights | None,
    groups: Rows | None,
    fold_sizes: Sequence[int],
) -> Scored:
    """The rows come fold by fold. ``true`` holds numbers, or positions among the classes."""
    target = model.schema.targets[0]
    y = pl.Series(target.classes).gather(true) if target.classes else true.astype(target.dtype)
    tally, areas, sizes = Tally(model), [], []
    for size, end in zip(fold_sizes, np.cumsum(fold_sizes).tolist(), strict=True):
        rows = slice(end - size, end)
        own_weights = None if weights is None else weights[rows]
        fold = Tally(model).add_predictions(predictions[rows], y[rows], own_weights)
        tally.merge(fold)
        if (area := fold.scores().get("auc")) is not None:
            areas.append(area)
            sizes.append(size)

    shares = np.full(len(true), 1 / len(true)) if weights is None else weights / weights.sum()
    if target.classes is None:
        losses, scale = np.square(predictions[:, 0] - true), np.square(true - shares @ true)
        if target.exposure:
            losses, scale = deviances(true, predictions[:, 0]), deviances(true, shares @ true)
        error = _error_of_ratio(losses, scale, shares, groups)
        return Scored(tally, extra={"standard_error": error})
    is_wrong = tally.output.decide(predictions) != true
    error = _error_of_ratio(is_wrong, np.ones(len(true)), shares, groups)
    # Ranking all folds' rows together would understate the AUC: a fold that holds out more of a
    # class learns from less of it, and so gives those very rows a lower probability.
    auc = float(np.average(areas, weights=sizes)) if areas else None
    return Scored(tally, extra={"auc": auc, "standard_error": error})


@np.errstate(all="ignore")
def _error_of_ratio(
    numerator: NDArray[Any], denominator: NDArray[Any], shares: NDArray[Any], groups: Rows | None
) -> float | None:
    """The standard error of a ratio of two weighted means, by the delta method.

    1 - R² is such a ratio. An outlier raises both its parts, so it counts less than in either.
    The rows of a group err together, so their deviations are added before they are squared.
    """
    ratio = (shares @ numerator) / (shares @ denominator)
    deviations = shares * (numerator - ratio * denominator) / (shares @ denominator)
    error = float(np.linalg.norm(deviations if groups is None else np.bincount(groups, deviations)))
    return error if np.isfinite(error) else None
