"""``oxcart fit --scheduler``."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from oxcart.cli import terminal
from oxcart.dask.files.fit import fit_files
from oxcart.dask.files.table import Files
from oxcart.dask.learning import unsupported
from oxcart.dask.local import loopback_cluster
from oxcart.data.reading.advice import TableWarning
from oxcart.data.reading.files import files_with_content
from oxcart.data.reading.options import ReadOptions
from oxcart.fitting.settings import Settings
from oxcart.text import counted, quoted
from oxcart.workflow.fitted import Fitted
from oxcart.workflow.request import Request

_MOST_NOTES = 10


def fit_on_cluster(
    data: Sequence[Path], reading: ReadOptions, request: Request, scheduler: str
) -> Fitted:
    """Fit the files of ``data``, which the workers must find at the same paths."""
    if Path("-") in data:
        raise ValueError("A cluster cannot read standard input. Save the table to a file.")
    paths = files_with_content([path.expanduser().absolute() for path in data], terminal.note)
    files = Files(paths, reading, request)
    _refuse_unsupported(request, files.n_columns)
    with _connected(scheduler) as client:
        return fit_files(client, files, _show)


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
def _connected(scheduler: str) -> Iterator[Any]:
    # Imported after oxcart.dask, which says how to install it.
    from distributed import Client, KilledWorker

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
