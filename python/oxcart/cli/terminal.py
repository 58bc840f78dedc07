"""Talking to the user. Results go to standard output, and everything else to standard error."""

import json
import shlex
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager

import click

from oxcart.data.reading.advice import Advice
from oxcart.progress import progress_bar
from oxcart.render.describe.wording import printable

_SWITCHES = {
    ("header", True): "--header",
    ("header", False): "--no-header",
    ("day_first", True): "--day-first",
    ("day_first", False): "--month-first",
    ("pad_rows", True): "--pad-rows",
}


def as_flag(option: str, value: object) -> str:
    """A ``read_table`` option as it is typed in a shell."""
    if isinstance(value, bool):
        return _SWITCHES[option, value]
    flag = "--categorical" if option == "text" else f"--{option.replace('_', '-')}"
    values = value if isinstance(value, list) else [value]
    return " ".join(f"{flag} {shlex.quote(printable(each))}" for each in values)


def worded(message: object) -> str:
    if isinstance(message, Advice):
        return _safe(message.worded(as_flag))
    return _safe(str(message).replace("categorical_features", "--categorical"))


def say(text: object = "") -> None:
    click.echo(_safe(str(text)))


def say_json(report: object) -> None:
    click.echo(json.dumps(report, indent=2, allow_nan=False))


def note(message: object) -> None:
    # A progress bar stands in for sys.stderr, to keep text above itself. err=True would bypass it.
    click.echo(f"{click.style('Note:', fg='yellow')} {worded(message)}", file=sys.stderr)


def write_source(text: str) -> None:
    """Text for a program: exact UTF-8 in a pipe or a file, and harmless on a terminal."""
    if sys.stdout.isatty():
        click.echo(_safe(text), nl=False)
    else:
        click.echo(text.encode(), nl=False)


def progress(description: str) -> AbstractContextManager[Callable[[float], None] | None]:
    return progress_bar(description, enabled=sys.stderr.isatty(), transient=True)


def _safe(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
