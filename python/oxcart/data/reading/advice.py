"""What to tell the user about a file, with the options that settle it."""

from collections.abc import Callable
from typing import NamedTuple


class Remedy(NamedTuple):
    """One of ``read_table``'s options, and the case in which to use it."""

    option: str
    value: object
    when: str


def as_keyword(option: str, value: object) -> str:
    return f"{option}={value!r}"


class Advice(Exception):
    """A finding whose remedies can be spelled for Python or for the command line."""

    def __init__(self, finding: str, *remedies: Remedy) -> None:
        super().__init__(finding, *remedies)
        self.finding = finding
        self.remedies = remedies

    def worded(self, spell: Callable[[str, object], str]) -> str:
        uses = (f"  Use {spell(option, value)} {when}." for option, value, when in self.remedies)
        return "\n".join([self.finding, *uses])

    def __str__(self) -> str:
        return self.worded(as_keyword)


class TableError(Advice, ValueError):
    """The table is broken, or can be read in more than one way.

    ``kind`` says what is at fault, and ``column`` names the column if one alone is the obstacle.
    """

    kind = "value"
    column: str | None = None


class OptionError(TableError):
    kind = "option"


class FormatError(TableError):
    kind = "format"


class LayoutError(TableError):
    kind = "layout"


class ColumnError(TableError):
    kind = "column"


class AmbiguityError(TableError):
    kind = "ambiguous"


class TableWarning(Advice, UserWarning):
    """The file was read, but something in it was left out or may be a mistake."""


Notify = Callable[[TableWarning], None]
