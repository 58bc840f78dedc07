"""From files and the options of ``oxcart fit`` to a model, on a cluster."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

import click
from dask.delayed import delayed
from distributed import Client, KilledWorker

from oxcart.cli import terminal
from oxcart.cli.cluster.parts import opened, shared_reading
from oxcart.cli.cluster.table import Files, Findings, Outcome
from oxcart.cli.fitted import Fitted, finished
from oxcart.cli.models import AnyModel
from oxcart.cli.request import Request, offering_drop
from oxcart.dask.driver import ClusterFit
from oxcart.dask.graph import join_anywhere
from oxcart.dask.learning import fit_model, fit_pruned, unsupported
from oxcart.dask.local import loopback_cluster
from oxcart.data.preparation import no_features
from oxcart.data.reading.advice import TableWarning
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.paths import find_files
from oxcart.data.roles import Roles
from oxcart.evaluation import Tally
from oxcart.evaluation.files import Scored, score_file
from oxcart.fitting import Settings
from oxcart.fitting.grouping import Grouping
from oxcart.fitting.resampling import score_folds
from oxcart.text import counted, quoted

_MOST_NOTES = 10


def fit_on_cluster(
    data: Sequence[Path], reading: ReadOptions, request: Request, scheduler: str
) -> Fitted:
    """Fit the files of ``data``, which the workers must find at the same paths."""
    if Path("-") in data:
        raise ValueError("A cluster cannot read standard input. Save the table to a file.")
    paths = [path.absolute() for path in find_files(data)]
    reading = replace(reading, text=request.columns.read_as_text)
    with opened(paths[0], reading, []) as first:
        files = Files(paths, first, Roles.find(first.columns, request.columns), request)
    _refuse_unsupported(request, files.n_columns)
    if not files.n_columns:
        raise no_features(files.roles)
    with _connected(scheduler) as client, offering_drop(files.roles):
        fitted = _fit(client, files, request) or _fit(client, files.with_every_feature(), request)
    if fitted is None:
        raise no_features(files.roles)
    return fitted


def _fit(client: Client, files: Files, request: Request) -> Fitted | None:
    """None if every column is left out."""
    with ClusterFit(client, files) as cluster:
        with terminal.progress("Reading") as progress:
            loaded = cluster.load(progress)
        if not loaded.columns:
            return None
        findings: list[Findings] = loaded.column_remarks
        outcome: Outcome = loaded.label_remarks
        _show([*outcome.notes, *(note for found in findings for note in found.notes)])
        problem, pruned = (cluster, loaded, outcome.plan.settings, True), None
        with terminal.progress("Growing") as progress:
            if request.validation:
                pruned = fit_pruned(*problem, progress, **request.validation)
                grown, weight_kind = pruned.model, pruned.validation.weight_kind
            else:
                grown, weight_kind = fit_model(*problem, progress)
    reading = shared_reading([outcome.reading, *(found.reading for found in findings)])
    model = finished(grown, reading, outcome.plan)
    scored = {"train": _score_training(client, model, files)}
    if pruned and pruned.n_folds:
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
    tally = delayed(partial(_tally_file, files.options.after(model.schema.reading), files.roles))
    tallies = [tally(shared, path) for path in files.paths]
    return Scored(client.compute(join_anywhere(_merged, tallies)).result())


def _tally_file(options: ReadOptions, roles: Roles, model: AnyModel, path: Path) -> Tally:
    with opened(path, options, []) as file:
        return score_file(model, file, roles.target, roles.weight).tally


def _merged(tallies: list[Tally]) -> Tally:
    # A task must not change its inputs, which Dask may give to a second run of it.
    return reduce(Tally.merge, tallies, Tally(tallies[0].output.model))


def _refuse_unsupported(request: Request, n_columns: int) -> None:
    names = unsupported(Settings(**request.parameters), n_columns)
    if click.get_current_context().params["leaves"] and "search" in names:
        names[names.index("search")] = "leaves"
    local_only = {
        "monotonic_cst": request.monotonic_cst,
        "trees": request.bagging,
        "independent_rows": request.independent_rows,
        "test SHARE": request.test_share,
        "group": request.columns.group,
        "time": request.columns.time,
    }
    if names := names + [name for name, value in local_only.items() if value]:
        flags = ", ".join(map(terminal.flag_of, names))
        raise ValueError(f"Not supported with --scheduler: {flags}.")


@contextmanager
def _connected(scheduler: str) -> Iterator[Client]:
    with ExitStack() as stack:
        address = stack.enter_context(loopback_cluster()) if scheduler == "local" else scheduler
        try:
            client = stack.enter_context(Client(address))
        except (OSError, ValueError) as error:
            raise ValueError(f"Cannot reach a scheduler at {quoted(scheduler)}: {error}") from None
        try:
            yield client
        except (MemoryError, KilledWorker, CancelledError) as error:
            raise click.ClickException(terminal.worded(f"The cluster failed: {error}")) from None


def _show(notes: list[TableWarning]) -> None:
    distinct = list({str(note): note for note in notes}.values())
    for note in distinct[:_MOST_NOTES]:
        terminal.note(note)
    if len(distinct) > _MOST_NOTES:
        terminal.note(f"The files gave {counted(len(distinct) - _MOST_NOTES, 'more note')}.")
