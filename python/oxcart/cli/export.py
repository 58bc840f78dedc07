"""``oxcart export``."""

from pathlib import Path

import click

from oxcart import load
from oxcart.cli import terminal
from oxcart.cli.paths import OUTPUT, check_output, model_argument, write_file

_DIALECTS = ("sqlite", "duckdb", "postgres")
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
def export(
    model_path: Path, form: str | None, output: Path | None, probability: str | None
) -> None:
    """Write a saved tree as SQL, Python or ONNX."""
    form = form or _BY_SUFFIX.get(output.suffix.lower() if output else "")
    if form is None:
        raise click.UsageError("Choose --to sqlite, duckdb, postgres, python or onnx.")
    if probability is not None and form not in _DIALECTS:
        raise click.UsageError("--probability is for SQL. The other forms give every class's.")
    check_output(output, model_path)
    model = load(model_path)

    if form == "onnx":
        if output is None:
            raise click.UsageError("ONNX is binary. Name a file with -o.")
        write_file(output, model.to_onnx().SerializeToString())
        return
    if form == "python":
        source = model.to_python()
    elif probability is None:
        source = model.to_sql(form)
    else:
        by_text = {str(label): label for label in model.schema.targets[0].classes or ()}
        source = model.to_sql(form, "probability", by_text.get(probability, probability))
    source = source.removesuffix("\n") + "\n"
    if output:
        write_file(output, source.encode())
    else:
        terminal.write_source(source)
