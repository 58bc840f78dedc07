"""``oxcart explain``."""

from pathlib import Path

import click
import numpy as np
import polars as pl

from oxcart import load
from oxcart.cli import terminal
from oxcart.cli.file_options import file_options, open_table
from oxcart.cli.paths import DATA, model_argument
from oxcart.data.reading.batches import locate, read_batches
from oxcart.data.reading.cells import Place
from oxcart.data.reading.columns import Interpreter
from oxcart.data.reading.known import KnownColumns
from oxcart.data.reading.names import Names, listed
from oxcart.data.reading.options import ReadOptions
from oxcart.fronts.model import Model
from oxcart.render.describe.wording import counted, estimate_text, printable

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
    help="A value to use, or to put in place of the row's. COLUMN= is a gap.",
)
@click.option("--shap", is_flag=True, help="Add each column's contribution.")
@file_options
def explain(
    model_path: Path,
    data: Path | None,
    numbers: tuple[int, ...],
    typed: tuple[str, ...],
    shap: bool,
    reading: ReadOptions,
) -> None:
    """Follow a row from the root to its leaf.

    The row comes from DATA, from --set, or from both.
    """
    if data is None and (numbers or not typed):
        raise click.UsageError("Give a table and --row N, or values with --set COLUMN=VALUE.")
    model = load(model_path)
    if shap and len(model.schema.targets) > 1:
        raise ValueError("--shap needs a model with one output.")
    reading = reading.after(model.schema.reading)
    changes = _typed_values(model, typed, reading)
    if data is None:
        terminal.say(_account(model, _completed(model, changes), shap))
        return
    rows = _rows_of_file(model, data, reading, numbers or (1,))
    accounts = (
        f"Row {number}\n{_account(model, rows[number] | changes, shap)}" for number in sorted(rows)
    )
    terminal.say("\n\n".join(accounts))


def _typed_values(model: Model, typed: tuple[str, ...], reading: ReadOptions) -> Row:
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


def _completed(model: Model, given: Row) -> Row:
    """The typed values, which need to cover only the columns on their own path."""
    columns = model.schema.columns
    row = dict.fromkeys(column.name for column in columns) | given
    asked = (step.condition.column.name for step in model.explain(row).steps)
    if absent := next((name for name in asked if name not in given), None):
        raise ValueError(
            f"The tree asks for {listed([absent])} next. Add --set COLUMN=VALUE for it, "
            "with no value for a gap."
        )
    return row


def _rows_of_file(
    model: Model, data: Path, reading: ReadOptions, numbers: tuple[int, ...]
) -> dict[int, Row]:
    file = open_table(data, reading)
    rows, passed = {}, 0
    for values, _ in read_batches(file, locate(file, model.schema)):
        for number in numbers:
            if passed < number <= passed + values.height:
                rows[number] = values.row(number - passed - 1, named=True)
        passed += values.height
        if passed >= max(numbers):
            return rows
    raise ValueError(f"There is no row {max(numbers):,}: the table has {counted(passed, 'row')}.")


def _account(model: Model, row: Row, shap: bool) -> str:
    explanation = model.explain(row)
    if not shap:
        return str(explanation)
    shares, subject = model.shap_values(pl.DataFrame([row]))[0], "the prediction"
    outcome = explanation.prediction
    if model.schema.targets[0].classes:
        shares = shares[:, model.nodes.predicted_class[explanation.leaf, 0]]
        subject, outcome = f"the probability of {printable(outcome)}", explanation.confidence
    average = estimate_text(outcome - shares.sum())
    lines = [
        f"{shares[at]:>+12.4g}  {printable(model.schema.columns[at].name)}"
        for at in np.argsort(-np.abs(shares), kind="stable")
        if shares[at]
    ]
    heading = f"Contributions to {subject}, from its average of {average}:"
    return "\n".join([str(explanation), heading, *lines])
