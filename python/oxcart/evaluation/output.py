"""One output of a model, and what the model predicts for it."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from oxcart.evaluation.sums import Floats, Keys
from oxcart.model.labels import class_arrays, python_values
from oxcart.model.schema import Target


class Output:
    """One output of a tree or a forest. ``target`` is its name or position among several.

    ``labels`` are its classes as plain values, or None in regression. Whatever is given by node
    needs a tree.
    """

    def __init__(self, model: Any, target: str | int | None = None) -> None:
        targets: tuple[Target, ...] = model.schema.targets
        choices = [known.name or index for index, known in enumerate(targets)]
        if target in choices:
            self.index = choices.index(target)
        elif target in range(len(targets)) or (target is None and len(targets) == 1):
            self.index = int(target or 0)
        else:
            raise ValueError(f"target must name one of the model's outputs: {choices}.")
        self.model, self.target = model, targets[self.index]
        self.labels: list[Any] | None = None
        if self.target.classes is not None:
            (labels,) = class_arrays([self.target])
            self.labels = list(labels) if labels.dtype.kind in "Mm" else python_values(labels)
        self.is_median: bool = model.criterion == "absolute_error"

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

    @cached_property
    def costs(self) -> Floats:
        """The cost of missing each class."""
        costs = getattr(self.model, "costs", None)
        costs = costs and self._own(costs)
        return np.array(list(costs.values())) if costs else np.ones(len(self.labels or ()))

    def decide(self, probabilities: Floats) -> Keys:
        """The class that the model names on these probabilities: the costliest to miss."""
        codes: Keys = (probabilities * self.costs).argmax(axis=-1)
        return codes

    def prior(self, weighted: bool) -> Floats:
        """The training rows' class shares or value, as a model with no splits would predict."""
        if hasattr(self.model, "nodes"):
            return np.array(self.model.nodes.value_of(0)[self.index, : len(self.labels or "x")])
        return np.atleast_1d(self._own(self.model.expected_value))

    @cached_property
    def values(self) -> Floats:
        """In regression, each node's prediction."""
        return np.ascontiguousarray(self.model.nodes.value[:, self.index, 0])

    @property
    def predicted_class(self) -> Keys:
        """Each node's class, by its position in ``labels``."""
        codes: Keys = self.model.nodes.predicted_class[:, self.index]
        return codes

    def probabilities(self, nodes: Keys) -> Floats:
        """These nodes' probabilities of each class."""
        count = len(self.labels or ())
        return np.array([self.model.nodes.value_of(n)[self.index, :count] for n in nodes.tolist()])
