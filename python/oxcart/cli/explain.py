"""``oxcart explain``."""

from pathlib import Path

import click
import numpy as np
import polars as pl

from oxcart.cli import terminal
from oxcart.cli.file_options import file_options, open_table
from oxcart.cli.models import cost_option, load_model, model_argument, one_tree
from oxcart.cli.paths import DATA
from oxcart.data.reading.batches import locate, read_batches
from oxcart.data.reading.cells import Place
from oxcart.data.reading.columns import Interpreter
from oxcart.data.reading.known import KnownColumns
from oxcart.data.reading.names import Names
from oxcart.data.reading.options import ReadOptions
from oxcart.model.loading import AnyModel
from oxcart.model.tree import Model
from oxcart.render.wording.numbers import quantity
from oxcart.render.wording.text import printable
from oxcart.text import counted, listed

Row = dict[str, object]


@click.command()
@model_argument
@click.argument("data", type=DATA, required=False)
@click.option(
    "-r",
    "--row",
    "numbers",
    metavar="N",
    type=click.IntRange(1),
    multiple=True,
    help="The row of DATA, counted from 1 below the header. The first by default.",
)
@click.option(
    "-s",
    "--set",
    "typed",
    metavar="COLUMN=VALUE",
    multiple=True,
    help="A value to use, or to put in place of the row's. COLUMN= is missing.",
)
@click.option("--shap", is_flag=True, help="Add each column's contribution.")
@cost_option
@file_options
def explain(
    model_path: Path,
    data: Path | None,
    numbers: tuple[int, ...],
    typed: tuple[str, ...],
    shap: bool,
    costs: tuple[str, ...],
    reading: ReadOptions,
) -> None:
    """Follow a row from the root to its leaf.

    The row comes from DATA, from --set, or from both.
    """
    if data is None and (numbers or not typed):
        raise click.UsageError("Give a table and --row N, or values with --set COLUMN=VALUE.")
    model = load_model(model_path, costs, reading)
    if not shap:
        one_tree(model, "Following a row to its leaf", "Add --shap for each column's contribution.")
    if shap and len(model.schema.targets) > 1:
        raise ValueError("--shap needs a model with one output.")
    reading = reading.for_model(model.schema, *model.used_columns)
    changes = _typed_values(model, typed, reading)
    if data is None:
        terminal.say(_account(model, _completed(model, changes), shap))
        return
    rows = _rows_of_file(model, data, reading, numbers or (1,))
    accounts = (
        f"Row {number}\n{_account(model, rows[number] | changes, shap)}" for number in sorted(rows)
    )
    terminal.say("\n\n".join(accounts))


def _typed_values(model: AnyModel, typed: tuple[str, ...], reading: ReadOptions) -> Row:
    if not typed:
        return {}
    columns = {column.name: column for column in model.schema.columns}
    names, cells = Names(list(columns)), {}
    for pair in typed:
        # Both a name and a value may hold an equals sign.
        cuts = [at for at, character in enumerate(pair) if character == "="]
        if not cuts:
            raise click.UsageError(f"--set takes COLUMN=VALUE, not {pair!r}.")
        cut = next((at for at in cuts if names.matches(pair[:at])), cuts[0])
        cells[names.find(pair[:cut])] = [pair[cut + 1 :]]
    interpreter = Interpreter(reading, reading.fitted.separator, terminal.note)
    numeric = names.find_all(reading.numeric)
    reader = KnownColumns({name: columns[name] for name in cells}, interpreter, numeric)
    values = reader.read(pl.DataFrame(cells), Place("--set"))
    reader.report_unseen()
    return values.row(0, named=True)


def _completed(model: AnyModel, given: Row) -> Row:
    """The typed values. For one tree, they need to cover only the columns on their own path."""
    row = dict.fromkeys(model.feature_names) | given
    if isinstance(model, Model):
        asked = [step.condition.column.name for step in model.explain(row).steps]
    else:
        asked = list(model.used_columns)
    if absent := next((name for name in asked if name not in given), None):
        raise ValueError(
            f"The model asks for {listed([absent])} next. Add --set COLUMN=VALUE for it, "
            "with no value if it is missing."
        )
    return row


def _rows_of_file(
    model: AnyModel, data: Path, reading: ReadOptions, numbers: tuple[int, ...]
) -> dict[int, Row]:
    file = open_table(data, reading)
    rows, passed = {}, 0
    columns = locate(file, model.schema, model.used_columns)
    for values, _ in read_batches(file, model.schema, columns):
        for number in numbers:
            if passed < number <= passed + values.height:
                rows[number] = values.row(number - passed - 1, named=True)
        passed += values.height
        if passed >= max(numbers):
            return rows
    raise ValueError(f"There is no row {max(numbers):,}: the table has {counted(passed, 'row')}.")


def _account(model: AnyModel, row: Row, shap: bool) -> str:
    lines = [str(model.explain(row))] if isinstance(model, Model) else []
    return "\n".join(lines + _contributions(model, row) if shap else lines)


def _contributions(model: AnyModel, row: Row) -> list[str]:
    """The row's SHAP values for its predicted class or number, from the largest."""
    target = model.schema.targets[0]
    shares, average = model.shap_values(pl.DataFrame([row]))[0], model.expected_value
    subject = "the prediction"
    if target.classes:
        label = model.predict_one(row)
        at = model._class_code(0, label)
        shares, average = shares[:, at], average[at]
        subject = f"the probability of {printable(label)}"

    def amount(number: float) -> str:
        return quantity(number, target.is_duration)

    order = [at for at in np.argsort(-np.abs(shares), kind="stable") if shares[at]]
    signed = [f"{'-+'[int(shares[at] > 0)]}{amount(abs(shares[at]))}" for at in order]
    return [
        f"Contributions to {subject}, from its average of {amount(average)} "
        f"to {amount(average + shares.sum())}:",
        *(
            f"{text:>12}  {printable(model.feature_names[at])}"
            for text, at in zip(signed, order, strict=True)
        ),
    ]
