"""From files and a request to a scored model, on a cluster."""

from collections.abc import Callable
from functools import partial, reduce

from dask.delayed import delayed
from distributed import Client

from oxcart.dask.driver import ClusterFit
from oxcart.dask.files.table import Files, Findings, Outcome
from oxcart.dask.graph import join_anywhere
from oxcart.dask.learning import fit_model, fit_pruned
from oxcart.data.preparation import no_features
from oxcart.data.reading.advice import TableWarning
from oxcart.data.reading.columns import shared_reading
from oxcart.data.reading.files import Header, TableFile
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.paths import TablePath
from oxcart.data.roles import Roles
from oxcart.evaluation.files import Scored, find_outcomes, score_file
from oxcart.evaluation.tally import Tally
from oxcart.fitting.grouping import Grouping
from oxcart.model.loading import AnyModel
from oxcart.workflow.fitted import Fitted
from oxcart.workflow.request import offering_drop
from oxcart.workflow.resampling import score_folds
from oxcart.workflow.support import with_support

_Show = Callable[[list[TableWarning]], None]


def fit_files(client: Client, files: Files, show: _Show) -> Fitted:
    """Fit and score as `oxcart.workflow.local.fit_table` does. ``show`` gets the files' notes."""
    with offering_drop(files.roles):
        fitted = _fit(client, files, show) or _fit(client, files.with_every_feature(), show)
    if fitted is None:
        raise no_features(files.roles)
    return fitted


def _fit(client: Client, files: Files, show: _Show) -> Fitted | None:
    """None if every column is left out."""
    request = files.request
    with ClusterFit(client, files) as cluster:
        with request.progress("Reading") as progress:
            loaded = cluster.load(progress)
        if not loaded.columns:
            return None
        findings: list[Findings] = loaded.column_remarks
        outcome: Outcome = loaded.label_remarks
        show([*outcome.notes, *(note for found in findings for note in found.notes)])
        problem, pruned = (cluster, loaded, outcome.plan.settings, True), None
        with request.progress("Growing") as progress:
            if request.validation:
                pruned = fit_pruned(*problem, progress, **request.validation)
                grown, weight_kind = pruned.model, pruned.validation.weight_kind
            else:
                grown, weight_kind = fit_model(*problem, progress)
    reading = shared_reading([outcome.reading, *(found.reading for found in findings)])
    model = outcome.plan.applied(grown, reading)
    scored = {"train": _score_training(client, model, files)}
    if pruned and pruned.n_folds:
        model = with_support(model, pruned, outcome.plan.settings)
        scored["cv"] = score_folds(model, pruned, weighted=files.roles.weight is not None)
    reasons = {name: reason for found in findings for name, reason in found.left_out.items()}
    left_out = {name: reasons[name] for name in files.roles.features if name in reasons}
    n_rows, rows_without_target = loaded.labels.n_rows, outcome.rows_without_target
    return Fitted(
        model,
        n_rows,
        rows_without_target,
        left_out,
        outcome.plan,
        pruned,
        scored,
        grouping=pruned.validation.grouping if pruned else Grouping(),
        weight_kind=weight_kind,
        # Only the workers know which rows had no target.
        row_numbers=None if rows_without_target else range(1, n_rows + 1),
    )


def _score_training(client: Client, model: AnyModel, files: Files) -> Scored:
    """No worker holds whole rows, so each file is read again, a batch at a time."""
    shared = delayed(model, traverse=False)
    options = files.options.after(model.schema.reading)
    tally = delayed(partial(_tally_file, options, files.roles, files.header))
    tallies = [tally(shared, path) for path in files.paths]
    return Scored(client.compute(join_anywhere(_merged, tallies)).result())


def _tally_file(
    options: ReadOptions, roles: Roles, header: Header, model: AnyModel, path: TablePath
) -> Tally:
    file = TableFile(path, options, lambda _: None, header)
    weight = None if roles.is_exposure else roles.weight
    outcomes = find_outcomes(model, file, roles.target, weight)
    return score_file(model, file, outcomes, may_be_empty=True).tally


def _merged(tallies: list[Tally]) -> Tally:
    # A task must not change its inputs, which Dask may give to a second run of it.
    return reduce(Tally.merge, tallies, Tally(tallies[0].output.model))
