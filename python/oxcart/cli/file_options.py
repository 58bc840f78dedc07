"""The options of every command that reads a table."""

import dataclasses
import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from oxcart.cli import terminal
from oxcart.cli.paths import rereadable
from oxcart.data.reading.options import ReadOptions

if TYPE_CHECKING:
    from oxcart.data.reading.files import TableFile

_MOST_DROPPED_LINES = 100_000


def _separator(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    return "\t" if value in ("tab", "\\t") else value


def _line_numbers(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> set[int]:
    lines: set[int] = set()
    for part in ",".join(values).split(",") if values else ():
        found = re.fullmatch(r" *(\d+)(?:-(\d+))? *", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not span:
            raise click.BadParameter(f"{part!r} is not a line number, or a range such as 4-6.")
        if len(lines) + span.stop - span.start > _MOST_DROPPED_LINES:
            raise click.BadParameter(f"At most {_MOST_DROPPED_LINES:,} lines can be dropped.")
        lines.update(span)
    return lines


_OPTIONS = (
    click.option("--sheet", metavar="NAME", help="A workbook's sheet, by name or number."),
    click.option(
        "--separator", metavar="CHAR", callback=_separator, help="Between fields; or 'tab'."
    ),
    click.option("--encoding", metavar="NAME", default="utf-8", help="Such as cp1252 or utf-16."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names."),
    click.option("--skip-rows", metavar="N", type=int, help="Lines above the table."),
    click.option(
        "--drop-lines",
        metavar="LINES",
        multiple=True,
        callback=_line_numbers,
        help="Lines to leave out, such as 2,40-42.",
    ),
    click.option("--pad-rows", is_flag=True, help="Fill short rows with missing values."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--day-first/--month-first", default=None, help="How to read 01/02/2024."),
    click.option("--year-first", is_flag=True, help="Read 24-01-31 as a day in 2024."),
    click.option("--missing", metavar="WORD", multiple=True, help="A value that means missing."),
    click.option(
        "--not-missing", metavar="WORD", multiple=True, help="A marker such as NA that is real."
    ),
    click.option(
        "--numeric",
        metavar="COLUMNS",
        multiple=True,
        help="Read as numbers, with every other word as missing.",
    ),
)


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, which reach the command together as ``reading``."""

    @functools.wraps(command)
    def with_reading(**arguments: Any) -> None:
        names = [field.name for field in dataclasses.fields(ReadOptions)]
        given = {name: arguments.pop(name) for name in names if name in arguments}
        command(reading=ReadOptions(**given), **arguments)

    for option in reversed(_OPTIONS):
        option(with_reading)
    return with_reading


def open_table(data: Path | Sequence[Path], reading: ReadOptions) -> "TableFile":
    """The table in some files, folders, patterns or pipes."""
    # The reader imports polars, which --help has no need of.
    from oxcart.data.reading.files import TableFile

    given = [data] if isinstance(data, Path) else data
    return TableFile(list(map(rereadable, given)), reading, terminal.note)
