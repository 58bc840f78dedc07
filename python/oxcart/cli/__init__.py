"""The ``oxcart`` command. Each subcommand is the function of its name in the module of its name."""

import argparse
import gc
import os
import signal
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from oxcart import _core
from oxcart.cli import terminal

# `oxcart --help` prints this table, so that it imports no subcommand and no polars.
COMMANDS = {
    "fit": "Grow a tree from a table, and print it with its score.",
    "predict": "Predict each row of a table, of any size.",
    "evaluate": "Score a saved model on new rows, and see how they have shifted.",
    "show": "Print a saved tree or its rules, or draw it.",
    "explain": "Follow a row from the root to its leaf.",
    "export": "Write a saved model as SQL, Python or ONNX.",
}


class _Commands(click.Group):
    """Imports a subcommand only when it is run, and turns its failures into messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # --help and --version write their output here.
        with terminal.reported():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        from oxcart.data.tables import UnknownLevelsWarning

        with terminal.reported():
            # The reader reports unknown levels itself, with the line and the number of rows.
            warnings.simplefilter("ignore", UnknownLevelsWarning)
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(_core.__version__, prog_name="oxcart")
def oxcart() -> None:
    """Exact decision trees from CSV, Parquet, Excel and other tables.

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
    """Run the command that ``sys.argv`` gives, and exit."""
    _limit_reading_threads()
    # Imports make many objects and little garbage, so collecting often would only cost time.
    gc.set_threshold(100_000)
    # Exiting by an exception removes the draft of a file that is being written.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with terminal.buffered_stdout():
        # On Windows, click would expand even quoted arguments, and turn data[1].csv into data1.csv.
        oxcart(prog_name="oxcart", windows_expand_args=False)
