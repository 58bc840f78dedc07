"""Text that is safe to show and fits its room: escaped, shortened, wrapped or aligned."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from itertools import groupby
from typing import TypeVar

LINE_WIDTH = 100
"""Where sentences for a terminal are wrapped."""

# Control characters, invisible ones, those that reorder a line, and those that XML forbids.
UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069"
    r"\ud800-\udfff\ufeff\ufffe\uffff]"
)

# "+7 more", "A: 12" and "<= 3" count as one word.
_WORD_START = re.compile(r"(?<=[^:=>] )(?!more\})")
_PIECE_START = re.compile(r"(?<=[ _./-])")
_LONGEST_WHOLE_NAME = 18
# Names are cut to this first, since leaving out words takes time in their number squared.
_LONGEST_NAME = 400

_Piece = TypeVar("_Piece")


def printable(text: object) -> str:
    """The text with each control character as its escape, so that it can only be read."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def shortened(text: str, width: int) -> str:
    """At most ``width`` characters. Long names tend to differ at their ends, so both are kept."""
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def some_of(words: list[str], total: int) -> str:
    """``a, b, +7 more``, where the words are the first of ``total``."""
    return ", ".join(words + [f"+{total - len(words)} more"] * (total > len(words)))


def short_names(names: Iterable[str], width: int) -> dict[str, str]:
    """Each name in about ``width`` letters, so that they can still be told apart.

    A long name loses whole words: first those that the most names share, and of those the nearest
    to its middle. Names that would then read the same are kept whole.
    """
    words = {name: _PIECE_START.split(shortened(name, _LONGEST_NAME)) for name in names}
    uses = Counter(word for each in words.values() for word in set(each))

    def short(own: list[str]) -> str:
        text, kept = "".join(own), [True] * len(own)
        order = sorted(range(len(own)), key=lambda at: (-uses[own[at]], abs(at - len(own) / 2)))
        for at in order[:-1]:
            if len(text) <= width:
                break
            kept[at] = False
            runs = groupby(range(len(own)), kept.__getitem__)
            text = "".join("".join(own[n] for n in run) if keep else "… " for keep, run in runs)
        return shortened(text.rstrip(), width)

    texts = {name: short(own) for name, own in words.items()}
    counts = Counter(texts.values())
    return {
        name: texts[name] if counts[texts[name]] == 1 else "".join(words[name]) for name in words
    }


def wrapped(text: str, width: int) -> list[str]:
    """Lines of at most ``width`` characters. A name is broken only if no line could hold it."""
    pieces: list[str] = []
    for word in _WORD_START.split(text):
        for piece in [word] if len(word.rstrip()) <= width else _PIECE_START.split(word):
            pieces += (piece[start : start + width] for start in range(0, len(piece), width))
    return _lines(pieces, width)


def condition_lines(name: str, test: str, width: int) -> list[str]:
    """A condition in lines of about ``width`` letters, which never break within a word.

    Only a long name is broken at all, and then after an underscore or the like.
    """
    if len(name) + len(test) < width:
        return [f"{name} {test}"]
    pieces = _PIECE_START.split(name)
    lines = _lines(pieces, max(width, _LONGEST_WHOLE_NAME))
    words = _WORD_START.split(test)
    if len(test) <= width and len(lines) == 1:
        return [name, test]
    return lines[:-1] + _lines([f"{lines[-1]} ", *words], width)


def filled(pieces: Iterable[_Piece], fits: Callable[[list[_Piece]], bool]) -> list[list[_Piece]]:
    """The pieces in lines, each as long as ``fits`` allows but with at least one piece."""
    lines: list[list[_Piece]] = [[]]
    for piece in pieces:
        if lines[-1] and not fits([*lines[-1], piece]):
            lines.append([])
        lines[-1].append(piece)
    return lines


def _lines(pieces: list[str], width: int) -> list[str]:
    lines = filled(pieces, lambda line: len("".join(line).rstrip()) <= width)
    return ["".join(line).rstrip() for line in lines]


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
