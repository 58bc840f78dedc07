"""The files that commands read and write."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from oxcart.data.reading.paths import find_files
from oxcart.files import errors_naming

_STANDARD_INPUT = Path("/dev/stdin")

DATA = click.Path(allow_dash=True, path_type=Path)
OUTPUT = click.Path(dir_okay=False, writable=True, readable=False, path_type=Path)

data_argument = click.argument("data", type=DATA, nargs=-1, required=True)


def rereadable(data: Path) -> Path:
    """``data`` itself, or for a pipe a copy that lasts until the command ends."""
    if str(data) != "-" and (data.is_file() or data.is_dir() or not data.exists()):
        return data
    if str(data) == "-" and (sys.stdin is None or sys.stdin.closed):
        raise ValueError("Standard input is closed, so - has no table to give.")
    # The reader imports polars, which --help has no need of.
    from oxcart.data.reading.formats import close_readers

    context = click.get_current_context()
    copy = Path(context.with_resource(TemporaryDirectory(prefix="oxcart-")), "input")
    context.call_on_close(lambda: close_readers(copy))
    with errors_naming(copy), click.open_file(data, "rb") as pipe, copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    return copy


def is_input(file: Path, inputs: Sequence[Path]) -> bool:
    """Whether ``file`` is among some files, folders, patterns or standard input."""
    named = [given for given in inputs if str(given) != "-"]
    sources = [found.path for found in find_files(named)] if named else []
    if len(named) < len(inputs) and _STANDARD_INPUT.exists():
        sources.append(_STANDARD_INPUT)
    return any(map(file.samefile, sources))


def check_output(output: Path | None, *inputs: Path) -> None:
    """Fail before the work starts, if ``output`` is an input or cannot be written."""
    if output is None:
        return
    if str(output) == "-":
        raise click.UsageError("-o takes a file's name. Without it, results go to standard output.")
    if not output.exists() and not output.resolve().parent.is_dir():
        raise ValueError(f"Cannot write {output}: there is no folder {output.parent}.")
    if output.is_file() and is_input(output, inputs):
        raise ValueError(f"{output} is an input of this command. Choose another output.")
    if (output.is_file() or not output.exists()) and not os.access(
        output.resolve().parent, os.W_OK
    ):
        raise ValueError(f"Cannot write {output}: its folder is read-only.")
