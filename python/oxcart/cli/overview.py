"""A model in brief."""

import numpy as np

from oxcart.describe.text import export_text
from oxcart.model import Model

_MOST_LINES = 80
_DEEPEST = 12
_WIDEST = 160


def task_of(model: Model) -> str:
    return "regression" if model.schema.targets[0].classes is None else "classification"


def size_text(model: Model) -> str:
    return f"{model.n_leaves:,} {'leaf' if model.n_leaves == 1 else 'leaves'}, depth {model.depth}"


def describe_model(model: Model) -> dict[str, object]:
    """The facts about a model, for JSON. Of several outputs, this describes the first."""
    columns, target = model.schema.columns, model.schema.targets[0]
    importances = model.feature_importances.tolist()
    return {
        "task": task_of(model),
        "target": target.name,
        "classes": target.classes,
        "columns": {column.name: column.kind for column in columns},
        "criterion": model.criterion,
        "n_leaves": model.n_leaves,
        "depth": model.depth,
        "importances": dict(zip((column.name for column in columns), importances, strict=True)),
    }


def short_tree(model: Model) -> str:
    """As many levels of the tree as fit on a screen or two."""
    levels = _levels_that_fit(model)
    lines = export_text(model, max_depth=max(levels - 1, 0)).split("\n")[:-1]
    short = [line if len(line) <= _WIDEST else _without_middle(line) for line in lines]
    if levels < model.depth:
        short.append(f"(Down to depth {levels} of {model.depth}. `oxcart show MODEL` prints all.)")
    return "".join(f"{line}\n" for line in short)


def _without_middle(line: str) -> str:
    return f"{line[: _WIDEST - 30]} ... {line[-25:]}"


def _levels_that_fit(model: Model) -> int:
    left, right = model.nodes.children_left, model.nodes.children_right
    frontier, splits = np.array([0]), 0
    for levels in range(_DEEPEST):
        frontier = frontier[left[frontier] >= 0]
        splits += len(frontier)
        # A split takes a line for each side, and adds one leaf.
        if not len(frontier) or 3 * splits + 1 > _MOST_LINES:
            return levels
        frontier = np.concatenate([left[frontier], right[frontier]])
    return _DEEPEST
