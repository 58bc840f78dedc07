"""Text in columns, for a terminal."""

from collections.abc import Container, Sequence


def _cell_width(text: str) -> int:
    """How many of a terminal's cells the text takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def aligned(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> list[str]:
    """A line for each row. The columns at the positions ``left`` are flush left, others right."""
    widths = [max(map(_cell_width, column)) for column in zip(*rows, strict=True)]

    def padded(position: int, cell: str) -> str:
        padding = " " * (widths[position] - _cell_width(cell))
        return cell + padding if position in left else padding + cell

    return ["  ".join(map(padded, range(len(row)), row)).rstrip() for row in rows]
