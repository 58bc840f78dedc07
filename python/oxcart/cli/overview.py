"""A model in brief."""

import numpy as np

from oxcart.fronts.model import Model
from oxcart.render.describe.text import export_text

_MOST_LINES = 80
_DEEPEST = 12
_MOST_LEVELS = 6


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
    """As much of the tree as fits on a screen or two."""
    depth = _depth_that_fits(model)
    text = export_text(model, max_depth=max(depth - 1, 0), max_levels=_MOST_LEVELS)
    if depth < model.depth:
        text += f"(Down to depth {depth} of {model.depth}. `oxcart show MODEL` prints all.)\n"
    return text


def _depth_that_fits(model: Model) -> int:
    left, right = model.nodes.children_left, model.nodes.children_right
    frontier, splits = np.array([0]), 0
    for depth in range(_DEEPEST):
        frontier = frontier[left[frontier] >= 0]
        splits += len(frontier)
        # A split takes a line for each side, and adds one leaf.
        if not len(frontier) or 3 * splits + 1 > _MOST_LINES:
            return depth
        frontier = np.concatenate([left[frontier], right[frontier]])
    return _DEEPEST
