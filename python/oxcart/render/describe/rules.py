"""A tree as one rule for each leaf."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from oxcart.docstrings import described
from oxcart.predictor import TreePredictor
from oxcart.render.describe.conditions import Condition, paths
from oxcart.render.describe.outcome import Outcome
from oxcart.render.describe.wording import printable


@dataclass(frozen=True, repr=False)
class Rule(Outcome):
    """The way to one leaf, with a condition for each column on it. It prints as a sentence."""

    conditions: tuple[Condition, ...]

    @described
    def matches(self, row: Mapping[str, Any] | Sequence[Any]) -> bool:
        """Whether a row meets every condition."""
        values = self.model.encode_row(row)
        return all(condition.holds(values[condition.feature]) for condition in self.conditions)

    def __str__(self) -> str:
        if not self.conditions:
            return f"For every row, {self.verdict()}."
        tests, untrained = [], []
        for condition in self.conditions:
            test, also = condition.wording()
            if also and condition.saw_missing:
                test = f"({condition})" if len(self.conditions) > 1 else str(condition)
            elif also:
                # Naming missing values would clutter every rule of a table that had none.
                untrained.append(f"{also} {printable(condition.column.name)}")
            tests.append(test)
        sentence = f"If {' and '.join(tests)}, then {self.verdict()}."
        return f"{sentence} Also for {', '.join(untrained)}." if untrained else sentence

    def __repr__(self) -> str:
        return f"<Rule for leaf {self.leaf}: {self}>"


class Rules(list[Rule]):
    """A list of rules that prints one on each line."""

    def __str__(self) -> str:
        return "\n".join(map(str, self))


def rules(model: TreePredictor) -> Rules:
    """A rule for each leaf, from left to right. Every possible row meets exactly one."""
    return Rules(
        Rule(model, node, tuple(conditions.values()))
        for node, conditions in paths(model)
        if model.nodes.is_leaf[node]
    )
