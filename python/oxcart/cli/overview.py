"""A model in brief."""

import numpy as np

from oxcart.cli.models import AnyModel
from oxcart.fronts.model import Model
from oxcart.render.describe.figures import Captions
from oxcart.render.describe.outline import outline
from oxcart.render.describe.wording import counted, percent, printable

_MOST_NODES = 81
_DEEPEST = 12
_MOST_LEVELS = 6
_MOST_IMPORTANCES = 10


def task_of(model: AnyModel) -> str:
    return "regression" if model.schema.targets[0].classes is None else "classification"


def size_text(model: AnyModel) -> str:
    if isinstance(model, Model):
        return f"{counted(model.n_leaves, 'leaf')}, depth {model.depth}"
    return f"{counted(model.n_trees, 'tree')}, {model.n_leaves:,} leaves in all"


def describe_model(model: AnyModel) -> dict[str, object]:
    """The facts about a model, for JSON. Of several outputs, this describes the first."""
    columns, target = model.schema.columns, model.schema.targets[0]
    costs = model.costs if len(model.schema.targets) == 1 else None
    return {
        "task": task_of(model),
        "target": target.name,
        "classes": target.classes,
        "columns": {column.name: column.kind for column in columns},
        "criterion": model.criterion,
        "n_trees": 1 if isinstance(model, Model) else model.n_trees,
        "n_leaves": model.n_leaves,
        "depth": model.depth if isinstance(model, Model) else None,
        "shrinkage": model.shrinkage,
        "costs": costs and {str(label): cost for label, cost in costs.items()},
        "importances": dict(
            zip(model.feature_names, model.feature_importances.tolist(), strict=True)
        ),
    }


def importance_lines(model: AnyModel) -> list[str]:
    """The columns that remove the most impurity, with their shares."""
    shares = model.feature_importances
    ranked = [at for at in np.argsort(-shares, kind="stable")[:_MOST_IMPORTANCES] if shares[at] > 0]
    lines = [f"{percent(shares[at]):>8}  {printable(model.feature_names[at])}" for at in ranked]
    return ["The most important columns:", *lines] if lines else []


def tree_text(
    model: Model, max_depth: int | None, label: object, max_levels: int | None = None
) -> str:
    """The outline, and what a reader must know of its weights, shrinkage and costs."""
    notes = Captions(model, np.array([0]), label=label, target=0).notes()
    return outline(model, max_depth, max_levels, label) + "".join(f"{note}\n" for note in notes)


def short_tree(model: Model, label: object) -> str:
    """As much of the tree as fits on a screen or two."""
    depth = _depth_that_fits(model)
    text = tree_text(model, depth, label, _MOST_LEVELS)
    if depth < model.depth:
        text += (
            f"(Down to depth {depth} of {model.depth}. `oxcart show MODEL` prints all, and "
            "`--leaves N` finds a smaller tree.)\n"
        )
    return text


def _depth_that_fits(model: Model) -> int:
    nodes_down_to = np.bincount(model.nodes.depth)[: _DEEPEST + 1].cumsum()
    return int(np.count_nonzero(nodes_down_to <= _MOST_NODES)) - 1
