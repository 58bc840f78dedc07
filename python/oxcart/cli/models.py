"""Loading the model that a command works on."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import click

from oxcart.cli.values import by_class
from oxcart.data.reading.options import ReadOptions
from oxcart.model.forest import Forest
from oxcart.model.loading import load
from oxcart.model.tree import Model
from oxcart.schema.types import Reading

AnyModel: TypeAlias = Model | Forest

model_argument = click.argument(
    "model_path", metavar="MODEL", type=click.Path(dir_okay=False, path_type=Path)
)
cost_option = click.option(
    "--cost",
    "costs",
    metavar="CLASS=X,...",
    multiple=True,
    help="What it costs to miss a row of this class; others cost 1. Changes labels only.",
)
label_option = click.option("--label", metavar="CLASS", help="The class whose rate is shown.")


def load_model(path: Path, costs: Sequence[str], reading: ReadOptions | None = None) -> AnyModel:
    """The saved model, as ``--cost`` and ``--not-missing`` change it."""
    model = load(path)
    if reading and reading.not_missing and (fitted := model.schema.reading):
        missing = ReadOptions(not_missing=reading.not_missing).after(fitted).missing
        model = with_reading(model, fitted._replace(missing=tuple(missing)))
    if not costs:
        return model
    return model.with_costs(by_class("--cost", costs, _classes_for("--cost", model)))


def with_reading(model: AnyModel, reading: Reading) -> AnyModel:
    """The model of a file that was read so. A plain file gives the same model as a data frame."""
    is_plain = reading in (Reading(), Reading(decimal="."))
    schema = model.schema._replace(reading=None if is_plain else reading)
    return Model(model.tree, schema) if isinstance(model, Model) else Forest(model.forest, schema)


def chosen_label(model: AnyModel, label: str | None) -> object:
    """The class that ``--label`` names, or None."""
    if label is None:
        return None
    return _classes_for("--label", model)[model._class_code(0, label, "--label")]


def one_tree(model: AnyModel, what: str, instead: str = "") -> Model:
    """``model``, which must be a single tree to be of use for ``what``."""
    if isinstance(model, Model):
        return model
    raise ValueError(f"{what} needs a single tree, but this model is a forest. {instead}".strip())


def _classes_for(option: str, model: AnyModel) -> Sequence[object]:
    first, *others = model.schema.targets
    if others:
        raise ValueError(f"{option} needs a model with one output.")
    if first.classes is None:
        raise ValueError(f"{option} is for classification, but this model predicts a number.")
    return list(model.classes)
