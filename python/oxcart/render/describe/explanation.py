"""One row's way through a tree."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from oxcart.predictor import Row, TreePredictor
from oxcart.render.describe.conditions import Condition, missing_text
from oxcart.render.describe.outcome import Outcome
from oxcart.render.describe.values import value_text
from oxcart.render.describe.wording import printable, roundings
from oxcart.schema.conditions import NUMBER_KINDS, split_at
from oxcart.text import counted

# A step names the row's own level, so a long list of the others adds little.
_MOST_LEVELS = 10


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
        return f"{printable(column.name)} is {reason} ({counted(self.n_rows, 'row')})"


def _with_neighbour(condition: Condition, value: float) -> Condition:
    """The condition with ``value`` as a neighbour of its cuts, so no rounding crosses it."""
    low, high = condition.low, condition.high
    return replace(
        condition,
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
    values, nodes = model.encode_row(row), model.nodes
    path, steps = model.tree.path(values), []
    for node, child in pairwise(path):
        if split := split_at(model, node):
            is_left = child == int(nodes.children_left[node])
            taken = Condition(split.feature, split.column).narrowed(split, is_left)
            steps.append(Step(node, values[split.feature], taken, int(nodes.n_node_samples[child])))
    return Explanation(model, path[-1], tuple(steps))
