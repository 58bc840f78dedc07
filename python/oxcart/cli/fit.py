"""``oxcart fit``."""

import csv
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from oxcart.cli import terminal
from oxcart.cli.file_options import file_options
from oxcart.cli.learning import fit_file
from oxcart.cli.paths import DATA, OUTPUT, check_output
from oxcart.cli.report import fit_summary, print_fit
from oxcart.cli.request import Request
from oxcart.cli.tree_options import Amount, tree_options
from oxcart.data.reading.options import ReadOptions
from oxcart.data.roles import ColumnChoices

_NOT_MODELS = (".csv", ".tsv", ".parquet", ".png", ".svg", ".pdf", ".html", ".sql", ".py", ".onnx")


def _orders(_: object, __: object, values: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    orders = {}
    for value in values:
        name, _, listing = value.partition("=")
        levels = tuple(
            level.strip() for level in next(csv.reader([listing], skipinitialspace=True))
        )
        if len(levels) < 2 or len(set(levels)) < len(levels):
            raise click.BadParameter(f"{value!r} is not COLUMN=LOW,...,HIGH with each level once.")
        orders[name] = levels
    return orders


@click.command()
@click.argument("data", type=DATA)
@click.option("-t", "--target", metavar="COLUMN", required=True, help="The column to predict.")
@click.option("-o", "--output", metavar="MODEL", type=OUTPUT, help="Save the model here.")
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="Inferred from the target by default.",
)
@click.option("--features", metavar="COLUMNS", multiple=True, help="Use only these columns.")
@click.option("--drop", metavar="COLUMNS", multiple=True, help="Leave these columns out.")
@click.option("--categorical", metavar="COLUMNS", multiple=True, help="Treat these as categories.")
@click.option(
    "--ordered",
    metavar="COLUMN=A,B,C",
    multiple=True,
    callback=_orders,
    help="A category whose levels have this order.",
)
@click.option("--weight", metavar="COLUMN", help="The column of row weights.")
@click.option("--keep-identifiers", is_flag=True, help="Use row numbers and all-distinct text too.")
@click.option(
    "--prune",
    type=Amount(words=["cv", "none"]),
    metavar="cv|none|ALPHA",
    help="Choose the size by cross-validation (the default), keep it whole, or prune at ALPHA.",
)
@click.option("--cv", metavar="N", type=click.IntRange(2), default=10, help="The folds; 10.")
@click.option(
    "--rule",
    type=click.Choice(["1se", "min"]),
    default="1se",
    help="The smallest tree within a standard error of the best (the default), or the best.",
)
@click.option("-j", "--jobs", metavar="N", type=int, help="Threads; all cores by default.")
@click.option(
    "--scheduler",
    metavar="ADDRESS|local",
    help="Fit on a Dask cluster. DATA may then be a quoted pattern.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@tree_options
@file_options
def fit(
    data: Path,
    output: Path | None,
    prune: str | float | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    reading: ReadOptions,
    **options: Any,
) -> None:
    """Grow a tree from a table, and print it with its score.

    DATA is a CSV, TSV, gzipped or Parquet file, or - for standard input. COLUMNS are names with
    commas between them.
    """
    if output and output.suffix.lower() in _NOT_MODELS:
        raise click.UsageError(
            f"-o saves the model, as JSON, not a {output.suffix} file. Save it as model.json, "
            "and give that to oxcart predict, show or export."
        )
    check_output(output, data)
    request = _request(prune, jobs, options)
    if scheduler is None:
        if "*" in str(data) and not data.exists():
            raise click.UsageError("A pattern of files needs --scheduler ADDRESS or local.")
        fitted = fit_file(data, reading, request)
    else:
        from oxcart.cli.cluster import fit_on_cluster

        fitted = fit_on_cluster(data, reading, request, scheduler, output)
    if output:
        fitted.model.save(output)
    if as_json:
        terminal.say_json(fit_summary(fitted, output))
    else:
        print_fit(fitted, output)


def _request(prune: str | float | None, jobs: int | None, options: dict[str, Any]) -> Request:
    if jobs == 0:
        raise click.BadParameter("0 threads can do no work.", param_hint="'--jobs'")
    if prune is not None and options["ccp_alpha"] is not None:
        raise click.UsageError("Give --prune or --ccp-alpha, not both.")
    if isinstance(prune, float):
        options["ccp_alpha"] = prune
    names = [field.name for field in fields(ColumnChoices) if field.name in options]
    columns = ColumnChoices(**{name: options.pop(name) for name in names})
    choices = {name: options.pop(name) for name in ("task", "cv", "rule")}
    parameters = {name: value for name, value in options.items() if value is not None}
    return Request(
        columns=columns,
        cross_validate=prune != "none" and "ccp_alpha" not in parameters,
        parameters=parameters | {"n_jobs": jobs},
        **choices,
    )
