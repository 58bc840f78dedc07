"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called now and then with the share of the work that is done.
Progress = Callable[[float], object] | None


@contextmanager
def progress_bar(description: str, enabled: bool, *, transient: bool = False) -> Iterator[Progress]:
    """Give a function that takes the share of the work done, or None if not ``enabled``.

    A terminal or a notebook shows a moving bar; a log file gets one line at the end. A
    ``transient`` bar leaves nothing behind.
    """
    if not enabled:
        yield None
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=transient,
        redirect_stdout=False,
    )
    with bar:
        task = bar.add_task(description, total=1.0)
        yield lambda share: bar.update(task, completed=share)
        bar.update(task, completed=1.0)
