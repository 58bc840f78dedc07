"""What a leaf predicts and why: its rule, or the steps that take one row to it."""

import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from oxcart.docstrings import described
from oxcart.predictor import Row, TreePredictor
from oxcart.render.wording.conditions import Condition, missing_text, paths
from oxcart.render.wording.numbers import (
    estimate_text,
    events_text,
    percent,
    quantity,
    roundings,
    total_text,
)
from oxcart.render.wording.text import printable
from oxcart.render.wording.values import full_name, target_names, value_text
from oxcart.schema.conditions import NUMBER_KINDS, split_at
from oxcart.text import counted

# A step names the row's own level, so a long list of the others adds little.
_MOST_LEVELS = 10
_MOST_SHOWN = 200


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
        model, is_rate = self.model, self.model.schema.targets[0].exposure is not None
        weighted = "weighted " * (model.weighted and not is_rate)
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
        rows = counted(self.n_rows, "row") + f" or {percent(self.share)}" * bool(weighted)
        evidence = [rows, f"{weighted}support {percent(self.support)}", *figures]
        if is_rate:
            exposure = float(model.nodes.weighted_n_node_samples[self.leaf])
            events = events_text(self._observed()[0] * exposure)
            evidence[1] = f"{events} in an exposure of {total_text(exposure)}"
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


def _per_output(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)


@dataclass(frozen=True, repr=False)
class Rule(Outcome):
    """The way to one leaf, with a condition for each column on it. It prints as a sentence."""

    conditions: tuple[Condition, ...]

    @described
    def matches(self, row: Mapping[str, Any] | Sequence[Any]) -> bool:
        """Whether a row meets every condition."""
        values = self.model._encode_row(row)
        return all(condition.holds(values[condition.feature]) for condition in self.conditions)

    def __str__(self) -> str:
        if not self.conditions:
            return f"For every row, {self.verdict()}."
        tests, untrained = [], []
        # A column and its calendar parts are missing together, so one refusal holds for them all.
        refusing = {condition.column.name for condition in self.conditions if not condition.missing}
        for condition in self.conditions:
            test, also = condition.wording()
            also *= condition.column.name not in refusing
            if also and condition.saw_missing:
                test = f"({condition})" if len(self.conditions) > 1 else str(condition)
            elif also and condition.column.has_missing is not False:
                # Naming missing values would clutter every rule of a table that had none.
                untrained.append(f"{also} {printable(condition.column.name)}")
            tests.append(test)
        sentence = f"If {' and '.join(tests)}, then {self.verdict()}."
        return (
            f"{sentence} Also for {', '.join(dict.fromkeys(untrained))}." if untrained else sentence
        )

    def __repr__(self) -> str:
        return f"<Rule for leaf {self.leaf}: {self}>"


class Rules(list[Rule]):
    """A list of rules that prints one on each line."""

    def __str__(self) -> str:
        return "\n".join(map(str, self))

    def __repr__(self) -> str:
        more = [f"... and {len(self) - _MOST_SHOWN:,} more"] * (len(self) > _MOST_SHOWN)
        return "\n".join([*map(str, self[:_MOST_SHOWN]), *more])

    def _repr_html_(self) -> str:
        return "".join(f"<p>{html.escape(line)}</p>" for line in repr(self).split("\n"))


def rules(model: TreePredictor) -> Rules:
    """A rule for each leaf, from left to right. Every possible row meets exactly one."""
    return Rules(
        Rule(model, node, tuple(conditions.values()))
        for node, conditions in paths(model)
        if model.nodes.is_leaf[node]
    )


class Step(NamedTuple):
    """One split on a row's path."""

    node: int
    value: float
    """The row's value in the split's column, encoded."""
    condition: Condition
    """The side of the split that the value is on."""
    n_rows: int
    """How many training rows went the same way."""

    def __str__(self) -> str:
        value, condition, column = self.value, self.condition, self.condition.column
        if math.isnan(value):
            test, also = condition.wording(_MOST_LEVELS)
            absent = missing_text(column)
            reason = f"{absent}, which goes with {test}" if also else absent
        else:
            if column.kind in NUMBER_KINDS:
                value = next(filter(condition.holds, roundings(value)))
            test, _ = _with_neighbour(condition, value).wording(_MOST_LEVELS)
            reason = f"{value_text(column, value)}, so {test}"
        return f"{full_name(column)} is {reason} ({counted(self.n_rows, 'row')})"


def _with_neighbour(condition: Condition, value: float) -> Condition:
    """The condition with ``value`` as a neighbour of its cuts, so no rounding crosses it."""
    low, high = condition.low, condition.high
    return replace(
        condition,
        column=condition.column._replace(flag=condition.column.flag and value in (0, 1)),
        low=low and low._replace(above=min(low.above, value)),
        high=high and high._replace(below=max(high.below, value)),
    )


@dataclass(frozen=True, repr=False)
class Explanation(Outcome):
    """The splits that take a row to its leaf. It prints a line for each."""

    steps: tuple[Step, ...]

    def __repr__(self) -> str:
        lines = [f"{number}. {step}" for number, step in enumerate(self.steps, 1)]
        return "\n".join([*lines, f"Leaf {self.leaf}: {self.verdict()}."])


def explain(model: TreePredictor, row: Row) -> Explanation:
    """Follow a row, as `Model.predict_one` takes it, from the root to its leaf."""
    values, nodes = model._encode_row(row), model.nodes
    path, steps = model.tree.path(values), []
    for node, child in pairwise(path):
        if split := split_at(model, node):
            is_left = child == int(nodes.children_left[node])
            taken = Condition(split.feature, split.column).narrowed(split, is_left)
            steps.append(Step(node, values[split.feature], taken, int(nodes.n_node_samples[child])))
    return Explanation(model, path[-1], tuple(steps))
