"""Scoring a model on the rows of a file."""

from collections.abc import Iterable, Iterator, Sequence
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


class Outcomes(NamedTuple):
    """The file's columns of targets and of weights, either of which it may lack."""

    target: str | None
    weight: str | None
    is_exposure: bool = False


def find_outcomes(
    model: Predictor[Any],
    file: TableFile,
    target: str | None = None,
    weight: str | None = None,
    exposure: str | None = None,
    needs_target: bool = True,
) -> Outcomes:
    """``target`` and ``exposure`` default to the model's."""
    described, *others = model.schema.targets
    name = target or described.name
    # Columns without names go by position, so a further one is a target that needs naming.
    has_spare = not model.schema.named and len(file.columns) > len(model.feature_names) + bool(
        weight
    )
    if not (needs_target or target or exposure or has_spare or (name and file.names.matches(name))):
        return Outcomes(None, weight and file.names.find(weight))
    if others:
        raise ValueError("This model has several outputs, and only one can be scored.")
    if name is None:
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
    return Outcomes(file.names.find(name), weight and file.names.find(weight), bool(exposure))


class Labelled(NamedTuple):
    """Some rows of a file. ``y`` is None if their outcomes are not known."""

    X: pl.DataFrame
    y: pl.Series | None
    weights: pl.Series | None


def labelled_batches(
    model: Predictor[Any],
    file: TableFile,
    outcomes: Outcomes,
    wanted: Sequence[str],
    progress: Progress = None,
) -> Iterator[Labelled]:
    """The ``wanted`` columns, with the rows that have a target apart from the rest."""
    (target, weight, is_exposure), described = outcomes, model.schema.targets[0]
    columns = locate(file, model.schema, wanted, ignored=[*filter(None, [target, weight])])
    inputs = [column.name for column in columns.values()]
    if target is not None:
        is_input = any(target in file.names.matches(name) for name in model.feature_names)
        if target in columns or is_input or target == weight:
            own = "the exposure" if is_exposure else "the weight"
            role = own if target == weight else "one of the model's inputs"
            raise ValueError(f"{quoted(target)} is {role}, and cannot be the target too.")
        columns[target] = _target_column(target, described)
    # The weights may also be one of the model's inputs, and then arrive under its name.
    weight = weight and columns.setdefault(weight, Column(weight, "number")).name

    for values, _ in read_batches(
        file, model.schema, columns, progress=progress, refuse_totals=True
    ):
        X, weights = values.select(inputs or pl.first()), values[weight] if weight else None
        y = pl.repeat(None, values.height, eager=True) if target is None else values[target]
        # A model applies its markers of times to its own columns, and the target is none of them.
        if y.dtype.is_temporal() and model.schema.reading:
            y = without_marked(y, model.schema.reading)
        if (is_known := is_present(y)).any():
            own_weights = None if weights is None else weights.filter(is_known)
            y = _comparable(y.filter(is_known), described)
            if own_weights is not None:
                check_weights(own_weights, is_exposure)
                y = as_rate(y, own_weights) if is_exposure else y
            yield Labelled(X.filter(is_known), y, own_weights)
        if not is_known.all():
            # A row that cannot be scored may lack its weight too, and then counts for nothing.
            rest = None if weights is None or is_exposure else weights.filter(~is_known)
            if rest is not None:
                check_weights(rest := rest.fill_null(0).fill_nan(0) if target else rest)
            yield Labelled(X.filter(~is_known), None, rest)


def score_file(
    model: Predictor[Any],
    file: TableFile,
    outcomes: Outcomes,
    progress: Progress = None,
    *,
    may_be_empty: bool = False,
    monitored: bool = False,
) -> Scored:
    """Score the rows that have a target, a batch at a time."""
    batches = labelled_batches(model, file, outcomes, model.used_columns, progress)
    return score_batches(model, batches, may_be_empty=may_be_empty, monitored=monitored)


def score_batches(
    model: Predictor[Any],
    batches: Iterable[Labelled],
    *,
    may_be_empty: bool = False,
    monitored: bool = False,
) -> Scored:
    """A ``monitored`` tally's drift has every row, and so has the tally if none has a target."""
    known, unknown = Tally(model, 0, monitored=monitored), Tally(model, 0)
    unknown.drift, rows_without_target = known.drift, 0
    for X, y, weights in batches:
        rows_without_target += X.height * (y is None)
        if y is not None or monitored:
            (unknown if y is None else known).add(X, y, weights)
    if unknown.rows and not known.rows:
        return Scored(unknown, rows_without_target)
    if not (known.rows or may_be_empty):
        if not rows_without_target:
            raise ValueError("There are no rows to score.")
        raise ValueError("No row has a value in the target column, so there is nothing to score.")
    return Scored(known, rows_without_target)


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
