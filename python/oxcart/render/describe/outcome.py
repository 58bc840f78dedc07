"""What a node predicts, and on what evidence."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from oxcart.predictor import Predictor, TreePredictor
from oxcart.render.describe.wording import estimate_text, percent, printable, quantity
from oxcart.text import counted


@dataclass(frozen=True, repr=False)
class Outcome:
    """A leaf's prediction. With several outputs, ``prediction`` and ``confidence`` are tuples."""

    model: TreePredictor = field(compare=False)
    leaf: int

    @property
    def prediction(self) -> Any:
        """The class or the number."""
        return _per_output(_predictions(self.model, self.leaf))

    @property
    def confidence(self) -> Any:
        """The probability of the predicted class; None in regression."""
        if self.model.schema.targets[0].classes is None:
            return None
        return _per_output(self.model.nodes.confidence[self.leaf].tolist())

    @property
    def n_rows(self) -> int:
        """How many training rows reach the leaf."""
        return int(self.model.nodes.n_node_samples[self.leaf])

    @property
    def support(self) -> float:
        """The share of the training weight that reaches the leaf."""
        weights = self.model.nodes.weighted_n_node_samples
        return float(weights[self.leaf] / weights[0])

    @property
    def share(self) -> float:
        """The share of the training rows that reach the leaf, whatever their weights."""
        return self.n_rows / int(self.model.nodes.n_node_samples[0])

    @property
    def observed(self) -> Any:
        """The plain share of the leaf's rows that are of the predicted class.

        In regression it is their value before shrinkage. It is None for a weighted classifier
        from a file of format version 1, which kept no plain counts.
        """
        observed = self._observed()
        if self.confidence is None:
            return _per_output(_as_predicted(self.model, observed))
        return _per_output(observed) if observed else None

    def _observed(self) -> list[float]:
        nodes = self.model.nodes
        if self.model.classes is None:
            return list(nodes.observed[self.leaf, :, 0].tolist())
        if (counts := nodes.class_counts_of(self.leaf)) is None:
            return []
        outputs = zip(counts, nodes.predicted_class[self.leaf], strict=True)
        return [int(by_class[code]) / self.n_rows for by_class, code in outputs]

    def verdict(self) -> str:
        """``species is Gentoo (122 rows, support 35.5%, confidence 100%)``.

        A weighted or shrunken figure is followed by the one that the plain rows give.
        """
        model, weighted = self.model, "weighted " * self.model.weighted
        claims = prediction_texts(model, self.leaf)
        if model.classes is None:
            seen = _value_texts(model, self._observed())
            figures = [f"{weighted}observed {' and '.join(seen)}"] * (seen != claims)
        else:
            confidence = " and ".join(map(percent, model.nodes.confidence[self.leaf]))
            observed = " and ".join(map(percent, self._observed()))
            figures = [f"{weighted}confidence {confidence}"]
            if observed and (weighted or observed != confidence):
                figures.append(f"right for {observed} of its rows")
        rows = counted(self.n_rows, "row") + f" or {percent(self.share)}" * model.weighted
        evidence = [rows, f"{weighted}support {percent(self.support)}", *figures]
        pairs = zip(target_names(model), claims, strict=True)
        return (
            f"{' and '.join(f'{name} is {claim}' for name, claim in pairs)} ({', '.join(evidence)})"
        )


def _value_texts(model: TreePredictor, values: list[float]) -> list[str]:
    return [
        quantity(value, duration=True) if target.is_duration else estimate_text(value)
        for target, value in zip(model.schema.targets, values, strict=True)
    ]


def _as_predicted(model: TreePredictor, values: list[float]) -> list[Any]:
    """A regression's numbers as `Model.predict_one` gives them."""
    if all(target.is_duration for target in model.schema.targets):
        return [timedelta(microseconds=value) for value in values]
    return values


def _predictions(model: TreePredictor, node: int) -> list[Any]:
    """A node's prediction for each output."""
    if model.classes is None:
        return _as_predicted(model, model.nodes.value[node, :, 0].tolist())
    outputs = zip(model._classes, model.nodes.predicted_class[node], strict=True)
    return [
        labels[code] if labels.dtype.kind in "Mm" else labels.item(code) for labels, code in outputs
    ]


def prediction_texts(model: TreePredictor, node: int) -> list[str]:
    """A node's prediction for each output, as text."""
    if model.classes is None:
        return _value_texts(model, model.nodes.value[node, :, 0].tolist())
    return list(map(printable, _predictions(model, node)))


def target_names(model: Predictor[Any]) -> list[str]:
    """What to call each output."""
    targets = model.schema.targets
    noun = "value" if targets[0].classes is None else "class"
    return [
        printable(target.name or (f"the {noun}" if len(targets) == 1 else f"output {index}"))
        for index, target in enumerate(targets)
    ]


def _per_output(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)
