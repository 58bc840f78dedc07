"""Which exceptions become a message, and how each kind is worded."""

import errno
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click

from oxcart.cli import terminal


@contextmanager
def reported() -> Iterator[None]:
    """Print warnings as notes, and turn a failure that the user can mend into one message.

    Bad input is a ``ValueError`` throughout the package. Any kind that is not listed here, such as
    a ``TypeError``, is a bug in oxcart and keeps its traceback.
    """
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: terminal.note(message)
            yield
    except OSError as error:
        if error.errno == errno.EPIPE:
            # The reader, such as `head`, has had enough. click exits quietly.
            raise
        problem = f"{error.filename}: {error.strerror}." if error.filename else error
        raise click.ClickException(terminal.worded(problem)) from None
    except MemoryError:
        raise click.ClickException("There is not enough memory for this job.") from None
    except (ValueError, ImportError) as error:
        raise click.ClickException(terminal.worded(error)) from None
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        raise click.exceptions.Exit(128 + signal.SIGINT) from None
