"""From a file and the options of ``oxcart fit`` to a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from oxcart.cli import terminal
from oxcart.cli.file_options import open_table
from oxcart.cli.scores import Scores, cross_validated_scores, scorer
from oxcart.cli.tree_options import class_weights, directions
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.table import read_columns
from oxcart.data.roles import Roles, Training, as_target, infer_task, split_table
from oxcart.fitting import Settings, fit_model, fit_pruned
from oxcart.fitting.settings import CLASS_CRITERIA
from oxcart.fronts.model import Model
from oxcart.model.schema import Reading


@dataclass(frozen=True)
class Request:
    """What was asked for. ``parameters`` are the hyperparameters that were given, as typed."""

    target: str
    task: str | None
    features: tuple[str, ...]
    drop: tuple[str, ...]
    categorical: tuple[str, ...]
    weight: str | None
    keep_identifiers: bool
    cross_validate: bool
    cv: int
    rule: str
    parameters: dict[str, Any]


class Fitted(NamedTuple):
    """A model, and all that the report says about how it came to be."""

    model: Model
    rows: int
    rows_without_target: int
    left_out: dict[str, str]
    task_reason: str | None
    ccp_alpha: float
    weighted: bool
    training: Scores
    cross_validated: Scores | None = None
    folds: int | None = None
    leaves_before_pruning: int | None = None


def fit_file(data: Path, reading: ReadOptions, request: Request) -> Fitted:
    """Read the whole table and fit it in this process."""
    table, roles, as_read = _read(data, reading, request)
    task, reason = choose_task(table, roles, request)
    table = table._replace(y=as_target(table.y, task))
    settings = settings_for(table, task, request)
    problem = (table.X, table.y, settings, table.weights)

    pruned = None
    if request.cross_validate:
        with terminal.progress("Growing and cross-validating") as progress:
            pruned = fit_pruned(*problem, progress, cv=request.cv, rule=request.rule)
        model = pruned.model
    else:
        with terminal.progress("Growing") as progress:
            model = fit_model(*problem, progress)

    training = scorer(model, settings.n_jobs)
    training.add(training.predict(table.X), table.y, table.weights)
    fitted = Fitted(
        model=with_reading(model, as_read),
        rows=len(table.y),
        rows_without_target=table.rows_without_target,
        left_out=table.left_out,
        task_reason=reason,
        ccp_alpha=pruned.ccp_alpha if pruned else settings.ccp_alpha,
        weighted=table.weights is not None,
        training=training.scores(),
    )
    if pruned is None or math.isnan(pruned.results["cv_loss"][pruned.chosen]):
        return fitted
    weighted_rows = len(table.y) if table.weights is None else int((table.weights > 0).sum())
    return fitted._replace(
        cross_validated=cross_validated_scores(pruned, settings.class_weight is not None),
        folds=min(request.cv, weighted_rows),
        leaves_before_pruning=int(pruned.results["n_leaves"][0]),
    )


def _read(data: Path, reading: ReadOptions, request: Request) -> tuple[Training, Roles, Reading]:
    file = open_table(data, replace(reading, text=request.categorical))
    roles = find_roles(file.columns, request)
    with terminal.progress("Reading") as progress:
        frame = read_columns(file, roles.needed, progress)
    return split_table(frame, roles, request.keep_identifiers), roles, file.reading()


def with_reading(model: Model, reading: Reading) -> Model:
    """A file with no habits of its own gives the same model as a data frame."""
    is_plain = reading in (Reading(), Reading(decimal="."))
    return Model(model.tree, model.schema._replace(reading=None if is_plain else reading))


def find_roles(columns: Sequence[str], request: Request) -> Roles:
    return Roles.find(
        columns, request.target, request.weight, request.features, request.drop, request.categorical
    )


def choose_task(table: Training, roles: Roles, request: Request) -> tuple[str, str | None]:
    """The task, and the reason for it if it was inferred."""
    if criterion := request.parameters.get("criterion"):
        task = "classification" if criterion in CLASS_CRITERIA else "regression"
        if request.task not in (None, task):
            raise ValueError(f"--criterion {criterion} is for {task}, not for {request.task}.")
        return task, None
    if request.task:
        return request.task, None
    return ("classification", None) if roles.target in roles.categorical else infer_task(table.y)


def settings_for(table: Training, task: str, request: Request) -> Settings:
    classifies = task == "classification"
    criterion = "gini" if classifies else "squared_error"
    given: dict[str, Any] = {"criterion": criterion, "random_state": 0} | request.parameters
    if weights := request.parameters.get("class_weight"):
        if not classifies:
            raise ValueError("--class-weight is for classification, but the task is regression.")
        given["class_weight"] = class_weights(weights, table.y.unique().sort().to_list())
    if signs := request.parameters.get("monotonic_cst"):
        given["monotonic_cst"] = directions(signs, table.X.columns)
    return Settings(categorical_features=table.categorical)._replace(**given)
