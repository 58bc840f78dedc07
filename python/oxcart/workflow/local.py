"""From a file and a request to a scored model, in this process."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from warnings import warn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oxcart.data.preparation import Features, Labels, no_features, prepare_features, prepare_labels
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.paths import Paths
from oxcart.data.reading.table import read_columns
from oxcart.data.roles import Roles
from oxcart.data.tables.counts import Repeats
from oxcart.evaluation.files import Scored
from oxcart.evaluation.tally import Tally
from oxcart.fitting.choice import Pruned
from oxcart.fitting.forest import GrownForest, fit_forest
from oxcart.fitting.grouping import Grouping
from oxcart.fitting.problem import grow_model, prepare
from oxcart.fitting.pruning import fit_pruned
from oxcart.fitting.settings import Settings
from oxcart.model.loading import AnyModel
from oxcart.text import listed
from oxcart.workflow.fitted import Fitted
from oxcart.workflow.held_out_file import HeldOutFile
from oxcart.workflow.holdout import held_out_rows
from oxcart.workflow.options import OPTIONS, make_request
from oxcart.workflow.request import Request, offering_drop, plan_fit
from oxcart.workflow.resampling import score_folds, score_out_of_bag
from oxcart.workflow.support import with_support


def fit_file(data: Paths, target: str, **options: Any) -> Fitted:
    """Read, fit and score a file as ``oxcart fit`` does.

    Parameters
    ----------
    data
        A file, a folder, a pattern, or a list of these.
    target
        The column to predict.
    options
        Those of ``read_table``, the estimators' parameters, and the command's own options, such
        as ``weight``, ``exposure``, ``group``, ``test``, ``costs``, ``leaves`` and ``trees``.
        ``structure`` is a dict, a model, or the path of either's file.

    Returns
    -------
    Fitted
        Its ``model`` is the model, and its ``summary()`` is what ``oxcart fit --json`` prints.
    """
    given = {name: value for name, value in options.items() if value is not None}
    reading = ReadOptions.among(given)
    if unknown := sorted(
        given.keys() - OPTIONS - (vars(reading).keys() - {"wanted", "fit_target", "fitted"})
    ):
        raise TypeError(f"fit_file has no option {listed(unknown)}.")
    request = make_request(given | {"target": target}, str, warn)
    test, test_file = given.get("test"), None
    if isinstance(test, str | PathLike):
        test_file = HeldOutFile(Path(test), reading, request.columns, warn)
    fitted = fit_table(TableFile(data, request.to_read(reading), warn), request)
    if test_file:
        fitted.scored["test"] = test_file.score(fitted.model)
    return fitted._replace(model=fitted.with_recorded_scores())


def fit_table(file: TableFile, request: Request) -> Fitted:
    """The file must have been opened with the options of the request's ``to_read``."""
    roles = Roles.find(file.columns, request.columns)
    with offering_drop(roles):
        return _fit(file, roles, request)


class _Part(NamedTuple):
    """Some rows of the table. ``numbers`` has each one's place in the file, from 1."""

    X: pl.DataFrame
    labels: Labels
    numbers: NDArray[Any]

    def gather(self, rows: NDArray[Any]) -> "_Part":
        return _Part(self.X[rows], self.labels.gather(rows), self.numbers[rows])

    def repeated(self, repeats: Repeats) -> "_Part":
        X, labels, numbers = self.gather(repeats.source)
        weights = None if repeats.weights is None else pl.Series(repeats.weights)
        groups = self.labels.groups
        groups = None if groups is None else pl.Series(repeats.groups(groups.to_numpy()))
        return _Part(X, labels._replace(weights=weights, groups=groups), numbers)


class _Grown(NamedTuple):
    """A model, what its fit found in the rows, and the folds or samples that can score it."""

    model: AnyModel
    grouping: Grouping
    weight_kind: str | None
    pruned: Pruned | None = None
    forest: GrownForest | None = None


def _fit(file: TableFile, roles: Roles, request: Request) -> Fitted:
    (X, categorical, left_out), labels = _read(file, roles, request)
    labels, plan = plan_fit(labels, roles, request)
    settings = plan.settings._replace(categorical_features=categorical)
    n_rows, rows_without_target = len(labels.y), labels.rows_without_target
    if request.independent_rows:
        labels = labels._replace(groups=pl.int_range(n_rows, eager=True))
    whole = _Part(X, labels, (labels.has_target.arg_true() + 1).to_numpy())

    weight_kind, repeats = None, None
    if labels.weights is not None and (request.bagging or request.test_share):
        # A forest and the test share pick rows, and must pick among the cases that are counted.
        weight_kind, repeats = prepare(X, labels.y, settings, labels.weights, holds_out=True)[2:]
        settings = settings._replace(weight_kind=weight_kind or "auto")
        whole = whole.repeated(repeats) if repeats else whole
    parts, grouping = {"train": whole}, Grouping()
    if request.test_share:
        is_test, grouping = held_out_rows(whole.X, whole.labels, settings, request.test_share)
        sides = {"train": ~is_test, "test": is_test}
        parts = {name: whole.gather(np.flatnonzero(rows)) for name, rows in sides.items()}
    X, labels, _ = whole = parts["train"]

    grown = _grow(whole, settings, request)
    model, pruned, forest = plan.applied(grown.model, file.reading()), grown.pruned, grown.forest
    if pruned and pruned.n_folds:
        model = with_support(model, pruned, settings)
    scored = {
        source: Scored(Tally(model).add(rows, own.y, own.weights, settings.n_jobs))
        for source, (rows, own, _) in parts.items()
    }
    importances = None
    if pruned and pruned.n_folds:
        scored["cv"] = score_folds(model, pruned, weighted=labels.weights is not None)
    elif forest and (results := score_out_of_bag(model, forest, X, labels, settings)):
        scored["oob"], importances = results
    return Fitted(
        model,
        n_rows,
        rows_without_target,
        left_out,
        plan,
        pruned,
        scored,
        # The test share was taken from all the rows, so it found all the copies.
        grouping=grown.grouping if grouping.codes is None else grouping,
        weight_kind=weight_kind or grown.weight_kind,
        row_numbers=whole.numbers,
        min_samples_split=forest.min_samples_split if forest else None,
        oob_importances=importances,
        n_repeats=len(repeats.source) if repeats else None,
    )


def _grow(part: _Part, settings: Settings, request: Request) -> _Grown:
    X, labels, _ = part
    problem = X, labels.y, settings, labels.weights
    with request.progress("Growing") as progress:
        if request.bagging:
            forest = fit_forest(*problem, progress, bagging=request.bagging, groups=labels.groups)
            return _Grown(forest.model, forest.grouping, None, forest=forest)
        if request.validation:
            folds = {"groups": labels.groups, "times": labels.times, **request.validation}
            pruned = fit_pruned(*problem, progress, **folds)
            found = pruned.validation
            return _Grown(pruned.model, found.grouping, found.weight_kind, pruned)
        prepared = prepare(*problem)
        return _Grown(grow_model(prepared, settings, progress), Grouping(), prepared.weight_kind)


def _read(file: TableFile, roles: Roles, request: Request) -> tuple[Features, Labels]:
    with request.progress("Reading") as progress:
        table = read_columns(file, roles.needed, progress)
    labels = prepare_labels(table, roles)
    columns = [table[name] for name in roles.features if name in table.schema]
    n_jobs = request.parameters.get("n_jobs")
    # If every column looks like an identifier, using them is better than having none.
    for chosen in (roles, replace(roles, listed=True)):
        features = prepare_features(columns, chosen, labels.has_target, n_jobs)
        if features.X.width:
            return features, labels
    raise no_features(roles)
