"""The facts about a model that a report starts with."""

from oxcart.model.loading import AnyModel
from oxcart.model.tree import Model


def task_of(model: AnyModel) -> str:
    return "regression" if model.schema.targets[0].classes is None else "classification"


def describe_model(model: AnyModel) -> dict[str, object]:
    """The facts about a model, for JSON. Of several outputs, this describes the first."""
    columns, target = model.schema.columns, model.schema.targets[0]
    costs = model.costs if len(model.schema.targets) == 1 else None
    return {
        "task": task_of(model),
        "target": target.name,
        "exposure": target.exposure or None,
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
