"""``oxcart evaluate``."""

from collections.abc import Sequence
from pathlib import Path

import click
import polars as pl
from rich.cells import cell_len

from oxcart import load
from oxcart.cli import terminal
from oxcart.cli.file_options import file_options, open_table
from oxcart.cli.overview import task_of
from oxcart.cli.paths import DATA, model_argument
from oxcart.cli.scores import ClassScorer, score_text, scorer, scores_text
from oxcart.data.preparation import as_target, check_weights, is_present
from oxcart.data.reading.advice import quoted
from oxcart.data.reading.batches import locate, read_batches
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.text import as_text
from oxcart.fronts.model import Model
from oxcart.model.schema import Column
from oxcart.render.describe.wording import counted, printable

_MOST_CLASSES_LISTED = 50
_MOST_CLASSES_CROSSED = 10


@click.command()
@model_argument
@click.argument("data", type=DATA)
@click.option("-t", "--target", metavar="COLUMN", help="The true values; the model's by default.")
@click.option("--weight", metavar="COLUMN", help="The column of row weights.")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@file_options
def evaluate(
    model_path: Path,
    data: Path,
    target: str | None,
    weight: str | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Score a saved model on a table that holds the true values."""
    model = load(model_path)
    if len(model.schema.targets) > 1:
        raise ValueError("This model has several outputs, and evaluate scores only one.")
    target = target or model.schema.targets[0].name
    if target is None:
        raise ValueError("The model does not know its target's name. Give it with --target.")
    file = open_table(data, reading.after(model.schema.reading))
    target, weight = file.names.find(target), weight and file.names.find(weight)
    columns, weight_name = _columns(model, file, target, weight)

    tally, rows, rows_without_target = scorer(model), 0, 0
    with terminal.progress("Evaluating") as progress:
        for values, _ in read_batches(file, columns, progress=progress, refuse_totals=True):
            known = values.filter(is_present(values[target]))
            rows += known.height
            rows_without_target += values.height - known.height
            if known.height:
                weights = known[weight_name] if weight_name else None
                if weights is not None:
                    check_weights(weights)
                tally.add(tally.predict(known), _comparable(known[target], model), weights)
    if not rows:
        raise ValueError(f"No row has a value in the target column {quoted(target)}.")

    if as_json:
        counts = {"task": task_of(model), "rows": rows, "rows_without_target": rows_without_target}
        details = _class_details(tally) if isinstance(tally, ClassScorer) else {}
        terminal.say_json(counts | tally.scores() | details)
        return
    if rows_without_target:
        terminal.say(f"Left out {counted(rows_without_target, 'row')} without a target.")
    weighted = ", weighted" * bool(weight)
    terminal.say(f"Score on {counted(rows, 'row')}{weighted}: {scores_text(tally.scores())}")
    if isinstance(tally, ClassScorer):
        terminal.say(f"\n{_class_table(tally, 'weight' if weight else 'rows')}")


def _columns(
    model: Model, file: TableFile, target: str, weight: str | None
) -> tuple[dict[str, Column], str | None]:
    """The columns to read, and the name under which the weights arrive."""
    columns = locate(file, model.schema, ignored=[target, weight or target])
    if target in columns or target == weight:
        role = "the weight" if target == weight else "one of the model's inputs"
        raise ValueError(f"{quoted(target)} is {role}, and cannot be the target too.")
    classes = model.schema.targets[0].classes or ()
    levels = () if _are_fractions(classes) else classes
    columns[target] = Column(target, "category" if levels else "number", levels)
    return columns, weight and columns.setdefault(weight, Column(weight, "number")).name


def _are_fractions(classes: Sequence[object]) -> bool:
    """``fit`` turns classes such as 0.5 and 1.0 into text, but a file may write 0,50 and 1."""
    if not classes or not all(isinstance(label, str) for label in classes):
        return False
    text = pl.Series(classes)
    return text.cast(pl.Float64, strict=False).cast(pl.String).equals(text)


def _comparable(y: pl.Series, model: Model) -> pl.Series:
    """A Parquet file's target, which keeps its own type, as the model's."""
    classes = model.schema.targets[0].classes
    if classes is None:
        return as_target(y, "regression")
    if isinstance(classes[0], str):
        is_number = y.dtype.is_numeric() and _are_fractions(classes)
        return as_text(y.cast(pl.Float64) if is_number else y)
    if not (y.dtype.is_numeric() or y.dtype == pl.Boolean):
        raise ValueError(f"The model predicts numbers, but {quoted(y.name)} holds {quoted(y[0])}.")
    return y


def _class_details(tally: ClassScorer) -> dict[str, object]:
    keys = ("class", "weight", "precision", "recall")
    return {
        "classes": [dict(zip(keys, row, strict=True)) for row in tally.per_class()],
        "confusion": [
            {"true": true, "predicted": predicted, "weight": weight}
            for (true, predicted), weight in tally.confusion.items()
        ],
    }


def _class_table(tally: ClassScorer, unit: str) -> str:
    """Precision and recall and, for a few classes, what each was taken for."""
    classes = tally.per_class()
    crossed = [label for label, *_ in classes] if len(classes) <= _MOST_CLASSES_CROSSED else []
    table = [["class", unit, "precision", "recall", *(f"as {printable(c)}" for c in crossed)]]
    for label, weight, precision, recall in classes[:_MOST_CLASSES_LISTED]:
        taken_for = (_amount(tally.confusion.get((label, other), 0)) for other in crossed)
        scores = score_text(precision), score_text(recall)
        table.append([printable(label), _amount(weight), *scores, *taken_for])
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join([row[0] + pads[0], *map(str.__add__, pads[1:], row[1:])]))
    if len(classes) > _MOST_CLASSES_LISTED:
        lines.append(f"--json lists all {len(classes):,} classes.")
    return "\n".join(lines)


def _amount(weight: float) -> str:
    return f"{weight:,.0f}" if weight % 1 == 0 or weight >= 1e4 else f"{weight:.4g}"
