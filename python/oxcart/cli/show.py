"""``oxcart show``."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oxcart.cli import terminal
from oxcart.cli.file_options import file_options
from oxcart.cli.models import (
    chosen_label,
    cost_option,
    label_option,
    load_model,
    model_argument,
    one_tree,
    open_rows,
)
from oxcart.cli.overview import importance_lines, size_text, tree_text
from oxcart.cli.paths import DATA, OUTPUT, check_output
from oxcart.data.reading.options import ReadOptions
from oxcart.files import write_file
from oxcart.model.facts import describe_model, task_of
from oxcart.model.tree import Model
from oxcart.render.sklearn.graphviz import export_graphviz
from oxcart.render.sklearn.text import export_text
from oxcart.render.wording.text import UNPRINTABLE, printable
from oxcart.render.wording.values import target_names

if TYPE_CHECKING:
    from oxcart.evaluation.tally import Tally

_PICTURES = (".png", ".svg", ".pdf")
_PAGES = (".html", ".htm")
_GRAPHS = (".dot", ".gv")
# Readers of JSON recurse.
_DEEPEST_STRUCTURE = 200


@click.command()
@model_argument
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=OUTPUT,
    help="Write a .png, .svg, .pdf, .html, .dot or .txt file.",
)
@click.option("--rules", is_flag=True, help="A sentence for each leaf, in place of the tree.")
@click.option("--structure", is_flag=True, help="The splits as JSON, to edit and fit again.")
@click.option("--max-depth", metavar="N", type=click.IntRange(1), help="Only the top N splits.")
@click.option("--test", metavar="FILE", type=DATA, help="New rows to show in a picture or a page.")
@click.option("-t", "--target", metavar="COLUMN", help="Their true values; the model's by default.")
@click.option("--weight", metavar="COLUMN", help="Their weights.")
@click.option("--exposure", metavar="COLUMN", help="Their exposures; the model's by default.")
@label_option
@cost_option
@click.option("--sklearn", is_flag=True, help="Print or draw the tree in scikit-learn's style.")
@click.option("--json", "as_json", is_flag=True, help="The model's columns, classes and size.")
@file_options
def show(
    model_path: Path,
    output: Path | None,
    rules: bool,
    structure: bool,
    max_depth: int | None,
    test: Path | None,
    target: str | None,
    weight: str | None,
    exposure: str | None,
    label: str | None,
    costs: tuple[str, ...],
    sklearn: bool,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Print a saved tree or its rules, or draw it."""
    if structure:
        if rules or max_depth or test or sklearn or as_json:
            raise click.UsageError("--structure takes no other option but -o.")
        check_output(output, model_path)
        _write_structure(one_tree(load_model(model_path, costs, reading), "--structure"), output)
        return
    suffix = output.suffix.lower() if output else ".txt"
    if suffix not in (*_PICTURES, *_PAGES, *_GRAPHS, ".txt"):
        raise click.UsageError("The output must end in .png, .svg, .pdf, .html, .dot or .txt.")
    if as_json and (output or rules or max_depth):
        raise click.UsageError("--json takes no other option.")
    if rules and suffix != ".txt":
        raise click.UsageError("--rules writes text. Leave out -o, or name a .txt file.")
    if max_depth and (rules or suffix in _PAGES):
        raise click.UsageError("Rules and pages hold the whole tree. Leave out --max-depth.")
    if test and (sklearn or suffix not in (*_PICTURES, *_PAGES)):
        raise click.UsageError(
            "--test adds new rows to a page or to the default picture. Name one with -o, or use "
            "oxcart evaluate --leaves."
        )
    if (target or weight or exposure) and not test:
        raise click.UsageError(
            "--target, --weight and --exposure name columns of the file of --test."
        )
    check_output(output, model_path, *filter(None, [test]))
    loaded = load_model(model_path, costs, reading)
    if as_json:
        terminal.say_json(describe_model(loaded))
        return
    model = one_tree(loaded, "oxcart show", "--json gives its size and importances.")
    shown_class = chosen_label(model, label)
    tally = None
    if test:
        # Imported here, since nothing else that this command does needs polars.
        from oxcart.evaluation.files import find_outcomes, score_file

        file = open_rows(model, test, reading, target)
        outcomes = find_outcomes(model, file, target, weight, exposure, needs_target=False)
        with terminal.progress("Scoring") as progress:
            tally = score_file(model, file, outcomes, progress, monitored=True).tally

    if output is None or suffix == ".txt":
        text = (
            "\n".join(map(str, model.rules()))
            if rules
            else _text(model, max_depth, shown_class, sklearn)
        )
        if output is None:
            terminal.say(text)
        else:
            write_file(output, f"{text}\n".encode())
    elif suffix in _PICTURES:
        _draw(model, output, max_depth, tally, shown_class, sklearn)
    elif suffix in _PAGES:
        from oxcart.render.page.report import to_html

        write_file(output, to_html(model, tally, shown_class).encode())
    else:
        classes = model.schema.targets[0].classes
        dot = export_graphviz(
            model, max_depth=max_depth, class_names=classes, filled=True, rounded=True
        )
        write_file(output, str(dot).encode())


def _write_structure(model: Model, output: Path | None) -> None:
    if model.depth > _DEEPEST_STRUCTURE:
        raise ValueError(
            f"The tree is {model.depth:,} deep, and a structure's file is limited to "
            f"{_DEEPEST_STRUCTURE}. Prune it."
        )
    text = json.dumps(model.structure(), indent=2, ensure_ascii=False)
    # A level could hold a character that steers a terminal, which JSON may also write as an escape.
    text = UNPRINTABLE.sub(lambda it: it[0] if it[0] == "\n" else json.dumps(it[0])[1:-1], text)
    if output:
        write_file(output, f"{text}\n".encode())
    else:
        terminal.write_source(f"{text}\n")


def _text(model: Model, max_depth: int | None, label: object, sklearn: bool) -> str:
    if sklearn:
        tree = export_text(model, max_depth=max_depth and max_depth - 1)
    else:
        tree = tree_text(model, max_depth, label)
    targets = printable(" and ".join(target_names(model)))
    heading = f"{task_of(model).capitalize()} of {targets}: {size_text(model)}.\n"
    return "\n".join([heading, tree, *importance_lines(model)]).rstrip("\n")


def _draw(
    model: Model,
    output: Path,
    max_depth: int | None,
    tally: "Tally | None",
    label: object,
    sklearn: bool,
) -> None:
    from oxcart.render.plots.picture import save_drawing, save_tree

    # Only scikit-learn's style has room for several outputs.
    if sklearn or len(model.schema.targets) > 1:
        is_cut = save_tree(model, output, max_depth) < min(model.depth, max_depth or model.depth)
    else:
        is_cut = save_drawing(model, output, tally, label, max_depth) > 0 and max_depth is None
    if is_cut:
        terminal.note("A picture has room for only the top of this tree. An .html file holds all.")
