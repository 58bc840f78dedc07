"""The training score, from files that are read again a batch at a time."""

from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from dask.delayed import Delayed, delayed

from oxcart.cli.cluster.parts import opened
from oxcart.cli.cluster.table import Files, Outcome
from oxcart.cli.scores import Scores, scorer
from oxcart.dask.graph import join_anywhere
from oxcart.data.preparation import as_target, is_present
from oxcart.data.reading.batches import read_batches
from oxcart.data.reading.options import ReadOptions
from oxcart.data.roles import Roles
from oxcart.fronts.model import Model
from oxcart.model.schema import Column


def training_scores(model: Model, files: Files, outcome: Outcome) -> Delayed:
    """The task that gives the `Scores`."""
    shared = delayed(model, traverse=False)
    target = _as_read(model, files.roles.target, outcome.dtype)
    predict = delayed(partial(_predict, files.options, files.roles, target))
    predictions = [predict(shared, path) for path in files.paths]
    return join_anywhere(partial(_score, outcome.plan.task), [shared, *predictions])


def _as_read(model: Model, name: str, dtype: pl.DataType) -> Column:
    if dtype.is_numeric() or dtype == pl.Boolean:
        return Column(name, "number" if dtype.is_numeric() else "boolean")
    return Column(name, "category", model.schema.targets[0].classes or ())


def _predict(
    options: ReadOptions, roles: Roles, target: Column, model: Model, path: Path
) -> pl.DataFrame:
    """Each row's ``predicted`` value, ``y`` and, if it has one, ``weight``."""
    columns = {column.name: column for column in (*model.schema.columns, target)}
    truth = [pl.col(roles.target).alias("y")]
    if target.levels:
        truth = [truth[0].cast(pl.String)]
    if roles.weight:
        columns.setdefault(roles.weight, Column(roles.weight, "number"))
        truth.append(pl.col(roles.weight).alias("weight"))
    tally, batches = scorer(model, 1), []
    with opened(path, options, []) as file:
        for values, _ in read_batches(file, columns):
            known = values.filter(is_present(values[roles.target]))
            if known.height:
                batches.append(known.select(*truth, predicted=tally.predict(known)))
    return _stacked(batches)


def _score(task: str, inputs: list[Any]) -> Scores:
    model, *predictions = inputs
    rows, tally = _stacked(predictions), scorer(model, 1)
    weights = rows.get_column("weight", default=None)
    tally.add(rows["predicted"].to_numpy(), as_target(rows["y"], task), weights)
    return tally.scores()


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(), *frames], how="diagonal_relaxed")
