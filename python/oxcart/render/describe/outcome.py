"""What a node predicts, and on what evidence."""

from dataclasses import dataclass, field
from typing import Any

from oxcart.predictor import TreePredictor
from oxcart.render.describe.view import class_arrays
from oxcart.render.describe.wording import counted, estimate_text, percent, printable


@dataclass(frozen=True, repr=False)
class Outcome:
    """A leaf's prediction. With several outputs, ``prediction`` and ``confidence`` are tuples."""

    model: TreePredictor = field(compare=False)
    leaf: int

    @property
    def prediction(self) -> Any:
        """The class or the number."""
        return _per_output(predictions(self.model, self.leaf))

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

    def verdict(self) -> str:
        """``species is Gentoo (122 rows, support 35.5%, confidence 100%)``."""
        claims = zip(target_names(self.model), predictions(self.model, self.leaf), strict=True)
        evidence = [counted(self.n_rows, "row"), f"support {percent(self.support)}"]
        if self.confidence is None:
            texts = [f"{name} is {estimate_text(number)}" for name, number in claims]
        else:
            texts = [f"{name} is {printable(label)}" for name, label in claims]
            shares = self.model.nodes.confidence[self.leaf]
            evidence.append(f"confidence {' and '.join(map(percent, shares))}")
        return f"{' and '.join(texts)} ({', '.join(evidence)})"


def predictions(model: TreePredictor, node: int) -> list[Any]:
    """A node's prediction for each output."""
    if model.classes is None:
        return list(model.nodes.value[node, :, 0].tolist())
    outputs = zip(class_arrays(model), model.nodes.predicted_class[node], strict=True)
    return [
        labels[code] if labels.dtype.kind in "Mm" else labels.item(code) for labels, code in outputs
    ]


def target_names(model: TreePredictor) -> list[str]:
    """What to call each output."""
    targets = model.schema.targets
    noun = "value" if targets[0].classes is None else "class"
    return [
        printable(target.name or (f"the {noun}" if len(targets) == 1 else f"output {index}"))
        for index, target in enumerate(targets)
    ]


def _per_output(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)
