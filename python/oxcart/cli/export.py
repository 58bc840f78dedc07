"""``oxcart export``."""

from pathlib import Path

import click

from oxcart.cli import terminal
from oxcart.cli.models import cost_option, load_model, model_argument, one_tree
from oxcart.cli.paths import OUTPUT, check_output
from oxcart.files import write_file
from oxcart.model.tree import Model
from oxcart.render.wording.values import target_names

_DIALECTS = ("ansi", "sqlite", "duckdb", "postgres")
_BY_SUFFIX = {".py": "python", ".onnx": "onnx"}


@click.command()
@model_argument
@click.option(
    "--to",
    "--format",
    "form",
    type=click.Choice([*_DIALECTS, "python", "onnx"]),
    help="A dialect of SQL, or another form. A .py or .onnx output implies it.",
)
@click.option("-o", "--output", metavar="FILE", type=OUTPUT, help="Standard output by default.")
@click.option("--probability", metavar="CLASS", help="SQL for this class's probability.")
@click.option("--leaf", is_flag=True, help="SQL for the number of the row's leaf.")
@cost_option
@click.option(
    "-t", "--target", metavar="NAME", help="SQL for this output, of a model with several."
)
def export(
    model_path: Path,
    form: str | None,
    output: Path | None,
    probability: str | None,
    leaf: bool,
    costs: tuple[str, ...],
    target: str | None,
) -> None:
    """Write a saved model as SQL, Python or ONNX."""
    form = form or _BY_SUFFIX.get(output.suffix.lower() if output else "")
    if form is None:
        raise click.UsageError("Choose --to ansi, sqlite, duckdb, postgres, python or onnx.")
    if (leaf or (probability, target) != (None, None)) and form not in _DIALECTS:
        raise click.UsageError("--probability, --leaf and --target are for SQL.")
    if leaf and probability is not None:
        raise click.UsageError("An SQL expression gives one value: --leaf or --probability.")
    check_output(output, model_path)
    model = load_model(model_path, costs)

    if form == "onnx":
        if output is None:
            raise click.UsageError("ONNX is binary. Name a file with -o.")
        write_file(output, model.to_onnx().SerializeToString())
        return
    tree = one_tree(model, f"--to {form}", "Use --to onnx.")
    if form == "python":
        source = tree.to_python()
    else:
        source = tree.to_sql(form, "leaf") if leaf else _sql(tree, form, probability, target)
    source = source.removesuffix("\n") + "\n"
    if output:
        write_file(output, source.encode())
    else:
        terminal.write_source(source)


def _sql(model: Model, dialect: str, probability: str | None, target: str | None) -> str:
    # The command line calls an output by the name that its reports give it.
    names = target_names(model)
    wanted = names.index(target) if target in names else target
    position = model.schema.target_position(wanted, "--target")
    if probability is None:
        return model.to_sql(dialect, target=position)
    code = model._class_code(position, probability, "--probability")
    return model.to_sql(dialect, "probability", model._classes[position][code], position)
