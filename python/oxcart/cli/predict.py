"""``oxcart predict``."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click
import polars as pl
from numpy.typing import NDArray

from oxcart.cli import terminal
from oxcart.cli.file_options import file_options, open_table
from oxcart.cli.models import cost_option, load_model, model_argument, one_tree
from oxcart.cli.paths import OUTPUT, check_output, data_argument
from oxcart.cli.writers import check_format, write_batches
from oxcart.data.reading.batches import Batch, locate, read_batches
from oxcart.data.reading.options import ReadOptions
from oxcart.model.loading import AnyModel
from oxcart.render.wording.values import target_names
from oxcart.text import quoted

_MOST_PROBABILITIES_AT_ONCE = 1 << 21


@click.command()
@model_argument
@data_argument
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=OUTPUT,
    help="A .csv, .tsv, .csv.gz or .parquet file; CSV on standard output by default.",
)
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@click.option("--leaf", is_flag=True, help="Add the number of each row's leaf.")
@click.option("--keep", metavar="COLUMNS", multiple=True, help="Copy these columns to the output.")
@click.option("--keep-all", is_flag=True, help="Copy every column to the output.")
@click.option("--raw-text", is_flag=True, help="Do not mark text that looks like a formula.")
@cost_option
@file_options
def predict(
    model_path: Path,
    data: tuple[Path, ...],
    output: Path | None,
    proba: bool,
    leaf: bool,
    keep: tuple[str, ...],
    keep_all: bool,
    raw_text: bool,
    costs: tuple[str, ...],
    reading: ReadOptions,
) -> None:
    """Predict each row of a table, of any size.

    DATA is one or more files, a pattern, a folder, or - for standard input. It needs the columns
    that the model tests, in any order.
    """
    check_format(output)
    check_output(output, model_path, *data)
    model = load_model(model_path, costs, reading)
    if leaf:
        one_tree(model, "--leaf")
    if proba and model.schema.targets[0].classes is None:
        raise ValueError("--proba is for classification, but this model predicts a number.")
    file = open_table(data, reading.for_model(model.schema, *model.used_columns))
    columns = locate(file, model.schema, model.used_columns)
    kept = file.columns if keep_all else list(dict.fromkeys(file.names.find_all(keep)))
    # A bar would be drawn among the rows that go to the same terminal.
    shows_rows = output is None and terminal.is_terminal()
    with nullcontext() if shows_rows else terminal.progress("Predicting") as progress:
        batches = read_batches(file, model.schema, columns, kept, progress)
        write_batches(_results(model, batches, proba, leaf), output, raw_text)


def _results(
    model: AnyModel, batches: Iterable[Batch], proba: bool, leaf: bool
) -> Iterator[pl.DataFrame]:
    n_classes = sum(len(target.classes or ()) for target in model.schema.targets)
    step = _MOST_PROBABILITIES_AT_ONCE // (n_classes if proba else 1) + 1
    for values, cells in batches:
        for start in range(0, max(values.height, 1), step):
            added = _predictions(model, values.slice(start, step), proba, leaf)
            if taken := [column.name for column in added if column.name in cells.columns]:
                raise ValueError(
                    f"Column {quoted(taken[0])} cannot be kept: the output adds one. "
                    "Rename it, or list the others in --keep."
                )
            yield pl.DataFrame([*cells.slice(start, step), *added])


def _predictions(model: AnyModel, X: pl.DataFrame, proba: bool, leaf: bool) -> list[pl.Series]:
    targets = model.schema.targets
    suffixes = [f"_{name}" for name in target_names(model)] if len(targets) > 1 else [""]
    predicted = model.predict(X).reshape(X.height, len(targets))
    shares = model.predict_proba(X) if proba else None
    columns = []
    for output, (target, suffix) in enumerate(zip(targets, suffixes, strict=True)):
        columns.append(_series(f"prediction{suffix}", predicted[:, output], target.classes))
        if shares is not None and target.classes:
            own = shares[output] if isinstance(shares, list) else shares
            for label, share in zip(target.classes, own.T, strict=True):
                columns.append(pl.Series(f"probability{suffix}_{label}", share))
    return [*columns, pl.Series("leaf", model.apply(X))] if leaf else columns


def _series(name: str, values: NDArray[Any], classes: tuple[object, ...] | None) -> pl.Series:
    if values.dtype != object:
        return pl.Series(name, values)
    # The type is stated, so that a batch without rows has it too.
    return pl.Series(name, values.tolist(), pl.Series(classes or ()).dtype)
