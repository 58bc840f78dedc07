"""A tree as shallow lists of cases, for languages that limit nesting.

At each split, the side that needs less nesting becomes a case, and the other side carries on in
the same list. A chain of any depth is then one list, and n leaves nest at most log2(n) deep.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from oxcart.schema.conditions import Split, splits

if TYPE_CHECKING:
    from oxcart.predictor import TreePredictor


class Case(NamedTuple):
    """The rows that go to one side of a split, and what becomes of them."""

    split: Split
    left: bool
    then: Cases


@dataclass
class Cases:
    """The first case that holds decides, and ``otherwise`` is the result when none does."""

    otherwise: str
    backwards: list[Case] = field(default_factory=list)
    """The cases from last to first, the order in which they are found."""
    nesting: int = 0
    n_results: int = 1

    def in_order(self) -> list[Case]:
        return self.backwards[::-1]


def as_cases(model: TreePredictor, result_of: Callable[[int], str]) -> Cases:
    """Lay out a tree, given each leaf's result. Splits that cannot change it are dropped."""
    lefts, rights = model.nodes.children_left.tolist(), model.nodes.children_right.tolist()
    below: dict[int, Cases] = {}
    for node, split in reversed(list(enumerate(splits(model)))):
        if split is None:
            below[node] = Cases(result_of(node))
            continue
        left, right = below.pop(lefts[node]), below.pop(rights[node])
        nest_left = (left.nesting, left.n_results) <= (right.nesting, right.n_results)
        nested, rest = (left, right) if nest_left else (right, left)
        if rest.backwards or nested.otherwise != rest.otherwise:
            rest.backwards.append(Case(split, nest_left, nested))
            rest.nesting = max(rest.nesting, nested.nesting + 1)
            rest.n_results += nested.n_results
        below[node] = rest
    return below[0]


def tested_features(cases: Cases) -> list[int]:
    """The positions of the features that any case tests, rising."""
    features = set()
    pending = [cases]
    while pending:
        for case in pending.pop().backwards:
            features.add(case.split.feature)
            pending.append(case.then)
    return sorted(features)


def tested_columns(model: TreePredictor, cases: Cases) -> list[int]:
    """The positions of the columns that any case tests, themselves or by a calendar part."""
    sources = [*range(len(model.schema.columns)), *model._part_sources]
    return sorted({sources[feature] for feature in tested_features(cases)})
