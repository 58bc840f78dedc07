"""A tree as indented text, with each node's rows and rate."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oxcart.predictor import TreePredictor
from oxcart.render.checks import check_counts
from oxcart.render.wording.captions import Captions
from oxcart.render.wording.conditions import plain_branch, sides
from oxcart.render.wording.splits import split_marks
from oxcart.render.wording.text import aligned, condition_lines
from oxcart.render.wording.values import subject, target_names
from oxcart.schema.conditions import split_at

_WIDTH = 64
_NARROWEST = 28
_LETTERS_A_LEVEL = 12
# Deeper lines state their depth, so that a chain's text does not grow with its length squared.
_DEEPEST_INDENT = 24


def outline(
    model: TreePredictor,
    max_depth: int | None = None,
    max_levels: int | None = None,
    label: Any = None,
) -> str:
    """A line for each node down to ``max_depth`` splits, and such a table for each output.

    ``max_levels`` shortens lists of levels to about so many. ``label`` is the class whose share
    is shown.
    """
    check_counts(0, max_depth=max_depth)
    check_counts(1, max_levels=max_levels)
    names = target_names(model)
    if len(names) == 1:
        return _outline(model, max_depth, max_levels, label, 0)
    return "\n".join(
        f"{name}:\n{_outline(model, max_depth, max_levels, label, index)}"
        for index, name in enumerate(names)
    )


def _branches(
    model: TreePredictor, max_depth: int | None, most_letters: int | None
) -> Iterator[tuple[int, int, str, str]]:
    """Each node with its depth, and the column's name and the test that lead to it."""
    nodes, pending = model.nodes, [(0, 0, "all", "rows")]
    while pending:
        node, depth, _, _ = branch = pending.pop()
        yield branch
        if depth != max_depth and (split := split_at(model, node)):
            for is_left in reversed(sides(split)):
                child = (nodes.children_left if is_left else nodes.children_right)[node]
                test = plain_branch(split, is_left, most_letters)
                pending.append((int(child), depth + 1, subject(split.column), test))


def _outline(
    model: TreePredictor, max_depth: int | None, max_levels: int | None, label: Any, target: int
) -> str:
    most_letters = None if max_levels is None else _LETTERS_A_LEVEL * max_levels
    branches = list(_branches(model, max_depth, most_letters))
    nodes = np.array([node for node, *_ in branches])
    captions = Captions(model, nodes, label=label, target=target)
    observed = captions.columns(captions.summary.training, in_full=False)
    predicted = captions.prediction_columns()

    marks = split_marks(model)
    table = [["", *observed, *predicted, "leaf", *["split"] * bool(marks)]]
    for at, (node, depth, name, test) in enumerate(branches):
        indent = "|  " * (depth - 1) if depth <= _DEEPEST_INDENT else f"[depth {depth}] "
        first, *rest = condition_lines(name, test, max(_WIDTH - len(indent), _NARROWEST))
        is_leaf = model.nodes.is_leaf[node]
        is_end = is_leaf or depth == max_depth
        # Among many classes, a rate means nothing without its class.
        says_class = is_end or captions.summary.code is None
        table.append(
            [
                f"{indent}|- {first}" if depth else first,
                *(cells[at] for cells in observed.values()),
                *(
                    cells[at] if (says_class if heading == "class" else is_end) else ""
                    for heading, cells in predicted.items()
                ),
                str(node) if is_leaf else "..." * is_end,
                *[marks.get(int(model.nodes.parent[node]), "")] * bool(marks),
            ]
        )
        table += [[f"{indent}|    {line}"] + [""] * (len(table[0]) - 1) for line in rest]
    return "".join(f"{line}\n" for line in aligned(table))
