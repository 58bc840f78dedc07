"""Talking to the user. Results go to standard output, and everything else to standard error."""

import errno
import json
import os
import shlex
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

import click

from oxcart.data.reading.advice import Advice
from oxcart.files import errors_naming
from oxcart.progress import Progress, progress_bar
from oxcart.render.wording.text import printable

_RENAMED = {
    "text": "--categorical",
    "categorical_features": "--categorical",
    "n_jobs": "--jobs",
    "costs": "--cost",
}
_SWITCHES = {
    ("header", False): "--no-header",
    ("day_first", False): "--month-first",
}


def as_flag(option: str, value: object) -> str:
    """An option of ``read_table`` or a parameter of an estimator, as it is typed in a shell."""
    if isinstance(value, bool):
        return _SWITCHES.get((option, value), flag_of(option))
    values = value if isinstance(value, list) else [value]
    return " ".join(f"{flag_of(option)} {shlex.quote(printable(each))}" for each in values)


def flag_of(option: str) -> str:
    return _RENAMED.get(option) or f"--{option.replace('_', '-')}"


def worded(message: object) -> str:
    """An error or a warning, with its remedies spelled as options of the command line."""
    return _safe(message.worded(as_flag) if isinstance(message, Advice) else str(message))


@contextmanager
def buffered_stdout() -> Iterator[None]:
    """Put a buffer before standard output, even under ``PYTHONUNBUFFERED``.

    Without one, Python ignores a write that a full disk cuts short. Every write is flushed anyway.
    """
    original = sys.stdout
    if original is None:
        yield
        return
    buffered = open(  # noqa: SIM115
        original.fileno(), "w", encoding=original.encoding, errors="backslashreplace", closefd=False
    )
    sys.stdout = buffered
    try:
        yield
    finally:
        sys.stdout = original
        # Anything left in the buffer belongs to a write that has already failed with a message.
        with suppress(OSError):
            buffered.close()


def write(output: str | bytes) -> None:
    """Write to standard output, or raise an ``OSError`` that names it."""
    with errors_naming("Standard output"):
        if sys.stdout is None:
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        click.echo(output, nl=False)


def say(text: object = "") -> None:
    write(f"{_safe(str(text))}\n")


def say_json(report: object) -> None:
    write(f"{json.dumps(report, indent=2, allow_nan=False)}\n")


def is_terminal() -> bool:
    """Whether standard output goes to a screen."""
    return sys.stdout is not None and sys.stdout.isatty()


def note(message: object) -> None:
    # A progress bar stands in for sys.stderr, to keep text above itself. err=True would bypass it.
    click.echo(f"{click.style('Note:', fg='yellow')} {worded(message)}", file=sys.stderr)


@contextmanager
def reported() -> Iterator[None]:
    """Print warnings as notes, and turn a failure that the user can mend into one message.

    Bad input is a ``ValueError`` throughout the package. Any kind that is not listed here, such as
    a ``TypeError``, is a bug in oxcart and keeps its traceback.
    """
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(message)
            yield
    except OSError as error:
        if error.errno == errno.EPIPE:
            # The reader, such as `head`, has had enough. click exits quietly.
            raise
        problem = f"{error.filename}: {error.strerror}." if error.filename else error
        raise click.ClickException(worded(problem)) from None
    except MemoryError:
        raise click.ClickException("There is not enough memory for this job.") from None
    except (ValueError, ImportError) as error:
        raise click.ClickException(worded(error)) from None
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        raise click.exceptions.Exit(128 + signal.SIGINT) from None


def write_source(text: str) -> None:
    """Text for a program: exact UTF-8 in a pipe or a file, and harmless on a terminal."""
    write(_safe(text) if is_terminal() else text.encode())


def progress(description: str) -> AbstractContextManager[Progress]:
    return progress_bar(
        description, enabled=bool(sys.stderr and sys.stderr.isatty()), transient=True
    )


def _safe(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
