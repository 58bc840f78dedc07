"""``oxcart evaluate``."""

import json
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
import polars as pl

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
from oxcart.cli.paths import OUTPUT, check_output, data_argument
from oxcart.cli.writers import check_format, write_batches
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.options import ReadOptions
from oxcart.evaluation.files import (
    Outcomes,
    Scored,
    find_outcomes,
    labelled_batches,
    score_batches,
    score_file,
)
from oxcart.evaluation.splits import RESAMPLES, Standing, problem_of, standings
from oxcart.evaluation.tally import Tally
from oxcart.model.facts import task_of
from oxcart.model.tree import Model
from oxcart.progress import Progress
from oxcart.render.wording.drift import drift_notes, shares_text
from oxcart.render.wording.leaves import leaf_frame, leaves_text
from oxcart.render.wording.numbers import total_text
from oxcart.render.wording.scores import score_text, scores_table
from oxcart.render.wording.splits import split_frame, splits_text
from oxcart.render.wording.text import LINE_WIDTH, aligned, printable
from oxcart.text import counted, listed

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
@click.option("--splits", is_flag=True, help="Set each split beside its rivals, and resample it.")
@label_option
@cost_option
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@click.option(
    "--csv", "as_csv", is_flag=True, help="Print only the table of leaves, or of --splits, as CSV."
)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=OUTPUT,
    help="Write that table to a .csv, .tsv or .parquet file.",
)
@file_options
def evaluate(
    model_path: Path,
    data: tuple[Path, ...],
    target: str | None,
    weight: str | None,
    exposure: str | None,
    leaves: bool,
    splits: bool,
    label: str | None,
    costs: tuple[str, ...],
    as_json: bool,
    as_csv: bool,
    output: Path | None,
    reading: ReadOptions,
) -> None:
    """Score a saved model on new rows, and see how they have shifted.

    DATA is one or more files, a pattern, a folder, or - for standard input. Without the true
    values it gets no scores, but still shows how its rows have shifted.
    """
    if as_csv and (as_json or output):
        raise click.UsageError("--csv writes to standard output. Leave out --json and -o.")
    check_format(output)
    check_output(output, model_path, *data)
    model = load_model(model_path, costs, reading)
    as_table = as_csv or output is not None
    if as_table and leaves and splits:
        raise click.UsageError("A file holds one table: --leaves or --splits.")
    leaves |= as_table and not splits
    tree = (
        one_tree(model, "A table of leaves" if leaves else "--splits") if leaves or splits else None
    )
    shown_class = chosen_label(model, label)
    file = open_rows(model, data, reading, target)
    outcomes = find_outcomes(model, file, target, weight, exposure, needs_target=splits)
    found: list[Standing] = []
    with terminal.progress("Scoring") as progress:
        if tree and splits:
            scored, found = _with_splits(tree, file, outcomes, progress)
        else:
            scored = score_file(model, file, outcomes, progress, monitored=True)

    tables = {}
    if tree and splits and (as_table or as_json):
        tables["splits"] = split_frame(found)
    if isinstance(model, Model) and (
        (leaves and as_table) or (as_json and (leaves or not scored.tally.has_outcomes))
    ):
        tables["leaves"] = leaf_frame(model, scored.tally, shown_class)
    name = "leaves" if leaves else "splits"
    if as_table:
        write_batches([tables[name]], output, raw_text=False)
    if as_json:
        records = {name: _records(table) for name, table in tables.items()}
        terminal.say_json({"task": task_of(model), **_summary(scored), **records})
    elif not as_csv:
        parts = [_text(scored) if scored.tally.has_outcomes else _unscored_text(scored, leaves)]
        parts += filter(None, [_drift_text(scored.tally)])
        if output:
            parts.append(f"Saved the table of {name} to {output}.")
        elif tree:
            parts += [leaves_text(tree, scored.tally, shown_class)] if leaves else []
            parts += [splits_text(tree, found, RESAMPLES)] if splits else []
        terminal.say("\n\n".join(parts))


def _with_splits(
    model: Model, file: TableFile, outcomes: Outcomes, progress: Progress
) -> tuple[Scored, list[Standing]]:
    """A search needs the whole table at once, with every column that could be a rival."""
    present = [name for name in model.feature_names if file.names.matches(name)]
    if absent := sorted(set(model.feature_names).difference(present, model.used_columns)):
        terminal.note(f"The file lacks {listed(absent)}, so the splits have fewer rivals.")
    batches = list(
        labelled_batches(model, file, outcomes, [*model.used_columns, *present], progress)
    )
    scored = score_batches(model, batches, monitored=True)
    if not scored.tally.has_outcomes:
        raise ValueError("No row has a value in the target column, which --splits needs.")
    known = [batch for batch in batches if batch.y is not None]

    def joined(parts: Iterable[Any]) -> pl.DataFrame:
        return pl.concat(map(pl.DataFrame, parts), how="vertical_relaxed")

    X, y = joined(it.X for it in known), joined(it.y for it in known)
    weights = joined(it.weights for it in known).to_series() if outcomes.weight else None
    return scored, standings(model, problem_of(model, X, y, weights, None), RESAMPLES, None)


def _summary(scored: Scored) -> dict[str, object]:
    tally = scored.tally
    assert tally.drift
    shares = tally.drift.shares()
    summary: dict[str, object] = {
        "rows": tally.rows,
        "rows_without_target": scored.rows_without_target,
        "weighted": tally.weighted,
        "psi": shares.psi if shares else None,
        "column_changes": [change._asdict() for change in tally.drift.changes()],
    }
    if not tally.has_outcomes:
        return summary
    summary |= {**tally.scores(), "baseline": tally.baseline()}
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


def _unscored_text(scored: Scored, lists_leaves: bool) -> str:
    tally, model = scored.tally, scored.tally.output.model
    name = tally.output.target.name
    lines = [
        f"Read {counted(tally.rows, 'row')} with no value of {printable(name or 'the target')}, so "
        "there are no scores. --target names another column."
    ]
    if not lists_leaves and tally.drift and (shares := tally.drift.shares()):
        lines += ["", shares_text(model, shares)]
    return "\n".join(lines)


def _drift_text(tally: Tally) -> str:
    assert tally.drift
    notes = drift_notes(tally.drift)
    if not (tally.has_outcomes or tally.drift.changes()):
        notes.append("No tested column has clearly more missing values or unseen levels.")
    return "\n".join(textwrap.fill(note, LINE_WIDTH) for note in notes)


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
