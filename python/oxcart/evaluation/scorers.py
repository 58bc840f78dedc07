"""Scores of predictions, from sums that can be gathered in batches and merged.

The definitions are those of `sklearn.metrics`.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.evaluation.sums import Floats, KeyedSums, Keys

Scores = dict[str, float | None]
"""Scores by name. One that the rows do not define, such as the AUC of one class, is None."""

MOST_RANKED_CLASSES = 100
"""With more classes than this there is no AUC, which needs a ranking for each."""

_MOST_RANKS = 2**21
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)
# A pair of codes is one key, with the first in the high bits.
CODE_BITS = 31
CODE_MASK = 2**CODE_BITS - 1


class Ranking:
    """The weight of one class and of all the others at each predicted probability.

    A tree has few distinct probabilities. A forest can have one for every row, so past
    ``most`` of them the lowest bits of each are dropped, which ties the nearest neighbours.
    """

    def __init__(self, most: int) -> None:
        self._most, self._dropped_bits = most, 0
        self._weights = KeyedSums(2)

    def add(self, probabilities: Floats, is_positive: NDArray[np.bool_], weights: Floats) -> None:
        # Floats that are not negative sort as their bits do.
        bits = np.abs(probabilities).view(np.int64)
        self._add(bits, np.array([weights * ~is_positive, weights * is_positive]))

    def merge(self, other: Ranking) -> None:
        self._drop_bits(other._dropped_bits)
        keys, weights = other._weights.totals()
        self._add(keys << other._dropped_bits, weights)

    def _add(self, bits: Keys, weights: Floats) -> None:
        self._weights.add(bits >> self._dropped_bits, weights)
        self._limit_size()

    def _limit_size(self) -> None:
        if len(self._weights) > self._most:
            keys, more = self._weights.totals()[0], 1
            while np.count_nonzero(np.diff(keys >> more)) >= self._most:
                more += 1
            self._drop_bits(self._dropped_bits + more)

    def _drop_bits(self, count: int) -> None:
        if count > self._dropped_bits:
            keys, weights = self._weights.totals()
            self._weights = KeyedSums(2)
            self._weights.add(keys >> (count - self._dropped_bits), weights)
            self._dropped_bits = count

    def auc(self) -> float | None:
        """The chance that a positive row outranks a negative one, a tie counting half."""
        self._weights.totals()
        self._limit_size()
        negative, positive = self._weights.totals()[1]
        if not (negative.any() and positive.any()):
            return None
        negative, positive = negative / negative.sum(), positive / positive.sum()
        return float(positive @ (negative.cumsum() - negative / 2))


class ClassScorer:
    """Sums for a classifier's scores. A code past ``n_classes`` is a label that the model lacks."""

    def __init__(self, n_classes: int) -> None:
        self._n_classes = n_classes
        self._confusion = KeyedSums(1)
        self._log_loss = self._squares = 0.0
        # Of two classes, each ranks the rows as the other does in reverse.
        ranked = [1] if n_classes == 2 else range(n_classes * (n_classes <= MOST_RANKED_CLASSES))
        self._rankings = {code: Ranking(_MOST_RANKS // len(ranked)) for code in ranked}

    def add(self, probabilities: Floats, predicted: Keys, true: Keys, weights: Floats) -> None:
        """Add rows, or groups of rows that share their probabilities and their true class."""
        self._confusion.add(true << CODE_BITS | predicted, [weights])
        is_known = true < self._n_classes
        of_true = probabilities[np.arange(len(true)), true * is_known] * is_known
        self._log_loss -= float(weights @ np.log(of_true.clip(_LEAST_PROBABILITY)))
        of_others = np.einsum("ij,ij->i", probabilities, probabilities) - of_true**2
        self._squares += float(weights @ (of_others.clip(0) + (1 - of_true) ** 2))
        for code, ranking in self._rankings.items():
            ranking.add(probabilities[:, code], true == code, weights)

    def merge(self, other: ClassScorer, codes: Keys) -> None:
        """``codes`` gives, for each of the other's codes, that of the same label here."""
        true, predicted, weights = other.confusion()
        self._confusion.add(codes[true] << CODE_BITS | predicted, [weights])
        self._log_loss += other._log_loss
        self._squares += other._squares
        for code, ranking in self._rankings.items():
            ranking.merge(other._rankings[code])

    def confusion(self) -> tuple[Keys, Keys, Floats]:
        """The true code, predicted code and weight of each pair that occurs."""
        keys, (weights,) = self._confusion.totals()
        keys, weights = keys[weights > 0], weights[weights > 0]
        return keys >> CODE_BITS, keys & CODE_MASK, weights

    def by_class(self) -> Floats:
        """For each code, the weight that is of it, that is predicted as it, and that is both."""
        true, predicted, weights = self.confusion()
        size = max(self._n_classes, true.max(initial=0) + 1)
        parts = (true, weights), (predicted, weights), (true, weights * (true == predicted))
        return np.array([np.bincount(codes, amounts, size) for codes, amounts in parts], float)

    def scores(self) -> Scores:
        actual, _, hits = self.by_class()
        total, occurs = actual.sum(), actual > 0
        areas = [auc for ranking in self._rankings.values() if (auc := ranking.auc()) is not None]
        return {
            "accuracy": ratio(hits.sum(), total),
            "balanced_accuracy": ratio((hits[occurs] / actual[occurs]).sum(), occurs.sum()),
            "auc": ratio(sum(areas), len(areas)),
            "log_loss": ratio(self._log_loss, total),
            # By convention, the Brier score of two classes counts one of them only.
            "brier": ratio(self._squares, total * (2 if self._n_classes == 2 else 1)),
        }


class NumberScorer:
    """Sums for a regression's scores."""

    def __init__(self, poisson: bool, deviance_only: bool) -> None:
        self._poisson, self._deviance_only = poisson, deviance_only
        self._losses = np.zeros(3)
        self._weight = self._mean = self._spread = self._null_deviance = 0.0
        # The mean is measured from one of the targets, so a constant target has no spread at all.
        self._origin = 0.0

    @np.errstate(all="ignore")
    def add(self, predicted: Floats | float, true: Floats, weights: Floats | None) -> None:
        def total(values: Floats) -> float:
            return float(values.sum() if weights is None else np.einsum("i,i", weights, values))

        def total_square(values: Floats) -> float:
            return float(np.einsum("i,i", values if weights is None else values * weights, values))

        if not (weight := len(true) if weights is None else float(weights.sum())):
            return
        errors = true - predicted
        self._losses[:2] += total_square(errors), total(np.abs(errors))
        if self._poisson:
            self._losses[2] += total(deviances(true, predicted))
        origin = float(true[0 if weights is None else weights.argmax()])
        deviations = np.subtract(true, origin, out=errors)
        mean = total(deviations) / weight
        deviations -= mean
        if self._poisson:
            self._null_deviance += total(deviances(true, origin + mean))
        self._pool(weight, origin, mean, total_square(deviations))

    def merge(self, other: NumberScorer) -> None:
        self._losses += other._losses
        self._null_deviance += other._null_deviance
        if other._weight:
            self._pool(other._weight, other._origin, other._mean, other._spread)

    def _pool(self, weight: float, origin: float, mean: float, spread: float) -> None:
        """Join another part's mean and squared deviations, as Chan, Golub and LeVeque do."""
        if not self._weight:
            self._origin = origin
        step, share = origin - self._origin + mean - self._mean, weight / (self._weight + weight)
        self._spread += spread + step * step * self._weight * share
        if self._poisson and self._weight:
            # The deviance about any value is that about the mean plus the mean's own.
            means = self._origin + self._mean + np.array([0, step, step * share])
            self._null_deviance += float(
                deviances(means[:2].clip(0), means[2]) @ [self._weight, weight]
            )
        self._mean += step * share
        self._weight += weight

    def scores(self) -> Scores:
        squares, distance, deviance = self._losses
        unexplained, mean_square = ratio(squares, self._spread), ratio(squares, self._weight)
        scores = {
            "r2": None if unexplained is None else 1 - unexplained,
            "rmse": None if mean_square is None else math.sqrt(mean_square),
            "mae": ratio(distance, self._weight),
        }
        if not self._poisson:
            return scores
        left = ratio(deviance, self._null_deviance)
        own = {
            "d2": None if left is None else 1 - left,
            "poisson_deviance": ratio(deviance, self._weight),
        }
        return own if self._deviance_only else scores | own


@np.errstate(all="ignore")
def deviances(true: Floats, predicted: Floats | float) -> Floats:
    """Each row's Poisson deviance."""
    logs = np.where(true == 0, 0.0, true * np.log(true / predicted))
    return np.asarray(2 * (logs - (true - predicted)))


def ratio(part: Any, whole: Any) -> float | None:
    """None in place of a quotient that is not a finite number."""
    quotient = float(part) / float(whole) if whole else math.nan
    return quotient if math.isfinite(quotient) else None
