"""``oxcart fit``."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from oxcart.cli import terminal
from oxcart.cli.cautions import note_suspects
from oxcart.cli.file_options import file_options, open_table
from oxcart.cli.models import chosen_label, cost_option, label_option
from oxcart.cli.paths import OUTPUT, check_output, data_argument, is_input, rereadable
from oxcart.cli.report import print_fit
from oxcart.cli.tree_options import tree_options
from oxcart.cli.values import level_orders, literal, number_pairs
from oxcart.data.reading.options import ReadOptions
from oxcart.fitting.validation import CLASS_SCORINGS, NUMBER_SCORINGS, ParameterError
from oxcart.workflow.held_out_file import HeldOutFile
from oxcart.workflow.local import fit_table
from oxcart.workflow.options import BY_NAME, UsageError, make_request

_NOT_MODELS = (".csv", ".tsv", ".parquet", ".png", ".svg", ".pdf", ".html", ".sql", ".py", ".onnx")
# Parameters that another option sets too.
_ALIASES = {"ccp_alpha": "prune", "max_leaf_nodes": "leaves", "n_estimators": "trees"}


def _file_or_share(_: object, __: object, text: str | None) -> Path | float | None:
    if text is None:
        return None
    number = literal(text.removesuffix("%"))
    if isinstance(number, str) or Path(text).exists():
        return Path(text)
    if not 0.01 <= (share := number / 100 if text.endswith("%") else number) <= 0.99:
        raise click.BadParameter(f"{text!r} is not a file, or a share from 0.01 to 0.99.")
    return share


@click.command()
@data_argument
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
    callback=level_orders,
    help="A category whose levels have this order.",
)
@click.option("--weight", metavar="COLUMN", help="The column of row weights.")
@click.option(
    "--weight-kind",
    type=click.Choice(["auto", "counts", "sampling"]),
    help="Whether a weight counts separate cases, or says how much one case matters.",
)
@click.option(
    "--exposure",
    metavar="COLUMN",
    help="The target counts events over this much time; predict their rate.",
)
@click.option("--keep-identifiers", is_flag=True, help="Use row numbers and all-distinct text too.")
@click.option(
    "--test",
    metavar="FILE|SHARE",
    callback=_file_or_share,
    help="Score on this file, or on a share of the rows, such as 0.25, that the fit never sees.",
)
@click.option("--group", metavar="COLUMN", help="Hold out rows of the same value together.")
@click.option("--time", metavar="COLUMN", help="Always test on later rows than those learnt from.")
@click.option(
    "--no-calendar",
    "calendar",
    flag_value=False,
    default=None,
    help="Never split a date or time on its hour, weekday or month.",
)
@click.option(
    "--independent-rows",
    is_flag=True,
    default=None,
    help="Hold out rows one by one, even copies and those that are close in time.",
)
@cost_option
@label_option
@click.option(
    "--leaves",
    metavar="N",
    type=click.IntRange(2, 1024),
    help="Search for the best tree of N leaves.",
)
@click.option(
    "--trees", metavar="N", type=click.IntRange(1), help="Grow a random forest of N trees."
)
@click.option(
    "--prune",
    type=literal,
    metavar="cv|none|ALPHA",
    help="Choose the size by cross-validation (the default), keep it whole, or prune at ALPHA.",
)
@click.option("--cv", metavar="N|auto", type=literal, help="The folds; fewer for a large table.")
@click.option(
    "--rule",
    type=click.Choice(["1se", "min"]),
    help="The smallest tree that is about as good as the best (the default), or the best.",
)
@click.option(
    "--scoring",
    type=click.Choice(CLASS_SCORINGS + NUMBER_SCORINGS),
    metavar="NAME",
    help=f"What the folds compare: {', '.join(CLASS_SCORINGS)}; in regression, its loss.",
)
@click.option(
    "--no-winsorize",
    "winsorize",
    flag_value=False,
    default=None,
    help="Let the most extreme targets decide the splits too.",
)
@click.option(
    "--no-rounding",
    "round_thresholds",
    flag_value=False,
    default=None,
    help="Keep each threshold where it gains most, however many digits it has.",
)
@click.option(
    "--structure",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Splits that the tree must have, as oxcart show --structure writes them; or a model.",
)
@click.option(
    "-j", "--jobs", "n_jobs", metavar="N", type=int, help="Threads; all cores by default."
)
@click.option("--scheduler", metavar="ADDRESS|local", help="Fit on a Dask cluster.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@tree_options
@file_options
def fit(
    data: tuple[Path, ...],
    output: Path | None,
    test: Path | float | None,
    label: str | None,
    scheduler: str | None,
    as_json: bool,
    reading: ReadOptions,
    **options: Any,
) -> None:
    """Grow a tree from a table, and print it with its score.

    DATA is one or more files, a pattern, a folder, or - for standard input. COLUMNS are names with
    commas between them.
    """
    if output and output.suffix.lower() in _NOT_MODELS:
        raise click.UsageError(
            f"-o saves the model, not a {output.suffix} file. Save it as model.json, "
            "and give that to oxcart predict, show or export."
        )
    check_output(
        output, *data, *(it for it in (test, options["structure"]) if isinstance(it, Path))
    )
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & BY_NAME:
        is_balanced = (name, *given[name]) == ("class_weight", "balanced")
        flag = terminal.flag_of(name)
        given[name] = "balanced" if is_balanced else number_pairs(flag, given[name])
    try:
        request = make_request(given | {"test": test}, terminal.flag_of, terminal.note)
        request, test_file = replace(request, progress=terminal.progress), None
        if isinstance(test, Path):
            test_file = HeldOutFile(rereadable(test), reading, request.columns, terminal.note)
            if seen := next((own for own in test_file.paths if is_input(own.path, data)), None):
                terminal.note(f"{seen} is learnt from too, so the test scores flatter the model.")
        reading = request.to_read(reading)
        if scheduler is None:
            fitted = fit_table(open_table(data, reading), request)
        else:
            from oxcart.cli.cluster import fit_on_cluster

            fitted = fit_on_cluster(data, reading, request, scheduler)
    except ParameterError as error:
        name = alias if (alias := _ALIASES.get(error.name, "")) in given else error.name
        raise click.UsageError(f"{terminal.flag_of(name)} {error.typed_problem}.") from None
    except UsageError as error:
        raise click.UsageError(str(error)) from None
    if test_file:
        with terminal.progress("Scoring") as progress:
            fitted.scored["test"] = test_file.score(fitted.model, progress)
    shown_class = chosen_label(fitted.model, label)
    if output:
        fitted.with_recorded_scores().save(output)
    if as_json:
        terminal.say_json(fitted.summary() | {"model": output and str(output)})
    else:
        print_fit(fitted, output, shown_class)
    note_suspects(fitted)
