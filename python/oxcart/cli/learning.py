"""From a file and the options of ``oxcart fit`` to a model."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from oxcart.cli import terminal
from oxcart.cli.file_options import open_table
from oxcart.cli.request import Request, plan_fit
from oxcart.cli.scores import Scores, cross_validated_scores, scorer
from oxcart.data.preparation import Features, Labels, no_features, prepare_features, prepare_labels
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.table import read_columns
from oxcart.data.roles import Roles
from oxcart.fitting import fit_model, fit_pruned
from oxcart.fronts.model import Model
from oxcart.model.schema import Reading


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
    features, labels, roles, as_read = _read(data, reading, request)
    table, (_, reason, settings) = plan_fit(labels, roles, request)
    settings = settings._replace(categorical_features=features.categorical)
    problem = (features.X, table.y, settings, table.weights)

    pruned = None
    if request.cross_validate:
        with terminal.progress("Growing and cross-validating") as progress:
            pruned = fit_pruned(*problem, progress, cv=request.cv, rule=request.rule)
        model = pruned.model
    else:
        with terminal.progress("Growing") as progress:
            model = fit_model(*problem, progress)

    training = scorer(model, settings.n_jobs)
    training.add(training.predict(features.X), table.y, table.weights)
    fitted = Fitted(
        model=with_reading(model, as_read),
        rows=len(table.y),
        rows_without_target=table.rows_without_target,
        left_out=features.left_out,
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


def _read(
    data: Path, reading: ReadOptions, request: Request
) -> tuple[Features, Labels, Roles, Reading]:
    file = open_table(data, replace(reading, text=request.columns.read_as_text))
    roles = Roles.find(file.columns, request.columns)
    with terminal.progress("Reading") as progress:
        table = read_columns(file, roles.needed, progress)
    labels = prepare_labels(table, roles)
    columns = [table[name] for name in roles.features if name in table.schema]
    # If every column looks like an identifier, using them is better than having none.
    for chosen in (roles, replace(roles, listed=True)):
        features = prepare_features(columns, chosen, labels.has_target)
        if features.X.width:
            return features, labels, roles, file.reading()
    raise no_features(roles)


def with_reading(model: Model, reading: Reading) -> Model:
    """A file with no habits of its own gives the same model as a data frame."""
    is_plain = reading in (Reading(), Reading(decimal="."))
    return Model(model.tree, model.schema._replace(reading=None if is_plain else reading))
