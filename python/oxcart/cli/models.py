"""Loading the model that a command works on."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oxcart.cli.file_options import open_table
from oxcart.cli.values import number_pairs
from oxcart.data.reading.options import ReadOptions
from oxcart.model.loading import AnyModel, load
from oxcart.model.tree import Model
from oxcart.schema.labels import by_class

if TYPE_CHECKING:
    from oxcart.data.reading.files import TableFile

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
        model = model._with_reading(fitted._replace(missing=tuple(missing)))
    if not costs:
        return model
    classes = _classes_for("--cost", model)
    return model.with_costs(by_class(classes, number_pairs("--cost", costs), "--cost"))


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


def open_rows(
    model: AnyModel, data: Path | tuple[Path, ...], reading: ReadOptions, target: str | None
) -> "TableFile":
    """A file of new rows, which may have their true values."""
    wanted = *model.used_columns, target or model.schema.targets[0].name
    return open_table(data, reading.for_model(model.schema, *wanted))
