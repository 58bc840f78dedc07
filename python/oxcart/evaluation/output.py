"""One output of a model, and what the model predicts for it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.evaluation.sums import Floats, Keys
from oxcart.predictor import TreePredictor
from oxcart.schema.labels import python_values
from oxcart.schema.types import Target

_MOST_VALUES = 2**21
# A change to a prediction that is less than this share of the leaves' range is not worth showing.
_VISIBLE = 0.02
_ROOT = np.zeros(1, np.int64)


class Output:
    """One output of a tree or a forest. ``target`` is its name or position among several.

    ``labels`` are its classes as plain values, or None in regression. Whatever is given by node
    needs a tree.
    """

    def __init__(self, model: Any, target: str | int | None = None) -> None:
        self.model = model
        self.index: int = model.schema.target_position(target)
        self.target: Target = model.schema.targets[self.index]
        self.labels: list[Any] | None = None
        if self.target.classes is not None:
            labels = model._classes[self.index]
            self.labels = list(labels) if labels.dtype.kind in "Mm" else python_values(labels)
        self._width = len(self.labels) if self.labels else 1
        self.is_median: bool = model.criterion == "absolute_error"
        self.is_poisson: bool = model.criterion == "poisson"
        self.is_rate = self.target.exposure is not None
        """Whether the value is events over an exposure, which the weights hold."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Output, (self.model, self.index)

    def _own(self, per_output: Any) -> Any:
        """This output's part of what the model gives, with outputs on the last axis or listed."""
        if len(self.model.schema.targets) == 1:
            return per_output
        return (
            per_output[self.index] if isinstance(per_output, list) else per_output[..., self.index]
        )

    def predict(self, X: Any, n_jobs: int | None) -> Any:
        """Each row's probabilities, or its number."""
        predict = self.model.predict_proba if self.labels else self.model.predict
        return self._own(predict(X, n_jobs))

    def codes(self) -> dict[Any, int]:
        """Each class's position, in a new dict. It is empty in regression."""
        return {label: code for code, label in enumerate(self.labels or ())}

    @cached_property
    def costs(self) -> Floats:
        """The cost of missing each class."""
        costs = self.model.costs and self._own(self.model.costs)
        return np.array(list(costs.values())) if costs else np.ones(self._width)

    def decide(self, probabilities: Floats) -> Keys:
        """The class that the model names on these: that of most probability times cost."""
        codes: Keys = (probabilities * self.costs).argmax(axis=-1)
        return codes

    def prior(self, weighted: bool) -> Floats:
        """The training rows' class shares or value: what to predict without a tree.

        With ``weighted`` False, the shares are of plain rows where the model knows them.
        """
        if not isinstance(self.model, TreePredictor):
            mean = np.atleast_2d(self._own(self.model.expected_value))
            return self._without_class_weights(mean).ravel()
        plain = self.unweighted_shares(_ROOT)[0]
        prior: Floats = self.observed(_ROOT)[0] if weighted or np.isnan(plain[0]) else plain
        return prior

    @cached_property
    def values(self) -> Floats:
        """In regression, each node's prediction."""
        return np.ascontiguousarray(self.model.nodes.value[:, self.index, 0])

    @property
    def predicted_class(self) -> Keys:
        """Each node's class, by its position in ``labels``."""
        codes: Keys = self.model.nodes.predicted_class[:, self.index]
        return codes

    def predicted(self, nodes: Keys) -> Floats:
        """Nodes by classes of probabilities, or by 1 of numbers, as the model gives them."""
        return self._gather("value", nodes)

    def observed(self, nodes: Keys) -> Floats:
        """The same in the training rows: under sample weights, but without class weights."""
        return self._without_class_weights(self._gather("observed", nodes))

    def unweighted_shares(self, nodes: Keys) -> Floats:
        """The classes' shares of the training rows, whatever their weights; NaN if unknown."""
        if self.model.nodes.class_counts_of(int(nodes[0])) is None:
            return np.full((len(nodes), self._width), np.nan)
        return _shares(self._gather("class_counts", nodes))

    def weights(self, nodes: Keys) -> Floats:
        """The total sample weight of the nodes' training rows."""
        weights: Floats = self.model.nodes.weighted_n_node_samples[nodes]
        if self.target.class_weights is None:
            return weights
        parts = (self._gather("observed", part) @ self._inverses for part in self.pieces(nodes))
        return np.asarray(weights * np.concatenate(list(parts)))

    @np.errstate(all="ignore")
    def effective_rows(self, nodes: Keys) -> Floats:
        """How many training rows of equal weight would be as precise as each node's, after Kish."""
        arrays, targets = self.model.nodes, self.model.schema.targets
        rows: Floats = arrays.n_node_samples[nodes].astype(np.float64)
        # The class weights of several outputs cannot be taken out of their product.
        is_mixed = len(targets) > 1 and any(target.class_weights for target in targets)
        if is_mixed or not self.weighted or (squares := self.model.tree.squared_shares()) is None:
            return rows
        shares = self.weights(nodes) / arrays.weighted_n_node_samples[0]
        return at_most_rows(shares / squares[nodes] * shares, rows)

    @cached_property
    def weighted(self) -> bool:
        """Whether the training rows had sample weights."""
        if self.target.class_weights is None:
            return bool(self.model.weighted)
        nodes = self.model.nodes
        rows = nodes.n_node_samples[nodes.leaves]
        return not np.allclose(self.weights(nodes.leaves), rows, rtol=1e-9, atol=0)

    @cached_property
    def is_adjusted(self) -> bool:
        """Whether shrinkage, class weights or a constraint visibly move some leaf's prediction."""
        shift, low, high = 0.0, np.inf, -np.inf
        for leaves in self.pieces(self.model.nodes.leaves):
            # Halving keeps the differences finite.
            observed = self.observed(leaves) / 2
            shift = max(shift, np.abs(self.predicted(leaves) / 2 - observed).max())
            low, high = np.minimum(low, observed.min(0)), np.maximum(high, observed.max(0))
        return bool(shift > _VISIBLE * np.max(high - low) + 1e-12 * np.max(np.abs(high)))

    def pick(self, by_class: Callable[[Keys], Floats], nodes: Keys, codes: Keys) -> Floats:
        """For each node, its own class's entry of `predicted`, `observed` or `plain`."""
        pieces = zip(self.pieces(nodes), self.pieces(codes), strict=True)
        return np.concatenate([by_class(part)[np.arange(len(part)), at] for part, at in pieces])

    def pieces(self, array: NDArray[Any]) -> list[NDArray[Any]]:
        """The array in parts so short that a number for each item and class takes little memory."""
        step = max(1, _MOST_VALUES // self._width)
        return [array[start : start + step] for start in range(0, len(array), step)]

    def _gather(self, name: str, nodes: Keys) -> Floats:
        arrays, targets = self.model.nodes, self.model.schema.targets
        widest = max(len(target.classes or ()) for target in targets)
        # A whole array costs nodes times classes, and one node's values cost its subtree.
        if len(arrays) * len(targets) * widest <= 4 * _MOST_VALUES:
            values = getattr(arrays, name)[nodes]
        else:
            values = np.array([getattr(arrays, f"{name}_of")(node) for node in nodes.tolist()])
        return np.asarray(values[:, self.index, : self._width], np.float64)

    @cached_property
    def _inverses(self) -> Floats:
        """The factors that undo class weights. A class of weight 0 has no rows in the tree."""
        return np.array([1 / weight if weight else 0 for weight in self.target.class_weights or ()])

    def _without_class_weights(self, shares: Floats) -> Floats:
        return shares if self.target.class_weights is None else _shares(shares * self._inverses)


def at_most_rows(effective: Floats, rows: Floats) -> Floats:
    """The ``effective`` rows, unless the squares of extreme weights overflowed or vanished."""
    return np.where((effective > 0) & (effective <= rows), effective, rows)


def _shares(amounts: Floats) -> Floats:
    shares: Floats = amounts / amounts.sum(axis=1, keepdims=True)
    return shares
