"""``oxcart evaluate``."""

import json
from pathlib import Path

import click
import polars as pl

from oxcart.cli import terminal
from oxcart.cli.file_options import file_options, open_table
from oxcart.cli.models import (
    chosen_label,
    cost_option,
    label_option,
    load_model,
    model_argument,
    one_tree,
)
from oxcart.cli.paths import OUTPUT, check_output, data_argument
from oxcart.cli.writers import check_format, write_batches
from oxcart.data.reading.options import ReadOptions
from oxcart.evaluation.files import Scored, score_file
from oxcart.evaluation.tally import Tally
from oxcart.model.facts import task_of
from oxcart.render.wording.leaves import leaf_frame, leaves_text
from oxcart.render.wording.numbers import total_text
from oxcart.render.wording.scores import score_text, scores_table
from oxcart.render.wording.text import aligned, printable
from oxcart.text import counted

_MOST_CLASSES_LISTED = 50
_MOST_CLASSES_CROSSED = 10


@click.command()
@model_argument
@data_argument
@click.option("-t", "--target", metavar="COLUMN", help="The true values; the model's by default.")
@click.option("--weight", metavar="COLUMN", help="The column of row weights.")
@click.option(
    "--exposure", metavar="COLUMN", help="What the events are over; the model's by default."
)
@click.option("--leaves", is_flag=True, help="Compare each leaf's rate here with that in training.")
@label_option
@cost_option
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Print only the table of leaves, as CSV.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=OUTPUT,
    help="Write the table of leaves to a .csv, .tsv or .parquet file.",
)
@file_options
def evaluate(
    model_path: Path,
    data: tuple[Path, ...],
    target: str | None,
    weight: str | None,
    exposure: str | None,
    leaves: bool,
    label: str | None,
    costs: tuple[str, ...],
    as_json: bool,
    as_csv: bool,
    output: Path | None,
    reading: ReadOptions,
) -> None:
    """Score a saved model on a table that holds the true values.

    DATA is one or more files, a pattern, a folder, or - for standard input.
    """
    if as_csv and (as_json or output):
        raise click.UsageError("--csv writes to standard output. Leave out --json and -o.")
    check_format(output)
    check_output(output, model_path, *data)
    model = load_model(model_path, costs, reading)
    tree = one_tree(model, "A table of leaves") if leaves or as_csv or output else None
    shown_class = chosen_label(model, label)
    file = open_table(data, reading.for_model(model.schema, target or model.schema.targets[0].name))
    with terminal.progress("Scoring") as progress:
        scored = score_file(model, file, target, weight, progress, exposure=exposure)

    if tree and (as_csv or output):
        write_batches([leaf_frame(tree, scored.tally, shown_class)], output, raw_text=False)
    if as_json:
        report = {"task": task_of(model), **_summary(scored)}
        if tree:
            report["leaves"] = _records(leaf_frame(tree, scored.tally, shown_class))
        terminal.say_json(report)
    elif not as_csv:
        terminal.say(_text(scored))
        if output:
            terminal.say(f"\nSaved the table of leaves to {output}.")
        elif tree:
            terminal.say(f"\n{leaves_text(tree, scored.tally, shown_class)}")


def _summary(scored: Scored) -> dict[str, object]:
    tally = scored.tally
    summary: dict[str, object] = {
        "rows": tally.rows,
        "rows_without_target": scored.rows_without_target,
        "weighted": tally.weighted,
        **tally.scores(),
        "baseline": tally.baseline(),
    }
    if tally.output.labels:
        keys = ("class", "weight", "precision", "recall")
        summary["classes"] = [dict(zip(keys, row, strict=True)) for row in tally.per_class()]
        summary["confusion"] = [
            {"true": true, "predicted": predicted, "weight": weight}
            for (true, predicted), weight in tally.confusion().items()
        ]
    return summary


def _records(table: pl.DataFrame) -> object:
    """A table's rows for JSON. A length of time is in microseconds, as in the scores."""
    return json.loads(
        table.with_columns(pl.selectors.duration().dt.total_microseconds()).write_json()
    )


def _text(scored: Scored) -> str:
    tally = scored.tally
    lines = []
    if scored.rows_without_target:
        lines.append(f"Left out {counted(scored.rows_without_target, 'row')} without a target.")
    lines.append(f"Scores on {counted(tally.rows, 'row')}{', weighted' * tally.reads_as_weighted}:")
    columns = [("model", tally.scores(), tally.baseline())]
    lines += ["", scores_table(columns, tally.output.target.is_duration)]
    if tally.output.labels:
        lines += ["", *_class_table(tally)]
    return "\n".join(lines)


def _class_table(tally: Tally) -> list[str]:
    """Precision and recall and, for a few classes, what each was taken for."""
    classes, confusion = tally.per_class(), tally.confusion()
    crossed = [label for label, *_ in classes] if len(classes) <= _MOST_CLASSES_CROSSED else []
    unit = "weight" if tally.weighted else "rows"
    table = [["class", unit, "precision", "recall", *(f"as {printable(c)}" for c in crossed)]]
    for label, weight, precision, recall in classes[:_MOST_CLASSES_LISTED]:
        taken_for = (total_text(confusion.get((label, other), 0)) for other in crossed)
        scores = score_text(precision), score_text(recall)
        table.append([printable(label), total_text(weight), *scores, *taken_for])
    more = [f"--json lists all {len(classes):,} classes."] * (len(classes) > _MOST_CLASSES_LISTED)
    return aligned(table) + more
