"""From files and the options of ``oxcart fit`` to a model, in this process."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from oxcart.cli import terminal
from oxcart.cli.file_options import open_table
from oxcart.cli.fitted import Fitted, finished
from oxcart.cli.holdout import held_out_rows
from oxcart.cli.request import Request, offering_drop, plan_fit
from oxcart.cli.resampling import score_folds, score_out_of_bag
from oxcart.cli.scoring import Scored
from oxcart.data.preparation import Features, Labels, no_features, prepare_features, prepare_labels
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.table import read_columns
from oxcart.data.roles import Roles
from oxcart.evaluation import Tally
from oxcart.fitting import fit_model, fit_pruned
from oxcart.fitting.forest import Bagging, fit_forest


def fit_locally(data: Sequence[Path], reading: ReadOptions, request: Request) -> Fitted:
    """Read the whole table, and fit it."""
    file = open_table(data, replace(reading, text=request.columns.read_as_text))
    roles = Roles.find(file.columns, request.columns)
    with offering_drop(roles):
        return _fit(file, roles, request)


def _fit(file: TableFile, roles: Roles, request: Request) -> Fitted:
    (X, categorical, left_out), labels = _read(file, roles)
    labels, plan = plan_fit(labels, roles, request)
    plan = plan._replace(settings=plan.settings._replace(categorical_features=categorical))
    n_rows, rows_without_target = len(labels.y), labels.rows_without_target

    parts: dict[str, tuple[pl.DataFrame, Labels]] = {"train": (X, labels)}
    if request.test_share:
        is_test = held_out_rows(X, labels, plan.settings, request.test_share)
        parts["test"] = X.filter(is_test), labels.filter(is_test)
        parts["train"] = X, labels = X.filter(~is_test), labels.filter(~is_test)

    problem = X, labels.y, plan.settings, labels.weights
    pruned, forest = None, None
    with terminal.progress("Growing") as progress:
        if request.trees:
            forest = fit_forest(*problem, progress, bagging=Bagging(request.trees))
        elif request.validation:
            folds = {"groups": labels.groups, "times": labels.times, **request.validation}
            pruned = fit_pruned(*problem, progress, **folds)
        grown = found.model if (found := forest or pruned) else fit_model(*problem, progress)

    model = finished(grown, file.reading(), plan)
    scored = {
        source: Scored(Tally(model).add(rows, own.y, own.weights, plan.settings.n_jobs))
        for source, (rows, own) in parts.items()
    }
    importances = None
    if pruned and pruned.n_folds:
        scored["cv"] = score_folds(model, pruned, weighted=labels.weights is not None)
    elif forest and (results := score_out_of_bag(model, forest, X, labels, plan.settings)):
        scored["oob"], importances = results
    return Fitted(model, n_rows, rows_without_target, left_out, plan, pruned, scored, importances)


def _read(file: TableFile, roles: Roles) -> tuple[Features, Labels]:
    with terminal.progress("Reading") as progress:
        table = read_columns(file, roles.needed, progress)
    labels = prepare_labels(table, roles)
    columns = [table[name] for name in roles.features if name in table.schema]
    # If every column looks like an identifier, using them is better than having none.
    for chosen in (roles, replace(roles, listed=True)):
        features = prepare_features(columns, chosen, labels.has_target)
        if features.X.width:
            return features, labels
    raise no_features(roles)
