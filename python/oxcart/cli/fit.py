"""``oxcart fit``."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click

from oxcart.cli import terminal
from oxcart.cli.cautions import note_suspects
from oxcart.cli.file_options import file_options, open_table
from oxcart.cli.models import chosen_label, cost_option, label_option
from oxcart.cli.paths import OUTPUT, check_output, data_argument
from oxcart.cli.report import print_fit
from oxcart.cli.scoring import HeldOutFile
from oxcart.cli.tree_options import tree_options
from oxcart.cli.values import level_orders, literal, number_pairs
from oxcart.data.reading.options import ReadOptions
from oxcart.data.roles import ColumnChoices
from oxcart.fitting.forest import Bagging
from oxcart.fitting.settings import CROSS_VALIDATED, Settings
from oxcart.fitting.validation import CLASS_SCORINGS, NUMBER_SCORINGS, ParameterError, check
from oxcart.workflow.local import fit_file
from oxcart.workflow.request import Request

_NOT_MODELS = (".csv", ".tsv", ".parquet", ".png", ".svg", ".pdf", ".html", ".sql", ".py", ".onnx")
# Parameters that another option sets too.
_ALIASES = {"ccp_alpha": "prune", "max_leaf_nodes": "leaves", "n_estimators": "trees"}
# Each option, and those that contradict it.
_EXCLUSIVE = {
    "prune": ("ccp_alpha",),
    "group": ("time", "independent_rows"),
    "time": ("independent_rows",),
    "leaves": ("max_leaf_nodes",),
    "trees": (
        "leaves",
        "prune",
        "cv",
        "rule",
        "scoring",
        "search",
        "effort",
        "objective",
        "split_penalty",
    ),
}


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
    check_output(output, *data, *([test] if isinstance(test, Path) else []))
    given = {name: value for name, value in options.items() if value is not None}
    try:
        request = _request(given, test if isinstance(test, float) else None)
        test_file = None
        if isinstance(test, Path):
            test_file = HeldOutFile(test, data, reading, request.columns)
        reading = replace(reading, text=request.columns.read_as_text)
        if scheduler is None:
            fitted = fit_file(open_table(data, reading), request)
        else:
            from oxcart.cli.cluster import fit_on_cluster

            fitted = fit_on_cluster(data, reading, request, scheduler)
    except ParameterError as error:
        name = alias if (alias := _ALIASES.get(error.name, "")) in given else error.name
        raise click.UsageError(f"{terminal.flag_of(name)} {error.typed_problem}.") from None
    if test_file:
        fitted.scored["test"] = test_file.score(fitted.model)
    shown_class = chosen_label(fitted.model, label)
    if output:
        fitted.with_recorded_scores().save(output)
    if as_json:
        terminal.say_json(fitted.summary() | {"model": output and str(output)})
    else:
        print_fit(fitted, output, shown_class)
    note_suspects(fitted)


def _request(given: dict[str, Any], test_share: float | None) -> Request:
    for name, others in _EXCLUSIVE.items():
        if name in given and (other := next(filter(given.__contains__, others), None)):
            flags = terminal.flag_of(name), terminal.flag_of(other)
            raise click.UsageError("Give {} or {}, not both.".format(*flags))

    def picked(names: Any) -> dict[str, Any]:
        return {name: given[name] for name in names if name in given}

    pairs: dict[str, Any] = {
        name: "balanced"
        if (name, *texts) == ("class_weight", "balanced")
        else number_pairs(terminal.flag_of(name), texts)
        for name, texts in picked(["class_weight", "monotonic_cst", "costs"]).items()
    }
    parameters: dict[str, Any] = {"random_state": 0} | picked(Settings._fields - pairs.keys())
    if "leaves" in given:
        parameters = {"search": "lookahead", "max_leaf_nodes": given["leaves"]} | parameters
    if parameters.get("search") != "lookahead" and picked(["effort", "objective"]):
        raise click.UsageError("--effort and --objective steer a search. Add --leaves N.")
    prune = given.get("prune")
    if isinstance(prune, int | float):
        parameters["ccp_alpha"] = prune
    elif prune not in (None, "cv", "none"):
        raise click.UsageError(f"--prune takes cv, none or a number, not {prune!r}.")

    validation, bagging = None, None
    if prune != "none" and "ccp_alpha" not in parameters and "trees" not in given:
        # --leaves has settled the size, so the folds only score it, unless pruning is asked for.
        rule = None if "leaves" in given and prune is None else "1se"
        validation = {"cv": "auto", "rule": rule} | picked(["cv", "rule", "scoring"])
        parameters = CROSS_VALIDATED | parameters
        check("cv", validation["cv"])
    elif "trees" in given:
        if is_auto := parameters.get("min_samples_split", "auto") == "auto":
            parameters.pop("min_samples_split", None)
        bagging = Bagging(given["trees"], scores=True, chooses_node_size=is_auto).checked()
        if "time" in given and not test_share:
            terminal.note("Out-of-bag scores ignore --time. Add --test 0.25 to follow it.")
    elif unused := picked(["cv", "rule", "scoring", *(() if test_share else ("group", "time"))]):
        flags_text = " or ".join(map(terminal.flag_of, unused))
        terminal.note(f"This fit is not cross-validated, so no folds follow {flags_text}.")
    Settings(**parameters).checked(auto=validation is not None)
    return Request(
        columns=ColumnChoices(**picked(field.name for field in fields(ColumnChoices))),
        task=given.get("task"),
        parameters=parameters,
        validation=validation,
        test_share=test_share,
        independent_rows="independent_rows" in given,
        bagging=bagging,
        option_name=terminal.flag_of,
        progress=terminal.progress,
        **pairs,
    )
