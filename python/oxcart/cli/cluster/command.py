"""From a pattern of files and the options of ``oxcart fit`` to a model, on a cluster."""

import errno
import glob
import os
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import click
from click.core import ParameterSource
from dask.utils import natural_sort_key
from distributed import Client, KilledWorker

from oxcart.cli import terminal
from oxcart.cli.cluster.parts import opened, shared_reading
from oxcart.cli.cluster.scoring import training_scores
from oxcart.cli.cluster.table import Files, Findings, Outcome
from oxcart.cli.learning import Fitted, with_reading
from oxcart.cli.paths import check_output
from oxcart.cli.request import Request
from oxcart.dask.driver import ClusterFit
from oxcart.dask.local import loopback_cluster
from oxcart.dask.support import unsupported
from oxcart.data.preparation import no_features
from oxcart.data.reading.advice import TableWarning, counted, quoted
from oxcart.data.reading.options import ReadOptions
from oxcart.data.roles import Roles
from oxcart.fitting import Settings

_MOST_NOTES = 10


def fit_on_cluster(
    data: Path, reading: ReadOptions, request: Request, scheduler: str, output: Path | None
) -> Fitted:
    """Fit the files that match ``data``, which the workers must find at the same paths."""
    paths = _matches(data)
    check_output(output, *paths)
    reading = replace(reading, text=request.columns.read_as_text)
    with opened(paths[0], reading, []) as first:
        files = Files(paths, first, Roles.find(first.columns, request.columns), request)
    _refuse_unsupported(request, files.n_columns)
    if not files.n_columns:
        raise no_features(files.roles)
    if request.cross_validate:
        terminal.note("A cluster does not cross-validate. Prune with --prune ALPHA, if you wish.")
    with _connected(scheduler) as client:
        fitted = _fit(client, files) or _fit(client, files.with_every_feature())
    if fitted is None:
        raise no_features(files.roles)
    return fitted


def _fit(client: Client, files: Files) -> Fitted | None:
    """None if every column is left out."""
    with ClusterFit(client, files) as cluster_fit:
        with terminal.progress("Reading") as progress:
            loaded = cluster_fit.load(progress)
        if not loaded.columns:
            return None
        findings: list[Findings] = loaded.column_remarks
        outcome: Outcome = loaded.label_remarks
        _show([*outcome.notes, *(note for found in findings for note in found.notes)])
        with terminal.progress("Growing") as progress:
            model = cluster_fit.grow(loaded, outcome.plan.settings, named=True, progress=progress)
    left_out = {name: reason for found in findings for name, reason in found.left_out.items()}
    reading = shared_reading([outcome.reading, *(found.reading for found in findings)])
    return Fitted(
        model=with_reading(model, reading),
        rows=loaded.labels.n_rows,
        rows_without_target=outcome.rows_without_target,
        left_out={name: left_out[name] for name in files.roles.features if name in left_out},
        task_reason=outcome.plan.task_reason,
        ccp_alpha=outcome.plan.settings.ccp_alpha,
        weighted=files.roles.weight is not None,
        training=client.compute(training_scores(model, files, outcome)).result(),
    )


def _matches(data: Path) -> list[Path]:
    if str(data) == "-":
        raise ValueError("A cluster cannot read standard input. Save the table to a file.")
    data = data.expanduser()
    names = [str(data)] if data.exists() else glob.glob(str(data), recursive=True)
    paths = [Path(name).absolute() for name in sorted(names, key=natural_sort_key)]
    if not (paths := [path for path in paths if not path.is_dir()]):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(data))
    return paths


def _refuse_unsupported(request: Request, n_columns: int) -> None:
    names = unsupported(Settings(**request.parameters), n_columns)
    flags = [f"--{name.replace('_', '-')}" for name in names]
    context = click.get_current_context()
    if context.params["prune"] == "cv":
        flags.append("--prune cv")
    for name in ("cv", "rule"):
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            flags.append(f"--{name}")
    if flags:
        raise ValueError(f"Not supported with --scheduler: {', '.join(flags)}.")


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
