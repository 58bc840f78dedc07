"""A running account of new rows: which leaves they reach, and how well they are predicted."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.weights import sample_weights
from oxcart.evaluation.drift import Drift
from oxcart.evaluation.outcomes import true_values
from oxcart.evaluation.output import Output
from oxcart.evaluation.scorers import (
    CODE_BITS,
    CODE_MASK,
    ClassScorer,
    NumberScorer,
    Scores,
    ratio,
)
from oxcart.evaluation.sums import Floats, KeyedSums, Keys, sums_by_key
from oxcart.predictor import TreePredictor

# So many rows' intermediate arrays stay in the processor's cache.
_ROWS_AT_ONCE = 2**16


class LeafSums(NamedTuple):
    """The new rows of each pair of a leaf and a true class that occurs.

    In regression the class is always 0, and the last six fields hold weighted sums over the
    residuals, which are the targets less the leaf's prediction. Only a median tree has ``above``
    and ``below``, and only a Poisson tree has the last two, in which the weights are squared.
    """

    leaf: Keys
    code: Keys
    rows: Floats
    weight: Floats
    squared_weight: Floats
    residual: Floats
    squared_residual: Floats
    above: Floats
    below: Floats
    reweighted_residual: Floats
    reweighted_square: Floats


class Tally:
    """Counts and sums of rows whose outcomes are known, from which scores and leaf tables come.

    Rows are added a batch at a time, and tallies of one model can be pickled and merged. Memory
    grows with the leaves and classes, not with the rows.

    Parameters
    ----------
    model
        A tree or a forest. A forest has scores, but no sums by leaf.
    target
        The name or position of one output among several.
    scored
        False saves time where only the sums by leaf are needed.
    monitored
        Whether to keep a `drift`, which compares the rows with the training rows.

    Attributes
    ----------
    rows
        How many rows were added.
    weighted
        Whether any came with weights.
    has_outcomes
        Whether they came with their true outcomes.
    """

    def __init__(
        self,
        model: Any,
        target: str | int | None = None,
        *,
        scored: bool = True,
        monitored: bool = False,
    ) -> None:
        self.drift = Drift(model) if monitored else None
        self.output = Output(model, target)
        self.rows, self.weighted, self.has_outcomes = 0, False, True
        self._scored = scored
        kind = self.output.is_poisson, bool(self.output.target.exposure)
        # Labels that the model lacks get the next codes, as they appear.
        self._codes = self.output.codes()
        self._leaves = KeyedSums(len(LeafSums._fields) - 2)
        self._classes = ClassScorer(len(self._codes))
        self._numbers, self._baseline = NumberScorer(*kind), NumberScorer(*kind)

    @classmethod
    def of(
        cls,
        model: Any,
        X: Any,
        y: Any,
        sample_weight: Any,
        n_jobs: int | None = None,
        **options: Any,
    ) -> Self | None:
        """The tally of one batch, or None if there is no ``X``."""
        if X is not None:
            return cls(model, **options).add(X, y, sample_weight, n_jobs)
        if y is not None or sample_weight is not None:
            raise ValueError("y and sample_weight need the rows X that they belong to.")
        return None

    def add(self, X: Any, y: Any, sample_weight: Any = None, n_jobs: int | None = None) -> Self:
        """Add rows. A label that the model never saw counts as wrongly predicted.

        With ``y=None``, a tree's tally only counts the rows that reach each leaf.
        """
        output = self.output
        leaves = self.drift.add(X, sample_weight, n_jobs) if self.drift else None
        if not isinstance(output.model, TreePredictor):
            if y is not None:
                return self.add_predictions(output.predict(X, n_jobs), y, sample_weight)
            self.rows, self.has_outcomes = self.rows + len(X), False
            return self
        leaves = output.model.apply(X, n_jobs) if leaves is None else leaves
        weights = sample_weights(sample_weight, len(leaves), may_all_be_zero=True)
        true = None if y is None else self._true(y, len(leaves))
        self.has_outcomes &= true is not None
        # Each part also costs a pass over every leaf and class, so a large tree takes longer parts.
        step = max(_ROWS_AT_ONCE, 16 * output.model.tree.node_count * (len(self._codes) + 1))
        for part in (slice(start, start + step) for start in range(0, len(leaves), step)):
            self._add_leaves(leaves[part], *(a if a is None else a[part] for a in (true, weights)))
        self._note(len(leaves), weights)
        return self

    def _add_leaves(self, leaves: Keys, true: NDArray[Any] | None, weights: Floats | None) -> None:
        if true is None:
            self._count(leaves, 1, weights)
        elif n_codes := len(self._codes):
            self._score_leaves(*self._count(leaves * n_codes + true, n_codes, weights))
        else:
            predicted = self.output.values.take(leaves)
            if self._scored:
                self._score_numbers(predicted, true, weights)
            self._count(leaves, 1, weights, true - predicted)

    def add_predictions(self, predictions: Any, y: Any, sample_weight: Any = None) -> Self:
        """Score predictions that were made elsewhere, such as out of fold or out of bag.

        They are rows by the model's classes of probabilities, or a number for each row. They add
        to the scores, and not to the sums by leaf.
        """
        values = np.asarray(predictions, np.float64)
        weights = sample_weights(sample_weight, len(values), may_all_be_zero=True)
        true = self._true(y, len(values))
        if self._codes:
            each = np.ones(len(true)) if weights is None else weights
            self._classes.add(values, self.output.decide(values), true.astype(np.int64), each)
        else:
            self._score_numbers(values.reshape(len(true)), true, weights)
        self._note(len(true), weights)
        return self

    def merge(self, other: Tally) -> Self:
        """Add the rows of another tally of the same model."""
        lookup = [self._codes.setdefault(label, len(self._codes)) for label in other._codes]
        codes = np.array(lookup or [0], np.int64)
        theirs = other.leaf_sums()
        self._leaves.add(theirs.leaf << CODE_BITS | codes[theirs.code], theirs[2:])
        self._classes.merge(other._classes, codes)
        self._numbers.merge(other._numbers)
        self._baseline.merge(other._baseline)
        self.rows += other.rows
        self.weighted |= other.weighted
        self.has_outcomes &= other.has_outcomes
        return self

    @property
    def reads_as_weighted(self) -> bool:
        """Whether a reader must be told of the weights. A rate counts by its exposure anyway."""
        return self.weighted and not self.output.is_rate

    def leaf_sums(self) -> LeafSums:
        """The sums of the rows that `add` sent down a tree."""
        keys, sums = self._leaves.totals()
        return LeafSums(keys >> CODE_BITS, keys & CODE_MASK, *sums)

    def scores(self) -> Scores:
        """The model's scores, as `sklearn.metrics` defines them.

        A classifier has ``accuracy``, ``balanced_accuracy``, ``auc``, ``log_loss`` and ``brier``.
        Among more than two classes, ``auc`` is the mean of each class's against the rest. A
        regression has ``r2``, ``rmse``, ``mae``. A Poisson tree adds ``poisson_deviance`` and
        ``d2``, the share of it that is explained, and with a column of exposures has only these.
        """
        return (self._classes if self._codes else self._numbers).scores()

    def baseline(self) -> Scores:
        """The scores of no tree: of predicting the training rows' overall shares or value."""
        if not self._codes:
            return self._baseline.scores()
        shares, weights = self.output.prior(self.weighted), self._classes.by_class()[0]
        scorer, count = ClassScorer(len(shares)), len(weights)
        predicted = np.full(count, self.output.decide(shares))
        scorer.add(
            np.broadcast_to(shares, (count, len(shares))), predicted, np.arange(count), weights
        )
        return scorer.scores()

    def confusion(self) -> dict[tuple[Any, Any], float]:
        """The weight of each pair of a true class and a predicted one that occurs."""
        labels = list(self._codes)
        pairs = zip(*(part.tolist() for part in self._classes.confusion()), strict=True)
        return {(labels[true], labels[predicted]): weight for true, predicted, weight in pairs}

    def per_class(self) -> list[tuple[Any, float, float | None, float | None]]:
        """Each class that occurs or is predicted, with its weight, precision and recall."""
        sums = zip(self._codes, *self._classes.by_class().tolist(), strict=False)
        return [
            (label, actual, ratio(hits, predicted), ratio(hits, actual))
            for label, actual, predicted, hits in sums
            if actual or predicted
        ]

    def _true(self, y: Any, n_rows: int) -> NDArray[Any]:
        true = true_values(y, self.output, self._codes)
        if len(true) != n_rows:
            raise ValueError(f"X has {n_rows} rows, but y has {len(true)}.")
        return true

    def _note(self, n_rows: int, weights: Floats | None) -> None:
        self.rows += n_rows
        self.weighted |= weights is not None

    @np.errstate(over="ignore", invalid="ignore")
    def _count(
        self, cells: Keys, n_codes: int, weights: Floats | None, residuals: Floats | None = None
    ) -> tuple[Keys, Keys, Floats]:
        """Add to the sums by leaf. A row's cell is its leaf times ``n_codes``, plus its code."""
        columns: list[NDArray[Any] | None]
        columns = [None, weights, None if weights is None else weights * weights]
        if residuals is not None:
            weighted = residuals if weights is None else residuals * weights
            columns += [weighted, weighted * residuals]
            if self.output.is_median:
                each = 1.0 if weights is None else weights
                columns += [(residuals > 0) * each, (residuals < 0) * each]
            elif self.output.is_poisson:
                nothing = np.zeros(len(cells))
                columns += [
                    nothing,
                    nothing,
                    weighted * (1.0 if weights is None else weights),
                    weighted * weighted,
                ]
        cells, sums = sums_by_key(cells, columns)
        leaves, codes = np.divmod(cells, n_codes)
        unused = np.zeros((len(LeafSums._fields) - 2 - len(sums), len(cells)))
        self._leaves.add(leaves << CODE_BITS | codes, np.vstack([sums, unused]))
        return leaves, codes, sums[1]

    def _score_leaves(self, leaves: Keys, codes: Keys, weights: Floats) -> None:
        output = self.output
        for part in output.pieces(np.arange(len(leaves))) if self._scored else ():
            probabilities = output.predicted(leaves[part])
            predicted = output.predicted_class[leaves[part]]
            self._classes.add(probabilities, predicted, codes[part], weights[part])

    def _score_numbers(self, predicted: Floats, true: Floats, weights: Floats | None) -> None:
        self._numbers.add(predicted, true, weights)
        self._baseline.add(float(self.output.prior(self.weighted)[0]), true, weights)
