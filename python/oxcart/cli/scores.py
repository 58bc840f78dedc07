"""How well a model predicts, summed up a batch at a time."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oxcart.fitting import Pruned
from oxcart.fronts.model import Model

Scores = dict[str, float | None]

_LABELS = {
    "accuracy": "accuracy",
    "class_weighted_accuracy": "class-weighted accuracy",
    "balanced_accuracy": "balanced accuracy",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "poisson_deviance": "mean Poisson deviance",
}


class ClassScorer:
    """``confusion`` holds the weight of each pair of a true class and a predicted one."""

    def __init__(self, model: Model, n_jobs: int | None) -> None:
        self._model = model
        self._n_jobs = n_jobs
        self.classes = model.schema.targets[0].classes or ()
        self.confusion: dict[tuple[object, object], float] = defaultdict(float)

    def predict(self, X: pl.DataFrame) -> NDArray[Any]:
        """Each row's place in ``classes``."""
        return self._model.nodes.predicted_class[:, 0].take(self._model.apply(X, self._n_jobs))

    def add(self, predicted: NDArray[Any], y: pl.Series, weights: pl.Series | None) -> None:
        rows = pl.DataFrame({"true": y, "code": predicted})
        if weights is None:
            pairs = rows.group_by("true", "code").len()
        else:
            pairs = rows.with_columns(w=weights.cast(pl.Float64)).group_by("true", "code").sum()
        for true, code, weight in pairs.sort("true", "code").iter_rows():
            if weight:
                self.confusion[true, self.classes[code]] += weight

    def per_class(self) -> list[tuple[object, float, float | None, float | None]]:
        """Each class that occurs or is predicted, with its weight, precision and recall."""
        true: dict[object, float] = defaultdict(float)
        predicted = true.copy()
        for (actual, guess), weight in self.confusion.items():
            true[actual] += weight
            predicted[guess] += weight
        return [
            (label, true[label], _ratio(hits, predicted[label]), _ratio(hits, true[label]))
            for label in dict.fromkeys([*self.classes, *true])
            if true[label] or predicted[label]
            for hits in [self.confusion.get((label, label), 0.0)]
        ]

    def scores(self) -> Scores:
        hits = sum(weight for (true, guess), weight in self.confusion.items() if true == guess)
        recalls = [recall for *_, recall in self.per_class() if recall is not None]
        return {
            "accuracy": _ratio(hits, sum(self.confusion.values())),
            "balanced_accuracy": _ratio(sum(recalls), len(recalls)),
        }


class NumberScorer:
    def __init__(self, model: Model, n_jobs: int | None) -> None:
        self._model = model
        self._n_jobs = n_jobs
        self._weight = self._mean = self._spread = self._squares = self._distance = 0.0
        self._origin: float | None = None

    def predict(self, X: pl.DataFrame) -> NDArray[Any]:
        return self._model.predict(X, self._n_jobs)

    def add(self, predicted: NDArray[Any], y: pl.Series, weights: pl.Series | None) -> None:
        true = y.cast(pl.Float64).to_numpy()
        w = np.ones(len(y)) if weights is None else weights.cast(pl.Float64).to_numpy()
        if not (weight := float(w.sum())):
            return
        with np.errstate(all="ignore"):
            errors = predicted - true
            self._squares += float((w * errors * errors).sum())
            self._distance += float((w * np.abs(errors)).sum())
            # Measured from one of its own values, a constant target has no spread at all.
            self._origin = float(true[0]) if self._origin is None else self._origin
            shifted = true - self._origin
            mean = float((w * shifted).sum()) / weight
            step, share = mean - self._mean, weight / (self._weight + weight)
            self._spread += float((w * (shifted - mean) ** 2).sum())
        self._spread += step * step * self._weight * share
        self._mean += step * share
        self._weight += weight

    def scores(self) -> Scores:
        scores = _squared_error_scores(self._squares, self._spread, self._weight)
        return scores | {"mae": _ratio(self._distance, self._weight)}


def scorer(model: Model, n_jobs: int | None = None) -> ClassScorer | NumberScorer:
    return NumberScorer(model, n_jobs) if model.classes is None else ClassScorer(model, n_jobs)


def cross_validated_scores(pruned: Pruned, has_class_weights: bool) -> Scores:
    """The chosen subtree's held-out loss, in the terms that people compare."""
    model = pruned.model
    loss, error = (float(pruned.results[key][pruned.chosen]) for key in ("cv_loss", "cv_loss_se"))
    if model.criterion == "squared_error":
        variance = float(model.nodes.impurity[0])
        scores = _squared_error_scores(loss, variance, 1.0)
        return scores | {"standard_error": _ratio(error, variance)}
    if model.criterion == "poisson":
        name, score, error = "poisson_deviance", 2 * loss, 2 * error
    elif model.criterion == "absolute_error":
        name, score = "mae", loss
    else:
        name, score = "class_weighted_accuracy" if has_class_weights else "accuracy", 1 - loss
    return {name: _ratio(score, 1.0), "standard_error": _ratio(error, 1.0)}


def scores_text(scores: Scores) -> str:
    """``R² 0.912 ± 0.004, RMSE 12.5``. A standard error belongs to the first score."""
    parts = [
        f"{_LABELS[name]} {score_text(score, name)}"
        for name, score in scores.items()
        if name in _LABELS
    ]
    if (error := scores.get("standard_error")) is not None:
        parts[0] += f" ± {score_text(error, next(iter(scores)))}"
    return ", ".join(parts)


def score_text(score: float | None, name: str = "accuracy") -> str:
    if score is None:
        return "undefined"
    if name in ("rmse", "mae", "poisson_deviance"):
        return f"{score:,.0f}" if 1e4 <= score < 1e15 else f"{score:.4g}"
    return f"{score:.3f}"


def _squared_error_scores(squares: float, spread: float, weight: float) -> Scores:
    unexplained, mean_square = _ratio(squares, spread), _ratio(squares, weight)
    return {
        "r2": None if unexplained is None else 1 - unexplained,
        "rmse": None if mean_square is None else math.sqrt(mean_square),
    }


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole and math.isfinite(part / whole) else None
