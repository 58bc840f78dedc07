"""The ``oxcart`` command. Each subcommand is the function of its name in the module of its name."""

import argparse
import errno
import gc
import io
import os
import signal
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from oxcart import _core
from oxcart.cli import terminal

_COMMANDS = ("fit", "predict", "evaluate", "show", "explain", "export")


class _Commands(click.Group):
    """Imports a subcommand only when it is run, and turns its failures into messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: terminal.note(message)
                return super().invoke(ctx)
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            problem = f"{error.filename}: {error.strerror}." if error.filename else error
            raise click.ClickException(terminal.worded(problem)) from None
        except MemoryError:
            raise click.ClickException("There is not enough memory for this job.") from None
        except (ValueError, TypeError, ImportError) as error:
            raise click.ClickException(terminal.worded(error)) from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(128 + signal.SIGINT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(_core.__version__, prog_name="oxcart")
def oxcart() -> None:
    """Exact decision trees from CSV and Parquet files.

    \b
      oxcart fit penguins.csv --target species -o model.json
      oxcart predict model.json new.csv -o predictions.csv
    """


def _limit_reading_threads() -> None:
    """polars sizes its pool when it is imported, which is before a command parses ``--jobs``."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-j", "--jobs", nargs="?")
    jobs = parser.parse_known_args()[0].jobs or ""
    if jobs.isdecimal() and 0 < int(jobs) < (os.cpu_count() or 1):
        os.environ["POLARS_MAX_THREADS"] = str(int(jobs))


def main() -> None:
    _limit_reading_threads()
    # Imports make many objects and little garbage.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unwinding removes the draft of a file that is being written.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    oxcart(prog_name="oxcart")
