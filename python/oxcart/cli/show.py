"""``oxcart show``."""

from pathlib import Path

import click

from oxcart import load
from oxcart.cli import terminal
from oxcart.cli.overview import describe_model, size_text, task_of
from oxcart.cli.paths import OUTPUT, check_output, model_argument, write_file
from oxcart.fronts.model import Model
from oxcart.render.describe.graphviz import export_graphviz
from oxcart.render.describe.outcome import target_names
from oxcart.render.describe.text import export_text
from oxcart.render.describe.wording import percent, printable

_PICTURES = (".png", ".svg", ".pdf")
_PAGES = (".html", ".htm")
_GRAPHS = (".dot", ".gv")
_MOST_IMPORTANCES = 10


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
@click.option("--max-depth", metavar="N", type=click.IntRange(1), help="Only the top N splits.")
@click.option("--json", "as_json", is_flag=True, help="The model's columns, classes and size.")
def show(
    model_path: Path, output: Path | None, rules: bool, max_depth: int | None, as_json: bool
) -> None:
    """Print a saved tree or its rules, or draw it."""
    suffix = output.suffix.lower() if output else ".txt"
    if suffix not in (*_PICTURES, *_PAGES, *_GRAPHS, ".txt"):
        raise click.UsageError("The output must end in .png, .svg, .pdf, .html, .dot or .txt.")
    if as_json and (output or rules or max_depth):
        raise click.UsageError("--json takes no other option.")
    if rules and suffix != ".txt":
        raise click.UsageError("--rules writes text. Leave out -o, or name a .txt file.")
    if max_depth and (rules or suffix in _PAGES):
        raise click.UsageError("Rules and pages hold the whole tree. Leave out --max-depth.")
    check_output(output, model_path)
    model = load(model_path)

    if as_json:
        terminal.say_json(describe_model(model))
    elif output is None:
        terminal.say(_text(model, rules, max_depth))
    elif suffix in _PICTURES:
        _draw(model, output, max_depth)
    elif suffix in _PAGES:
        write_file(output, model.to_html().encode())
    elif suffix in _GRAPHS:
        classes = model.schema.targets[0].classes
        dot = export_graphviz(
            model, max_depth=max_depth, class_names=classes, filled=True, rounded=True
        )
        write_file(output, str(dot).encode())
    else:
        write_file(output, f"{_text(model, rules, max_depth)}\n".encode())


def _text(model: Model, rules: bool, max_depth: int | None) -> str:
    if rules:
        return "\n".join(map(str, model.rules()))
    targets = printable(" and ".join(target_names(model)))
    ranked = sorted(
        zip(model.feature_importances, model.schema.columns, strict=True), key=lambda pair: -pair[0]
    )
    importances = [
        f"{percent(share):>8}  {printable(column.name)}"
        for share, column in ranked[:_MOST_IMPORTANCES]
        if share > 0
    ]
    return "\n".join(
        [
            f"{task_of(model).capitalize()} of {targets}: {size_text(model)}.\n",
            export_text(model, max_depth=max_depth and max_depth - 1),
            *(["The most important columns:", *importances] if importances else []),
        ]
    ).rstrip("\n")


def _draw(model: Model, output: Path, max_depth: int | None) -> None:
    from oxcart.render.plots.picture import save_tree

    drawn = save_tree(model, output, max_depth)
    if drawn < min(model.depth, max_depth or model.depth):
        terminal.note(
            f"A picture has room for the tree down to depth {drawn} of {model.depth}. "
            "An .html file holds all of it."
        )
