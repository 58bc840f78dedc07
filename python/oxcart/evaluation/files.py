"""Scoring a model on the rows of a file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from oxcart.data.preparation import as_rate, as_target, check_weights, is_present
from oxcart.data.reading.advice import ColumnError, Remedy
from oxcart.data.reading.batches import locate, read_batches
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.markers import without_marked
from oxcart.data.reading.text import as_text
from oxcart.evaluation.scorers import Scores
from oxcart.evaluation.tally import Tally
from oxcart.predictor import Predictor
from oxcart.progress import Progress
from oxcart.schema.types import Column, Target
from oxcart.text import quoted


class Scored(NamedTuple):
    """A model's results on some rows. ``extra`` scores join or replace those of the tally."""

    tally: Tally
    rows_without_target: int = 0
    extra: Scores | None = None

    def scores(self) -> Scores:
        return self.tally.scores() | (self.extra or {})


def score_file(
    model: Predictor[Any],
    file: TableFile,
    target: str | None = None,
    weight: str | None = None,
    progress: Progress = None,
    may_be_empty: bool = False,
    exposure: str | None = None,
) -> Scored:
    """Score the rows that have a target, a batch at a time.

    ``target`` and ``exposure`` default to the model's.
    """
    described, *others = model.schema.targets
    if others:
        raise ValueError("This model has several outputs, and only one can be scored.")
    if (target := target or described.name) is None:
        remedy = Remedy("target", "COLUMN", "to name it")
        raise ColumnError("The model does not know its target's name.", remedy)
    if exposure := exposure or described.exposure:
        _check_exposure(model, file, exposure, weight)
    elif described.exposure is not None and not weight:
        raise ColumnError(
            "The model predicts a rate, but does not know the column of its exposure.",
            Remedy("exposure", "COLUMN", "if the target counts events"),
            Remedy("weight", "COLUMN", "if it holds their rate"),
        )
    weight = exposure or weight
    target, weight = file.names.find(target), weight and file.names.find(weight)
    columns = locate(file, model.schema, ignored=[target, weight or target])
    if target in columns or target == weight:
        own = "the exposure" if exposure else "the weight"
        role = own if target == weight else "one of the model's inputs"
        raise ValueError(f"{quoted(target)} is {role}, and cannot be the target too.")
    columns[target] = _target_column(target, described)
    # The weights may also be one of the model's inputs, and then arrive under its name.
    weight = weight and columns.setdefault(weight, Column(weight, "number")).name

    tally, rows_without_target = Tally(model), 0
    for values, _ in read_batches(file, columns, progress=progress, refuse_totals=True):
        y = values[target]
        # A model applies its markers of times to its own columns, and the target is none of them.
        if y.dtype.is_temporal() and model.schema.reading:
            y = without_marked(y, model.schema.reading)
        known = values.filter(is_present(y))
        rows_without_target += values.height - known.height
        if known.height:
            weights = known[weight] if weight else None
            y = _comparable(known[target], described)
            if weights is not None:
                check_weights(weights, bool(exposure))
                y = as_rate(y, weights) if exposure else y
            tally.add(known.select(model.feature_names), y, weights)
    if not (tally.rows or may_be_empty):
        raise ValueError("No row has a value in the target column, so there is nothing to score.")
    return Scored(tally, rows_without_target)


def _check_exposure(
    model: Predictor[Any], file: TableFile, exposure: str, weight: str | None
) -> None:
    if model.criterion != "poisson":
        raise ValueError(
            f"An exposure needs a model of the criterion poisson, not {model.criterion}."
        )
    if weight:
        raise ValueError(
            f"The rows count by their exposure, {quoted(exposure)}, and take no weight."
        )
    if exposure == model.schema.targets[0].exposure and not file.names.matches(exposure):
        finding = (
            f"The model predicts a rate, but the table lacks its exposure, {quoted(exposure)}."
        )
        raise ColumnError(finding, Remedy("exposure", "COLUMN", "to name another column"))


def _target_column(name: str, target: Target) -> Column:
    if target.classes and not _are_fractions(target.classes):
        return Column(name, "category", target.classes)
    return Column(name, "duration" if target.is_duration else "number")


def _are_fractions(classes: Sequence[object]) -> bool:
    """``fit`` turns classes such as 0.5 and 1.0 into text, but a file may write 0,50 and 1."""
    if not all(isinstance(label, str) for label in classes):
        return False
    text = pl.Series(classes)
    return text.cast(pl.Float64, strict=False).cast(pl.String).equals(text)


def _comparable(y: pl.Series, target: Target) -> pl.Series:
    """``y`` in the type of the model's target. A Parquet file's column keeps its own until here."""
    if target.classes is None:
        return as_target(y, "regression")
    if isinstance(target.classes[0], str):
        is_number = y.dtype.is_numeric() and _are_fractions(target.classes)
        return as_text(y.cast(pl.Float64) if is_number else y)
    if not (y.dtype.is_numeric() or y.dtype == pl.Boolean):
        raise ValueError(f"The model predicts numbers, but {quoted(y.name)} holds {quoted(y[0])}.")
    return y
