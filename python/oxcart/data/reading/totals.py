"""A row of sums below a table, which would pass for a row, and an extreme one."""

import re
from typing import NamedTuple

from oxcart.data.reading.advice import Remedy, quoted
from oxcart.data.reading.blocks import Block

_LABEL = re.compile(r"\W*(grand |sub)?(totals?|sum|summe|gesamt)\W*", re.IGNORECASE)


class Totals(NamedTuple):
    line: int
    column: str
    label: str

    @property
    def finding(self) -> str:
        return f"Line {self.line} has {quoted(self.label)}, and looks like a row of totals."

    @property
    def remedy(self) -> Remedy:
        return Remedy("drop_lines", [self.line], "to leave it out")


def find_totals(last: Block) -> Totals | None:
    """The last row, if its only word is one such as "Total", which no row near it has."""
    if last.cells.is_empty():
        return None
    words = [
        (name, cell)
        for name, cell in last.cells.row(-1, named=True).items()
        if isinstance(cell, str) and any(map(str.isalpha, cell))
    ]
    if len(words) != 1:
        return None
    [(name, word)] = words
    if not _LABEL.fullmatch(word) or (last.cells[name] == word).sum() > 1:
        return None
    return Totals(last.lines[-1], name, word.strip())
