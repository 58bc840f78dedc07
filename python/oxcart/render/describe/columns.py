"""Text in columns, for a terminal."""

import unicodedata
from collections.abc import Container, Sequence


def cell_width(text: str) -> int:
    """How many of a terminal's cells the text takes."""
    if text.isascii():
        return len(text)
    letters = (letter for letter in text if not unicodedata.combining(letter))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in letters)


def aligned(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> list[str]:
    """A line for each row. The columns at the positions ``left`` are flush left, others right."""
    widths = [max(map(cell_width, column)) for column in zip(*rows, strict=True)]

    def padded(position: int, cell: str) -> str:
        padding = " " * (widths[position] - cell_width(cell))
        return cell + padding if position in left else padding + cell

    return ["  ".join(map(padded, range(len(row)), row)).rstrip() for row in rows]
